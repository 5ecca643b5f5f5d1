"""Write edges to a store, with the activity by which samples of them are planned."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tmpp_scale.counting.sampled.activity import Activity
from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.prepared import write_rows
from tmpp_scale.io.stores import Store
from tmpp_scale.io.zarr_array import ZarrArray
from tmpp_scale.runtime.job import Job

_INDEX_CHUNK = 1 << 17


def write_prepared(job: Job, edges: Edges) -> Store:
    store = Store.begin(job, "edges", 0)
    store.copy(job, "node", ["node"], edges.labels, NODE_CHUNK)
    store.copy(job, "marks", ["mark"], edges.time_index, _INDEX_CHUNK)
    store.create("ends", {"edge": len(edges), "end": 2}, np.uint32, (1 << 15, 2), quick=True)
    store.create("time", {"edge": len(edges)}, np.int64, (1 << 15,), quick=True)
    targets = store["ends"], store["time"]
    Activity.of(job, edges, partial(_write_edges, targets)).write(store)
    write_rows(job, store, edges)
    return store.finish(job, edges.attrs())


def _write_edges(targets: Sequence[ZarrArray], start: int, *arrays: np.ndarray) -> None:
    for target, array in zip(targets, arrays, strict=True):
        target[start : start + len(array)] = array
