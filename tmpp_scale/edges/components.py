"""Keep only the largest strongly connected component."""

from dataclasses import replace
from functools import partial

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.subset import keep_nodes, split
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.compiled.factorize import code_keys
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray

_MEMORY_PER_ARC, _MEMORY_PER_NODE = 64, 48


def keep_largest_component(job: Job, edges: Edges) -> Edges:
    """Of several equally large components, the one with the least id is kept."""
    if not len(edges):
        return edges
    places = range(len(edges))
    arcs = job.stage("Listing arcs", partial(_list_arcs, job.scratch, edges), split(places))
    kept = keep_nodes(job, edges, places, partial(_find_component, edges, job.budget, arcs))
    job.release(arcs)
    outside = edges.summary.get("outside_component", 0) + len(edges) - len(kept)
    return replace(kept, summary=kept.summary | {"outside_component": outside})


def _distinct(arcs: np.ndarray) -> np.ndarray:
    return arcs.take(code_keys(arcs)[1])


def _list_arcs(scratch: Scratch, edges: Edges, block: slice) -> ScratchArray:
    return scratch.put(_distinct(edges.ends[block].view(np.uint64)[:, 0]))


def _find_component(edges: Edges, budget: Budget, blocks: list[ScratchArray]) -> np.ndarray:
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
    return component == component[np.bincount(component)[component].argmax()]
