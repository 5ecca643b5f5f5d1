"""Give types to the fields of a text file that are neither ids nor times."""

import polars as pl

from tmpp_scale.io.ids import ALWAYS_MISSING, MISSING_AMONG_NUMBERS, PADDING, as_integers
from tmpp_scale.io.times.numbers import ungroup

# A float would lose the zeros of a code such as 007, and the last digits of a long one.
_PLAIN_DECIMAL = r"^[+-]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][+-]\d+)?$"


def blank_to_null(values: pl.Series) -> pl.Series:
    return values.cast(pl.String).str.strip_chars(PADDING).replace("", None)


def has_value(values: pl.Series) -> pl.Series:
    """Which fields are not blank, nor a word that stands for no number."""
    words = [*ALWAYS_MISSING, *MISSING_AMONG_NUMBERS]
    return (~blank_to_null(values).is_in(words)).fill_null(False)


def as_number(
    kind: pl.DataType | type[pl.DataType], decimal: str | None, values: pl.Series
) -> pl.Series:
    """Anything else becomes null."""
    if values.dtype == pl.String:
        values = ungroup(values, decimal) if decimal else values
        if (numbers := values.cast(kind, strict=False)).null_count() > values.null_count():
            numbers = values.str.strip_chars(PADDING).cast(kind, strict=False)
        return numbers.fill_nan(None) if kind == pl.Float64 else numbers
    return values.cast(kind)


def narrowest_type(values: pl.Series, decimal: str | None) -> pl.DataType:
    """The first of Null, Int64, Float64 and String that holds the fields without loss."""
    if values.dtype != pl.String or values.null_count() == len(values):
        return pl.Null() if values.null_count() == len(values) else values.dtype
    values = values.filter(has_value(values))
    if as_integers(values) is not None:
        return pl.Int64()
    plain = (ungroup(values, decimal) if decimal else values).str.contains(_PLAIN_DECIMAL)
    return pl.Float64() if plain.all(ignore_nulls=False) else pl.String()
