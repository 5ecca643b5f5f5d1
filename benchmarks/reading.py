"""What other forms of the same 10M edges cost, against the clean file of integers."""

import argparse
import gzip
import shutil

import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Table, tmpp, versus
from benchmarks.workloads import CM160, DAY, TEXT_PREFIX, cached


def main(flags: argparse.Namespace) -> None:
    clean, edges, work = CM160.file(flags), CM160.edges(flags.shared), flags.work
    packed = work / "cm160.txt.gz"
    if not packed.exists():
        with clean.open("rb") as plain, gzip.open(packed, "wb", compresslevel=6) as file:
            shutil.copyfileobj(plain, file)
    iso = pl.from_epoch(pl.col("time") + 10**9).dt.strftime("%FT%TZ")
    forms = {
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
    for form, path in forms.items():
        settings = ("--delta", "1d", "--time-unit", "s", "-o", work / "out.zarr", "--force")
        timings[form] = run = tmpp("count", path, *settings, repeat=3)
        prefix = TEXT_PREFIX if form == "text ids" else ""
        CM160.check(flags.shared, ts.open(work / "out.zarr"), DAY, prefix)
        table.row(form, run, versus(run.seconds / timings["clean"].seconds, at_most=2))


if __name__ == "__main__":
    main(harness.parser(__doc__).parse_args())
