"""Copy arrays that may be larger than memory into a store."""

from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.job import Job

_CHUNKS_PER_TASK = 8


def write_labels(job: Job, store: Store, edges: Edges) -> None:
    """Add the array `node`, with the user's ids."""
    copy_array(job, store, "node", ("node",), edges.labels, NODE_CHUNK)


def copy_array(
    job: Job, store: Store, name: str, dims: tuple[str, ...], array: Any, chunk: int
) -> None:
    """Add an array that may be larger than memory."""
    sizes = dict(zip(dims, array.shape, strict=True))
    store.create(name, sizes, array.dtype, (chunk, *array.shape[1:]))
    size = chunk * (_CHUNKS_PER_TASK if np.issubdtype(array.dtype, np.integer) else 1)
    task = partial(_copy_rows, store, name, array, size)
    job.stage(f"Writing {name}", task, range(0, array.shape[0], size))


def _copy_rows(store: Store, name: str, array: Any, size: int, start: int) -> None:
    store[name][start : start + size] = array[start : start + size]
