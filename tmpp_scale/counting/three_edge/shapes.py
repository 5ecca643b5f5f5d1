"""Where edges are too many for one task, stars and triangles are counted apart.

A star needs only its centre's edges, so centres can be partitioned with no work done twice. Only
triangles need the costly split by colours, and they take far less memory per node.
"""

from enum import Enum

import numpy as np

from tmpp_scale.counting.kernel import Span
from tmpp_scale.counting.three_edge.kernels.cells import CENTRE_COLUMNS, LEAF_COLUMNS
from tmpp_scale.motifs.grid import COLUMNS


class Shapes(Enum):
    """Which instances a piece counts."""

    ALL = "all"
    STARS = "stars and pairs"
    TRIANGLES = "triangles"

    def columns(self) -> np.ndarray:
        """Mark the columns that count for a node with an even number, and with an odd one."""
        kept = np.full((2, len(COLUMNS)), self is not Shapes.STARS)
        kept[0, CENTRE_COLUMNS] = kept[1, LEAF_COLUMNS] = True
        return kept


def around_centres(span: Span, is_centre: np.ndarray) -> Span:
    """List each edge once for each end that is a centre, as `Shapes.STARS` wants it.

    Node n becomes 2n as a centre and 2n + 1 as a leaf.
    """
    places = np.flatnonzero(is_centre)
    listed = span.take(places >> 1)
    listed.ends[:] *= np.uint32(2)
    listed.ends[np.arange(len(places)), 1 - (places & 1)] += 1
    return listed


def centre_of(ends: np.ndarray) -> np.ndarray:
    """The centre of each edge that `around_centres` listed."""
    return np.where(ends[:, 0] & 1, ends[:, 1], ends[:, 0])
