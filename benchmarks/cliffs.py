"""Shapes that are hard to count, at each budget and number of workers."""

import argparse
from functools import partial

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness, workloads
from benchmarks.harness import Table, versus
from tmpp_scale.runtime.budget import parse_size


def crowded(flags: argparse.Namespace) -> None:
    """One delta holds every edge."""
    columns = ["shape", "memory", "workers", "tmpp count", "of the roomiest", "of the budget"]
    table, store = Table(f"{flags.edges:,} edges", columns), flags.work / "cliffs.zarr"
    for shape in flags.shapes:
        make = partial(workloads.hard_shape, shape, flags.edges)
        path = workloads.cached(flags.work / f"{shape}-{flags.edges}.parquet", make)
        count = partial(harness.tmpp, "count", path, "--delta", flags.edges, "-o", store, "--force")
        roomiest = count()
        expected = _column_sums(ts.open(store, "counts"))
        table.row(shape, "default", "default", roomiest, "", "")
        for memory in flags.memory:
            for workers in flags.workers:
                run = count("--memory", memory, "--workers", workers)
                np.testing.assert_array_equal(_column_sums(ts.open(store, "counts")), expected)
                share = versus(run.peak_mb * 1e6 / parse_size(memory), at_most=1)
                slower = versus(run.seconds / roomiest.seconds, at_most=4)
                table.row(shape, memory, workers, run, slower, share)


def snapshots(flags: argparse.Namespace) -> None:
    table = Table("2M edges in snapshots", ["snapshots", "tmpp count", "of ten snapshots"])
    span, store = 99_000 * 100, flags.work / "cliffs.zarr"
    make = partial(workloads.random_edges, 2 * 10**6, 2000, span, 3)
    path = workloads.cached(flags.work / "snapshots.parquet", make)
    count = partial(harness.tmpp, "count", path, "--delta", 100, "-o", store, "--force")
    few, many = (count("--every", span // number, "--memory", "1GB") for number in (10, 99_000))
    table.row(10, few, "")
    table.row("99,000", many, versus(many.seconds / few.seconds, at_most=3))


def sparse(flags: argparse.Namespace) -> None:
    """Millions of quiet nodes, and a delta that holds half of the edges. The target is 60 s."""
    path, store = flags.work / "sim46.parquet", flags.work / "cliffs.zarr"
    workloads.cached(path, partial(ts.simulate, nodes=11_000_000, duration=50))
    run = harness.tmpp("count", path, "--delta", 25, "--memory", "4GB", "-o", store, "--force")
    table = Table("46M edges on 11M nodes", ["tmpp count", "of the target", "of the budget"])
    table.row(run, versus(run.seconds / 60, at_most=1), versus(run.peak_mb / 4000, at_most=1))


def _column_sums(counts: ts.Counts) -> np.ndarray:
    """Each node is weighted by its id, so counts that went to another node show. Sums wrap."""
    weighted = pl.exclude("node") * (pl.col("node") + 1)
    return np.sum([frame.select(weighted.sum()).to_numpy() for frame in counts.frames()], axis=0)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--shapes", nargs="+", default=["hub", "book", "wide", "clique"])
    parser.add_argument("--edges", type=int, default=2 * 10**6)
    parser.add_argument("--memory", nargs="+", default=["1GB", "2GB"])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 8])
    harness.run_parts(parser, crowded, snapshots, sparse)
