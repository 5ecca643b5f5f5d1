"""The built-in families of patterns, and what a user's choice of motifs stands for."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import permutations

from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, MotifSet
from tmpp_scale.motifs.patterns import Edge, Pattern, letter
from tmpp_scale.options import Motifs

THREE_EDGE, FOUR_EDGE = "three-edge", "four-edge"
FAMILIES = {
    THREE_EDGE: "every motif of three edges on up to three nodes; the default",
    FOUR_EDGE: "every motif of four edges on up to four nodes, each touching an earlier one",
    "cycles": "cycles of 3 to 6 edges",
    "fans": "one node sends to three others, or receives from three",
    "butterflies": "two senders each reach the same two receivers, in the six orders",
    "laundering": "cycles, fans, scatter-gather, gather-then-send and a chain of three edges",
}
MOST_CONDITIONS, MOST_COLUMNS = 8, 10_000

_CYCLES = {
    "cycle3": "a>b b>c c>a",
    "cycle4": "a>b b>c c>d d>a",
    "cycle5": "a>b b>c c>d d>e e>a",
    "cycle6": "a>b b>c c>d d>e e>f f>a",
}
_FANS = {"fan_out": "a>b a>c a>d", "fan_in": "a>b c>b d>b"}
_BUTTERFLIES = {
    "butterfly1": "a>b c>b a>d c>d",
    "butterfly2": "a>b a>c d>b d>c",
    "butterfly3": "a>b c>d c>b a>d",
    "butterfly4": "a>b c>d a>d c>b",
    "butterfly5": "a>b c>b c>d a>d",
    "butterfly6": "a>b a>c d>c d>b",
}
_FLOWS = {
    "scatter_gather": "a>b a>c b>d c>d",
    "gather_send": "a>b c>b b>d",
    "chain": "a>b b>c c>d",
}
_WRITTEN = {
    "cycles": _CYCLES,
    "fans": _FANS,
    "butterflies": _BUTTERFLIES,
    "laundering": _CYCLES | _FANS | _FLOWS,
}
_NAME = re.compile(r"[^\W\d_]\w{0,63}")
_KEYS = re.compile(r"node|snapshot|delta|row|time|(source|target)(_(sent|received).*)?")
"""The other columns of the tables in which motifs are columns."""


@cache
def family(name: str, directed: bool = True) -> tuple[Pattern, ...]:
    """Without direction, the first of the members that become alike stands for them all."""
    if name == THREE_EDGE:
        return (DIRECTED if directed else UNDIRECTED).patterns
    if not directed:
        distinct: dict[frozenset[tuple[int, ...]], Pattern] = {}
        for member in family(name):
            named = Pattern.plain(member.name.removesuffix("_out"), member.edges, directed)
            distinct.setdefault(named.shape, named)
        return tuple(distinct.values())
    if name == FOUR_EDGE:
        return tuple(
            Pattern.plain("_".join(letter(u) + letter(v) for u, v in edges), edges)
            for edges in _grown(((1, 2),), 4)
        )
    return tuple(Pattern.parse(member, text) for member, text in _WRITTEN[name].items())


def spell_out(motifs: Motifs) -> tuple[str, ...]:
    """Return a choice of motifs as the command line takes it."""
    if isinstance(motifs, Mapping) and motifs:
        return tuple(f"{name}={text}" for name, text in motifs.items())
    listed = tuple(motifs) if isinstance(motifs, Iterable) and not isinstance(motifs, str) else ()
    given = listed or (motifs,)
    texts = tuple(text.strip() for text in given if isinstance(text, str))
    if len(texts) < len(given):
        raise TmppError(f"`motifs` takes families, as 'cycles', or NAME=PATTERN, not {motifs!r}")
    return texts


def choose(motifs: Motifs, directed: bool = True) -> tuple[Pattern, ...]:
    """Return the patterns that are asked for, in order, and each once."""
    texts = spell_out(motifs)
    chosen = tuple(dict.fromkeys(found for text in texts for found in _resolve(text, directed)))
    owners: dict[str, Pattern] = {}
    for pattern in chosen:
        for name in (pattern.name, *pattern.columns):
            if (other := owners.setdefault(name.lower(), pattern)) != pattern:
                raise TmppError(
                    f"the name {name} would stand for both {other.text} and {pattern.text};"
                    " give one of them another name"
                )
    if (columns := len(owners) - len(chosen)) > MOST_COLUMNS:
        raise TmppError(f"the motifs have {columns:,} columns; the limit is {MOST_COLUMNS:,}")
    if (count := len(conditions_of(chosen))) > MOST_CONDITIONS:
        raise TmppError(
            f"the motifs have {count} different conditions; one count takes {MOST_CONDITIONS}"
        )
    return chosen


def choose_set(motifs: Motifs | None, undirected: bool = False) -> MotifSet:
    """The columns of some motifs, or without any those of the three-edge family."""
    return _choose_set((THREE_EDGE,) if motifs is None else spell_out(motifs), not undirected)


@lru_cache(maxsize=16)
def _choose_set(texts: tuple[str, ...], directed: bool) -> MotifSet:
    chosen, usual = MotifSet(choose(texts, directed)), DIRECTED if directed else UNDIRECTED
    return usual if chosen == usual else chosen


def implied_by(name: str, undirected: bool) -> tuple[str, bool]:
    """Return the motifs that have a built-in motif or column, and whether they lack direction."""
    name = name.strip().lower()
    for key in FAMILIES:
        for directed in (False,) if undirected else (True, False):
            for member in family(key, directed):
                if member.name.lower() in (name, name.rpartition("_")[0]):
                    return key if key == THREE_EDGE else member.name, not directed
    return THREE_EDGE, undirected


def conditions_of(patterns: Iterable[Pattern]) -> tuple[str, ...]:
    """The distinct conditions. Each has the bit of its place here in an edge's flags."""
    return tuple(dict.fromkeys(text for each in patterns for text in each.conditions if text))


def _resolve(text: str, directed: bool) -> tuple[Pattern, ...]:
    name, equals, written = text.partition("=")
    if ">" in name:
        raise TmppError(f"give the pattern a name for its columns, as NAME={text}")
    name = name.strip()
    if not equals:
        return _built_in(name, directed)
    if not _NAME.fullmatch(name):
        raise TmppError(
            f"{name[:80]!r} cannot name a motif; use a letter and then up to 63 letters, digits"
            " or underscores"
        )
    if _KEYS.fullmatch(name.lower()):
        raise TmppError(f"{name!r} cannot name a motif, as results have a column of that name")
    pattern = Pattern.parse(name, written)
    return (pattern if directed else pattern.undirected(),)


def _built_in(name: str, directed: bool) -> tuple[Pattern, ...]:
    if (key := name.lower().replace("_", "-")) in FAMILIES:
        return family(key, directed)
    members = {each.name.lower(): each for key in FAMILIES for each in family(key, directed)}
    if name.lower() in members:
        return (members[name.lower()],)
    close = get_close_matches(name.lower(), [*FAMILIES, *members], 1)
    raise TmppError(
        f"there is no motif or family {name[:80]!r}{'' if directed else ' without direction'}"
        + (f"; did you mean {close[0]}? G" if close else "; g")
        + f"ive NAME=PATTERN, as 'ring=a>b b>c c>a', or one of {', '.join(FAMILIES)}"
    )


def _grown(edges: tuple[Edge, ...], size: int) -> Iterator[tuple[Edge, ...]]:
    """Yield every way to go on to `size` edges and at most as many nodes, without a jump."""
    if len(edges) == size:
        yield edges
        return
    for edge in permutations(range(1, min(max(map(max, edges)) + 1, size) + 1), 2):
        yield from _grown((*edges, edge), size)
