"""A node's counters, laid out as the kernels fill them, and their map to the 104 columns."""

from itertools import product

import numpy as np

from tmpp_scale.motifs.grid import COLUMNS, column_of
from tmpp_scale.runtime.compiled.cache_lines import Recycler, aligned_zeros

OUT, IN = 0, 1

# Each term is a vector [x, y]. The edge w earns the credit, and x and y are the directions of the
# other two as the centre sees them. With each term goes the node that owns it (centre c, double
# leaf a, single leaf b), and the motif's edges in time order. An edge touches the first eight as
# it enters the window and the last seven as it leaves: four cache lines each time.
_TERMS = {
    "pair_centre": ("c", "ax ay aw"),
    "aab_centre": ("c", "ax ay bw"),
    "aab_single": ("b", "ax ay bw"),
    "aab_double_later": ("a", "ax aw by"),
    "aba_double_later": ("a", "ax by aw"),
    "baa_double_later": ("a", "by ax aw"),
    "aba_centre": ("c", "ax bw ay"),
    "aba_single": ("b", "ax bw ay"),
    "baa_centre": ("c", "bw ax ay"),
    "baa_single": ("b", "bw ax ay"),
    "aab_double_earlier": ("a", "aw ax by"),
    "aba_double_earlier": ("a", "aw by ax"),
    "baa_double_earlier": ("a", "by aw ax"),
}
_STARS = np.dtype([*((term, np.int64, (4,)) for term in _TERMS), ("padding", np.int64, (4,))])
# The running sums of `stars.py`, each a vector [x, y]. P depends on y alone.
_SUMS = np.dtype(
    [
        ("entered", np.int64, (4,)),  # P at the front of the window
        ("left", np.int64, (4,)),  # P at its back
        ("opened", np.int64, (4,)),  # A at its back
        ("closed", np.int64, (4,)),  # B at its front
    ]
)
# A node earns star terms by the edges that it sends, and by those that it receives.
# The padding keeps rows from lying a power of two apart, where they would crowd the cache.
_STAR_ROW = np.dtype([("sent", _STARS), ("got", _STARS), ("sums", _SUMS), ("padding", "i8", (8,))])
STAR_CELLS, TRIANGLE_CELLS = 2 * _STARS.itemsize // 8, 24

Rows = tuple[np.ndarray, np.ndarray]
"""Each node's counters for stars and pairs, and for triangles. A kind not counted has none."""


def empty_rows(stars: int, triangles: int, recycler: Recycler) -> Rows:
    return recycler.zeros(stars, _STAR_ROW), aligned_zeros(
        triangles, np.dtype((np.int64, TRIANGLE_CELLS))
    )


_DIRECTIONS = list(product((OUT, IN), repeat=3))


def _column(sides: list, directions: tuple[int, ...], node: object) -> int:
    edges = [
        ends if way == OUT else ends[::-1] for ends, way in zip(sides, directions, strict=True)
    ]
    return COLUMNS.index(column_of(edges, node))


def _term_columns(node: str, edges: str) -> np.ndarray:
    """The columns of a term, by the direction of w as its owner sees it, and then by x and y."""
    sides = [("c", edge[0]) for edge in edges.split()]
    columns = [
        _column(sides, tuple(wxy["wxy".index(edge[1])] for edge in edges.split()), node)
        for wxy in _DIRECTIONS
    ]
    return np.reshape(columns, (2, 4))[:: 1 if node == "c" else -1]


_SENT, _GOT = np.hstack([_term_columns(*term) for term in _TERMS.values()]).tolist()
_TRIANGLE_COLUMNS = sorted(set(range(len(COLUMNS))) - {*_SENT, *_GOT})
_PADDING = [len(COLUMNS)] * 4

COLUMN_OF_CELL = np.array(_SENT + _PADDING + _GOT + _PADDING + _TRIANGLE_COLUMNS, np.uint8)
"""The column that each star cell, and then each triangle cell, adds to."""
CENTRE_COLUMNS, LEAF_COLUMNS = (
    np.ravel([_term_columns(*term) for term in _TERMS.values() if term[0] in owners])
    for owners in ("c", "ab")
)

PAIR_COLUMN_IN = np.full(len(COLUMNS), len(COLUMNS), np.uint8)
"""The star formulas also count triples on one pair: this is the column to subtract from each
star column. Other columns point one past the end, at a zero."""
for _node, _edges in list(_TERMS.values())[1:]:
    _on_one_pair = _term_columns(_node.replace("b", "a"), _edges.replace("b", "a"))
    PAIR_COLUMN_IN[_term_columns(_node, _edges)] = _on_one_pair


def _triangle_column(corner: int, leading: int, place: int, z: int, x: int, y: int) -> int:
    """Corner 0 is the apex. The edges x and y lie on its sides, that to corner `leading + 1` first.

    The edge z on the opposite side, from corner 1 to 2, takes the given place among the three.
    """
    sides, directions = [(0, 1 + leading), (0, 2 - leading)], [x, y]
    sides.insert(place, (1, 2))
    directions.insert(place, z)
    return _column(sides, tuple(directions), corner)


_SLOTS = list(product(range(2), range(3), *[(OUT, IN)] * 3))
TRIANGLE_SLOTS = np.array(
    [
        np.argsort([_triangle_column(corner, *slot) for slot in _SLOTS]).reshape(24, 2)
        for corner in range(3)
    ],
    np.uint8,
)
"""[corner, triangle cell] → the two kinds of instance that add to it."""
