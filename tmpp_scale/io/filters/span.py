"""The stretch of time that `since` and `until` choose."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor, inf, nextafter

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Clock, Duration
from tmpp_scale.io.times.dates import DATE_ORDERS
from tmpp_scale.io.times.formats import PLAIN_NUMBERS, TimeFormat
from tmpp_scale.io.times.numbers import Times
from tmpp_scale.options import ReadOptions

_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class TimeSpan:
    """From `since` up to, not including, `until`: in the times' unit, or seconds for dates."""

    since: Fraction | None = None
    until: Fraction | None = None

    @classmethod
    def parse(cls, options: ReadOptions, time_format: TimeFormat, clock: Clock) -> TimeSpan | None:
        given = {"since": options.get("since"), "until": options.get("until")}
        since, until = (
            None if value is None else parse_time(str(value), f"`{name}`", time_format, clock)
            for name, value in given.items()
        )
        if since is not None and until is not None and since >= until:
            raise TmppError("`since` {since} must come before `until` {until}".format(**given))
        return None if since is None and until is None else cls(since, until)

    def contains(self, times: Times) -> np.ndarray:
        """A time that cannot be read might be inside, so it stays, to be named as a bad row."""
        inside = np.ones(len(times.whole), bool)
        for bound, side in ((self.since, True), (self.until, False)):
            if bound is not None:
                part = 0 if times.fraction is None else times.fraction
                late = part >= ceil(bound % 1 * 10**times.digits)
                inside &= (
                    (times.whole > floor(bound)) | ((times.whole == floor(bound)) & late)
                ) == side
        return inside | ~times.valid

    def for_scan(self, name: str, kind: pl.DataType) -> pl.Expr | None:
        """A condition on a typed column that holds within the span, and that a scan can use."""
        if not (
            kind.is_integer() or kind.is_float() or kind in (pl.Date, pl.Datetime, pl.Duration)
        ):
            return None
        time, tests = pl.col(name), []
        if self.since is not None:
            tests.append(time >= _literal(self.since, kind, -inf))
        if self.until is not None:
            tests.append(time < _literal(self.until, kind, inf))
        return pl.all_horizontal(tests) | time.is_null()


def parse_time(text: str, option: str, time_format: TimeFormat, clock: Clock) -> Fraction:
    """Read one time, written like the data's or as an ISO date, which is local to their zone."""
    if time_format.kind == "durations":
        length = Duration.parse(text, option)
        length.check(True, clock.unit, 0)
        return length.amount
    own = PLAIN_NUMBERS if time_format.kind == "numbers" else TimeFormat("dates", DATE_ORDERS[0])
    for form in (time_format, own, TimeFormat("dates", DATE_ORDERS[0])):
        if form.kind != "native dates" and (times := form.read(pl.Series([text.strip()]))).valid[0]:
            break
    else:
        raise TmppError(f"{option} {text!r} cannot be read, where times are {time_format}")
    part = 0 if times.fraction is None else Fraction(int(times.fraction[0]), 10**times.digits)
    whole = int(times.whole[0])
    if not form.is_date:
        return Fraction(whole + part)
    if not clock.dates:
        if clock.unit is None:
            raise TmppError(
                f"{option} {text} is a date, but the times are plain numbers; give a number, or"
                " say with `time_unit` what they count since 1970"
            )
        return (whole + part) * Clock(unit=clock.unit).ticks(Duration.parse("1s", option))
    if times.zoned[0] and not clock.zone:
        raise TmppError(f"{option} {text} has an offset from UTC, but the times have none")
    return Fraction((whole if times.zoned[0] else clock.from_local(whole)) + part)


def _literal(bound: Fraction, kind: pl.DataType, outwards: float) -> pl.Expr:
    if kind.is_float():
        # A float stands for its shortest decimal, which may lie on the other side of the bound.
        return pl.lit(nextafter(float(bound), outwards, steps=1 if kind == pl.Float64 else 2**30))
    if kind == pl.Date:
        return pl.lit(ceil(bound / 86_400)).cast(kind)
    ticks = ceil(bound * _PER_SECOND.get(getattr(kind, "time_unit", ""), 1))
    value = pl.lit(min(max(ticks, -(2**63) + 1), 2**63 - 1))
    return value if kind.is_integer() else value.cast(pl.Int64).cast(kind)
