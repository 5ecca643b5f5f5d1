"""Keep some of the edges, and number their nodes anew."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.index import index_edges
from tmpp_scale.edges.intake.time_order import concatenate
from tmpp_scale.edges.nodes import Labels, put_labels
from tmpp_scale.io.stores import labels_from_numpy
from tmpp_scale.runtime.arrays import Concatenated
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray

_BLOCK = 1 << 20


def split(places: range) -> list[slice]:
    return [slice(start, min(start + _BLOCK, places.stop)) for start in places[::_BLOCK]]


def keep_places(job: Job, edges: Edges, places: range) -> Edges:
    """Keep consecutive edges, and the nodes that they touch."""
    return keep_nodes(job, edges, places, partial(_touched, edges, places))


def keep_nodes(job: Job, edges: Edges, places: range, choose: Callable[[], np.ndarray]) -> Edges:
    """Of the edges at `places`, keep those between the nodes that a task marks by `choose`."""
    ((numbers, chunks),) = job.stage(
        "Choosing nodes", partial(_renumber, job.scratch, edges), [choose]
    )
    parts = job.stage("Filtering", partial(_filter, job.scratch, edges, numbers), split(places))
    job.release(numbers)
    time, ends, *carried = concatenate(parts, [*edges.carried])
    labels = Concatenated(chunks, edges.labels[:0])
    kept = index_edges(job, ends, time, labels, edges.clock, edges.summary)
    return replace(kept, input_rows=edges.input_rows).carrying(edges.carried, carried)


def _touched(edges: Edges, places: range) -> np.ndarray:
    touched = np.zeros(edges.nodes, bool)
    for block in split(places):
        touched[edges.ends[block]] = True
    return touched


def _renumber(
    scratch: Scratch, edges: Edges, choose: Callable[[], np.ndarray]
) -> tuple[ScratchArray, list[Labels]]:
    """Return each node's new number, or -1, and the ids that stay."""
    kept, chunks = choose(), []
    for start in range(0, edges.nodes, NODE_CHUNK):
        rows = slice(start, start + NODE_CHUNK)
        chunks += put_labels(scratch, labels_from_numpy(edges.labels[rows][kept[rows]]))
    numbers = np.cumsum(kept, dtype=np.int32) - 1
    numbers[~kept] = -1
    return scratch.put(numbers), chunks


def _filter(
    scratch: Scratch, edges: Edges, numbers: ScratchArray, block: slice
) -> tuple[ScratchArray, ...]:
    ends = numbers[:].take(edges.ends[block])
    inside = np.flatnonzero((ends[:, 0] >= 0) & (ends[:, 1] >= 0))
    arrays = edges.time[block], ends.view(np.uint32), *(a[block] for a in edges.carried.values())
    return scratch.put_all(*(array.take(inside, axis=0) for array in arrays))
