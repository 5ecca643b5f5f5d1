"""The public data sets of the role benchmarks, and how each is cut into snapshots."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import tmpp_scale as ts
from tmpp_scale.io.stores import Store
from tmpp_scale.node_features.row_sort import RowArrays
from tmpp_scale.node_features.store import write_rows
from tmpp_scale.runtime.arrays import Concatenated
from tmpp_scale.runtime.job import start_job

DAY = 86_400


@dataclass(frozen=True)
class Network:
    name: str
    file: str
    every: int
    separator: str = " "
    time_column: int = 2
    skipped_lines: int = 0
    times: tuple[float, float] = (0, float("inf"))

    def edges(self, shared: Path) -> pl.DataFrame:
        table = pl.read_csv(
            shared / "data" / self.file,
            separator=self.separator,
            has_header=False,
            skip_lines=self.skipped_lines,
        )
        edges = table.select(source=pl.nth(0), target=pl.nth(1), time=pl.nth(self.time_column))
        return edges.filter(pl.col("time").is_between(*self.times, closed="left"))

    def features(self, shared: Path, kind: str = "engineered", **options) -> ts.Features:
        options = ({"scale": "max"} if kind == "engineered" else {}) | options
        return ts.features(self.edges(shared), self.every, kind=kind, **options)


# Facebook's times are hours.
FACEBOOK = Network("Facebook, monthly", "facebook-wall.csv.gz", 730, ",")
MATH = Network("MathOverflow", "sx-mathoverflow.txt.gz", 91 * DAY)
ENRON = Network("Enron", "ia-enron-employees.txt", 91 * DAY, time_column=3)
REALITY = Network("Reality", "ia-reality-call.txt", 7 * DAY, skipped_lines=1)
# One row of Slashdot lies decades before the rest.
SLASHDOT = Network("Slashdot", "13_slashdot_reply.txt", 30 * DAY, times=(1, float("inf")))
SIX = (
    FACEBOOK,
    Network("Facebook, weekly", FACEBOOK.file, 168, ","),
    # The log has a gap of nine months after this.
    Network("email-Eu-core", "email-Eu-core-temporal.txt.gz", 30 * DAY, times=(0, 525 * DAY)),
    Network("CollegeMsg", "CollegeMsg.txt.gz", 14 * DAY),
    ENRON,
    MATH,
)
OTHERS = (
    REALITY,
    SLASHDOT,
    Network("Bitcoin OTC", "soc-sign-bitcoinotc.csv.gz", 91 * DAY, ",", time_column=3),
    Network("Ask Ubuntu", "sx-askubuntu-a2q.txt.gz", 91 * DAY),
)


def write_tiled_features(original: ts.Features, rows: int, output: Path) -> int:
    """Write at least `rows` rows: noisy copies of features, on nodes of their own.

    They go straight to a store, since sorting them first would take several times the disk.
    """
    source, nodes = original.read(slice(None)), original.node_count
    copies = -(-rows // len(source.nodes))

    class Copy:
        def __init__(self, field, number, dtype):
            self.field, self.number = field, number
            self.shape, self.dtype = source[field].shape, np.dtype(dtype)

        def __getitem__(self, rows):
            values = source[self.field][rows]
            if self.field < 2:
                return values + (self.number * nodes if self.field == 0 else 0)
            noise = np.random.default_rng([self.number, rows.start]).random(values.shape, "f4")
            return np.ceil(values * (0.9 + 0.2 * noise) * 256) / 256

    fields = enumerate((np.uint32, np.int32, np.float32))
    arrays = RowArrays(
        *(
            Concatenated([Copy(at, number, dtype) for number in range(copies)])
            for at, dtype in fields
        )
    )
    with start_job(output, {"force": True}) as job:
        store = Store.begin(job, "features", 0)
        write_rows(job, store, arrays, np.arange(copies * nodes))
        store.put("feature", ["feature"], original.store["feature"][:])
        store.put("snapshot_rows", ["snapshot"], original.snapshot_rows * copies)
        store.finish(
            job, {key: original.info[key] for key in ("features", "last_snapshot_covered")}
        )
    return copies * len(source.nodes)
