"""Slow and obvious versions to test against. Nothing here imports the package."""

from collections import Counter
from itertools import combinations

SECOND = [(3, 2), (2, 3), (3, 1), (1, 3), (2, 1), (1, 2)]
THIRD = [(1, 2), (2, 1), (1, 3), (3, 1), (2, 3), (3, 2)]


def instances(edges, delta, ties="strict"):
    """Yield (three edges, motif, position of each node) by trying every triple."""
    ordered = sorted((edge for edge in edges if edge[0] != edge[1]), key=lambda edge: edge[2])
    for a, b, c in combinations(ordered, 3):
        if c[2] - a[2] > delta or (ties == "strict" and not a[2] < b[2] < c[2]):
            continue
        position = {}
        for node in (*a[:2], *b[:2], *c[:2]):
            position.setdefault(node, len(position) + 1)
        if len(position) <= 3:
            row = SECOND.index((position[b[0]], position[b[1]])) + 1
            column = THIRD.index((position[c[0]], position[c[1]])) + 1
            yield (a, b, c), f"M{row}{column}", position


def counts(edges, delta, ties="strict"):
    """Return {(node, column): count}, without zeros."""
    return dict(
        Counter(
            (node, f"{motif}_{place}")
            for _, motif, position in instances(edges, delta, ties)
            for node, place in position.items()
        )
    )


def snapshot_counts(edges, delta, every, ties="strict"):
    """Return {(node, snapshot, column): count}, without zeros."""
    origin = min((time for u, v, time in edges if u != v), default=0)
    return dict(
        Counter(
            (node, int((triple[2][2] - origin) // every), f"{motif}_{place}")
            for triple, motif, position in instances(edges, delta, ties)
            for node, place in position.items()
        )
    )


def undirected_counts(edges, delta):
    found = Counter()
    for triple, _, position in instances(edges, delta):
        a, b, c = ({u, v} for u, v, _ in triple)
        if a == b == c:
            found.update((node, "pair_1") for node in position)
            continue
        shapes = {"aab": (a == b, a, c), "aba": (a == c, a, b), "baa": (b == c, b, a)}
        name = next((name for name, shape in shapes.items() if shape[0]), "triangle")
        main, other = shapes[name][1:] if name in shapes else (a, b)
        for place, (node,) in enumerate((main & other, main - other, other - main), 1):
            found[node, f"{name}_{place}"] += 1
    return dict(found)
