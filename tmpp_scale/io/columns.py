"""Find the source, target and time among a table's columns, by name or by number."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.text.dialect import NUMBER
from tmpp_scale.io.table import Table
from tmpp_scale.options import ReadOptions

ROLES = ("source", "target", "time")
_ASK = "name the source, target and time with `columns` (names, or numbers from 1)"

_SOURCES = r"source|src|from|sender|origin|orig|payer|caller|initiator"
_TARGETS = r"target|tgt|trg|dst|dest|destination|to|receiver|recipient|payee|callee|beneficiary"
_TIMES = r"time|time ?stamp|ts|t|date|date ?time|when|created|created ?at|sent ?at|epoch|unixtime"
_NODE_WORDS = r"id|node|user|account|acct|address|addr|name|ip|vertex"
_TIME_WORDS = r"utc|unix|s|ms|us|ns|sec|seconds|event|block|transaction"
_USUAL = ((_SOURCES, _NODE_WORDS), (_TARGETS, _NODE_WORDS), (_TIMES, _TIME_WORDS))
"""For each role, its names, and the words that may stand beside them."""
_LETTER_PAIRS = (("u", "v"), ("u", "i"), ("i", "j"), ("node1", "node2"), ("id1", "id2"))
_ONE_KIND = re.compile(rf"\b({_SOURCES}|{_TARGETS})|^(column )?\w?\d*$")
_NO_STEMS = {"id", "idx", "inde", "key", "code", "no", "nr", "num", "numb", "name"}

_DATE = re.compile(r"(?i)\d+[-/. ]\w+[-/. ]\d+|\d:\d\d|[a-z]{3}\.? \d\d?,? \d{4}")
_DAY = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_SUFFIX = re.compile(r"(?i)[ap]m|z|utc|gmt|[+-]\d\d:?\d\d")
_SMALLEST_EPOCH = 1e8
_MOST_RATINGS = 21

type Values = Sequence[str]


class EdgeColumns(NamedTuple):
    """Names in a table's `head`. The time may be a date and the columns that complete it."""

    source: str
    target: str
    time: tuple[str, ...]

    def times(self, frame: pl.DataFrame) -> pl.Series:
        first, *rest = (frame[name] for name in self.time)
        for more in rest:
            first = first.cast(pl.String) + " " + more.cast(pl.String)
        return first.cast(pl.String) if first.dtype in (pl.Categorical, pl.Enum) else first


def parse_columns(columns: str | Sequence[str | int] | None) -> Sequence[str | int]:
    if columns is None:
        return []
    wanted = [*map(str.strip, columns.split(","))] if isinstance(columns, str) else [*columns]
    if len(wanted) != len(ROLES):
        raise TmppError(f"`columns` takes three columns, SOURCE,TARGET,TIME, not {columns!r}")
    return wanted


def is_edge_header(wanted: Sequence[str | int], names: Sequence[str]) -> bool:
    named = [column for column in wanted if not str(column).isdecimal()]
    if named and None not in match_wanted(named, names):
        return True
    if len(names) < 3 or any(name[:1].isdigit() for name in names[:3]):
        return False
    return all(_match_usual(names)[:2])


def choose_columns(table: Table, options: ReadOptions) -> EdgeColumns:
    """Refuse a table whose names and first values do not plainly show its edges."""
    values = [["" if cell is None else str(cell).strip() for cell in c] for c in table.head]
    if wanted := parse_columns(options.get("columns")):
        found = [[at] for at in find_columns(table, wanted)]
        if len({at for (at,) in found}) < len(found):
            raise TmppError("`columns` must name three different columns")
    elif not all(found := _match_usual(table.names)):
        found = _by_position(table, values, found)
    for role, candidates in zip(ROLES, found, strict=True):
        if not candidates or (len(candidates) > 1 and role != "time"):
            raise TmppError(
                f"{table.place}: cannot tell which column is the {role}; {listing(table)}; {_ASK}"
            )
    (source,), (target,), time = found[0], found[1], _complete_time(table, values, found[2])
    used = [at for at, column in enumerate(values) if any(column) and at not in time]
    if not wanted and any(table.names) and used and not any(table.names[used[-1] :]):
        raise TmppError(f"{table.place}: its rows have more fields than its header; {_ASK}")
    names = table.head.columns
    columns = EdgeColumns(names[source], names[target], tuple(names[at] for at in time))
    _check_ids(table, columns, (values[source], values[target]), options)
    return columns


def find_columns(table: Table, wanted: Sequence[str | int]) -> list[int]:
    found = match_wanted(wanted, table.head.columns)
    if None in found:
        raise TmppError(
            f"{table.place} has no column {wanted[found.index(None)]!r}; {listing(table)}"
        )
    return [at for at in found if at is not None]


def listing(table: Table) -> str:
    if not any(table.names):
        return f"it has no header, so its columns are numbered 1 to {len(table.names)}"
    return f"its columns are {', '.join(map(repr, table.names[:40]))}"


def match_wanted(wanted: Sequence[str | int], names: Sequence[str]) -> list[int | None]:
    """Find each column by its exact name, else its name in any case, else its number."""
    numbers = {str(at + 1): at for at in range(len(names))}
    folded = numbers | {name.strip().casefold(): at for at, name in reversed([*enumerate(names)])}
    exact = {name: at for at, name in enumerate(names)}
    return [
        exact.get(column, folded.get(column.casefold()))
        if isinstance(column, str)
        else numbers.get(str(column))
        for column in wanted
    ]


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def _match_usual(names: Sequence[str]) -> list[list[int]]:
    """For each role, the columns whose names suggest it. Plain names beat longer ones."""
    words = [_words(name) for name in names]
    plain = [name.replace(" ", "") for name in words]
    found = []
    for usual, beside in _USUAL:
        longer = rf"(({beside}) )*({usual})((?<=\w\w)({beside}|nodeid))?( ({beside}))*"
        found.append(
            [at for at, name in enumerate(plain) if re.fullmatch(usual, name)]
            or [at for at, name in enumerate(words) if re.fullmatch(longer, name)]
        )
    for source, target in _LETTER_PAIRS:
        if not (found[0] and found[1]) and source in plain and target in plain:
            found[:2] = [plain.index(source)], [plain.index(target)]
    return found


def _by_position(table: Table, values: list[list[str]], found: list[list[int]]) -> list[list[int]]:
    """Take three columns in the usual order, or KONECT's four, if nothing speaks against it."""
    used = [at for at, column in enumerate(values) if any(column) or table.names[at]]
    if any(not re.fullmatch(r"((column[_ ]|V|X|_c)?\d+)?", name) for name in table.names):
        # A column whose name does not say so is the time only if it holds dates.
        time = found[2] or [at for at in used[2:] if _is_calendar(values[at])]
        ends = [[at] for at in used if at not in time]
        fits = len(used) == 3 and all(f in ([], end) for f, end in zip(found, ends, strict=False))
        return [*ends, time] if fits and len(ends) == 2 else found
    if len(used) < 3:
        raise TmppError(
            f"{table.place} has {len(used)} of the three fields that an edge needs: source, target"
            " and time"
        )
    if used[2:] == _complete_time(table, values, used[2:3]):
        _check_time_is_last(table, *(values[at] for at in used[:3]))
        return [[at] for at in used[:3]]
    if len(used) == 4 and _is_konect(table, *(values[at] for at in used)):
        return [[used[0]], [used[1]], [used[3]]]
    first = " | ".join(column[0] for column in values if column)[:200]
    raise TmppError(
        f"{table.place} has {len(used)} columns and no header, and starts with {first}; {_ASK}"
    )


def _complete_time(table: Table, values: list[list[str]], candidates: list[int]) -> list[int]:
    """Return the columns that make up the time: one, or a date and the parts that follow it."""
    texts, names = [*("".join(column[:1]) for column in values), "", ""], [*table.names, "", ""]
    if len(days := [at for at in candidates if _DAY.fullmatch(texts[at])]) == 1:
        for at in (*candidates, days[0] + 1):
            named = not names[at] or _match_usual([names[at]])[2]
            if _TIME_OF_DAY.match(texts[at]) and named and {*candidates} <= {*days, at}:
                suffix = not names[at + 1] and _SUFFIX.fullmatch(texts[at + 1])
                return [*days, at, at + 1] if suffix else [*days, at]
    if len(candidates) > 1:
        choices = " and ".join(repr(names[at]) for at in candidates)
        raise TmppError(f"{table.place}: both {choices} could be the time; {_ASK}")
    return candidates


def _check_time_is_last(table: Table, first: Values, second: Values, third: Values) -> None:
    if re.match(r"% ?(a?sym|bip) |%%MatrixMarket", table.comments):
        raise TmppError(f"{table.place}: in this layout the third column is a weight; {_ASK}")
    for name, rival, other in (("first", first, second), ("second", second, first)):
        a, b, c = map(_numbers, (rival, other, third))
        in_order = len(a) >= 6 and a == sorted(a) and c != sorted(c)
        if (
            (_is_calendar(rival) and not _is_calendar(other) and not _is_calendar(third))
            or [any(number % 1 for number in column) for column in (a, b, c)] == [1, 0, 0]
            or (in_order and _overlap(third, other) > max(0.3, _overlap(rival, other)))
            or (a and not any(char.isdigit() for char in "".join(third)))
        ):
            raise TmppError(
                f"{table.place}: the {name} column, not the third, looks like the time; {_ASK}"
            )


def _is_konect(table: Table, first: Values, second: Values, weight: Values, time: Values) -> bool:
    if len(_numbers(weight)) < len(weight) or _is_calendar(weight):
        return False
    # The other reading is a row's number or key, then source, target and time.
    keys = _numbers(first)
    counts = len(keys) >= 3 and all(a < b for a, b in pairwise(keys)) and len({*weight}) > 1
    ids = len({*weight}) > _MOST_RATINGS and _overlap(weight, second) > _overlap(first, second)
    alike = bool(keys) == bool(_numbers(second))
    return table.comments.startswith("%") or (_is_calendar(time) and alike and not (counts or ids))


def _check_ids(
    table: Table, columns: EdgeColumns, sides: tuple[Values, Values], options: ReadOptions
) -> None:
    for name, plain, pointed in ((columns.target, *sides), (columns.source, *sides[::-1])):
        floats = [re.fullmatch(r"\d+\.0+", value) for value in pointed if value]
        as_text = table.head[name].dtype == pl.String
        if as_text and floats and all(floats) and any(map(str.isdecimal, plain)):
            raise TmppError(
                f"{table.place}: one column writes ids like {plain[0]} and the other like"
                f" {pointed[0]}; ids are compared as written, so save both as integers"
            )
    # The same name on both sides is surely one node, but each side may count from 1.
    apart = all(map(_numbers, sides)) and not _are_one_kind(columns.source, columns.target)
    if options.get("bipartite") is None and (apart or table.comments.startswith("% bip")):
        raise TmppError(
            f"{table.place}: {columns.source!r} and {columns.target!r} may number two kinds of"
            " node; give `bipartite=True` if the same id on the two sides means two nodes, or"
            " `bipartite=False` if it means one"
        )


def _are_one_kind(*names: str) -> bool:
    """`from` and `to` name one kind of node, like `rater` and `ratee`; not so `user` and `item`."""
    words = [_words(name) for name in names]
    first, second = ({word[:4] for word in re.findall("[a-z]+", w)} - _NO_STEMS for w in words)
    return all(map(_ONE_KIND.search, words)) or bool(first & second) or not first | second


def _is_calendar(values: Values) -> bool:
    """Whether most values are dates, or numbers as large as seconds since 1970."""
    dates = sum(bool(_DATE.search(value)) for value in values)
    return 2 * (dates + sum(number >= _SMALLEST_EPOCH for number in _numbers(values))) > len(values)


def _numbers(values: Values) -> list[float]:
    return [float(value.replace(",", ".")) for value in values if NUMBER.fullmatch(value)]


def _overlap(values: Values, others: Values) -> float:
    return len({*values} & {*others}) / max(1, len({*values}))
