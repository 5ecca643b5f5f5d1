"""Adding 1% to 100M edges, beside making the store again. The target is a tenth of the time."""

import argparse
import shutil
import statistics
from pathlib import Path

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Table, call, tmpp, versus
from benchmarks.workloads import COLLEGE, DAY, cached, read_original

DAYS, NODES_PER_DAY = 100, 50


def day(flags: argparse.Namespace, number: int) -> Path:
    """CollegeMsg squeezed into one day, 17 times side by side. A few of its nodes are new."""

    def make() -> pl.DataFrame:
        edges = read_original(flags.shared / "data" / COLLEGE)
        share = (pl.col("time") - pl.col("time").min()) / (
            edges["time"].max() - edges["time"].min() + 1
        )
        ends = pl.col("source", "target") + number * NODES_PER_DAY
        time = (share * DAY).cast(int) + number * DAY
        copies = (edges.select(ends * 17 + copy, time) for copy in range(17))
        return pl.concat(copies).sort("time", maintain_order=True)

    return cached(flags.work / "days" / f"{number:03}.parquet", make)


def once(flags: argparse.Namespace) -> None:
    files = [day(flags, number) for number in range(DAYS)]
    kinds = {
        "counts": ("count", "--delta", 600),
        "prepared edges": ("prepare",),
        "features": ("features", "--every", DAY, "--kind", "refex"),
    }
    table = Table("The hundredth day", ["store", "made again", "tmpp update", "share"])
    store = flags.work / "updated.zarr"
    for name, (command, *options) in kinds.items():
        # The 99 days stand for all 100, which is to the update's disadvantage.
        again = tmpp(command, *files[:-1], *options, "-o", store, "--force")
        update = tmpp("update", store, files[-1])
        table.row(name, again, update, versus(update.seconds / again.seconds, at_most=0.1))
    shutil.rmtree(store)


def daily(flags: argparse.Namespace) -> None:
    files = [day(flags, number) for number in range(DAYS)]
    store, whole = flags.work / "daily.zarr", flags.work / "recounted.zarr"
    ts.count(files[0], 600, every=DAY, output=store, force=True)
    warm = [call(lambda file=file: ts.update(store, file), repeat=1) for file in files[1:-1]]
    last = tmpp("update", store, files[-1])
    again = tmpp("count", *files, "--delta", 600, "--every", DAY, "-o", whole, "--force")
    exports = [
        tmpp("export", each, flags.work / "out.parquet", "--force") for each in (store, whole)
    ]
    for one, other in zip(ts.open(store).blocks(), ts.open(whole).blocks(), strict=True):
        np.testing.assert_equal(one, other)
    columns = ["recount", "hundredth update", "share", "earlier ones, warm: median", "slowest"]
    table = Table("Daily updates with daily snapshots", [*columns, "export, against the recount's"])
    share = versus(last.seconds / again.seconds, at_most=0.1)
    earlier = (f"{seconds:.2f} s" for seconds in (statistics.median(warm), max(warm)))
    table.row(again, last, share, *earlier, versus(exports[0].seconds / exports[1].seconds))


if __name__ == "__main__":
    harness.run_parts(harness.parser(__doc__), once, daily)
