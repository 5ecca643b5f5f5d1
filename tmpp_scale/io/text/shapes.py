"""Judge columns without telling names by the look of their first values."""

import re
from collections.abc import Sequence
from itertools import pairwise

from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import ASK
from tmpp_scale.io.text.dialect import NUMBER

Values = Sequence[str]

_DATE = re.compile(r"(?i)\d+[-/. ]\w+[-/. ]\d+|\d:\d\d|[a-z]{3}\.? \d\d?,? \d{4}")
_GROUPED = re.compile(r"[+-]?\d[\d.,' \u00a0\u202f]*")
_SMALLEST_EPOCH = 1e8
_MOST_RATINGS = 21


def is_time_like(value: str) -> bool:
    return bool(NUMBER.fullmatch(value) or _GROUPED.fullmatch(value) or _DATE.search(value))


def kind_of(value: str) -> str:
    if NUMBER.fullmatch(value):
        return "number"
    return "date" if is_time_like(value) else "text" if value else "empty"


def is_counter(values: Values) -> bool:
    """Whether a column rises with every row, as row numbers do."""
    numbers = _numbers(values)
    return len(numbers) == len(values) and all(a < b for a, b in pairwise(numbers))


def is_calendar(values: Values) -> bool:
    """Whether most values are dates, or numbers as large as seconds since 1970."""
    dates = sum(kind_of(value) == "date" for value in values)
    epochs = sum(number >= _SMALLEST_EPOCH for number in _numbers(values))
    return 2 * (dates + epochs) > len(values)


def check_time_is_last(first: Values, second: Values, third: Values, place: str) -> None:
    """Refuse three columns without names, if another than the third could be the time."""
    for name, rival, other in (("first", first, second), ("second", second, first)):
        a, b, c = map(_numbers, (rival, other, third))
        fractional = [any(number % 1 for number in column) for column in (a, b, c)]
        in_time_order = (
            len(a) >= 6
            and a == sorted(a)
            and c != sorted(c)
            and _overlap(third, other) > max(0.3, _overlap(rival, other))
        )
        if (
            (is_calendar(rival) and not is_calendar(other) and not is_calendar(third))
            or (rival and all(map(is_time_like, rival)) and not any(map(is_time_like, third)))
            or fractional == [True, False, False]
            or in_time_order
        ):
            raise TmppError(
                f"{place}: the {name} column, not the third, looks like the time; {ASK}"
            )


def check_named_time(name: str, values: Values, place: str) -> None:
    """A column whose name does not say so is the time only if it holds dates."""
    if not is_calendar(values):
        raise TmppError(f"{place}: cannot tell whether the column {name!r} is the time; {ASK}")


def is_konect(columns: Sequence[Values], has_percent_lines: bool) -> bool:
    """Whether four bare columns are source, target, weight and time."""
    first, second, weight, time = columns
    if len(_numbers(weight)) < len(weight) or is_calendar(weight):
        return False
    if has_percent_lines:
        return True
    # The other reading is a row's number or key, then source, target and time.
    keyed = (len(first) >= 3 and is_counter(first) and len(set(weight)) > 1) or (
        len(set(weight)) > _MOST_RATINGS and _overlap(weight, second) > _overlap(first, second)
    )
    return is_calendar(time) and not keyed and kind_of(first[0]) == kind_of(second[0])


def check_same_spelling(sources: Values, targets: Values, place: str) -> None:
    """Refuse `7` in one column and `7.0` in the other, which would pass for two nodes."""
    for plain, pointed in ((sources, targets), (targets, sources)):
        filled = [value for value in pointed if value]
        floats = filled and all(re.fullmatch(r"\d+\.0+", value) for value in filled)
        if floats and any(map(str.isdecimal, plain)):
            raise TmppError(
                f"{place}: one column writes ids like {plain[0]} and the other like {filled[0]};"
                " ids are compared as written, so save both columns as integers"
            )


def _numbers(values: Values) -> list[float]:
    return [float(value.replace(",", ".")) for value in values if NUMBER.fullmatch(value)]


def _overlap(values: Values, others: Values) -> float:
    return len({*values} & {*others}) / max(1, len({*values}))
