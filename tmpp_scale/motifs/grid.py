"""The 36 three-edge temporal motifs and their 104 positions.

The grid is that of Paranjape, Benson and Leskovec (2017). Nodes are numbered so that the first
edge is 1→2; those numbers are the positions. Every lookup table in the package derives from here.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

Edge = tuple[int, int]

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

    columns: tuple[str, ...]
    folding: tuple[int, ...]
    """For each of the 104 directed columns, the index of the column that it adds to."""

    @property
    def motifs(self) -> tuple[str, ...]:
        """The motifs' names, which are also the positionless columns."""
        return tuple(dict.fromkeys(split_column(column)[0] for column in self.columns))

    @property
    def motif_starts(self) -> tuple[int, ...]:
        """The index of each motif's first column."""
        return tuple(self.columns.index(f"{motif}_1") for motif in self.motifs)


_UNDIRECTED_COLUMNS = (
    "pair_1",
    *(f"{motif}_{position}" for motif in ("aab", "aba", "baa", "triangle") for position in "123"),
)
DIRECTED = MotifSet(COLUMNS, tuple(range(len(COLUMNS))))
UNDIRECTED = MotifSet(
    _UNDIRECTED_COLUMNS,
    tuple(_UNDIRECTED_COLUMNS.index(undirected_column(column)) for column in COLUMNS),
)
