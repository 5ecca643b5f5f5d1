"""Keep only the largest strongly connected component."""

from functools import partial

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.index import index_edges
from tmpp_scale.edges.nodes import Labels, put_labels
from tmpp_scale.edges.time_order import concatenate
from tmpp_scale.io.stores import labels_from_numpy
from tmpp_scale.runtime.arrays import Concatenated
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.factorize import code_keys
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray

_BLOCK = 1 << 20
_MEMORY_PER_ARC, _MEMORY_PER_NODE = 64, 48


def keep_largest_component(job: Job, edges: Edges) -> Edges:
    """Of several equally large components, the one with the least id is kept."""
    if not len(edges):
        return edges
    starts = range(0, len(edges), _BLOCK)
    arcs = job.stage("Listing arcs", partial(_list_arcs, job.scratch, edges), starts)
    find = partial(_find_component, job.scratch, edges, job.budget)
    ((numbers, chunks),) = job.stage("Finding the component", find, [arcs])
    job.release(arcs)
    parts = job.stage("Filtering", partial(_filter, job.scratch, edges, numbers), starts)
    (time, ends), labels = concatenate(parts), Concatenated(chunks, edges.labels[:0])
    outside = edges.summary.get("outside_component", 0) + len(edges) - time.shape[0]
    summary = edges.summary | {"outside_component": outside}
    return index_edges(job, ends, time, labels, edges.clock, summary)


def _distinct(arcs: np.ndarray) -> np.ndarray:
    return arcs.take(code_keys(arcs)[1])


def _list_arcs(scratch: Scratch, edges: Edges, start: int) -> ScratchArray:
    return scratch.put(_distinct(edges.ends[start : start + _BLOCK].view(np.uint64)[:, 0]))


def _find_component(
    scratch: Scratch, edges: Edges, budget: Budget, blocks: list[ScratchArray]
) -> tuple[ScratchArray, list[Labels]]:
    """Return each node's new number, or -1, and the ids that stay."""
    arcs, waiting = np.empty(0, np.uint64), []
    for block in blocks:
        waiting.append(np.array(block[:]))
        if 2 * sum(map(len, waiting)) >= len(arcs) or block is blocks[-1]:
            arcs, waiting = _distinct(np.concatenate([arcs, *waiting])), []
            # This task runs alone, so it may use the share of every thread.
            needs = (len(arcs) * _MEMORY_PER_ARC + edges.nodes * _MEMORY_PER_NODE) / budget.threads
            if needs > budget.task:
                raise budget.too_small(
                    needs, f"`largest_scc` holds {len(arcs):,} or more node pairs"
                )
    sources, targets = arcs.view(np.uint32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(arcs), bool), (sources, targets)), (edges.nodes, edges.nodes))
    component = connected_components(graph, connection="strong")[1]
    kept = component == component[np.bincount(component)[component].argmax()]
    chunks = []
    for start in range(0, edges.nodes, NODE_CHUNK):
        rows = slice(start, start + NODE_CHUNK)
        chunks += put_labels(scratch, labels_from_numpy(edges.labels[rows][kept[rows]]))
    return scratch.put(np.where(kept, np.cumsum(kept) - 1, -1)), chunks


def _filter(
    scratch: Scratch, edges: Edges, numbers: ScratchArray, start: int
) -> tuple[ScratchArray, ...]:
    ends, time = edges.read(start, start + _BLOCK)
    ends = numbers[:].take(ends)
    inside = (ends[:, 0] >= 0) & (ends[:, 1] >= 0)
    return scratch.put_all(time[inside], ends[inside].astype(np.uint32))
