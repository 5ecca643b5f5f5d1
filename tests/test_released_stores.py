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
    """Tables have gained this column since."""
    assert_frame_equal(table.drop("snapshot_start", strict=False), pl.read_parquet(path))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def folder(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize(
    "name", ["counts", "sample", "watched", "significance", "features", "roles"]
)
def test_results_give_the_same_tables(folder, name):
    run("info", folder / name)
    assert_as_released(ts.open(folder / name).to_polars(), folder / f"{name}.parquet")


def test_prepared_edges_give_the_same_counts(folder):
    counts = ts.count(folder / "edges", ["1h", "5h"], every="10d")
    assert_as_released(counts.to_polars(), folder / "counts.parquet")


def test_roles_still_forecast(folder):
    model = ts.open(folder / "roles")
    assert_as_released(forecast := model.forecast(method="transition"), folder / "forecast.parquet")
    before, last = model.snapshots()["snapshot_start"].tail(2)
    assert forecast["snapshot_start"][0] - last == last - before
