"""Rule out the files of a Hive folder by the values in their paths, without reading their rows."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from tmpp_scale.edges.intake.runs import Request
from tmpp_scale.edges.intake.tables import EdgeTable
from tmpp_scale.errors import TmppError
from tmpp_scale.io.filters.conditions import conjuncts
from tmpp_scale.io.filters.row_test import RowTest
from tmpp_scale.io.formats.frames import one_batch
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.sources import each_file, scan_file
from tmpp_scale.io.table import ROW, Limits, Part, Table


class Unread:
    """Stands for a file that is ruled out. It has no rows to give, but spans those of the file."""

    def __init__(self, like: Table, place: str, spans: int | None) -> None:
        self.place, self.rows, self.spans = place, 0, spans
        self.names, self.schema, self.head = like.names, like.schema, like.head
        self.typed, self.comments = like.typed, ""

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        none = self.schema.to_frame().lazy().with_row_index(ROW)
        return [partial(one_batch, none, 0, self.spans, self.place)] if self.spans else []


def rule_out(
    request: Request,
    decimal: str | None,
    sample: EdgeTable,
    files: list[InputFile],
    values: pl.DataFrame,
) -> dict[InputFile, EdgeTable]:
    """Only a footer tells a file's length. Without one, it is read if row numbers are wanted."""
    table, columns, time_format = sample
    own = getattr(table, "file", table).schema
    values = values[[name for name in values.columns if name not in own]]
    kept = np.ones(len(files), bool)
    if request.span and {*columns.time} <= {*values.columns}:
        kept &= request.span.contains(time_format.read(columns.times(values)))
    if request.where and values.width:
        where = RowTest.fit(request.where, table, time_format, decimal)
        for part in conjuncts(where.expression):
            if (names := {*part.meta.root_names()}) <= {*values.columns}:
                conversions = {name: to for name, to in where.conversions.items() if name in names}
                test = RowTest(where.option, part, conversions)
                kept &= test.passes(
                    values.with_row_index(ROW), lambda at: files[at].place
                ).to_numpy()
    excluded = [files[at] for at in np.flatnonzero(~kept)]
    return {
        file: sample._replace(table=Unread(table, file.place, length))
        for file, length in zip(excluded, each_file(_length, excluded), strict=True)
        if length is not None or not request.rows
    }


def joined(tables: list[EdgeTable]) -> list[EdgeTable]:
    """Let one stand-in span all the files in a row that are ruled out."""
    kept: list[EdgeTable] = []
    for each in tables:
        if kept and isinstance(last := kept[-1].table, Unread) and isinstance(each.table, Unread):
            spans = (last.spans or 0) + (each.table.spans or 0)
            each = kept.pop()._replace(table=Unread(last, last.place, spans))
        kept.append(each)
    return kept


def _length(file: InputFile) -> int | None:
    with suppress(TmppError, PermissionError):
        return table.rows if (table := scan_file(file, file.start(8))) else None
    return None
