"""Write a stream of frames as one CSV or Parquet table."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from math import ceil, sqrt
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.storage.files import check_output_file, replacing
from tmpp_scale.runtime.storage.locations import Location

_FORMULA_START = r"('*(?:\s*[=+\-@]|[\t\r]))"
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


def check_table(output: PathName | None, force: bool) -> Location | None:
    """Refuse a name that `write_table` would refuse. Call this before any long work."""
    if output is None or output == "-":
        return None
    if Path(output).suffix.lower() not in (".csv", ".parquet"):
        raise TmppError(f"{output}: a table's name must end in .csv or .parquet")
    return check_output_file(output, force)


def write_table(
    frames: Iterable[pl.DataFrame],
    output: PathName | None,
    force: bool,
    metadata: dict[str, str] | None = None,
    rows: int = 0,
) -> None:
    """Write one or more frames, one at a time. With no output, or `-`, CSV goes to stdout.

    A long table should say its `rows`. It gets larger row groups, and Snappy, which is a third
    quicker than zstd.
    """
    path = check_table(output, force)
    if path is None:
        _write_csv(frames, sys.stdout.buffer)
        return
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".csv":
            _write_csv(frames, file)
        else:
            _write_parquet(frames, file, metadata, rows)


def scan_table(path: Location, schema: pl.Schema) -> pl.LazyFrame:
    """Read back what `write_table` wrote from frames of this schema."""
    name, options = os.fspath(path), dict(getattr(path, "options", {})) or None
    name = str(path.resolve()) if isinstance(path, Path) else name
    if path.suffix.lower() == ".parquet":
        return pl.scan_parquet(name, glob=False, hive_partitioning=False, storage_options=options)
    texts = {key: pl.String() for key, kind in schema.items() if kind in _TEXT_TYPES}
    table = pl.scan_csv(
        name,
        glob=False,
        storage_options=options,
        schema=schema | texts,
        has_header=False,
        skip_rows=1,
    )
    return table.with_columns(unescape(pl.col(pl.String)))


def unescape[Text: (pl.Series, pl.Expr)](text: Text) -> Text:
    """Take off the apostrophe that a CSV table of ours puts before a formula."""
    return text.str.replace(f"^'{_FORMULA_START}", "${1}")


def _escape(text: pl.Series) -> pl.Series:
    """Keep a spreadsheet from running text. One apostrophe more than it had tells ids apart."""
    return text.str.replace(f"^{_FORMULA_START}", "'${1}")


def _write_csv(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    for number, frame in enumerate(frames):
        texts = frame.select(pl.col(*_TEXT_TYPES).cast(pl.String))
        safe = frame.with_columns(map(_escape, texts))
        safe.columns = _escape(pl.Series(safe.columns)).to_list()
        # Without quotes, a row that begins with such an id would pass for a comment.
        marked = any(text.str.contains("^[#%]").any() for text in texts)
        text = safe.write_csv(
            include_header=number == 0, quote_style="non_numeric" if marked else "necessary"
        )
        file.write(text.encode())


def _write_parquet(
    frames: Iterable[pl.DataFrame], file: IO[bytes], metadata: Any, rows: int
) -> None:
    rest = iter(frames)
    first = next(rest)

    def source(*pushed_down: Any) -> Iterator[pl.DataFrame]:
        return chain([first], rest)

    # The writer holds a few row groups, and the footer of every one. A root balances the two.
    frames_per_group = ceil(10 * sqrt(rows) / max(len(first), 1))
    register_io_source(source, schema=first.schema).sink_parquet(
        file,
        compression="snappy" if rows else "zstd",
        row_group_size=max(frames_per_group * len(first), 1 << 14),
        metadata=metadata or None,
    )
