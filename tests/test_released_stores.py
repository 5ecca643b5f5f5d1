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
    assert_frame_equal(
        ts.open(folder / name).to_polars(), pl.read_parquet(folder / f"{name}.parquet")
    )


def test_prepared_edges_give_the_same_counts(folder):
    counts = ts.count(folder / "edges", ["1h", "5h"], every="10d")
    assert_frame_equal(counts.to_polars(), pl.read_parquet(folder / "counts.parquet"))


def test_roles_still_forecast(folder):
    expected = pl.read_parquet(folder / "forecast.parquet")
    assert_frame_equal(ts.open(folder / "roles").forecast(method="transition"), expected)
