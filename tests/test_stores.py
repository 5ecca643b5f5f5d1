"""The command line, and the stores that it writes."""

import json
import shutil

import naive
import polars as pl
import pytest
import xarray
from support import TOY, cells, python, random_edges, run, write_edges

import tmpp_scale as ts

EDGES = random_edges(5)


@pytest.fixture
def store(tmp_path):
    edges, path = write_edges(tmp_path / "edges.txt", EDGES), tmp_path / "out.zarr"
    run("count", edges, "--delta", 10, "--delta", 3, "--every", 25, "-o", path)
    return path


def test_help_loads_no_heavy_library():
    code = """
import sys, tmpp_scale.cli
for name in ["", *tmpp_scale.cli.tmpp.commands]:
    tmpp_scale.cli.tmpp([*name.split(), "--help"], standalone_mode=False)
sys.exit(str({"numpy", "polars", "numba", "dask", "zarr", "matplotlib"} & set(sys.modules)))
"""
    assert python(code).stderr == "set()\n"


def test_every_public_name_exists():
    assert all(getattr(ts, name) is not None for name in ts.__all__)


@pytest.mark.parametrize(("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_export(store, tmp_path, suffix, read):
    table = tmp_path / f"table.{suffix}"
    run("export", store, table, "--delta", 3)
    assert cells(read(table)) == naive.snapshot_counts(EDGES, 3, 25)
    assert "--force" in run("export", store, table, fails=True).stderr
    run("export", store, table, "--delta", 10, "--overall", "--force")
    assert cells(read(table)) == naive.counts(EDGES, 10)
    run("export", store, table, "--profiles", "--positionless", "--force")
    assert read(table).columns == ["node", "snapshot", "snapshot_start", "delta", *ts.MOTIFS]
    assert read(table).select(ts.MOTIFS).sum_horizontal().to_numpy() == pytest.approx(1)


def test_info(store):
    info = json.loads(run("info", store, "--json").stdout)
    assert sum(info["totals"]["3"].values()) == len(list(naive.instances(EDGES, 3)))
    assert "totals at delta 10" in run("info", store).stdout


def test_xarray_opens_a_store(store):
    counts = xarray.open_zarr(store, consolidated=False)["counts"].sel(delta="10")
    for (node, column), expected in list(naive.counts(EDGES, 10).items())[:10]:
        assert counts.sel(node=node, column=column) == expected


def test_a_prepared_store_serves_any_delta(tiny_pieces, tmp_path):
    edges = [(f"n{u}", f"n{v}", time) for u, v, time in EDGES]
    prepared = ts.prepare(edges, tmp_path / "edges")
    for delta in (2, 30):
        assert cells(ts.count(prepared, delta, ties="order")) == naive.counts(edges, delta, "order")
    with pytest.raises(ts.TmppError, match="`columns` cannot apply"):
        ts.count(prepared, 2, columns="1,2,3")


def test_an_earlier_result_is_replaced_only_by_a_whole_one(store, tmp_path):
    before = cells(ts.open(store))
    toy = write_edges(tmp_path / "toy.txt", TOY)
    broken = write_edges(tmp_path / "broken.txt", [*EDGES * 9, (1, 2, "x")])
    assert "--force" in run("count", toy, "--delta", 10, "-o", store, fails=True).stderr
    run("count", broken, "--delta", 10, "-o", store, "--force", fails=True)
    assert cells(ts.open(store)) == before
    run("count", toy, "--delta", 10, "-o", store, "--force")
    assert cells(ts.open(store)) == naive.counts(TOY, 10)
    assert not list(tmp_path.glob("*.tmpp-work"))


def test_what_is_not_ours_is_never_replaced(tmp_path):
    toy = write_edges(tmp_path / "toy.txt", TOY)
    for output in (tmp_path, toy):
        result = run("count", toy, "--delta", 10, "-o", output, "--force", fails=True)
        assert "not a tmpp store" in result.stderr
    assert list(tmp_path.iterdir()) == [toy]


def test_a_copy_that_was_cut_short_is_refused(store):
    shutil.rmtree(store / "counts" / "c" / "1")
    assert "damaged" in run("info", store, fails=True).stderr


def test_a_store_from_a_later_version_is_refused(store):
    metadata = json.loads((store / "zarr.json").read_text())
    metadata["attributes"]["format_version"] += 1
    (store / "zarr.json").write_text(json.dumps(metadata))
    assert "upgrade" in run("info", store, fails=True).stderr
