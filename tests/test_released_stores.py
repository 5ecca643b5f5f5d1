"""Stores that released versions wrote still open, whole.

An archive holds one store of each kind, each beside the table that it exported at the time.
"""

import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import run

import tmpp_scale as ts

ARCHIVES = sorted((Path(__file__).parent / "stores").glob("format-*.tar.xz"))


def assert_as_released(table, path):
    """The tables of format 1 had no `snapshot_start`."""
    released = pl.read_parquet(path)
    gained = {"snapshot_start"} - {*released.columns}
    assert_frame_equal(table.drop(gained, strict=False), released)


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def folder(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_results_give_the_same_tables(folder):
    stores = [path for path in folder.iterdir() if path.is_dir() and path.name != "edges"]
    assert len(stores) >= 6
    for store in stores:
        run("info", store)
        assert_as_released(ts.open(store).to_polars(), store.with_suffix(".parquet"))


def test_prepared_edges_give_the_same_counts(folder):
    counts = ts.count(folder / "edges", ["1h", "5h"], every="10d")
    assert_as_released(counts.to_polars(), folder / "counts.parquet")


def test_roles_still_forecast(folder):
    model = ts.open(folder / "roles")
    assert_as_released(forecast := model.forecast(method="transition"), folder / "forecast.parquet")
    before, last = model.snapshots()["snapshot_start"].tail(2)
    assert forecast["snapshot_start"][0] - last == last - before
