"""Finish a stream of edges: take its marks, and note its span and its tied times."""

from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.edges.edge_list import MARK_STEP, Edges, Joined
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

_EDGES_PER_TASK = 1 << 19


def index_edges(
    job: Job, name: str, ends: Any, time: Any, labels: Any, clock: Clock, summary: dict[str, Any]
) -> Edges:
    """Return `Edges` whose summary is `summary` with the facts of these arrays added."""
    count = time.shape[0]
    starts = range(0, count, _EDGES_PER_TASK)
    tied = job.stage("Indexing", partial(_index, job.shelf, name, time), starts)
    lengths = [-(-min(_EDGES_PER_TASK, count - start) // MARK_STEP) for start in starts]
    marks = Joined(partial(_load_marks, job.shelf, name), lengths, np.empty(0, np.int64))
    facts = {"edges": count, "nodes": labels.shape[0], "tied_edges": sum(tied)}
    for end, at in (("first", 0), ("last", count - 1)):
        tick = int(time[at : at + 1][0]) if count else None
        facts |= {f"{end}_tick": tick, f"{end}_time": None if tick is None else clock.format(tick)}
    return Edges(ends, time, marks, labels, clock, summary | facts)


def _index(shelf: Shelf, name: str, time: Any, start: int) -> int:
    before = min(start, 1)
    times = time[start - before : start + _EDGES_PER_TASK + 1]
    own = slice(before, before + _EDGES_PER_TASK)
    shelf.put(f"marks.{name}.{start // _EDGES_PER_TASK}", times[own][::MARK_STEP].copy())
    repeats = np.zeros(len(times) + 1, bool)
    np.equal(times[1:], times[:-1], out=repeats[1:-1])
    return int(np.count_nonzero((repeats[1:] | repeats[:-1])[own]))


def _load_marks(shelf: Shelf, name: str, part: int, start: int, stop: int) -> np.ndarray:
    return shelf.get(f"marks.{name}.{part}")[start:stop].copy()
