"""Folders named KEY=VALUE give the files in them a column each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from urllib.parse import unquote

import polars as pl

from tmpp_scale.io.table import Batch, Limits, Part, Table

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TYPES = (
    (r"^-?\d{1,18}$", lambda text: text.cast(pl.Int64)),
    (r"^-?\d{1,15}(\.\d+)?$", lambda text: text.cast(pl.Float64)),
    (r"^(true|false)$", lambda text: text == "true"),
    (r"^\d{4}-\d\d-\d\d$", lambda text: text.str.to_date("%F", strict=False)),
    (
        r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$",
        lambda text: text.str.to_datetime("%F %T%.f", strict=False),
    ),
)


def keys_of(place: str) -> dict[str, str | None]:
    folders = [*takewhile(lambda name: "=" in name[1:], re.split(r"[/\\]", place)[-2::-1])]
    pairs = (name.split("=", 1) for name in reversed(folders))
    return {unquote(key): None if value == _NULL else unquote(value) for key, value in pairs}


def partition_values(places: Sequence[str], typed: bool) -> pl.DataFrame:
    """A row for each file. If `typed`, each column gets the type that all its values fit."""
    keys = [keys_of(place) for place in places]
    columns = []
    for name in dict.fromkeys(name for own in keys for name in own):
        text = pl.Series(name, [own.get(name) for own in keys], pl.String)
        fitting = (to(text) for form, to in _TYPES if typed and text.str.contains(form).all())
        columns.append(next((c for c in fitting if c.null_count() == text.null_count()), text))
    return pl.DataFrame(columns)


class HiveTable:
    """A file with the columns of its folders, unless it has them itself."""

    def __init__(self, file: Table, values: pl.DataFrame) -> None:
        self.file, self._values = file, [c for c in values if c.name not in file.schema]
        self.place, self.rows, self.typed = file.place, file.rows, file.typed
        self.comments = file.comments
        self.names: Sequence[str] = [*file.names, *(column.name for column in self._values)]
        self.schema = pl.Schema({**file.schema, **{c.name: c.dtype for c in self._values}})

    @property
    def head(self) -> pl.DataFrame:
        return self.file.head.with_columns(_constants(self._values))

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        inner: list[pl.Expr] = []
        outer: list[pl.Expr] = []
        for test in limits.conditions:
            own = all(name in self.file.schema for name in test.meta.root_names())
            (inner if own else outer).append(test)
        wanted = [name for name in columns if name in self.file.schema]
        parts = self.file.parts(wanted, replace(limits, conditions=inner))
        rest = replace(limits, conditions=outer)
        return [partial(_with_values, part, _constants(self._values), rest) for part in parts]


def _constants(values: Sequence[pl.Series]) -> list[pl.Expr]:
    return [pl.lit(column[0], column.dtype).alias(column.name) for column in values]


def _with_values(part: Part, constants: list[pl.Expr], limits: Limits) -> Iterator[Batch]:
    for batch in part():
        yield replace(batch, frame=limits.filter(batch.frame.with_columns(constants)))
