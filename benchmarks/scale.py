"""Growth with the size of the input, memory budgets, and cluster workers. Results are checked."""

import argparse
import time

import numpy as np
import polars as pl
from distributed import Client, get_task_stream

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Table, call, tmpp, versus
from benchmarks.workloads import (
    COLLEGE,
    DAY,
    MATH,
    TEXT_PREFIX,
    Tiling,
    cached,
    text_ids,
)


def worst_cases(flags: argparse.Namespace) -> None:
    """Inputs on which enumerating instances would take quadratic time or worse."""

    def hub(leaves: int) -> pl.DataFrame:
        return _in_order(np.zeros(2 * leaves, int), np.tile(np.arange(leaves) + 1, 2))

    def heavy_pair(triangles: int) -> pl.DataFrame:
        corners, zero = np.arange(triangles) + 2, np.zeros(triangles, int)
        source, target = np.stack([[zero, zero + 1, corners], [zero + 1, corners, zero]])
        return _in_order(source.T.ravel(), target.T.ravel())

    table = Table("Worst cases, all within one delta", ["input", "size", "time", "10x", "growth"])
    for name, make, size in (
        ("hub's leaves", hub, 10**5),
        ("heavy pair's triangles", heavy_pair, 10**4),
    ):
        small, large = (call(lambda e=make(n): ts.count(e, 10**9)) for n in (size, 10 * size))  # noqa: B008
        table.row(
            name, f"{size:,}", f"{small:.3f} s", f"{large:.3f} s", versus(large / small, at_most=15)
        )


def growth(flags: argparse.Namespace) -> None:
    columns = ["edges", "nodes", "tmpp count", "edges per second", "time per edge", "tmpp export"]
    table, first = Table("From Parquet, delta 1 day, --memory 2GB", columns), None
    for across, along in ((2, 13), (20, 13), (202, 13)):
        tiling, output = Tiling(f"mo{across}x{along}", MATH, across, along), flags.work / "out.zarr"
        budget = ("--memory", "2GB", "-o", output, "--force")
        run = tmpp("count", tiling.file(flags, ".parquet"), "--delta", DAY, *budget)
        export = tmpp("export", output, flags.work / "out.parquet", "--force")
        tiling.check(flags.shared, counts := ts.open(output), DAY)
        read = counts.info["input"]
        rate = read["edges"] / run.seconds
        first = first or rate
        sizes = (f"{read[key]:,}" for key in ("edges", "nodes"))
        table.row(*sizes, run, f"{rate / 1e6:.2f}M", versus(first / rate, at_most=1.5), export)


def budgets(flags: argparse.Namespace) -> None:
    table = Table("Within --memory 1GB", ["input", "tmpp count", "share of the budget"])

    def run(label: str, tiling: Tiling, path: object, delta: int, prefix: str = "") -> None:
        output = flags.work / "out.zarr"
        ours = tmpp("count", path, "--delta", delta, "--memory", "1GB", "-o", output, "--force")
        tiling.check(flags.shared, ts.open(output), delta, prefix)
        table.row(label, ours, versus(ours.peak_mb / 1000, at_most=1))

    wide = Tiling("mo20x10", MATH, 20, 10)
    shuffled = cached(
        flags.work / "mo20x10-shuffled.csv",
        lambda: text_ids(
            wide.edges(flags.shared).collect().sample(fraction=1, shuffle=True, seed=0).lazy()
        ),
    )
    run("101M shuffled edges, text ids, delta 1 day", wide, shuffled, DAY, TEXT_PREFIX)
    dense = Tiling("cm502x1", COLLEGE, 502)
    run("30M edges, all within one delta", dense, dense.file(flags, ".parquet"), 10**9)


def workers(flags: argparse.Namespace) -> None:
    tiling = Tiling("cm16x50", COLLEGE, 16, 50)
    prepared = ts.prepare(tiling.file(flags, ".parquet"), flags.work / "edges.zarr", force=True)
    table = Table(
        "48M prepared edges on a cluster", ["workers", "whole job", "counting", "speed-up"]
    )
    alone = None
    for size in (1, 2):
        with harness.local_cluster(size) as cluster, Client(cluster) as client:
            # The first run loads the kernels and the files.
            for _ in range(2):
                with get_task_stream(client) as stream:
                    start = time.perf_counter()
                    counts = ts.count(prepared, DAY, client=client)
                    whole = time.perf_counter() - start
        tiling.check(flags.shared, counts, DAY)
        tasks = [t["startstops"][-1] for t in stream.data if t["key"].startswith("Counting")]
        counting = max(task["stop"] for task in tasks) - min(task["start"] for task in tasks)
        alone = alone or counting
        ratio = versus(alone / counting, at_least=1.7 if size > 1 else None)
        table.row(size, f"{whole:.1f} s", f"{counting:.1f} s", ratio)


def _in_order(source: np.ndarray, target: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"source": source, "target": target, "time": np.arange(len(source))})


if __name__ == "__main__":
    harness.run_parts(harness.parser(__doc__), worst_cases, growth, budgets, workers)
