"""Read times that are dates, as seconds since 1970 in UTC."""

import re

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.numbers import Times
from tmpp_scale.runtime.compiled.factorize import code_labels

_PATTERNS = {
    "year-month-day": ("%Y-%m-%d",),
    "day/month/year": ("%d-%m-%y", "%d-%m-%Y"),
    "month/day/year": ("%m-%d-%y", "%m-%d-%Y"),
    "yy-month-day": ("%y-%m-%d",),
    "day month year": ("%d-%b-%y", "%d-%b-%Y"),
    "month day, year": ("%b-%d-%Y",),
}
DATE_ORDERS = tuple(_PATTERNS)
_PARTS = (
    r"^\s*(?:[a-z]{3}, )?(?<date>\w+?[-/. ]+\w+?[-/., ]+\d+)(?:(?:t|,?\s+)(?<clock>\d\d?:\d\d)"
    r"(?<second>:\d\d)?(?:[.,](?<fraction>\d+))?\s*(?<half>[ap]m)?\s*(?<zone>z|utc|gmt)?"
    r"(?<offset>[+-]\d\d(?::?\d\d)?)?)?\s*$"
)
_ISO_LENGTH = len("2024-01-31T12:00:00")
_DIGITS = {"ms": 3, "us": 6, "ns": 9}


def read_native(values: pl.Series) -> Times:
    """Read a Date, Datetime or Duration column."""
    if values.dtype == pl.Date:
        values = values.cast(pl.Datetime("ms"))
    digits = _DIGITS[values.dtype.time_unit]  # type: ignore[attr-defined]
    ticks, zoned = values.to_physical(), getattr(values.dtype, "time_zone", None) is not None
    whole = ticks // 10**digits
    return Times.of(whole, (ticks - whole * 10**digits).fill_null(0).to_numpy(), digits, zoned)


def read_formatted(values: pl.Series, pattern: str) -> Times:
    """Read text by a strftime pattern."""
    if "%Z" in pattern:
        raise TmppError(
            "`time_format` cannot use %Z, as zone names are ambiguous; %z reads offsets"
        )
    # Python's %f is a fraction of any length; Polars calls that %.f, with the point.
    pattern = pattern.replace(".%f", "%.f")
    text = values.cast(pl.String).str.strip_chars()
    try:
        return read_native(
            text.str.to_datetime(pattern, time_unit="ns" if "f" in pattern else "ms", strict=False)
        )
    except pl.exceptions.PolarsError as error:
        raise TmppError(f"`time_format` {pattern!r}: {str(error).splitlines()[0]}") from None


def read_dates(text: pl.Series, order: str) -> Times:
    """Read dates in one of `DATE_ORDERS`, with or without a time of day and an offset."""
    text = text.cast(pl.String).fill_null("")
    iso = _read_full_iso(text) if order == DATE_ORDERS[0] and len(text) else None
    return iso or _read_distinct(text, order)


def _read_distinct(text: pl.Series, order: str) -> Times:
    codes, distinct = code_labels(text)
    parts = distinct.str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    date = pl.col("date").str.replace_all("([a-z]{3})?[a-z]*[-/., ]+", "${1}-")
    # As in strptime, two digits mean 1969 to 2068. Polars would take a year of any length.
    date = date.str.replace("-69$", "-1969")
    day = pl.coalesce(
        pl.when(date.str.contains(_shape(form))).then(_parse(date, form))
        for form in _PATTERNS[order]
    )
    blanks = {"clock": "0:00", "second": ":00", "half": "", "offset": "+00"}
    clock = pl.concat_str(pl.lit("1970-01-01 "), *(pl.col(c).fill_null(blanks[c]) for c in blanks))
    seconds = pl.coalesce(_parse(clock, f"%F {form}%#z") for form in ("%H:%M:%S", "%I:%M:%S%p"))
    whole, fraction, zoned = parts.select(
        whole=day + seconds,
        fraction=_nanoseconds(pl.col("fraction")),
        zoned=pl.coalesce("zone", "offset").is_not_null(),
    )[codes]
    return Times.of(whole, fraction.to_numpy(), 9, zoned.to_numpy())


def _read_full_iso(text: pl.Series) -> Times | None:
    """Read the commonest form without a regular expression per row, or give up."""
    if text[0][10:11] not in ("T", " "):
        return None
    head, tail = text.str.slice(0, _ISO_LENGTH), text.str.slice(_ISO_LENGTH)
    whole = head.to_frame().select(_parse(pl.first(), f"%Y-%m-%d{text[0][10]}%H:%M:%S")).to_series()
    tail, fraction = tail.head(1) if tail.eq(tail[0]).all() else tail, None
    if (pointed := tail.str.starts_with(".")).any():
        rest = tail.str.strip_prefix(".")
        tail = rest.str.strip_chars_start("0123456789").zip_with(pointed, tail)
        digits = pl.first().str.slice(0, pl.first().str.len_bytes() - tail.str.len_bytes())
        fraction = np.broadcast_to(rest.to_frame().select(_nanoseconds(digits))[:, 0], len(text))
    if whole.has_nulls() or not tail.str.contains(r"^( ?(Z|UTC|[+-][\d:]+))?$").all():
        return None
    if len(tail) == 1 and tail[0] in ("", "Z"):
        return Times.of(whole, fraction, 9, zoned=tail[0] == "Z")
    zones = _read_distinct("1970-01-01T00:00:00" + tail, DATE_ORDERS[0])
    return (
        Times.of(whole + pl.Series(zones.whole), fraction, 9, zones.zoned)
        if zones.valid.all()
        else None
    )


def _shape(form: str) -> str:
    return (
        "^" + re.sub("%[dmb]", r"\\w+", form).replace("%Y", r"\d{4}").replace("%y", r"\d\d") + "$"
    )


def _parse(text: pl.Expr, pattern: str) -> pl.Expr:
    return (
        text.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False).to_physical()
        // 1000
    )


def _nanoseconds(digits: pl.Expr) -> pl.Expr:
    return digits.str.slice(0, 9).str.pad_end(9, "0").cast(pl.Int64, strict=False).fill_null(0)
