"""Tables whose columns have types: data frames, and whatever Polars can scan."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
lazy import pandas as pd

from tmpp_scale.io.table import HEAD_ROWS, ROW, Batch, Part, distinct_names, readable

_MEMORY_PER_CELL = 100
_FEWEST_ROWS, _MOST_ROWS = 1 << 18, 1 << 21

# pandas and Arrow may name a zone by its offset, as +05:30, at which Polars would panic.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


class FrameTable:
    """Is read in slices, by all workers. A query whose slices are costly is streamed by one."""

    typed, comments = True, ""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, place: str, scan: bool = False) -> None:
        self.place, self._frame = place, frame
        with readable(place):
            self.head = frame.lazy().head(HEAD_ROWS).collect()
            self._sliced = scan or isinstance(frame, pl.DataFrame) or _has_cheap_slices(frame)
            self.rows = frame.lazy().select(pl.len()).collect().item() if self._sliced else 0
        self.names: Sequence[str] = self.head.columns

    def parts(self, columns: Sequence[str], memory: int, whole: bool = False) -> list[Part]:
        # Columns are taken by number, because Polars reads some names as patterns.
        frame = self._frame.select(pl.nth([*map(self.head.get_column_index, columns)]))
        size = batch_rows(self.rows or _MOST_ROWS, len(columns), memory)
        if not self._sliced:
            return [partial(_stream, frame.lazy(), size, self.place)]
        return [
            partial(_slice, _numbered(frame, at, size), at, min(size, self.rows - at), self.place)
            for at in range(0, self.rows, size)
        ]


class PandasTable:
    """Only the wanted columns are converted, a slice at a time."""

    typed, comments = True, ""

    def __init__(self, frame: pd.DataFrame, place: str) -> None:
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        self.names: Sequence[str] = [str(name) for name in frame.columns]
        self._frame = frame.infer_objects().set_axis(distinct_names(self.names), axis=1)
        self.place, self.rows = place, len(frame)
        self.head = _from_pandas(self._frame.head(HEAD_ROWS))

    def parts(self, columns: Sequence[str], memory: int, whole: bool = False) -> list[Part]:
        frame, size = self._frame[list(columns)], batch_rows(self.rows, len(columns), memory)
        return [
            partial(_convert, frame.iloc[start : start + size], start, self.place)
            for start in range(0, self.rows, size)
        ]


def batch_rows(rows: int, columns: int, memory: int) -> int:
    fitting = memory // (_MEMORY_PER_CELL * (columns + 1))
    return min(_MOST_ROWS, fitting, max(_FEWEST_ROWS, rows // 16 + 1))


def _has_cheap_slices(frame: pl.LazyFrame) -> bool:
    """Whether Polars hands a slice of the query straight to a file that it can seek in."""
    plan = frame.slice(1, 1).explain()
    at_the_scan = "SLICE: Positive { offset: 1, len: 1 }" in plan and "SELECTION" not in plan
    return at_the_scan and re.findall(r"(\w+) SCAN", plan) in (["Parquet"], ["Ipc"])


def _numbered(frame: pl.DataFrame | pl.LazyFrame, start: int, rows: int) -> pl.LazyFrame:
    if isinstance(frame, pl.DataFrame):
        return frame.slice(start, rows).lazy().with_row_index(ROW)
    # Numbered after the slice, a filter would no longer reach the scan.
    return frame.with_row_index(ROW).slice(start, rows).with_columns(pl.col(ROW) - start)


def _slice(frame: pl.LazyFrame, start: int, rows: int, place: str) -> Iterator[Batch]:
    yield Batch(frame, rows, place, lambda row: f"{place}, row {start + row + 1:,}")


def _stream(frame: pl.LazyFrame, size: int, place: str) -> Iterator[Batch]:
    start = 0
    with readable(place):
        for batch in frame.collect_batches(chunk_size=size):
            yield from _slice(batch.lazy().with_row_index(ROW), start, len(batch), place)
            start += len(batch)


def _convert(frame: pd.DataFrame, start: int, place: str) -> Iterator[Batch]:
    return _slice(_from_pandas(frame).lazy().with_row_index(ROW), start, len(frame), place)


def _from_pandas(frame: pd.DataFrame) -> pl.DataFrame:
    columns = {}
    for name, values in frame.items():
        try:
            lists = all(isinstance(value, list | np.ndarray) for value in values.head(9).dropna())
            as_text = values.dtype == object and not lists
            columns[name] = pl.from_pandas(values.astype("string") if as_text else values)
        except TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError:
            columns[name] = pl.from_pandas(values.astype("string"))
    return pl.DataFrame(columns)
