"""Go between users' ids and node numbers, reading few chunks of the sorted ids."""

from bisect import bisect_right
from collections.abc import Callable

import numpy as np
import polars as pl

from tmpp_scale.edges.edge_list import NODE_CHUNK
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import labels_from_numpy
from tmpp_scale.runtime.arrays import LazyArray
lazy from tmpp_scale.io import ids


def find_node(labels: LazyArray, node: object) -> int:
    """Return the number of the id that a user typed."""
    text = str(node).encode(errors="replace").decode()
    # A CSV table of ours puts an apostrophe before an id that looks like a formula.
    for spelling in dict.fromkeys((text, text.strip(), text.removeprefix("'"))):
        # Format 1 sorted ids with their case.
        for key in (ids.identity, ids.normal_form):
            place, near = search_ids(labels, spelling, key)
            if place is not None:
                return place
    examples = f"; there are ids such as {', '.join(map(repr, near))}" if len(near) else ""
    raise TmppError(f"there is no node {text!r}{examples}")


def search_ids(
    labels: LazyArray, text: str, key: Callable[[pl.Series], pl.Series]
) -> tuple[int | None, pl.Series]:
    """Return the number of an id, if ids are sorted by `key` and hold it, and its neighbours."""

    def read(start: int, count: int) -> pl.Series:
        return key(labels_from_numpy(labels[start : start + count]))

    near, starts = read(0, 3), range(0, labels.shape[0], NODE_CHUNK)
    wanted = key(pl.Series([text])).cast(near.dtype, strict=False)
    if not starts or (near.dtype.is_integer() and str(wanted[0]) != text):
        return None, near
    start = starts[bisect_right(starts, wanted[0], 1, key=lambda at: read(at, 1)[0]) - 1]
    chunk = read(start, NODE_CHUNK)
    place = chunk.search_sorted(wanted)[0]
    found = place < len(chunk) and chunk[place] == wanted[0]
    return start + place if found else None, chunk.slice(max(place - 2, 0), 4)


def node_ids(labels: LazyArray, numbers: np.ndarray) -> pl.Series:
    """Return the ids of node numbers that are in any order."""
    distinct, places = np.unique(numbers, return_inverse=True)
    return labels_from_numpy(take_rows(labels, distinct)).gather(places)


def take_rows(array: LazyArray, numbers: np.ndarray) -> np.ndarray:
    """Read only the chunks that hold some rows, which may be in any order."""
    distinct, places = np.unique(numbers.astype(np.int64), return_inverse=True)
    chunks = np.split(distinct, np.flatnonzero(np.diff(distinct // NODE_CHUNK)) + 1)
    found = [array[near[0] : near[-1] + 1][near - near[0]] for near in chunks if len(near)]
    return np.concatenate([array[0:0], *found])[places]
