"""A store's tail: its last edges, from which later ones can be counted without the input."""

from dataclasses import replace

import numpy as np

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.subset import keep_places
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.runtime.arrays import Sliced
from tmpp_scale.runtime.job import Job

_CHUNK = 1 << 17


def write_tail(job: Job, store: Store, edges: Edges, since: int) -> None:
    """Keep the edges from the tick `since` on, if they are wanted and the store lasts."""
    if not edges.keeps_tail or job.interim_area is not None:
        return
    (start,) = edges.search(np.array([max(since, -(2**63))])).tolist()
    if store["node"].shape != edges.labels.shape:
        # The store of a watch list names only some of the nodes.
        edges, start = keep_places(job, replace(edges, row=None), range(start, len(edges))), 0
        store.copy(job, "tail_node", ["tail_node"], edges.labels, NODE_CHUNK)
    for name, array in {"ends": edges.ends, "time": edges.time, "flags": edges.flags}.items():
        if array is not None:
            dims = ["tail_edge", "end"][: len(array.shape)]
            store.copy(job, f"tail_{name}", dims, Sliced(array, start, len(edges)), _CHUNK)


def read_tail(store: Store) -> Edges | None:
    """Return it with the summary of all the store's edges. It has no index of its times."""
    if "tail_time" not in store:
        return None
    labels = store["tail_node" if "tail_node" in store else "node"]
    ends, time, clock = store["tail_ends"], store["tail_time"], Clock(**store.attrs["clock"])
    flags = store["tail_flags"] if "tail_flags" in store else None
    return Edges(ends, time, time[:0], labels, clock, store.attrs["input"], flags=flags)
