"""Where edges are too many for one task, stars and triangles are counted apart.

A star needs only its centre's edges, so centres can be dealt out with no work done twice. Only
triangles need the costly split by colours, and they take far less memory per node.
"""

from enum import Enum

import numpy as np

from tmpp_scale.counting.kernels.cells import CENTRE_COLUMNS, LEAF_COLUMNS
from tmpp_scale.motifs.grid import COLUMNS


class Share(Enum):
    """Which instances a piece counts."""

    ALL = "all"
    STARS = "stars and pairs"
    TRIANGLES = "triangles"

    def columns(self) -> np.ndarray:
        """Mark the columns that count for a node with an even number, and with an odd one."""
        kept = np.full((2, len(COLUMNS)), self is not Share.STARS)
        kept[0, CENTRE_COLUMNS] = kept[1, LEAF_COLUMNS] = True
        return kept


def around_centres(
    ends: np.ndarray, time: np.ndarray, core: int, is_centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """List each edge once for each end that is a centre, as `Share.STARS` wants it.

    Node n becomes 2n as a centre and 2n + 1 as a leaf.
    """
    places = np.flatnonzero(is_centre)
    edges = places >> 1
    doubled = ends.take(edges, axis=0) * np.uint32(2)
    doubled[np.arange(len(edges)), 1 - (places & 1)] += 1
    return doubled, time.take(edges), int(edges.searchsorted(core))


def centre_of(ends: np.ndarray) -> np.ndarray:
    """The centre of each edge that `around_centres` listed."""
    return np.where(ends[:, 0] & 1, ends[:, 1], ends[:, 0])
