"""Read one time exactly, as a table's would be read. The common kinds do not wait for Polars."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.formats import TimeFormat, possible_formats, settle
from tmpp_scale.io.times.numbers import MOST_DECIMALS
from tmpp_scale.options import ReadOptions

NUMBERS, DURATIONS = "numbers", "durations"
DATES, ZONED_DATES = "dates without a time zone", "dates with a time zone"

type Moment = tuple[int, int, str]
"""A count of ticks, their decimals, and the kind of time."""

_EPOCH, _ZONED_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?")
_NUMBER = re.compile(r"(-?\d{1,19})(?:\.(\d+))?")


def read_plain_time(time: object) -> Moment | None:
    """Read a time of a common kind, where no option says how times are written."""
    if type(time) is int or isinstance(time, np.int64 | np.int32):
        return int(time), 0, NUMBERS
    if isinstance(time, float | Decimal | str):
        if number := _NUMBER.fullmatch(str(time)):
            fraction = (number[2] or "")[:MOST_DECIMALS].rstrip("0")
            return int(number[1] + fraction), len(fraction), NUMBERS
        if isinstance(time, str) and _ISO.fullmatch(time):
            with suppress(ValueError):
                return read_plain_time(datetime.fromisoformat(time))
    return _read_native(time)


def read_any_time(time: object, options: ReadOptions) -> Moment:
    if moment := _read_native(time):
        return moment
    problem = TmppError(f"the time {time!r:.80} is not a number or a date that can be read")
    if not isinstance(time, str | int | float | Decimal | np.number) or isinstance(time, bool):
        raise problem
    values = pl.Series([time if isinstance(time, float | np.floating) else str(time)])
    formats = possible_formats(values, options, "the event")
    time_format = formats[0] if len(formats) == 1 else settle(formats, [values], "the event")
    times = time_format.read(values)
    if not times.valid.all():
        raise problem
    ticks, decimals = times.ticks()
    return int(ticks[0]), decimals, kind_of(time_format, time_format.is_date and times.zoned[0])


def kind_of(time_format: TimeFormat, zoned: bool) -> str:
    if not time_format.is_date:
        return time_format.kind
    return ZONED_DATES if zoned or "%z" in str(time_format.detail) else DATES


def _read_native(time: object) -> Moment | None:
    if isinstance(time, np.datetime64 | np.timedelta64) and not np.isnat(time):
        kind = DATES if isinstance(time, np.datetime64) else DURATIONS
        decimals = 9 if np.datetime_data(time.dtype)[0] in ("ns", "ps", "fs", "as") else 6
        unit = f"{time.dtype.kind}8[{'ns' if decimals == 9 else 'us'}]"
        return int(time.astype(unit).view(np.int64)), decimals, kind
    # pandas' missing time is a datetime that does not equal itself.
    if not isinstance(time, date | timedelta) or time != time:
        return None
    if isinstance(time, timedelta):
        kind, elapsed = DURATIONS, time
    elif not isinstance(time, datetime):
        kind, elapsed = DATES, time - _EPOCH.date()
    elif time.tzinfo is None:
        kind, elapsed = DATES, time - _EPOCH
    else:
        kind, elapsed = ZONED_DATES, time - _ZONED_EPOCH
    if nanoseconds := getattr(elapsed, "nanoseconds", 0):
        return elapsed // _MICROSECOND * 1000 + nanoseconds, 9, kind
    return elapsed // _MICROSECOND, 6, kind
