"""Say in plain words what a node does when it is counted in a column."""

from itertools import combinations, groupby
from string import ascii_uppercase

from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, MotifSet, split_column
from tmpp_scale.motifs.patterns import Pattern

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_UNDIRECTED = {
    "pair": "three contacts on one pair",
    "aab": "two contacts with one node, then one with another",
    "aba": "a contact with one node, with another, then with the first again",
    "baa": "one contact with a node, then two with another",
    "triangle": "a triangle of contacts",
    "pair_1": "meets the same node again and again",
    "aab_1": "meets one node twice, then another",
    "aab_2": "meets a node twice, which then meets another",
    "aab_3": "meets a node that has just met another twice",
    "aba_1": "meets one node, then another, then the first again",
    "aba_2": "meets a node twice, which meets another in between",
    "aba_3": "meets a node between its two meetings with another",
    "baa_1": "meets one node, then another twice",
    "baa_2": "twice meets a node that has just met another",
    "baa_3": "meets a node, which then meets another twice",
    "triangle_1": "meets two nodes, which then meet each other",
    "triangle_2": "meets a node, then the node which that one has just met",
    "triangle_3": "meets both of two nodes that have just met",
}
_FAMILIAR = {
    "M61_1": "sends to the same node again and again",
    "M61_2": "receives from the same node again and again",
    "M51_1": "sends, gets an answer, and sends again",
    "M51_2": "answers a node, which then sends again",
    "M52_1": "sends once and gets two answers",
    "M52_2": "answers a node twice",
    "M62_1": "sends twice, then gets an answer",
    "M62_2": "answers a node that has sent twice",
}


def phrase(name: str, motif_set: MotifSet) -> str:
    """Describe a column, as "sends to the same node again and again", or a whole motif."""
    return describe(*motif_set.locate(name))


def describe(pattern: Pattern, node: int | None = None) -> str:
    """Word a pattern, or the part of one of its nodes."""
    name = pattern.name if node is None else f"{pattern.name}_{node}"
    known = _FAMILIAR.get(name) or _UNDIRECTED.get(name)
    if known and pattern in DIRECTED.patterns + UNDIRECTED.patterns:
        return known
    if node and _is_cycle(pattern) and not any(pattern.conditions):
        return _in_cycle(len(pattern.edges), node)
    names = letters_of_others(pattern, node)
    clauses = [
        _clause(names.get(source), names.get(target), pattern.directed)
        + (f" ({condition})" if condition else "")
        for (source, target), condition in zip(pattern.edges, pattern.conditions, strict=True)
    ]
    kind = None if node is None else _kind(pattern, node)
    return f"{kind}: {_in_order(clauses)}" if kind else _in_order(clauses)


def letters_of_others(pattern: Pattern, node: int | None) -> dict[int, str]:
    """What the wording calls the nodes apart from `node`."""
    others = dict.fromkeys(end for edge in pattern.edges for end in edge if end != node)
    return dict(zip(others, ascii_uppercase, strict=False))


def find_columns(text: str, motif_set: MotifSet) -> list[int]:
    """Return the places of the column, or of a motif's columns, that a user named in any case."""
    names = {name.lower(): name for name in (*motif_set.columns, *motif_set.motifs)}
    if (name := names.get(str(text).strip().lower())) is None:
        first, last = motif_set.columns[0], motif_set.columns[-1]
        motif = names.get(str(text).lower().rpartition("_")[0])
        own = [column for column in motif_set.columns if split_column(column)[0] == motif]
        choices = f"{motif} has {', '.join(own)}" if own else f"they run from {first} to {last}"
        raise TmppError(f"{text!r} is not a motif or a position in one; {choices}")
    columns = enumerate(motif_set.columns)
    return [place for place, column in columns if name in (column, split_column(column)[0])]


def _clause(source: str | None, target: str | None, directed: bool) -> str:
    """Word one edge. None is the node whose part is told."""
    if source and target:
        return f"{source} {'sends to' if directed else 'meets'} {target}"
    verb = "meets" if not directed else "sends to" if target else "receives from"
    return f"it {verb} {source or target}"


def _is_cycle(pattern: Pattern) -> bool:
    size = len(pattern.edges)
    ring = tuple((node, node % size + 1) for node in range(1, size + 1))
    return pattern.directed and size > 2 and pattern.edges == ring


def _in_cycle(size: int, node: int) -> str:
    cycle = f"a cycle of {_NUMBERS[size]}"
    if node == 1:
        return f"starts a cycle: what it sends comes back by way of {_NUMBERS[size - 1]} others"
    if node == size:
        return f"closes {cycle}, sending back to where it began"
    return f"is the {_ORDINALS[node - 2]} go-between in {cycle}"


def _kind(pattern: Pattern, node: int) -> str | None:
    """Name the part that a node plays, if it has a name."""
    edges = pattern.edges
    if pattern.nodes == 2 or not pattern.directed:
        return None
    if pattern.nodes == len(set(map(frozenset, edges))) == 3:
        return "in a triangle"
    own = [edge for edge in edges if node in edge]
    partners = {end for edge in own for end in edge} - {node}
    if len(partners) > 1:
        if all(source == node for source, _ in own):
            return "fans out"
        if all(target == node for _, target in own):
            return "collects"
        relays = any(
            first[1] == node == later[0] and first[0] != later[1]
            for first, later in combinations(own, 2)
        )
        return "passes on" if relays else f"deals with {_NUMBERS[len(partners)]} nodes"
    (centre,) = partners
    if all(source == centre for source, _ in edges):
        return "one of several receivers"
    if all(target == centre for _, target in edges):
        return "one of several senders"
    is_star = all(centre in edge for edge in edges)
    return f"one of {_NUMBERS[pattern.nodes - 1]} partners" if is_star else None


def _in_order(clauses: list[str]) -> str:
    runs = [(clause, len(list(same))) for clause, same in groupby(clauses)]
    told = [
        clause + {1: "", 2: " twice"}.get(times, f" {_NUMBERS[times]} times")
        for clause, times in runs
    ]
    said = [clause + " again" * (clause in told[:place]) for place, clause in enumerate(told)]
    return ", ".join(said[:-1]) + (", then " if len(said) > 1 else "") + said[-1]
