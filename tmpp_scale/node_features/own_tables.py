"""Read a user's table of features in blocks of rows, whatever holds it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import match_wanted
from tmpp_scale.io.export import unescape
from tmpp_scale.io.frames import readable
from tmpp_scale.io.sources import as_paths, find_files
from tmpp_scale.io.text import fields
from tmpp_scale.io.text.dialect import SEPARATORS, Row, split_rows
from tmpp_scale.io.text.file import TextFile
from tmpp_scale.io.text.layout import SAMPLE_LINES
from tmpp_scale.options import ReadOptions

KEYS = ("node", "snapshot")
CELLS_PER_BLOCK = 1 << 21
_TEXT_BLOCK = 2 << 20

Locate = Callable[[int], str]
"""Names a row's place, for a message."""
Block = tuple[pl.DataFrame, str, Locate]
"""Rows, and the name of the table that they are from."""


def blocks(table: Any, options: ReadOptions) -> Iterator[Block]:
    paths = as_paths(table)
    if paths is None:
        yield from _frame_blocks(_to_frame(table), "the table")
    for path, place in find_files(paths or []).items():
        yield from _file_blocks(path, place, options)


def _to_frame(table: Any) -> pl.LazyFrame:
    if hasattr(table, "iloc"):
        table = table.reset_index() if any(table.index.names) else table
        return pl.from_pandas(table).lazy()
    if isinstance(table, dict) or hasattr(table, "__arrow_c_stream__"):
        return pl.DataFrame(table).lazy()
    if not isinstance(table, pl.LazyFrame):
        raise TmppError(
            f"features must be a store, a table or an array, not {type(table).__name__}"
        )
    return table


def _frame_blocks(frame: pl.LazyFrame, place: str) -> Iterator[Block]:
    start = 0
    with readable(place):
        size = CELLS_PER_BLOCK // (len(frame.collect_schema()) + 1)
        for block in frame.collect_batches(chunk_size=size):
            yield block, place, partial(_place_in_frame, place, start)
            start += len(block)


def _place_in_frame(place: str, start: int, row: int) -> str:
    return f"{place}, row {start + row + 1:,}"


def _file_blocks(path: Path, place: str, options: ReadOptions) -> Iterator[Block]:
    with path.open("rb") as file:
        magic = file.read(8)
    if magic.startswith((b"PAR1", b"ARROW1")):
        scan: Any = pl.scan_parquet if magic.startswith(b"PAR1") else pl.scan_ipc
        yield from _frame_blocks(scan(path, glob=False, hive_partitioning=False), place)
        return
    text = TextFile.at(path, place, options.get("encoding"))
    try:
        yield from _text_blocks(text)
    except fields.BadLine as bad:
        raise text.refuse(bad) from None


def _text_blocks(file: TextFile) -> Iterator[Block]:
    names: list[str] = []
    lines: Sequence[int]
    for offset, data in file.line_blocks(_TEXT_BLOCK):
        text, skipped = fields.decode(data, offset).removeprefix("\ufeff"), 0
        if not names:
            separator, header = _find_header(text, file.place)
            names, skipped = header.fields[: header.filled], header.line + 1
            if len(set(names)) < len(names):
                raise TmppError(f"{file.place} has two columns of one name")
        frame = _split_regular(text, skipped, separator, names)
        if frame is None:
            frame, lines = _split_exactly(text, skipped, separator, names, offset)
        else:
            lines = range(skipped, skipped + len(frame))
        locate = partial(_place_in_text, file, offset, lines)
        _refuse_totals(frame, locate)
        frame = frame.with_columns(map(unescape, frame))
        frame.columns = unescape(pl.Series(frame.columns)).to_list()
        yield frame, file.place, locate


def _refuse_totals(frame: pl.DataFrame, locate: Locate) -> None:
    """A spreadsheet's last row may sum every column, the snapshots too."""
    nodes, snapshots = (frame[:, at or 0] for at in match_wanted(KEYS, frame.columns))
    if len(frame) > 1 and nodes[-1].lower().strip(":") in ("total", "grand total", "sum"):
        numbers = snapshots.cast(pl.Float64, strict=False)
        if numbers[-1] and numbers[-1] >= numbers[:-1].sum():
            raise TmppError(f"{locate(len(frame) - 1)} looks like a row of totals; remove it")


def _split_regular(
    text: str, skipped: int, separator: str, names: list[str]
) -> pl.DataFrame | None:
    """Let Polars split lines that it cannot misread: full ones, without quotes or comments."""
    body = text.split("\n", skipped)[-1]
    odd = ('"', "#", "%", names[-1])
    if any(mark in body for mark in odd) or text.count("\r") != text.count("\r\n"):
        return None
    schema = {f"column_{number}": pl.String for number in range(len(names))}
    try:
        frame = pl.read_csv(body.encode(), has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if any(column.has_nulls() for column in frame) or len(frame) < body.count("\n"):
        return None
    frame = frame.select(pl.all().str.strip_chars())
    return frame.rename(dict(zip(schema, names, strict=True)))


def _split_exactly(
    text: str, skipped: int, separator: str, names: list[str], offset: int
) -> tuple[pl.DataFrame, Sequence[int]]:
    """Return the rows, and the line of each."""
    cells, lines = [], []
    for row in split_rows(text, separator):
        # A row that starts with # is a comment, unless it has all the fields.
        comment = row.comment or (row.marked and len(row.fields) < len(names))
        if comment or row.line < skipped or row.fields[: len(names)] == names:
            continue
        if not row.filled <= len(names) <= len(row.fields):
            problem = f"{len(row.fields)} fields, where the header has {len(names)}"
            raise fields.BadLine(problem, offset, row.line)
        cells.append(row.fields[: len(names)])
        lines.append(row.line)
    return pl.DataFrame(cells, dict.fromkeys(names, pl.String), orient="row"), lines


def _place_in_text(file: TextFile, offset: int, lines: Sequence[int], row: int) -> str:
    return file.locate(offset, lines[row])


def _find_header(text: str, place: str) -> tuple[str, Row]:
    head = "".join(text.splitlines(keepends=True)[:SAMPLE_LINES])
    for separator in SEPARATORS:
        for row in split_rows(head, separator):
            if not row.comment and None not in match_wanted(KEYS, row.fields):
                return separator, row
    raise TmppError(
        f"{place} has no header with the columns node and snapshot, which a table of features"
        " needs; to get features from edges, use tmpp features with --every"
    )
