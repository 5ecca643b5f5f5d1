"""What reading costs: other forms of the same 10M edges, and filters and lazy frames on 100M."""

import argparse
import gzip
import shutil
import sys

import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Table, process, tmpp, versus
from benchmarks.workloads import CM160, CM1600, DAY, TEXT_PREFIX, cached


def forms(flags: argparse.Namespace) -> None:
    clean, edges, work = CM160.file(flags), CM160.edges(flags.shared), flags.work
    packed = work / "cm160.txt.gz"
    if not packed.exists():
        with clean.open("rb") as plain, gzip.open(packed, "wb", compresslevel=6) as file:
            shutil.copyfileobj(plain, file)
    iso = pl.from_epoch(pl.col("time") + 10**9).dt.strftime("%FT%TZ")
    paths = {
        "clean": clean,
        "text ids": CM160.text_file(flags),
        "ISO times": cached(work / "cm160-iso.csv", lambda: edges.with_columns(iso)),
        "gzip": packed,
        "unsorted": cached(
            work / "cm160-shuffled.txt",
            lambda: edges.collect().sample(fraction=1, shuffle=True, seed=0),
        ),
        "Parquet": CM160.file(flags, ".parquet"),
    }
    table, timings = Table("Forms of input", ["form", "tmpp count", "against clean"]), {}
    for form, path in paths.items():
        settings = ("--delta", "1d", "--time-unit", "s", "-o", work / "out.zarr", "--force")
        timings[form] = run = tmpp("count", path, *settings, repeat=3)
        prefix = TEXT_PREFIX if form == "text ids" else ""
        CM160.check(flags.shared, ts.open(work / "out.zarr"), DAY, prefix)
        table.row(form, run, versus(run.seconds / timings["clean"].seconds, at_most=2))


_COUNT = """
import sys, polars as pl, tmpp_scale as ts
path, output = sys.argv[1:]
ts.count({}, 86400, output=output, memory="1GB", force=True)
"""
_FRAMES = {
    "the file": "path",
    "`pl.scan_parquet`": "pl.scan_parquet(path)",
    "a query with a filter": "pl.scan_parquet(path).filter(pl.sql_expr('source + target >= 0'))",
}


def filters(flags: argparse.Namespace) -> None:
    path, output = CM1600.file(flags, ".parquet"), flags.work / "filtered.zarr"
    times = pl.scan_parquet(path).select("time")
    rows = times.select(pl.len()).collect().item()
    last_tenth = times.slice(rows * 9 // 10, 1).collect().item()
    cases = {
        "none": ((), None),
        "`--since`, keeping a tenth": (("--since", last_tenth), 0.2),
        "`--where`, keeping all": (("--where", "source + target >= 0"), 1.15),
    }
    table, whole = Table("Filters", ["filter", "edges", "tmpp count", "against none"]), 0.0
    for name, (options, target) in cases.items():
        run = tmpp("count", path, "--delta", DAY, *options, "-o", output, "--force", repeat=2)
        edges, whole = ts.open(output).info["input"]["edges"], whole or run.seconds
        table.row(name, f"{edges:,}", run, versus(run.seconds / whole, at_most=target))
    CM1600.check(flags.shared, ts.open(output), DAY)


def frames(flags: argparse.Namespace) -> None:
    path, output = CM1600.file(flags, ".parquet"), flags.work / "frames.zarr"
    table, whole = Table("Lazy frames", ["input", "ts.count in 1GB", "against the file"]), 0.0
    for name, edges in _FRAMES.items():
        run = process(sys.executable, "-c", _COUNT.format(edges), path, output)
        CM1600.check(flags.shared, ts.open(output), DAY)
        whole = whole or run.seconds
        table.row(name, run, versus(run.seconds / whole, at_most=1.3))


if __name__ == "__main__":
    harness.run_parts(harness.parser(__doc__), forms, filters, frames)
