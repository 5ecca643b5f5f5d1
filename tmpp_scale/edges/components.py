"""Keep only the largest strongly connected component."""

from functools import partial

import numpy as np

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.index import index_edges
from tmpp_scale.edges.nodes import shelve_labels, shelved_labels
from tmpp_scale.edges.time_order import shelved_edges
from tmpp_scale.io.stores import labels_from_numpy
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.factorize import code_keys
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

_BLOCK = 1 << 20
_MEMORY_PER_ARC, _MEMORY_PER_NODE = 64, 48


def keep_largest_component(job: Job, edges: Edges) -> Edges:
    """Of several equally large components, the one with the least id is kept."""
    if not len(edges):
        return edges
    starts = range(0, len(edges), _BLOCK)
    job.stage("Listing arcs", partial(_list_arcs, job.shelf, edges), starts)
    find = partial(_find_component, job.shelf, edges, job.budget)
    (sizes,) = job.stage("Finding the component", find, [starts])
    job.shelf.drop("arcs.")
    lengths = job.stage("Filtering", partial(_filter, job.shelf, edges), starts)
    ends, time = shelved_edges(job.shelf, "component", lengths)
    labels = shelved_labels(job.shelf, "component.ids", sizes, edges.labels.dtype)
    outside = edges.summary.get("outside_component", 0) + len(edges) - sum(lengths)
    summary = edges.summary | {"outside_component": outside}
    return index_edges(job, ends, time, labels, edges.clock, summary)


def _distinct(arcs: np.ndarray) -> np.ndarray:
    return arcs.take(code_keys(arcs)[1])


def _list_arcs(shelf: Shelf, edges: Edges, start: int) -> None:
    shelf.put(f"arcs.{start}", _distinct(edges.ends[start : start + _BLOCK].view(np.uint64)[:, 0]))


def _find_component(shelf: Shelf, edges: Edges, budget: Budget, starts: range) -> list[int]:
    """Shelve each node's new number, or -1, and the ids that stay."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    arcs, waiting = np.empty(0, np.uint64), []
    for start in starts:
        waiting.append(np.array(shelf.get(f"arcs.{start}")))
        if 2 * sum(map(len, waiting)) >= len(arcs) or start == starts[-1]:
            arcs, waiting = _distinct(np.concatenate([arcs, *waiting])), []
            # This task runs alone, so it may use the share of every thread.
            needs = (len(arcs) * _MEMORY_PER_ARC + edges.nodes * _MEMORY_PER_NODE) / budget.threads
            if needs > budget.task:
                raise budget.too_small(
                    needs, f"--largest-scc holds {len(arcs):,} or more node pairs"
                )
    sources, targets = arcs.view(np.uint32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(arcs), bool), (sources, targets)), (edges.nodes, edges.nodes))
    component = connected_components(graph, connection="strong")[1]
    kept = component == component[np.bincount(component)[component].argmax()]
    shelf.put("component.numbers", np.where(kept, np.cumsum(kept) - 1, -1))
    sizes: list[int] = []
    for start in range(0, edges.nodes, NODE_CHUNK):
        rows = slice(start, start + NODE_CHUNK)
        labels = labels_from_numpy(edges.labels[rows][kept[rows]])
        shelve_labels(shelf, f"component.ids.{len(sizes)}", labels)
        sizes.append(len(labels))
    return sizes


def _filter(shelf: Shelf, edges: Edges, start: int) -> int:
    ends, time = edges.read(start, start + _BLOCK)
    ends = shelf.get("component.numbers").take(ends)
    inside = (ends[:, 0] >= 0) & (ends[:, 1] >= 0)
    shelf.put(f"component.{start // _BLOCK}.ends", ends[inside].astype(np.uint32))
    shelf.put(f"component.{start // _BLOCK}.time", time[inside])
    return int(inside.sum())
