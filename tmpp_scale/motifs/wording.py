"""Say in plain words what a node does when it is counted in a column."""

from itertools import groupby

from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.grid import MOTIF_EDGES, MotifSet, split_column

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
    "M24_1": "starts a cycle: what it sends comes back by way of two others",
    "M24_2": "is the first go-between in a cycle of three",
    "M24_3": "closes a cycle of three, sending back to where it began",
}


def phrase(column: str) -> str:
    """Describe a column, as "sends to the same node again and again", or a whole motif."""
    if known := _FAMILIAR.get(column) or _UNDIRECTED.get(column):
        return known
    if column in MOTIF_EDGES:
        edges = MOTIF_EDGES[column]
        return _in_order(
            [f"{' ABC'[source]} sends to {' ABC'[target]}" for source, target in edges]
        )
    motif, node = split_column(column)
    edges = MOTIF_EDGES[motif]
    others = dict.fromkeys(end for edge in edges for end in edge if end != node)
    name = dict(zip(others, "AB", strict=False))
    clauses = [
        f"it sends to {name[target]}"
        if source == node
        else f"it receives from {name[source]}"
        if target == node
        else f"{name[source]} sends to {name[target]}"
        for source, target in edges
    ]
    return f"{_kind(edges, node)}: {_in_order(clauses)}"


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


def _kind(edges: tuple[tuple[int, int], ...], node: int) -> str:
    """Name the part that a node plays in a motif of three nodes."""
    if len(set(map(frozenset, edges))) == 3:
        return "in a triangle"
    (centre,) = set(edges[0]).intersection(*edges[1:])
    sends = [source == centre for source, _ in edges]
    if all(sends):
        return "fans out" if node == centre else "one of several receivers"
    if not any(sends):
        return "collects" if node == centre else "one of several senders"
    if node != centre:
        return "one of two partners"
    relays = any(
        first[1] == centre == later[0] and first[0] != later[1]
        for place, first in enumerate(edges)
        for later in edges[place + 1 :]
    )
    return "passes on" if relays else "deals with two nodes"


def _in_order(clauses: list[str]) -> str:
    runs = [(clause, len(list(same))) for clause, same in groupby(clauses)]
    said = [clause + ("", " twice", " three times")[times - 1] for clause, times in runs]
    if len(said) == 3 and said[0] == said[2]:
        said[2] += " again"
    return ", ".join(said[:-1]) + (", then " if len(said) > 1 else "") + said[-1]
