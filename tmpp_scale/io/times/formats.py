"""Choose how to read a time column, from the options or from what the data proves."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times import dates
from tmpp_scale.io.times.numbers import Times, read_numbers
from tmpp_scale.options import ReadOptions


@dataclass(frozen=True)
class TimeFormat:
    """A way to read times. `detail` is a decimal mark, an order of date fields or a pattern."""

    kind: Literal["numbers", "durations", "native dates", "dates", "pattern"]
    detail: str | None = None

    @property
    def is_date(self) -> bool:
        return self.kind not in ("numbers", "durations")

    def read(self, values: pl.Series) -> Times:
        if self.kind == "numbers":
            return read_numbers(values, self.detail)
        if self.kind == "dates":
            return dates.read_dates(values, str(self.detail))
        if self.kind == "pattern":
            return dates.read_formatted(values, str(self.detail))
        return dates.read_native(values)

    def __str__(self) -> str:
        if self.kind == "numbers":
            return f"numbers with the decimal mark {self.detail!r}" if self.detail else "numbers"
        return f"dates as {self.detail}" if self.detail else self.kind.removeprefix("native ")


PLAIN_NUMBERS = TimeFormat("numbers")
_GUESSES = (
    *(TimeFormat("numbers", mark) for mark in ".,"),
    *(TimeFormat("dates", order) for order in dates.DATE_ORDERS),
)
_COMPACT_DATES = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def possible_formats(sample: pl.Series, options: ReadOptions, place: str) -> list[TimeFormat]:
    """List the formats that read the most of a sample. Several mean that it is ambiguous."""
    if sample.dtype in (pl.Date, pl.Datetime):
        return [TimeFormat("native dates")]
    if sample.dtype == pl.Duration:
        return [TimeFormat("durations")]
    if sample.dtype not in (pl.String, pl.Null) and not sample.dtype.is_numeric():
        raise TmppError(f"{place}: the time column holds {sample.dtype}, not numbers or dates")
    if pattern := options.get("time_format"):
        return [TimeFormat("dates" if pattern in dates.DATE_ORDERS else "pattern", pattern)]
    if mark := options.get("decimal"):
        if mark not in (".", ","):
            raise TmppError(f"`decimal` must be a point or a comma, not {mark!r}")
        # The mark may be meant for other columns, beside times that are dates.
        if TimeFormat("numbers", mark).read(sample).valid.any():
            return [TimeFormat("numbers", mark)]
    plain = PLAIN_NUMBERS.read(sample).valid.sum() if len(sample) else 0
    if sample.dtype == pl.String and plain < len(sample):
        scores = [guess.read(sample).valid.sum() for guess in _GUESSES]
        if max(scores) > plain:
            return [
                guess for guess, score in zip(_GUESSES, scores, strict=True) if score == max(scores)
            ]
        if not plain and (written := sample.filter(sample.str.contains(r"\d"))).len():
            raise TmppError(
                f"{place}: times such as {written[0][:80]!r} are in no form that is known; give"
                " their strftime pattern with `time_format`"
            )
    if "time_unit" not in options:
        _refuse_compact_dates(sample, place)
    return [PLAIN_NUMBERS]


def recorded_format(text: str | None) -> TimeFormat:
    """Undo `str`."""
    for known in (*_GUESSES, TimeFormat("native dates"), TimeFormat("durations")):
        if str(known) == text:
            return known
    pattern = (text or "").partition("dates as ")[2]
    return TimeFormat("pattern", pattern) if pattern else PLAIN_NUMBERS


def settle(candidates: list[TimeFormat], columns: Iterable[pl.Series], place: str) -> TimeFormat:
    """Read on until some value fits one candidate alone."""
    example = ""
    for values in columns:
        fits = np.array([candidate.read(values).valid for candidate in candidates])
        example = example or next(iter(values.filter(values.str.contains(r"\D"))), "")
        scores = fits.sum(axis=1)
        candidates = [
            c for c, score in zip(candidates, scores, strict=True) if score == max(scores)
        ]
        if len(candidates) == 1:
            return candidates[0]
    flag = f"`time_format={candidates[0].detail!r}`" if candidates[0].is_date else "`decimal`"
    raise TmppError(
        f"{place}: times such as {example!r} could be {' or '.join(map(str, candidates))},"
        f" and no row settles it; say which, as with {flag}"
    )


def _refuse_compact_dates(sample: pl.Series, place: str) -> None:
    """20240131 and 20240201 are a day apart as dates, and 70 apart as numbers."""
    first = str(sample[0]) if len(sample) else ""
    pattern = _COMPACT_DATES.get(len(first))
    if pattern and first.isdigit() and first[:2] in ("19", "20"):
        same_length = sample.cast(pl.String).str.len_bytes().eq(len(first)).all()
        if same_length and TimeFormat("pattern", pattern).read(sample).valid.all():
            raise TmppError(
                f"{place}: times such as {first} could be dates or plain numbers; give"
                f" `time_format={pattern!r}` for dates, or `time_unit` for numbers"
            )
