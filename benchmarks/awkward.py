"""Inputs that are awkward to read or to hold, each beside an ordinary one of its size.

The targets are a peak within `--memory`, and at most three times the ordinary input's time.
"""

import argparse
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Measured, Table, versus
from benchmarks.workloads import COLLEGE, cached, random_edges, read_original
from tmpp_scale.runtime.budget import parse_size

_BYTES, _CELLS, _SNAPSHOTS = 384 * 10**6, 40 * 10**6, 10
_COUNT = "count {} --delta 100 -o out"
_ROLES = "roles {} --passes 10 -o out"
_REPORT = "report {} -o out.html"
_EXPLAIN = "explain {} 0 M61_1 --delta 1000 --limit 0 -o out.parquet"
_FORMS = (("Parquet", ".parquet"), ("CSV", ".csv"))
_ADVISED = "as advised at 450MB"


def edges(suffix: str) -> Path:
    """As three 64-bit columns these take `_BYTES`, and as text about as much."""
    return cached(Path(f"edges{suffix}"), partial(random_edges, _BYTES // 24, 100_000, 10**9))


def long_ids(suffix: str) -> Path:
    def make() -> pl.DataFrame:
        random = np.random.default_rng(0)
        names = pl.Series([random.bytes(500).hex() + "z" for _ in range(100_000)])
        rows = random_edges(_BYTES // 2000, len(names), 10**9)
        return rows.with_columns(source=names[rows["source"]], target=names[rows["target"]])

    return cached(Path(f"long-ids{suffix}"), make)


def short_row_groups() -> Path:
    """As Polars writes them, each holds 125 MB of text, which is decoded whole."""
    if not (path := Path("short-groups.parquet")).exists():
        pl.read_parquet(long_ids(".parquet")).write_parquet(path, row_group_size=8000)
    return path


def arrow_stream() -> Path:
    if not (path := Path("edges.arrows")).exists():
        pl.read_parquet(edges(".parquet")).write_ipc_stream(path)
    return path


def files(count: int) -> Path:
    if not (folder := Path(f"{count}-files")).exists():
        rows = random_edges(10**6, 10_000, 10**9)
        for number, part in enumerate(rows.iter_slices(len(rows) // count)):
            cached(folder / f"{number}.csv", part.lazy)
    return folder


def dated(shared: Path, stray: bool) -> Path:
    def make() -> pl.DataFrame:
        rows = read_original(shared / "data" / COLLEGE)
        rows.extend(pl.DataFrame({"source": 1, "target": 2, "time": 253_402_214_400})[: int(stray)])
        return rows.with_columns(pl.from_epoch("time"))

    return cached(Path("year-9999.csv" if stray else "dated.csv"), make)


def table(width: int, suffix: str = ".parquet") -> Path:
    """Mixtures of six roles, with noise."""

    def make() -> pl.DataFrame:
        random, rows = np.random.default_rng(0), _CELLS // width
        values = random.random((rows, 6)) ** 4 @ random.random((6, width)) ** 4
        values = (values + 0.05 * random.random(values.shape)).round(3)
        nodes, snapshots = np.divmod(np.arange(rows), _SNAPSHOTS)
        return pl.DataFrame(values, orient="row").with_columns(node=nodes, snapshot=snapshots)

    return cached(Path(f"table-{width}{suffix}"), make)


def model(width: int) -> Path:
    if not (path := Path(f"roles-{width}")).exists():
        ts.regrole(table(width), passes=10, output=path)
    return path


def burst() -> Path:
    """One pair's 230 edges make two million instances."""
    rows = pl.DataFrame({"source": 0, "target": 1, "time": np.arange(230)})
    return cached(Path("burst.parquet"), rows.lazy)


def cases(shared: Path) -> dict[str, tuple[str, str, Callable[[], tuple[Path, Path]]]]:
    """Each has a command, a budget, and a way to make the awkward input and the ordinary one."""
    return {
        "`features` with a row in the year 9999": (
            "features {} --every 30d -o out",
            "450MB",
            lambda: (dated(shared, True), dated(shared, False)),
        ),
        "5,000 small files": (_COUNT, "450MB", lambda: (files(5000), files(1))),
        **{
            f"{form} with ids of 1 KB, in {memory}": (
                _COUNT,
                memory,
                lambda suffix=suffix: (long_ids(suffix), edges(suffix)),
            )
            for form, suffix in _FORMS
            for memory in ("450MB", "1GB")
        },
        "ids of 1 KB in row groups of 16 MB": (
            _COUNT,
            "450MB",
            lambda: (short_row_groups(), edges(".parquet")),
        ),
        "an Arrow stream of 384 MB": (_COUNT, "600MB", lambda: (arrow_stream(), edges(".parquet"))),
        **{
            f"`roles` on 20,000 by 2,000 in {form}": (
                _ROLES,
                "450MB",
                lambda suffix=suffix: (table(2000, suffix), table(20, suffix)),
            )
            for form, suffix in _FORMS
        },
        "the report on those roles": (_REPORT, "450MB", lambda: (model(2000), model(20))),
        "`explain --limit 0`": (_EXPLAIN, _ADVISED, lambda: (burst(), burst())),
    }


def run(command: str, path: Path, *flags: str) -> Measured:
    return harness.tmpp(*command.format(path).split(), "--force", *flags)


def advice(command: str, path: Path) -> str:
    try:
        run(command, path, "--memory", _ADVISED.split()[-1])
    except RuntimeError as refusal:
        return re.findall(r"needs --memory (\S+)", str(refusal))[0]
    raise AssertionError("the command was not short of memory")


def main(flags: argparse.Namespace) -> None:
    chosen = {n: case for n, case in cases(flags.shared.resolve()).items() if flags.rows in n}
    (folder := flags.work / "awkward").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    columns = ["input", "memory", "its run", "of the budget", "ordinary", "of its time"]
    results = Table("Awkward inputs", columns)
    for name, (command, memory, make) in chosen.items():
        awkward, ordinary = make()
        memory = advice(command, awkward) if memory == _ADVISED else memory
        own = run(command, awkward, "--memory", memory)
        # An input is its own measure when it has all the memory.
        usual = run(command, ordinary, *["--memory", memory] * (ordinary != awkward))
        share = versus(own.peak_mb * 1e6 / parse_size(memory), at_most=1)
        results.row(name, memory, own, share, usual, versus(own.seconds / usual.seconds, at_most=3))


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", default="", metavar="TEXT", help="only those with this text")
    main(parser.parse_args())
