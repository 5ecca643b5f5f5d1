"""A grid in time: lines at equal distances, or at the starts of calendar days or months."""

import re
from calendar import monthrange
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from math import ceil, floor
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Clock, Duration, Length

type Moment = str | int | float | Decimal | date | np.datetime64

_MONTHS = {"mo": 1, "month": 1, "q": 3, "quarter": 3, "y": 12, "yr": 12, "year": 12}
_CALENDAR = re.compile(rf"(?i)(\d{{1,4}})\s*({'|'.join(_MONTHS)})s?")
_WHOLE_DAYS = re.compile(r"(?i)(\d+\s*(d|days?|w|weeks?)\s*)+")
_NUMBER = re.compile(r"[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,2})?")
_DAY = 86_400
_DAYS_PER_MONTH = 365.25 / 12
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = Duration.parse("1s", "")


@dataclass(frozen=True)
class Grid:
    """What `every` and `origin` ask for. It holds no ticks, so it serves any clock."""

    length: Duration
    """For months, their usual length."""
    months: int = 0
    origin: str | None = None
    aligned_to: str | None = None
    """Where an earlier grid without an origin began. Its days had 24 hours, and so do these."""

    @classmethod
    def parse(cls, every: Length | None, origin: Moment | None = None) -> Grid | None:
        if every is None:
            if origin is not None:
                raise TmppError("`origin` anchors snapshots, so it needs `every`")
            return None
        text, months = str(every).strip(), 0
        if calendar := _CALENDAR.fullmatch(text):
            months = int(calendar[1]) * _MONTHS[calendar[2].lower()]
            length = Duration(
                "`every`", text, Fraction(round(months * _DAYS_PER_MONTH) * _DAY), True
            )
        else:
            try:
                length = Duration.parse(every, "`every`")
            except TmppError as error:
                raise TmppError(f"{error}; for calendar snapshots, 1mo, 1q or 1y") from None
        if not length.amount:
            raise TmppError("`every` must be above 0")
        written = None if origin is None else str(origin).strip()
        if written is not None and not _NUMBER.fullmatch(written):
            _read_date(written)
        return cls(length, months, written)

    @classmethod
    def from_json(cls, settings: Mapping[str, Any]) -> Grid | None:
        grid = cls.parse(settings.get("every"), settings.get("origin"))
        return grid and replace(grid, aligned_to=settings.get("aligned_to"))

    def to_json(self) -> dict[str, str | None]:
        aligned = {"aligned_to": self.aligned_to} if self.aligned_to else {}
        return {"every": self.length.text, "origin": self.origin, **aligned}

    def __str__(self) -> str:
        return self.length.text + (f" from {self.origin}" if self.origin else "")

    def lines(self, clock: Clock, first: int) -> Lines:
        """Place the grid on a clock. Without an origin, it starts from the tick `first`."""
        anchor, length = Fraction(first), clock.ticks(self.length)
        if self.origin:
            anchor = _read_moment(self.origin, clock)
        elif self.aligned_to:
            # Times of another kind than the earlier ones cannot share their grid.
            with suppress(TmppError):
                anchor = _read_moment(self.aligned_to, clock)
        local_days = self.origin and clock.zone and _WHOLE_DAYS.fullmatch(self.length.text)
        if not (self.months or local_days):
            return Lines(anchor, length)
        if not _counts_from_1970(clock):
            raise TmppError(
                f"`every={self.length.text!r}` follows the calendar, so the times must be dates,"
                " or numbers since 1970 with a `time_unit` of s, ms, us or ns"
            )
        second = clock.ticks(_SECOND)
        try:
            start = (_EPOCH + timedelta(seconds=floor(anchor / second))).astimezone(_zone(clock))
        except OverflowError:
            raise TmppError(
                "the times lie outside the years 1 to 9999; check `time_unit`"
            ) from None
        if not self.origin:
            unit = _CALENDAR.fullmatch(self.length.text)
            month = start.month - (start.month - 1) % (_MONTHS[unit[2].lower()] if unit else 1)
            start, anchor = datetime(start.year, month, 1, tzinfo=start.tzinfo), Fraction(0)
        elif (
            not _NUMBER.fullmatch(self.origin)
            and not (written := _read_date(self.origin)[0]).tzinfo
        ):
            # A time that the clocks skip on that one day still exists on the others.
            start = written.replace(tzinfo=start.tzinfo)
        days = 0 if self.months else int(self.length.amount) // _DAY
        return CalendarLines(anchor % second, length, start, self.months, days, second)


@dataclass(frozen=True)
class Lines:
    """Line 0 lies at `anchor`, and the others `length` ticks apart on both sides of it."""

    anchor: Fraction
    length: Fraction

    def at(self, number: int) -> int:
        """The first tick at or after a line."""
        return ceil(self.anchor + number * self.length)

    def before(self, tick: int) -> int:
        """The number of the last line at or before a tick."""
        return floor((tick - self.anchor) / self.length)


@dataclass(frozen=True)
class CalendarLines(Lines):
    """Lines at one time of the local day. `anchor` is only the fraction of a second."""

    start: datetime
    months: int
    days: int
    second: Fraction

    def at(self, number: int) -> int:
        start = self.start
        year, month = divmod(12 * start.year + start.month - 1 + number * self.months, 12)
        try:
            day = min(start.day, monthrange(year, month + 1)[1])
            moment = start.replace(year, month + 1, day) + timedelta(number * self.days)
            return ceil(int(moment.timestamp()) * self.second + self.anchor)
        except ValueError, OverflowError:
            return 2**64 if number > 0 else -(2**64)

    def before(self, tick: int) -> int:
        number = floor((tick - self.at(0)) / self.length)
        while self.at(number) > tick:
            number -= 1
        while self.at(number + 1) <= tick:
            number += 1
        return number


def _read_moment(text: str, clock: Clock) -> Fraction:
    """Turn an origin into ticks. A date without an offset is in the zone of the input."""
    if _NUMBER.fullmatch(text):
        if clock.dates:
            raise TmppError("the times are dates, so `origin` must be one too, as 2024-01-31")
        return Fraction(text) * Fraction(10) ** clock.decimals
    if not _counts_from_1970(clock):
        raise TmppError("the times are plain numbers, so `origin` must be one too")
    moment, fraction = _read_date(text)
    seconds = int(moment.replace(tzinfo=moment.tzinfo or _zone(clock)).timestamp())
    return (seconds + fraction) * clock.ticks(_SECOND)


def _read_date(text: str) -> tuple[datetime, Fraction]:
    """Return whole seconds and the rest, since a datetime holds no nanoseconds."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise TmppError(
            f"`origin` {text[:80]!r} is neither a number nor a date such as 2024-01-31 06:00"
        ) from None
    digits = re.search(r"[.,](\d{1,18})", text)
    return moment.replace(microsecond=0), Fraction(f"0.{digits[1] if digits else 0}")


def _counts_from_1970(clock: Clock) -> bool:
    """Minutes, hours and days are seldom counted from 1970: a spreadsheet's days are not."""
    return clock.unit is not None and clock.ticks(_SECOND) >= Fraction(10) ** clock.decimals


def _zone(clock: Clock) -> tzinfo:
    return ZoneInfo(clock.zone) if clock.zone else UTC
