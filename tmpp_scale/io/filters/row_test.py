"""Fit a condition to a table. A text file's columns get the types that the condition needs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice, product

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import listing
from tmpp_scale.io.filters.conditions import Condition
from tmpp_scale.io.formats.text.values import as_number, blank_to_null, has_value
from tmpp_scale.io.table import ROW, Locate, Table
from tmpp_scale.io.times.dates import DATE_ORDERS
from tmpp_scale.io.times.formats import TimeFormat

type Convert = Callable[[pl.Series], pl.Series]

_MOST_TRIALS = 256
_LONG_INTEGER = r"\d{16}"


@dataclass(frozen=True, eq=False)
class RowTest:
    """An expression, and how to convert the columns that it cannot take as they are."""

    option: str
    expression: pl.Expr
    conversions: Mapping[str, Convert]

    @classmethod
    def fit(
        cls, condition: Condition, table: Table, time_format: TimeFormat, decimal: str | None
    ) -> RowTest:
        names, fault = condition.columns, ""
        if unknown := [name for name in names if name not in table.schema]:
            raise TmppError(
                f"{condition.option} names {unknown[0]!r}, which is no column of {table.place};"
                f" {listing(table)}. Put text in 'single' quotes, and odd names in \"double\" ones"
            )
        choices = [_conversions(condition, table, name, time_format, decimal) for name in names]
        empty = table.schema.to_frame()
        for chosen, expression in product(
            islice(product(*choices), _MOST_TRIALS), condition.readings()
        ):
            conversions = {name: to for name, to in zip(names, chosen, strict=True) if to}
            trial = cls(condition.option, expression, conversions)
            try:
                kind = trial._convert(empty.clear(1), str).select(expression).dtypes[0]
            except pl.exceptions.PolarsError as error:
                fault = fault or str(error).splitlines()[0]
                continue
            if kind == pl.Boolean:
                return trial
            fault = fault or f"it gives {kind}, not true or false"
        raise TmppError(
            f"{condition.option} {str(condition)!r} does not fit {table.place}: {fault};"
            f" {listing(table)}"
        )

    def passes(self, frame: pl.DataFrame, locate: Locate) -> pl.Series:
        """As in SQL, a row for which the answer is unknown does not pass."""
        try:
            tested = self._convert(frame, locate).with_columns(self.expression.alias(ROW))
        except pl.exceptions.PolarsError as error:
            raise TmppError(f"{self.option} failed: {str(error).splitlines()[0]}") from None
        return tested[ROW].fill_null(False)

    def _convert(self, frame: pl.DataFrame, locate: Locate) -> pl.DataFrame:
        for name, convert in self.conversions.items():
            values = convert(frame[name]).alias(name)
            if values.null_count() > frame[name].null_count():
                for at in (values.is_null() & has_value(frame[name])).arg_true()[:1]:
                    wanted = "a number" if values.dtype.is_numeric() else f"a {values.dtype}"
                    raise TmppError(
                        f"{locate(frame[ROW][at])}: {self.option} needs {wanted} in {name!r}, not"
                        f" {str(frame[name][at])[:80]!r}; `decimal` names the decimal mark"
                    )
            frame = frame.with_columns(values)
        return frame


def _conversions(
    condition: Condition, table: Table, name: str, time_format: TimeFormat, decimal: str | None
) -> list[Convert | None]:
    """The ways to take a column, the likeliest first. None leaves it as it is."""
    if table.typed:
        zoned = condition.sql and getattr(table.schema[name], "time_zone", None)
        return [None, _local_time] if zoned else [None]
    values = table.head[name].filter(has_value(table.head[name]))
    numbers: list[Convert | None] = [partial(as_number, k, decimal) for k in (pl.Float64, pl.Int64)]
    if values.str.contains(_LONG_INTEGER).any() or re.search(_LONG_INTEGER, str(condition)):
        numbers = numbers if values.str.contains(r"[.,]").any() else numbers[::-1]
    if values.str.contains(r"(?i)^(true|false)$").all() and len(values):
        return [_as_boolean, blank_to_null]
    formats = [time_format] if time_format.kind == "pattern" else []
    formats += [TimeFormat("dates", order) for order in DATE_ORDERS]
    fitting = [form for form in formats if len(values) and form.read(values).valid.all()]
    if fitting and as_number(pl.Float64, decimal, values).has_nulls():
        if len(fitting) > 1 and time_format not in fitting:
            raise TmppError(
                f"{table.place}: the dates in {name!r} could be {fitting[0]} or {fitting[1]}"
            )
        form = time_format if time_format in fitting else fitting[0]
        dates: list[Convert | None] = [partial(_as_time, form, zone) for zone in (None, "UTC")]
        # Only dates that begin with the year sort as their text does.
        return [*dates, blank_to_null] if form.detail == DATE_ORDERS[0] else dates
    plain = not as_number(pl.Float64, decimal, values).has_nulls()
    codes = values.str.contains(r"^0\d").any() or not len(values)
    return [*numbers, blank_to_null] if plain and not codes else [blank_to_null, *numbers]


def _local_time(values: pl.Series) -> pl.Series:
    return values.dt.replace_time_zone(None)


def _as_boolean(values: pl.Series) -> pl.Series:
    words = blank_to_null(values).str.to_lowercase()
    return words.replace_strict({"true": True, "false": False}, default=None)


def _as_time(form: TimeFormat, zone: str | None, values: pl.Series) -> pl.Series:
    times = form.read(values.cast(pl.String))
    micros = times.whole * 10**6
    if times.fraction is not None:
        micros = micros + times.fraction * 10**6 // 10**times.digits
    known = pl.select(pl.when(pl.Series(times.valid)).then(pl.Series(micros))).to_series()
    return known.cast(pl.Datetime("us", zone))
