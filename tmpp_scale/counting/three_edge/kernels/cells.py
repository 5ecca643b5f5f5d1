"""A node's counters, laid out in lines as the kernels fill them, and their map to the columns."""

from itertools import product

import numpy as np

from tmpp_scale.counting.three_edge.kernels.simd import LANES
from tmpp_scale.motifs.grid import COLUMNS, column_of
from tmpp_scale.runtime.compiled.cache_lines import Recycler

OUT, IN = 0, 1
PAIR, CENTRE, SINGLE, DOUBLE, STAR_LINES = 0, 1, 4, 7, 10
"""Where a node's lines begin for each part that it can play."""
TRIANGLE_LINES = 3

Rows = tuple[np.ndarray, np.ndarray]
"""Each node's counters for stars and pairs, and for triangles. A kind not counted has none."""


def empty_rows(stars: int, triangles: int, recycler: Recycler) -> Rows:
    star_row, triangle_row = (np.dtype((np.int64, n * LANES)) for n in (STAR_LINES, TRIANGLE_LINES))
    return recycler.zeros("stars", stars, star_row), recycler.zeros(
        "corners", triangles, triangle_row
    )


def _columns(node: object, couple: list, third: tuple, place: int) -> np.ndarray:
    """A node's columns by the directions of a couple's two sides, and then of a third side."""
    columns = []
    for ways in product((OUT, IN), repeat=3):
        edges = [ends[:: 1 - 2 * way] for ends, way in zip([*couple, third], ways, strict=True)]
        edges.insert(place, edges.pop())
        columns.append(COLUMNS.index(column_of(edges, node)))
    return np.array(columns)


def _star_columns(single: str) -> np.ndarray:
    """[line, lane], for the centre c, the double leaf a and a single leaf that may be a too."""

    def terms(node: str) -> list[np.ndarray]:
        return [_columns(node, [("c", "a")] * 2, ("c", single), place) for place in range(3)]

    lines = [_columns("c", [("c", "a")] * 2, ("c", "a"), 1)]
    for baa, aba, aab in (terms("c"), terms(single)):
        lines += [np.hstack([aab[way::2], aba[way::2]]) for way in (OUT, IN)]
        lines.append(np.hstack([baa[OUT::2], baa[IN::2]]))
    return np.array(lines + terms("a"))


def _triangle_columns(corner: int) -> np.ndarray:
    """[order, lane]. The couple lies on the sides from corner 0, and the third edge from 1 to 2.

    An order is three times which of those sides comes first, plus the place of the third edge.
    """
    orders = product(([(0, 1), (0, 2)], [(0, 2), (0, 1)]), range(3))
    return np.array([_columns(corner, couple, (1, 2), place) for couple, place in orders])


_CORNERS = np.array([_triangle_columns(corner) for corner in range(3)])
COLUMN_OF_CELL = np.vstack([_star_columns("b"), _CORNERS[0, :TRIANGLE_LINES]])
"""[line, lane]: the star lines, and then the triangle lines."""
_CELL_OF_COLUMN = np.argsort(COLUMN_OF_CELL, axis=None)

CENTRE_COLUMNS = COLUMN_OF_CELL[:SINGLE].ravel()
LEAF_COLUMNS = COLUMN_OF_CELL[SINGLE:STAR_LINES].ravel()
PAIR_LANES = _CELL_OF_COLUMN[_star_columns("a")]
"""For each star cell, the lane of the pair line whose triples it has counted too."""
CORNER_LINE = _CELL_OF_COLUMN[_CORNERS[:, :, 0]] // LANES - STAR_LINES
CORNER_LANES = np.argsort(_CELL_OF_COLUMN[_CORNERS], axis=2)
"""[corner, order]: the line that the instances add to, and which of their lanes go to its own."""
