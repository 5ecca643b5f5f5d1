"""Find the source, target and time among a table's columns, by name or by number."""

import re
from collections.abc import Sequence

from tmpp_scale.errors import TmppError

ROLES = ("source", "target", "time")
ASK = "name the source, target and time with `columns` (names, or numbers from 1)"
ASK_SIDES = (
    "give `bipartite=True` if the same id on the two sides means two nodes, or `bipartite=False`"
    " if it means one"
)

_USUAL_NAMES = {
    "source": "source src from sender origin orig payer caller initiator",
    "target": "target tgt trg dst dest destination to receiver recipient payee callee beneficiary",
    "time": "time timestamp ts t date datetime when created createdat sentat epoch unixtime",
}
_LETTER_PAIRS = (("u", "v"), ("u", "i"), ("i", "j"), ("node1", "node2"), ("id1", "id2"))
_FILLERS = {
    "source": {"id", "node", "user", "account", "acct", "address", "addr", "name", "ip", "vertex"},
    "time": {
        "utc",
        "unix",
        "s",
        "ms",
        "us",
        "ns",
        "sec",
        "seconds",
        "event",
        "block",
        "transaction",
    },
}
_FILLERS["target"] = _FILLERS["source"]
_ONE_KIND = re.compile(
    rf"(?<![a-z])({'|'.join(_USUAL_NAMES['source'].split() + _USUAL_NAMES['target'].split())})"
    r"|^(column )?\w?\d*$"
)
_NO_STEMS = {"id", "idx", "inde", "key", "code", "no", "nr", "num", "numb", "name"}

Wanted = tuple[str | int, ...]


def parse_columns(columns: str | Sequence[str | int] | None) -> Wanted | None:
    if columns is None:
        return None
    wanted = tuple(map(str.strip, columns.split(",")) if isinstance(columns, str) else columns)
    if len(wanted) != len(ROLES):
        raise TmppError(f"--columns takes three columns, SOURCE,TARGET,TIME, not {columns!r}")
    return wanted


def is_number(column: str | int) -> bool:
    return str(column).isdecimal()


def match_usual(names: Sequence[str]) -> list[list[int]]:
    """For each role, the columns whose names suggest it. Plain names beat longer ones."""
    words = [re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", n).lower()) for n in names]
    plain = ["".join(name) for name in words]
    found = []
    for role in ROLES:
        usual, fillers = _USUAL_NAMES[role].split(), _FILLERS[role]
        glued = {
            name + filler for name in usual for filler in (*fillers, "nodeid") if len(name) > 1
        }
        cores = ["".join(word for word in name if word not in fillers) for name in words]
        found.append(
            [index for index, name in enumerate(plain) if name in usual]
            or [index for index, core in enumerate(cores) if core in usual or core in glued]
        )
    for source, target in _LETTER_PAIRS:
        if not (found[0] and found[1]) and source in plain and target in plain:
            found[:2] = [plain.index(source)], [plain.index(target)]
    return found


def are_one_kind(source: str, target: str) -> bool:
    """Whether the names of two columns show that they hold the same kind of node.

    `from` and `to` do, and so do `rater` and `ratee`; `user_id` and `item_id` do not.
    """
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower() for name in (source, target)]
    stems = [{word[:4] for word in re.findall("[a-z]+", name)} - _NO_STEMS for name in names]
    if all(_ONE_KIND.search(name) for name in names) or stems[0] & stems[1]:
        return True
    return not (stems[0] or stems[1]) or all(match_usual([source, target])[:2])


def match_wanted(wanted: Wanted, names: Sequence[str]) -> list[int | None]:
    """Find each column by its exact name, else its name in any case, else its number."""
    folded = [name.strip().casefold() for name in names]
    found: list[int | None] = []
    for column in wanted:
        if column in names:
            found.append(names.index(column))
        elif isinstance(column, str) and column.casefold() in folded:
            found.append(folded.index(column.casefold()))
        else:
            inside = is_number(column) and 1 <= int(column) <= len(names)
            found.append(int(column) - 1 if inside else None)
    return found


def choose_columns(names: Sequence[str], wanted: Wanted | None, place: str) -> list[list[int]]:
    """Return the candidates for each role: one each, except that several may hold the time."""
    listing = f"its columns are {', '.join(map(repr, names[:40]))}"
    if wanted is not None:
        found = match_wanted(wanted, names)
        if None in found:
            raise TmppError(f"{place} has no column {wanted[found.index(None)]!r}; {listing}")
        if len(set(found)) < len(found):
            raise TmppError("--columns must name three different columns")
        return [[index] for index in found if index is not None]
    usual = match_usual(names)
    if len(names) == len(ROLES):
        # Among three columns, an unusual name is taken where its place leaves no doubt.
        spare = [index for index in range(3) if not any(index in found for found in usual)]
        vacant = [role for role in range(3) if not usual[role]]
        in_place = spare == vacant or (vacant == [0, 1] and len(spare) == 2)
        if in_place and (usual[2] or (not usual[0] and not usual[1])):
            for role, index in zip(vacant, spare, strict=True):
                usual[role] = [index]
    for name, candidates in zip(ROLES, usual, strict=True):
        if not candidates or (len(candidates) > 1 and name != "time"):
            raise TmppError(f"{place}: cannot tell which column is the {name}; {listing}; {ASK}")
    return usual


def choose_time(
    names: Sequence[str], candidates: list[int], row: Sequence[object], place: str
) -> tuple[int, ...]:
    """Return the columns that make up the time: one, or a date and the parts that follow it."""
    texts = [str(value).strip() for value in row]
    days = [index for index in candidates if index < len(texts) and _DAY.fullmatch(texts[index])]
    if len(days) == 1:
        near = [index for index in (*candidates, days[0] + 1) if index < len(texts)]
        clocks = [index for index in near if _TIME_OF_DAY.match(texts[index])]
        named = names[clocks[0]] if clocks and clocks[0] < len(names) else ""
        if clocks and (not named or match_usual([named])[2]) and {*candidates} <= {*days, *clocks}:
            after = clocks[0] + 1
            unnamed = after < len(texts) and not (after < len(names) and names[after])
            return (
                days[0],
                clocks[0],
                *([after] if unnamed and _SUFFIX.fullmatch(texts[after]) else []),
            )
    if len(candidates) > 1:
        choices = " and ".join(repr(names[index]) for index in candidates)
        raise TmppError(f"{place}: both {choices} could be the time; {ASK}")
    return (candidates[0],)


_DAY = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_SUFFIX = re.compile(r"(?i)[ap]m|z|utc|gmt|[+-]\d\d:?\d\d")
