"""Slow and obvious values per event, to test against. Nothing here imports the package."""

from collections import Counter
from itertools import combinations

from naive import SECOND, THIRD

MOTIFS = [f"M{row}{column}" for row in range(1, 7) for column in range(1, 7)]
SHAPES = ["pair", "aab", "aba", "baa", "triangle"]


def rows(edges, delta, ties="strict", undirected=False):
    """Return each edge's values, in the order given."""
    order = sorted(range(len(edges)), key=lambda row: edges[row][2])
    found = {
        row: values([edges[r] for r in order[:place]], edges[row], delta, ties, undirected)
        for place, row in enumerate(order)
    }
    return [found[row] for row in range(len(edges))]


def values(earlier, edge, delta, ties="strict", undirected=False):
    u, v, now = edge
    past = [
        (a, b, time)
        for a, b, time in earlier
        if a != b and now - time <= delta and (time < now or ties == "order") and {a, b} & {u, v}
    ]
    motifs = Counter(
        (shape if undirected else motif)(first, second, edge)
        for first, second in combinations(past, 2)
        if u != v
        and (first[2] < second[2] or ties == "order")
        and len({u, v, *first[:2], *second[:2]}) <= 3
    )
    partners = [[e[1 - end] for e in past if e[end] == node] for node in (u, v) for end in (0, 1)]
    return [
        *(motifs[name] for name in (SHAPES if undirected else MOTIFS)),
        *(len(nodes) for nodes in partners),
        *(len(set(nodes)) for nodes in partners),
    ]


def motif(first, second, third):
    b, c = (tuple((*first[:2], n).index(n) + 1 for n in edge[:2]) for edge in (second, third))
    return f"M{SECOND.index(b) + 1}{THIRD.index(c) + 1}"


def shape(*edges):
    a, b, c = (set(edge[:2]) for edge in edges)
    return SHAPES[[a == b == c, a == b, a == c, b == c, True].index(True)]
