"""The 36 three-edge temporal motifs and their 104 positions.

The grid is that of Paranjape, Benson and Leskovec (2017). Nodes are numbered so that the first
edge is 1→2; those numbers are the positions. Every lookup table in the package derives from here.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from tmpp_scale.motifs.patterns import Edge, Pattern

FIRST_EDGE: Edge = (1, 2)
SECOND_EDGE_BY_ROW: tuple[Edge, ...] = ((3, 2), (2, 3), (3, 1), (1, 3), (2, 1), (1, 2))
THIRD_EDGE_BY_COLUMN: tuple[Edge, ...] = ((1, 2), (2, 1), (1, 3), (3, 1), (2, 3), (3, 2))

MOTIF_EDGES: dict[str, tuple[Edge, Edge, Edge]] = {
    f"M{row}{column}": (FIRST_EDGE, second, third)
    for row, second in enumerate(SECOND_EDGE_BY_ROW, 1)
    for column, third in enumerate(THIRD_EDGE_BY_COLUMN, 1)
}
MOTIFS = tuple(MOTIF_EDGES)
COLUMNS = tuple(
    f"{motif}_{position}"
    for motif, edges in MOTIF_EDGES.items()
    for position in range(1, max(map(max, edges)) + 1)
)
_MOTIF_WITH_EDGES = {edges: motif for motif, edges in MOTIF_EDGES.items()}


def split_column(column: str) -> tuple[str, int]:
    """Return the motif and the position that a column name stands for."""
    motif, _, position = column.rpartition("_")
    return motif, int(position)


def column_of(edges: Sequence[tuple[Hashable, Hashable]], node: Hashable) -> str:
    """Name the column in which `node` is counted for three edges given in time order."""
    first, second, third = edges
    position = {first[0]: 1, first[1]: 2}
    a, b, c = ((position.get(u, 3), position.get(v, 3)) for u, v in (first, second, third))
    return f"{_MOTIF_WITH_EDGES[a, b, c]}_{position.get(node, 3)}"


def undirected_column(column: str) -> str:
    """Name the column that a directed column folds into when direction is ignored.

    A star is named by the order of its edges to the double leaf a and the single leaf b, and its
    positions are the centre (1), a (2) and b (3). A triangle's positions are the corner that
    the first two edges share (1), the first edge's other end (2) and the last corner (3).
    """
    motif, node = split_column(column)
    sides = [frozenset(edge) for edge in MOTIF_EDGES[motif]]
    if len(set(sides)) == 1:
        return "pair_1"
    if len(set(sides)) == 3:
        name, main, other = "triangle", sides[0], sides[1]
    else:
        main, other = max(sides, key=sides.count), min(sides, key=sides.count)
        name = "".join("a" if side == main else "b" for side in sides)
    return f"{name}_{1 if node in main & other else 2 if node in main else 3}"


@dataclass(frozen=True)
class MotifSet:
    """The columns of a result, with the positions of each motif side by side."""

    patterns: tuple[Pattern, ...]
    folds_from: tuple[str, ...] = field(default=(), compare=False)
    """If a kernel counts other columns than these, the one that each of those adds to."""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for pattern in self.patterns for column in pattern.columns)

    @cached_property
    def folding(self) -> tuple[int, ...]:
        """For each of a kernel's columns, the index of the column that it adds to."""
        return tuple(map(self.columns.index, self.folds_from)) or tuple(range(len(self.columns)))

    @cached_property
    def motifs(self) -> tuple[str, ...]:
        """The motifs' names, which are also the positionless columns."""
        return tuple(pattern.name for pattern in self.patterns)

    @cached_property
    def motif_starts(self) -> tuple[int, ...]:
        """The index of each motif's first column."""
        return (0, *accumulate(len(pattern.columns) for pattern in self.patterns[:-1]))

    def locate(self, name: str) -> tuple[Pattern, int | None]:
        """Return the pattern of a motif or of a column, and the column's position."""
        if name in self.motifs:
            return self.patterns[self.motifs.index(name)], None
        motif, position = split_column(name)
        return self.patterns[self.motifs.index(motif)], position


_UNDIRECTED_EDGES: dict[str, tuple[Edge, ...]] = {
    "pair": ((1, 2), (1, 2), (1, 2)),
    "aab": ((1, 2), (1, 2), (1, 3)),
    "aba": ((1, 2), (1, 3), (1, 2)),
    "baa": ((1, 3), (1, 2), (1, 2)),
    "triangle": ((1, 2), (1, 3), (2, 3)),
}
DIRECTED = MotifSet(tuple(Pattern.plain(*motif) for motif in MOTIF_EDGES.items()))
UNDIRECTED = MotifSet(
    tuple(Pattern.plain(*motif, directed=False) for motif in _UNDIRECTED_EDGES.items()),
    tuple(map(undirected_column, COLUMNS)),
)
