"""Read times that are dates, as seconds since 1970 in UTC."""

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.ids import code_labels
from tmpp_scale.io.times.numbers import Times

_YEAR, _DAY, _MONTH = r"(?<year>\d{4}|\d\d)", r"(?<day>\d\d?)", r"(?<month>\d\d?)"
_NAME = r"(?<month>[a-z]{3})[a-z]*\.?"
_DATES = {
    "year-month-day": rf"(?<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}",
    "day/month/year": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
    "month/day/year": rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}",
    "yy-month-day": rf"(?<year>\d\d)[-/.]{_MONTH}[-/.]{_DAY}",
    "day month year": rf"(?:[a-z]{{3}}, )?{_DAY}[- ]{_NAME}[- ]{_YEAR}",
    "month day, year": rf"{_NAME} {_DAY},? (?<year>\d{{4}})",
}
DATE_ORDERS = tuple(_DATES)
_ZONE = r"\s*(?<zone>z|utc|gmt|(?:utc|gmt)?(?<east>[+-]\d\d)(?::?(?<east_minutes>\d\d))?)?"
_CLOCK = (
    r"(?:(?:t|,?\s+)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    rf"\s*(?<half>[ap]m)?{_ZONE})?"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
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
    if order == DATE_ORDERS[0] and len(text) and (times := _read_full_iso(text)):
        return times
    codes, distinct = code_labels(text)
    fields = distinct.str.strip_chars().str.to_lowercase()
    parts = fields.str.extract_groups(f"^{_DATES[order]}{_CLOCK}$").struct.unnest()
    whole, fraction, zoned = parts.select(
        whole=_seconds_of_day() + _days() * 86400 - _offset(),
        fraction=_nanoseconds(pl.col("fraction")),
        zoned=pl.col("zone").is_not_null(),
    )[codes]
    return Times.of(whole, fraction.to_numpy(), 9, zoned.to_numpy())


def _read_full_iso(text: pl.Series) -> Times | None:
    """Read the commonest form without a regular expression per row, or give up."""
    separator = text[0][10:11]
    if separator not in ("T", " ") or text.str.len_bytes().lt(_ISO_LENGTH).any():
        return None
    head, tail = text.str.slice(0, _ISO_LENGTH), text.str.slice(_ISO_LENGTH)
    pattern = f"%Y-%m-%d{separator}%H:%M:%S"
    clock = head.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False)
    if clock.has_nulls():
        return None
    whole, fraction = clock.to_physical() // 1000, None
    if tail.eq(tail[0]).all():
        tail = tail.head(1)
    if (pointed := tail.str.starts_with(".")).any():
        rest = tail.str.strip_prefix(".")
        after = rest.str.strip_chars_start("0123456789").zip_with(pointed, tail)
        digits = pl.first().str.slice(0, pl.first().str.len_bytes() - after.str.len_bytes())
        fraction, tail = rest.to_frame().select(_nanoseconds(digits)).to_series().to_numpy(), after
    codes, zones = code_labels(tail)
    parts = zones.str.to_lowercase().str.extract_groups(rf"^(?<all>{_ZONE})\s*$").struct.unnest()
    offsets = parts.select(pl.when(pl.col("all").is_not_null()).then(_offset())).to_series()
    if offsets.has_nulls():
        return None
    fraction = None if fraction is None else np.broadcast_to(fraction, len(whole))
    return Times.of(
        whole - offsets[codes], fraction, 9, parts["zone"].is_not_null().to_numpy()[codes]
    )


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _days() -> pl.Expr:
    year = _number("year")
    # As in strptime, two digits mean 1969 to 2068.
    century = pl.when(pl.col("year").str.len_bytes() > 2).then(0).when(year < 69).then(2000)
    named = pl.col("month").replace_strict(
        _MONTHS, range(1, 13), default=None, return_dtype=pl.Int64
    )
    iso = pl.format(
        "{}-{}-{}", year + century.otherwise(1900), _number("month").fill_null(named), "day"
    )
    return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)


def _seconds_of_day() -> pl.Expr:
    hour, minute, second = (_number(name).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half")
    possible = pl.when(half.is_null()).then(hour < 24).otherwise(hour <= 12)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    return pl.when(possible, minute < 60, second <= 60).then(hour * 3600 + minute * 60 + second)


def _offset() -> pl.Expr:
    hours, minutes = _number("east").fill_null(0).abs(), _number("east_minutes").fill_null(0)
    sign = pl.when(pl.col("east").str.starts_with("-")).then(-1).otherwise(1)
    return pl.when(hours < 24, minutes < 60).then(sign * (hours * 3600 + minutes * 60))


def _nanoseconds(digits: pl.Expr) -> pl.Expr:
    return digits.str.slice(0, 9).str.pad_end(9, "0").cast(pl.Int64, strict=False).fill_null(0)
