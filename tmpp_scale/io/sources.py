"""The one table reader: whatever the user gave becomes open tables."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.files import find_files
from tmpp_scale.io.frames import FrameTable, PandasTable
from tmpp_scale.io.table import Batch, CutInsideQuotes, IsHeader, Limits, Part, Table, readable
from tmpp_scale.options import PathName, ReadOptions
lazy from tmpp_scale.io.text.table import TextTable
lazy from tmpp_scale.runtime.job import Job

_SCANS: dict[bytes, Callable[[Path], pl.LazyFrame]] = {
    b"PAR1": lambda path: pl.scan_parquet(path, glob=False, hive_partitioning=False),
    b"ARROW1": lambda path: pl.scan_ipc(path, glob=False, hive_partitioning=False),
    b"\xff\xff\xff\xff": lambda path: pl.read_ipc_stream(path.read_bytes()).lazy(),
}
"""How to scan a file that begins with these bytes. Any other is text."""


def as_paths(source: object) -> list[str] | None:
    """Return the paths that `source` gives, or None if it is a table."""
    items = source if isinstance(source, list | tuple) else [source]
    paths = [*takewhile(lambda item: isinstance(item, str | os.PathLike), items)]
    return (
        [os.fspath(cast(PathName, path)) for path in paths]
        if 0 < len(paths) == len(items)
        else None
    )


def open_tables(
    source: object, options: ReadOptions, is_header: IsHeader
) -> tuple[list[Table], list[Path]]:
    """Return the tables that have columns, and the files that were found."""
    if (paths := as_paths(source)) is None:
        return [_open_object(source, "the table")], []
    files = find_files(paths)
    tables = [_open_file(path, place, options, is_header) for path, place in files.items()]
    return [table for table in tables if table.names], [*files]


class Reading[Result](NamedTuple):
    """What to read of a table, and what to make of each batch.

    The last column should have digits in every row, if any has: text is then read fastest.
    """

    table: Table
    columns: Sequence[str]
    function: Callable[[Batch], Result]
    conditions: Sequence[pl.Expr] = ()


def map_batches[Result](job: Job, readings: Sequence[Reading[Result]]) -> list[Result]:
    """Read the tables on all workers, and return the results in the order of the rows."""

    def run(whole: bool) -> list[Result]:
        items = [
            (function, part)
            for table, columns, function, conditions in readings
            for part in table.parts(columns, Limits(job.budget.task, whole, conditions))
        ]
        # A stream cannot be cut into parts, so threads that would idle share its batches.
        read = partial(_read_part, job.budget.threads // max(len(items), 1))
        return [result for results in job.stage("Reading", read, items) for result in results]

    try:
        return run(whole=False)
    except CutInsideQuotes:
        return run(whole=True)


def _read_part[Result](threads: int, item: tuple[Callable[[Batch], Result], Part]) -> list[Result]:
    (function, part), context = item, copy_context()
    if threads < 2:
        return [*map(function, part())]
    with ThreadPoolExecutor(threads) as pool:
        return [
            *pool.map(lambda b: context.copy().run(function, b), part(), buffersize=threads - 1)
        ]


def _open_file(path: Path, place: str, options: ReadOptions, is_header: IsHeader) -> Table:
    with path.open("rb") as file:
        magic = file.read(8)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise TmppError(f"{place} is an archive or a workbook; unpack it, or save it as CSV")
    for start, scan in _SCANS.items():
        if magic.startswith(start):
            with readable(place):
                return FrameTable(scan(path), place, scan=True)
    return TextTable(path, place, options, is_header)


def _open_object(table: object, place: str) -> Table:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return FrameTable(table, place)
    if hasattr(table, "npartitions"):
        raise TmppError("a Dask data frame cannot be read; write it to Parquet files first")
    if hasattr(table, "iloc"):
        return PandasTable(table, place)
    if isinstance(table, list | tuple | np.ndarray):
        if any(len(row) != 3 for row in table[:1]):
            raise TmppError("rows of edges must have three values: source, target and time")
        names = ["source", "target", "time"]
        return FrameTable(pl.DataFrame(table, names, orient="row", infer_schema_length=None), place)
    if isinstance(table, dict) or hasattr(table, "__arrow_c_stream__"):
        return FrameTable(pl.DataFrame(table), place)
    raise TmppError(f"the input must be paths or a table, not {type(table).__name__}")
