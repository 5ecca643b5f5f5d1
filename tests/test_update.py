"""A store that is updated equals one that was made from all the edges."""

import json
import shutil
import tarfile
from itertools import pairwise
from pathlib import Path
from uuid import uuid4

import naive
import polars as pl
import pytest
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import cells, random_edges, run, write_edges

import tmpp_scale as ts
from tmpp_scale.runtime.storage.folder import Folder

# New nodes keep coming, and times are often tied.
EDGES = sorted(
    ((u + t // 15, v + t // 15, t) for u, v, t in random_edges(3, edges=120, nodes=5)),
    key=lambda edge: edge[2],
)
FACTS = ("rows", "edges", "self_loops", "tied_edges", "first_tick", "last_tick", "last_time")
cuts = st.lists(st.integers(12, len(EDGES) - 1), min_size=1, max_size=4, unique=True).map(sorted)
few = settings(max_examples=6)


def in_steps(make, folder, places, edges=EDGES):
    first, *later = (edges[a:b] for a, b in pairwise([0, *places, len(edges)]))
    result = make(first, output=folder / uuid4().hex)
    for batch in later:
        result = ts.update(result, batch)
    return result


def assert_same(updated, whole):
    assert_frame_equal(updated.to_polars(), whole.to_polars())
    assert [updated.info["input"][key] for key in FACTS] == [whole.info["input"][k] for k in FACTS]
    assert updated.info["summary"] == whole.info["summary"]
    updated.verify()


@pytest.fixture
def tiny_parts(monkeypatch):
    monkeypatch.setattr("tmpp_scale.counting.sums.ROW_CHUNK", 4)
    for name, size in {"_SMALLEST_PART": 4, "_ROWS_PER_BLOCK": 3, "_KEYS_PER_TASK": 20}.items():
        monkeypatch.setattr(f"tmpp_scale.updates.counts.{name}", size)
    monkeypatch.setattr("tmpp_scale.tables.node_table.BLOCK_ROWS", 17)


@few
@given(cuts, st.sampled_from(["strict", "order"]))
def test_counts_equal_brute_force_for_any_cuts(tmp_path, tiny_parts, places, ties):
    def count(edges, **options):
        return ts.count(edges, [2, 9], every=7, ties=ties, **options)

    updated = in_steps(count, tmp_path, places)
    assert cells(updated.at(9)) == naive.snapshot_counts(EDGES, 9, 7, ties)
    assert cells(updated.at(2).overall()) == naive.counts(EDGES, 2, ties)
    assert_same(updated, whole := count(EDGES))
    assert_frame_equal(updated.totals_table(), whole.totals_table())


@pytest.mark.parametrize(
    "options",
    [
        {"undirected": True},
        {"nodes": [1, 6, 7, 99], "every": 20},
        {"motifs": ["x=a>b[source > 2] b>c", "cycles"], "max_gap": 4, "consecutive": True},
        {"where": "target != 3", "bipartite": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_other_counts(tmp_path, options):
    def count(edges, **more):
        return ts.count(edges, 9, **options, **more)

    assert_same(in_steps(count, tmp_path, [40, 41, 90]), count(EDGES))


def test_many_updates_keep_few_parts_which_add_up_in_xarray_too(tmp_path, tiny_parts):
    updated = in_steps(lambda e, **o: ts.count(e, 9, every=2, **o), tmp_path, range(20, 120, 9))
    expected = naive.snapshot_counts(EDGES, 9, 2)
    assert cells(updated) == expected
    assert_frame_equal(
        updated.profiles().top("M11"), ts.count(EDGES, 9, every=2).profiles().top("M11")
    )
    stored = xarray.open_zarr(updated.path, consolidated=False).load()
    assert 2 <= stored["row_blocks"].shape[1] - 1 <= 6
    table = pl.DataFrame(stored["snapshot_counts"].values[0], list(ts.COLUMNS), orient="row")
    keys = {
        "node": stored["node"].values[stored["row_node"]],
        "snapshot": stored["row_snapshot"].values,
    }
    assert cells(table.with_columns(**keys).group_by(*keys).sum()) == expected


def test_finer_times_and_text_ids_may_follow(tmp_path, tiny_parts):
    edges = [(u * 4, v * 4, t) for u, v, t in EDGES] + [("x", 20, 60.5), (20, 24, 61.25)]
    files = [
        write_edges(tmp_path / f"{n}.txt", part) for n, part in enumerate((edges[:-2], edges[-2:]))
    ]
    ts.count(files[0], 9, every=7, output=tmp_path / "out")
    assert_same(ts.update(tmp_path / "out", files[1]), ts.count(files, 9, every=7))


@few
@given(cuts, st.sampled_from([{}, {"kind": "tmpp", "delta": 9}, {"kind": "refex"}]))
def test_features_equal_those_of_all_the_edges(tmp_path, places, options):
    updated = in_steps(lambda e, **o: ts.features(e, 7, **options, **o), tmp_path, places)
    assert_same(updated, ts.features(EDGES, like=updated))


def test_score_follows_an_update_and_the_old_files_may_go(tmp_path):
    old, new = (
        write_edges(tmp_path / f"{n}.txt", e) for n, e in enumerate((EDGES[:80], EDGES[80:]))
    )
    features, roles = tmp_path / "x.zarr", tmp_path / "roles.zarr"
    run("features", old, "--every", 7, "-o", features)
    run("roles", features, "--rank", 2, "-o", roles)
    old.unlink()
    run("update", features, new)
    run("score", roles, features, "-o", tmp_path / "scored.zarr")
    expected = ts.open(roles).score(ts.features(EDGES, 7)).to_polars()
    assert_frame_equal(ts.open(tmp_path / "scored.zarr").to_polars(), expected)


@few
@given(cuts, st.sampled_from([None, "amount"]))
def test_prepared_edges_equal_those_of_all_the_edges(tmp_path, places, keep):
    table = pl.DataFrame(EDGES, ["source", "target", "time"], orient="row")
    table = table.with_columns(amount=pl.int_range(pl.len()))
    updated = in_steps(lambda e, **o: ts.prepare(e, keep=keep, **o), tmp_path, places, table)
    whole = ts.prepare(table, tmp_path / uuid4().hex, keep=keep)
    for name in ("node", "ends", "time", "marks", "activity", *["row"] * bool(keep)):
        assert updated.store[name][:].tolist() == whole.store[name][:].tolist()
    if keep:
        assert cells(ts.count(updated, 9, where="amount > 30")) == naive.counts(EDGES[31:], 9)


def test_a_store_without_edges_and_a_day_without_any(tmp_path):
    ts.count([(0, 0, 1)], 9, every=7, output=tmp_path / "out")
    ts.update(tmp_path / "out", EDGES)
    updated = ts.update(tmp_path / "out", write_edges(tmp_path / "quiet.txt", []))
    assert cells(updated) == naive.snapshot_counts(EDGES, 9, 7)


def test_a_days_dates_are_read_as_the_earlier_ones_proved(tmp_path):
    old = write_edges(tmp_path / "old.txt", [("a", "b", "31/01/2024"), ("a", "b", "01/02/2024")])
    ts.count(old, "2d", output=tmp_path / "out")
    new = write_edges(tmp_path / "new.txt", [("a", "b", "02/02/2024"), ("a", "b", "03/02/2024")])
    assert ts.update(tmp_path / "out", new).totals().sum() == 2


def test_what_is_refused_changes_nothing(tmp_path):
    store, last = tmp_path / "out", EDGES[-1][2]
    run("count", write_edges(tmp_path / "old.txt", EDGES), "--delta", 9, "-o", store)
    day = write_edges(tmp_path / "day.txt", [(1, 2, last + 1), (2, 3, last + 1)])
    run("update", store, day)
    before = cells(ts.open(store))
    for edges, message in [
        (day, "in the store already"),
        (shutil.copy(day, tmp_path / "copy.txt"), "in the store already"),
        (write_edges(tmp_path / "early.txt", [(1, 2, last), (1, 2, 99)]), "before the store's end"),
        (write_edges(tmp_path / "dates.txt", [(1, 2, "2024-01-01")]), "dates"),
    ]:
        assert message in run("update", store, edges, fails=True).stderr
    assert cells(ts.open(store)) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": 0.5}, "holds estimates"),
        ({"largest_scc": True}, "largest_scc"),
        ({"tail": False}, "keeps none of its last edges, and was not made from files"),
        ({"output": None}, "temporary"),
    ],
)
def test_stores_that_take_no_new_edges(tmp_path, options, message):
    counts = ts.count(EDGES, 9, **{"output": tmp_path / "out"} | options)
    with pytest.raises(ts.TmppError, match=message):
        ts.update(counts, [(1, 2, 99)])


def as_format_1(store):
    """Take away what that format lacks."""
    group = json.loads((store / "zarr.json").read_text())
    group["attributes"]["format_version"] = 1
    for key in ("digest", "fingerprints"):
        group["attributes"]["input"].pop(key, None)
    (store / "zarr.json").write_text(json.dumps(group))


@pytest.mark.parametrize("released", [False, True])
def test_without_a_tail_the_recorded_input_serves_if_it_is_unchanged(tmp_path, released):
    old, store = write_edges(tmp_path / "old.txt", EDGES[:80]), tmp_path / "out"
    run("count", old, "--delta", 9, "--every", 7, "--no-tail", "-o", store)
    if released:
        as_format_1(store)
    at = next(n for n, (u, v, _) in enumerate(EDGES) if u != v and n > 30)
    write_edges(old, [*EDGES[:at], (EDGES[at][1], EDGES[at][0], EDGES[at][2]), *EDGES[at + 1 : 80]])
    with pytest.raises(ts.TmppError, match="has changed"):
        ts.update(store, EDGES[80:100])
    write_edges(old, EDGES[:80])
    ts.update(store, EDGES[80:100])
    old.unlink()
    assert cells(ts.update(store, EDGES[100:])) == naive.snapshot_counts(EDGES, 9, 7)


def test_released_stores(tmp_path):
    with tarfile.open(Path(__file__).parent / "stores/format-1.tar.xz") as archive:
        archive.extractall(tmp_path)
    edges = ts.open(tmp_path / "edges")
    before = edges.info["input"]
    new = [(*edges.store["node"][:2].tolist(), "2100-01-01 00:00:00")]
    assert ts.update(edges, new).info["input"]["edges"] == before["edges"] + 1
    with pytest.raises(ts.TmppError, match="keeps none of its last edges"):
        ts.update(tmp_path / "counts", new)


def test_released_chunks_stay_readable_beside_appended_ones(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parent / "stores/format-2.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.setattr("tmpp_scale.counting.sums.ROW_CHUNK", 20)
    monkeypatch.setattr("tmpp_scale.updates.counts._SMALLEST_PART", 1)
    pair = ts.open(tmp_path / "counts").store["node"][:2].tolist()
    updated = ts.update(tmp_path / "counts", [(*pair, f"2024-03-01 00:0{n}:00") for n in range(3)])
    assert "row_blocks" in updated.store
    earlier, later = (
        updated.to_polars().filter((pl.col("snapshot") > 3) == new) for new in (False, True)
    )
    assert_frame_equal(earlier, pl.read_parquet(tmp_path / "counts.parquet"))
    assert later["M61_1"].to_list() == [1, 0, 1, 0]


def test_a_kill_leaves_the_old_store_or_the_new(tmp_path, tiny_parts, monkeypatch):
    (place := tmp_path / "place").mkdir()
    ts.count(EDGES[:100], 9, every=7, output=place / "out")
    results = [naive.snapshot_counts(edges, 9, 7) for edges in (EDGES[:100], EDGES)]
    moments, replacing = [], Folder._replacing

    def copy_the_state(folder, key):
        if folder.root == place / "out":
            moments.append(shutil.copytree(place, tmp_path / str(len(moments))))
        return replacing(folder, key)

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "_replacing", copy_the_state)
        assert "row_blocks" in ts.update(place / "out", EDGES[100:]).store
    seen = [results.index(cells(ts.open(moment / "out"))) for moment in moments]
    assert seen == [0] + [1] * (len(moments) - 1)
    edges = [*EDGES, (7, 6, 60)]
    assert cells(ts.update(moments[5] / "out", edges[-1:])) == naive.snapshot_counts(edges, 9, 7)


def test_on_a_cluster_and_in_a_bucket(client, s3, tmp_path, tiny_parts):
    for output, options in ((tmp_path / "out", {"client": client}), (f"{s3}/out", {})):
        ts.count(EDGES[:90], 9, every=7, output=output)
        updated = ts.update(output, EDGES[90:], **options)
        assert cells(updated) == naive.snapshot_counts(EDGES, 9, 7)
