"""What a tick means: lengths of time to ticks, and ticks back to the user's times."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError

Length = str | int | float | Decimal | timedelta | np.timedelta64

_SECONDS = {
    name: Fraction(seconds)
    for seconds, names in {
        "1e-9": "ns nanosecond nanoseconds",
        "1e-6": "us µs microsecond microseconds",
        "1e-3": "ms millisecond milliseconds",
        "1": "s sec secs second seconds",
        "60": "m min mins minute minutes",
        "3600": "h hr hrs hour hours",
        "86400": "d day days",
        "604800": "w week weeks",
    }.items()
    for name in names.split()
}
_PLACES = {
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
}
_UNITS = "ns, us, ms, s, m, h, d or w"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
_TERM = re.compile(rf"({_NUMBER})\s*([^\W\d]+)\s*")


@dataclass(frozen=True)
class Duration:
    """A length of time as the user gave it: in seconds if it had a unit, else a bare number."""

    flag: str
    text: str
    amount: Fraction
    in_seconds: bool

    @classmethod
    def parse(cls, length: Length, flag: str) -> Duration:
        """Read `3600`, `0.3`, `7d`, `1h30m` or a timedelta, given for the option `flag`."""
        if isinstance(length, timedelta):
            length = f"{Decimal(length // timedelta(microseconds=1)).scaleb(-6).normalize():f}s"
        text = str(length).strip()
        if text.startswith("-"):
            raise TmppError(f"{flag} must not be negative, and is {text}")
        if re.fullmatch(_NUMBER, text):
            return cls(flag, text, Fraction(text), False)
        terms = _TERM.findall(text) if len(text) < 100 and not _TERM.sub("", text) else []
        # A capital M is as often months as minutes.
        if not terms or any(unit == "M" or unit.lower() not in _SECONDS for _, unit in terms):
            raise TmppError(
                f"{flag} {text!r} is not a length of time; give a number, with or without"
                f" a unit ({_UNITS})"
            )
        seconds = sum((Fraction(number) * _SECONDS[unit.lower()] for number, unit in terms))
        return cls(flag, text, Fraction(seconds), True)

    def check(self, dates: bool, unit: str | None, typical_time: float) -> None:
        """Refuse to guess a unit, and show what is probably meant."""
        if dates and not self.in_seconds and self.amount:
            raise TmppError(
                f"the times are dates, so {self.flag} needs a unit ({_UNITS}),"
                f" as in {self.flag} {self.text}{'s' if self.amount >= 60 else 'd'}"
            )
        if self.in_seconds and not dates and unit is None:
            advice = "`time_unit`"
            if abs(typical_time) >= 1e8:
                unit = ("s", "ms", "us", "ns")[
                    sum(abs(typical_time) > x for x in (1e11, 1e14, 1e17))
                ]
                advice = f"`time_unit={unit!r}`, probably"
            elif 20_000 < typical_time < 60_000:
                advice = "`time_unit='d'`, if they are a spreadsheet's day numbers"
            raise TmppError(
                f"{self.flag} {self.text} has a unit, but the times are plain numbers;"
                f" say what they count with {advice}"
            )


def check_unit(unit: str | None) -> str | None:
    if unit is not None and unit not in _SECONDS:
        raise TmppError(f"`time_unit` {unit!r} is not one of {_UNITS}")
    return unit


@dataclass(frozen=True)
class Clock:
    """A tick is 10^-decimals of the time column's unit. Dates are seconds since 1970, in UTC."""

    decimals: int = 0
    dates: bool = False
    unit: str | None = None
    zone: str | None = None
    """The time zone that dates are shown in, if the input's had one."""

    def ticks(self, duration: Duration) -> Fraction:
        """Convert a duration that has passed its `check`, exactly."""
        unit = _SECONDS[self.unit] if duration.in_seconds and self.unit else 1
        return duration.amount / unit * Fraction(10) ** self.decimals

    def whole_ticks(self, duration: Duration) -> int:
        """The longest gap between two times that is within `duration`."""
        return min(int(self.ticks(duration)), 2**64 - 1)

    def times(self, ticks: Any) -> pl.Series:
        """Turn ticks into dates, integers or floats, whichever the input had."""
        series = pl.Series("time", ticks, pl.Int64)
        if not self.dates:
            # Polars would multiply by the inverse, and turn 0.3 into 0.30000000000000004.
            decimal = pl.Series("time", series.to_numpy() / 10**self.decimals)
            return decimal if self.decimals else series
        if self.decimals > 6:
            return (series * 10 ** (9 - self.decimals)).cast(pl.Datetime("ns", self.zone))
        return (series * 10 ** (6 - self.decimals)).cast(pl.Datetime("us", self.zone))

    def from_local(self, seconds: int) -> int:
        """The time at which the zone's clocks first show what UTC's show at `seconds`."""
        shown = datetime.fromtimestamp(seconds, UTC).replace(tzinfo=ZoneInfo(self.zone or "UTC"))
        return int(shown.timestamp())

    def format(self, tick: int) -> str:
        """Write one time exactly."""
        if not self.dates:
            return f"{Decimal(tick).scaleb(-self.decimals).normalize():f}"
        seconds, fraction = divmod(tick, 10**self.decimals)
        text = str(np.datetime64(seconds, "s")).replace("T", " ")
        offset = ""
        if self.zone:
            local = datetime.fromtimestamp(seconds, ZoneInfo(self.zone))
            text, offset = f"{local:%Y-%m-%d %H:%M:%S}", f"{local:%:z}"
        return f"{text}.{fraction:0{self.decimals}}{offset}" if fraction else text + offset


def zone_of(dtype: pl.DataType) -> str | None:
    """Polars shows times only in named zones, so an offset gets a place that keeps it."""
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    return _PLACES.get(zone, "UTC") if zone and zone[0] in "+-" else zone
