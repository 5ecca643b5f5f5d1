"""Features per event: a batch beside `tmpp count`, hard shapes, memory, and live latency."""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness, workloads
from benchmarks.harness import Measured, Table, versus
from benchmarks.workloads import DAY, HOUR, WEEK

_LIVE_EVENTS = 30_000
# Each peer's set-up defines score(event), and may convert the events beforehand.
_LATENCY = """
import sys, time, numpy as np
events = np.load(sys.argv[1])
{}
times = []
for event in events:
    start = time.perf_counter_ns()
    score(event)
    times.append(time.perf_counter_ns() - start)
print(*np.percentile(times[1:], [50, 99]) / 1000)
"""
_STREAM = """
import datetime, tmpp_scale as ts
stream, events = ts.Stream({}), [{} for u, v, t in events.tolist()]
score = lambda event: stream.push(*event)
"""
_SNAPML = """
from snapml import GraphFeaturePreprocessor
graph = GraphFeaturePreprocessor()
windows = {{key: 86400 for key in graph.get_params() if key.endswith("_tw")}}
graph.set_params(windows | dict(num_threads=1, time_window=86400) | dict.fromkeys({}, True))
events = np.column_stack([np.arange(len(events)), events]).astype(float)[:, None]
score = graph.transform
"""
_NEW_IDS = """
import sys, numpy as np, tmpp_scale as ts
stream = ts.Stream(10_000)
for start in range(0, int(sys.argv[1]), 50_000):
    time = np.arange(start, start + 50_000)
    stream.extend({"source": time, "target": time + 1, "time": time})
"""


def _events(flags: argparse.Namespace, path: Path, delta: int, *more: object) -> Measured:
    output = flags.work / "events.parquet"
    arguments = path, "--delta", delta, "-o", output, "--force", *more
    return harness.tmpp("events", *arguments, repeat=flags.repeat)


def _check_totals(flags: argparse.Namespace, totals: np.ndarray) -> None:
    sums = pl.scan_parquet(flags.work / "events.parquet").select(pl.col(*ts.MOTIFS).sum())
    np.testing.assert_array_equal(sums.collect().to_numpy().ravel(), totals.ravel())
    (flags.work / "events.parquet").unlink()


def _beside_count(flags: argparse.Namespace, inputs: list[tuple[str, Path, int]]) -> None:
    table = Table("To Parquet", ["input", "delta", "tmpp count", "tmpp events", "ratio"])
    store = flags.work / "events-count.zarr"
    for name, path, delta in inputs:
        arguments = path, "--delta", delta, "-o", store, "--force"
        count = harness.tmpp("count", *arguments, repeat=flags.repeat)
        events = _events(flags, path, delta)
        _check_totals(flags, ts.open(store, "counts").totals())
        table.row(
            name, f"{delta:,}", count, events, versus(events.seconds / count.seconds, None, 3)
        )


def standard(flags: argparse.Namespace) -> None:
    files = [(tiling.name, tiling.file(flags)) for tiling in workloads.STANDARD]
    _beside_count(flags, [(*file, delta) for file in files for delta in flags.deltas])


def untuned(flags: argparse.Namespace) -> None:
    tiling = workloads.Tiling("au36", "sx-askubuntu-a2q.txt.gz", 36)

    def shuffled() -> pl.DataFrame:
        rows = workloads.text_ids(tiling.edges(flags.shared)).collect()
        return rows.sample(fraction=1, shuffle=True, seed=0)

    mixed = workloads.cached(flags.work / "au36-shuffled.csv", shuffled)
    inputs = [("au36", tiling.file(flags)), ("au36, text ids, rows shuffled", mixed)]
    _beside_count(flags, [(*pair, DAY) for pair in inputs])


def shapes(flags: argparse.Namespace) -> None:
    """The hubs have 100,000 and 1M leaves."""
    table = Table("All in one delta", ["shape", "400,000 edges", "4M edges", "ratio"])
    for shape in ("hub", "book", "triangle"):
        runs = []
        for edges in (400_000, 4_000_000):
            make = partial(workloads.hard_shape, shape, edges)
            path = workloads.cached(flags.work / f"{shape}-{edges}.parquet", make)
            runs.append(_events(flags, path, edges))
        table.row(shape, *runs, versus(runs[1].seconds / runs[0].seconds, at_most=15))


def large(flags: argparse.Namespace) -> None:
    tiling = workloads.CM1600
    measured = _events(flags, tiling.file(flags, ".parquet"), DAY, "--memory", "1GB")
    original = ts.count(flags.shared / "data" / tiling.original, DAY).totals()
    _check_totals(flags, original * tiling.across * tiling.along)
    table = Table("In --memory 1GB", ["input", "tmpp events", "share of the budget"])
    table.row(tiling.name, measured, versus(measured.peak_mb / 1000, None, 1))


def live(flags: argparse.Namespace) -> None:
    table = Table("One event per call, in µs", ["call", "median", "99th percentile"])
    college = workloads.read_original(flags.shared / "data" / workloads.COLLEGE)
    np.save(path := flags.work / "live.npy", college.head(_LIVE_EVENTS).to_numpy())
    dated = "(f'account-{u}', f'account-{v}', datetime.datetime.fromtimestamp(t, datetime.UTC))"
    for name, python, setup in (
        ("push", sys.executable, _STREAM.format(DAY, "(u, v, t)")),
        ("push, text ids and datetimes", sys.executable, _STREAM.format("'1d'", dated)),
        ("push, three deltas", sys.executable, _STREAM.format([HOUR, DAY, WEEK], "(u, v, t)")),
        ("snapml, fans and degrees", flags.snapml, _SNAPML.format([])),
        ("snapml, with cycles", flags.snapml, _SNAPML.format(["temp-cycle", "scatter-gather"])),
    ):
        if python:
            printed = harness.process(python, "-c", _LATENCY.format(setup), path).stdout
            table.row(name, *(f"{float(time):.1f}" for time in printed.split()))


def new_ids(flags: argparse.Namespace) -> None:
    table = Table("A stream with a new id in every event", ["events", "extend"])
    for events in (10**6, 10**8):
        table.row(f"{events:,}", harness.process(sys.executable, "-c", _NEW_IDS, events))


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--snapml", help="a Python that has snapml, which needs 3.11")
    parser.add_argument("--deltas", type=int, nargs="+", default=[HOUR, DAY, WEEK])
    parser.add_argument("--repeat", type=int, default=1)
    harness.run_parts(parser, standard, untuned, shapes, large, live, new_ids)
