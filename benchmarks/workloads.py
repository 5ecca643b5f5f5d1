"""Large inputs with known exact counts, made by tiling public data.

Copies of a file run side by side on their own nodes, and rounds of those follow one another. For a
delta below the gap between rounds, node `x * across + copy` has `along` times the counts of `x`.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tmpp_scale as ts
from tmpp_scale.runtime.storage.files import replacing

HOUR, DAY, WEEK = 3600, 86_400, 604_800
_GAP = 60 * DAY
TEXT_PREFIX = "account-"
COLLEGE, EMAIL, MATH = (
    "CollegeMsg.txt.gz",
    "email-Eu-core-temporal.txt.gz",
    "sx-mathoverflow.txt.gz",
)


@dataclass(frozen=True)
class Tiling:
    name: str
    original: str
    across: int
    along: int = 1

    def edges(self, shared: Path) -> pl.LazyFrame:
        """All rows, in time order."""
        original = read_original(shared / "data" / self.original)
        shifts = np.random.default_rng(0).integers(0, DAY, self.across)
        one_round = pl.concat(
            original.select(
                pl.col("source", "target") * self.across + copy,
                pl.col("time") - pl.col("time").min() + int(shift),
            )
            for copy, shift in enumerate(shifts)
        ).sort("time", maintain_order=True)
        period = one_round["time"][-1] + _GAP
        return pl.concat(
            one_round.lazy().with_columns(pl.col("time") + number * period)
            for number in range(self.along)
        )

    def file(self, flags: argparse.Namespace, suffix: str = ".txt") -> Path:
        """Write the rows as text or Parquet, unless that was done before."""
        return cached(flags.work / f"{self.name}{suffix}", lambda: self.edges(flags.shared))

    def text_file(self, flags: argparse.Namespace) -> Path:
        path = flags.work / f"{self.name}-text.csv"
        return cached(path, lambda: text_ids(self.edges(flags.shared)))

    def check(self, shared: Path, counts: ts.Counts, delta: int, prefix: str = "") -> None:
        """Compare every cell with the original's counts. Text ids start with `prefix`."""
        original = ts.count(shared / "data" / self.original, delta).to_polars()
        known, values = original["node"].to_numpy(), original.drop("node").to_numpy(order="c")
        rows = 0
        for frame in counts.frames():
            ids = frame["node"].str.strip_prefix(prefix).cast(int) if prefix else frame["node"]
            expected = values[np.searchsorted(known, ids.to_numpy() // self.across)] * self.along
            np.testing.assert_array_equal(frame.drop("node").to_numpy(), expected)
            rows += len(frame)
        np.testing.assert_equal(rows, len(original) * self.across)


def text_ids(edges: pl.LazyFrame) -> pl.LazyFrame:
    return edges.with_columns(
        (TEXT_PREFIX + pl.col(end).cast(str)).alias(end) for end in ("source", "target")
    )


def random_edges(edges: int, nodes: int, span: int, skew: float = 1) -> pl.DataFrame:
    """Ends drawn independently, the more often from the first nodes the greater the skew."""
    rng = np.random.default_rng(0)
    source, target = (nodes * rng.random((2, edges)) ** skew).astype(np.int64)
    time = np.sort(rng.integers(0, span, edges))
    return pl.DataFrame({"source": source, "target": target, "time": time})


def hard_shape(shape: str, edges: int) -> pl.DataFrame:
    """Edges at the times 0, 1, 2 and so on, in random directions."""
    rng = np.random.default_rng(0)
    side, spine = rng.integers(0, 2, edges), rng.random(edges) < 0.3

    def leaves(count: int) -> np.ndarray:
        return rng.permutation(edges) % count + 2

    ends = {
        "hub": lambda: (0 * side, leaves(edges // 4)),
        "book": lambda: (side, np.where(spine, 1 - side, leaves(edges // 8))),
        "triangle": lambda: (side, np.where(spine, 1 - side, 2)),
        "clique": lambda: rng.integers(0, int((edges / 4) ** 0.5), (2, edges)),
        "wide": lambda: rng.zipf(1.3, (2, edges)) % (edges // 10),
    }[shape]()
    source, target = np.where(rng.random(edges) < 0.5, ends, ends[::-1])
    return pl.DataFrame({"source": source, "target": target, "time": np.arange(edges)})


def read_original(path: Path) -> pl.DataFrame:
    names = ["source", "target", "time"]
    return pl.read_csv(path, separator=" ", has_header=False, new_columns=names)


def cached(path: Path, make: Callable[[], pl.LazyFrame | pl.DataFrame]) -> Path:
    """Write edges once, as Parquet, as CSV with a header, or as bare spaced text."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            if path.suffix == ".parquet":
                make().lazy().sink_parquet(draft)
            else:
                named = path.suffix == ".csv"
                make().lazy().sink_csv(draft, separator="," if named else " ", include_header=named)
    return path


CM160 = Tiling("cm160", COLLEGE, 16, 10)
EU30 = Tiling("eu30", EMAIL, 10, 3)
MO20 = Tiling("mo20", MATH, 20)
STANDARD = (CM160, EU30, MO20)
CM1600 = Tiling("cm1600", COLLEGE, 16, 100)
LARGE = (
    CM1600,
    Tiling("cm160x10", COLLEGE, 160, 10),
    Tiling("au360", "sx-askubuntu-a2q.txt.gz", 40, 9),
)

# Each has a way to make it, and its delta.
UNTUNED = {
    "4M nodes with few edges": (partial(random_edges, 10**7, 4 * 10**6, 365 * DAY, 1.5), WEEK),
    "dense core of 300 nodes": (partial(random_edges, 5 * 10**6, 300, 365 * DAY), HOUR),
    "1000 distinct times": (partial(random_edges, 10**7, 200_000, 1000, 2), 5),
    "one delta holds all": (partial(random_edges, 5 * 10**6, 200_000, 365 * DAY, 2), 365 * DAY),
}
