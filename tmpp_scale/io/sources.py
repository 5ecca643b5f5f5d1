"""The one table reader: whatever the user gave becomes open tables."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import groupby, takewhile
from typing import NamedTuple, cast

import numpy as np
import polars as pl
lazy import pyarrow.ipc

from tmpp_scale.errors import TmppError
from tmpp_scale.io.files import find_files, is_stream
from tmpp_scale.io.formats.frames import FrameTable, PandasTable
from tmpp_scale.io.formats.spool import Spool
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.table import Batch, CutInsideQuotes, IsHeader, Limits, Part, Table, readable
from tmpp_scale.options import PathName, ReadOptions
from tmpp_scale.runtime.storage.bucket import Bucket
lazy from tmpp_scale.io.formats.archives import is_archive, unpack
lazy from tmpp_scale.io.formats.delta import DeltaTable
lazy from tmpp_scale.io.formats.excel import open_workbook
lazy from tmpp_scale.io.formats.hive import keys_of
lazy from tmpp_scale.io.formats.json_lines import JsonLinesTable, is_json
lazy from tmpp_scale.io.formats.text.file import TextFile
lazy from tmpp_scale.io.formats.text.table import TextTable
lazy from tmpp_scale.runtime.job import Job

_ARROW_STREAM, _LARGEST_WHOLE_STREAM = b"\xff\xff\xff\xff", 32 << 20
_SCANS: dict[bytes, Callable[[InputFile], pl.LazyFrame | pl.DataFrame]] = {
    b"PAR1": lambda file: pl.scan_parquet(**file.for_polars(), glob=False, hive_partitioning=False),
    b"ARROW1": lambda file: pl.scan_ipc(**file.for_polars(), glob=False, hive_partitioning=False),
    _ARROW_STREAM: lambda file: pl.read_ipc_stream(file.start(file.size)),
}
"""How to scan a file that begins with these bytes."""
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_REQUESTS_AT_ONCE = 16


def as_paths(source: object) -> list[PathName] | None:
    """Return the paths that `source` gives, or None if it is a table."""
    items = source if isinstance(source, list | tuple) else [source]
    paths = [*takewhile(lambda item: isinstance(item, str | os.PathLike), items)]
    return cast(list[PathName], paths) if 0 < len(paths) == len(items) else None


class Source:
    """Paths, URLs or a table in memory."""

    def __init__(self, given: object) -> None:
        self._given, self.paths = given, as_paths(given) or []
        self._found: list[InputFile | PathName] = []
        for streams, group in groupby(self.paths, is_stream):
            paths = [*group]
            self._found += paths if streams else find_files(paths)
        self.files = [file for file in self._found if isinstance(file, InputFile)]

    @property
    def stamps(self) -> list[tuple[str, str]] | None:
        """What tells this input from any other. A table or a stream cannot be recognised again."""
        lasting = self.files and len(self.files) == len(self._found)
        return [(str(file.location), file.stamp) for file in self.files] if lasting else None

    def plain_files(self, spool: Spool) -> list[InputFile] | None:
        """The files to read, of which some may have to be made. None for a table in memory."""
        if self.paths:
            files = [f if isinstance(f, InputFile) else spool.add_stream(f) for f in self._found]
            expanded = each_file(partial(_plain, spool), files)
            return [file for own in expanded for file in own]
        if hasattr(self._given, "npartitions"):
            return spool.add_dask(self._given)
        held = any(hasattr(self._given, name) for name in ("iloc", "num_rows", "lazy"))
        if hasattr(self._given, "__arrow_c_stream__") and not held:
            return [spool.add_arrow(self._given)]
        return None

    def open(self, options: ReadOptions, is_header: IsHeader, spool: Spool) -> list[Table]:
        """Return the tables that have columns."""
        if (files := self.plain_files(spool)) is None:
            return [self.open_object()]
        tables = each_file(lambda file: open_file(file, options, is_header), files)
        return [table for table in tables if table.names]

    def open_object(self) -> Table:
        table, place = self._given, "the table"
        if isinstance(table, pl.DataFrame | pl.LazyFrame):
            return FrameTable(table, place)
        if hasattr(table, "iloc"):
            return PandasTable(table, place)
        if isinstance(table, list | tuple | np.ndarray):
            if any(len(row) != 3 for row in table[:1]):
                raise TmppError("rows of edges must have three values: source, target and time")
            names = ["source", "target", "time"]
            return FrameTable(
                pl.DataFrame(table, names, orient="row", infer_schema_length=None), place
            )
        if isinstance(table, dict) or hasattr(table, "__arrow_c_stream__"):
            return FrameTable(pl.DataFrame(table), place)
        raise TmppError(f"the input must be paths or a table, not {type(table).__name__}")

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse files that change meanwhile, which may also be the cause of another error."""
        try:
            yield
        except TmppError, OSError:
            each_file(InputFile.check_unchanged, self.files)
            raise
        each_file(InputFile.check_unchanged, self.files)


def _plain(spool: Spool, file: InputFile) -> list[InputFile]:
    # A partition is left unopened, since a filter may rule it out.
    if file.is_delta or keys_of(file.place):
        return [file]
    # Polars reads an Arrow stream only whole.
    if (
        file.size > _LARGEST_WHOLE_STREAM
        and file.start(4) == _ARROW_STREAM
        and find_spec("pyarrow")
    ):
        with file.open() as raw, readable(file.place):
            try:
                return [spool.add_arrow(pyarrow.ipc.open_stream(raw), file.place)]
            except pyarrow.ArrowException as error:
                raise TmppError(f"{file.place} cannot be read: {error}") from None
    return unpack(file, spool) if is_archive(file) else [file]


def open_file(file: InputFile, options: ReadOptions, is_header: IsHeader) -> Table:
    if file.is_delta:
        return DeltaTable(file)
    if (magic := file.start(8)).startswith(_WORKBOOKS):
        return open_workbook(file, options, is_header)
    if table := scan_file(file, magic):
        return table
    text = TextFile.at(file, options.get("encoding"))
    if not options.get("separator") and is_json(text):
        return JsonLinesTable(replace(text, quoted=False), bool(options.get("skip_bad_rows")))
    return TextTable(text, options, is_header)


def scan_file(file: InputFile, magic: bytes) -> FrameTable | None:
    for start, scan in _SCANS.items():
        if magic.startswith(start):
            with readable(file.place):
                return FrameTable(scan(file), file.place, scan=True)
    return None


def each_file[Result](
    function: Callable[[InputFile], Result], files: Sequence[InputFile]
) -> list[Result]:
    """Files in a bucket are looked at several at a time, as each look waits for the network."""
    if not any(isinstance(file.location, Bucket) for file in files):
        return [*map(function, files)]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return [*pool.map(function, files, buffersize=_REQUESTS_AT_ONCE)]


class Reading[Result](NamedTuple):
    """What to read of a table, and what to make of each batch.

    The last column should have digits in every row, if any has: text is then read fastest.
    """

    table: Table
    columns: Sequence[str]
    function: Callable[[Batch], Result]
    conditions: Sequence[pl.Expr] = ()
    numbered: bool = True


def map_batches[Result](job: Job, readings: Sequence[Reading[Result]]) -> list[Result]:
    """Read the tables on all workers, and return the results in the order of the rows."""

    def run(whole: bool) -> list[Result]:
        items = [
            (function, part)
            for table, columns, function, conditions, numbered in readings
            for part in table.parts(columns, Limits(job.budget.task, whole, conditions, numbered))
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
