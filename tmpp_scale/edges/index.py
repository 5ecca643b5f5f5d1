"""Finish a stream of edges: index its times, and note its span, its ties and its digest."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tmpp_scale.edges.edge_list import INDEX_STEP, Edges
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.compiled.jit import kernel, read_only
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray

_EDGES_PER_TASK = 1 << 19
_MIX = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class _Indexed(NamedTuple):
    times: ScratchArray
    tied: int
    digest: int
    first: int
    last: int


def index_edges(
    job: Job,
    ends: LazyArray,
    time: LazyArray,
    labels: LazyArray,
    clock: Clock,
    summary: dict[str, Any],
) -> Edges:
    """Return `Edges` whose summary is `summary` with the facts of these arrays added."""
    starts = range(0, time.shape[0], _EDGES_PER_TASK)
    found = job.stage("Indexing", partial(_index, job.scratch, ends, time), starts)
    facts = {
        "edges": time.shape[0],
        "nodes": labels.shape[0],
        "tied_edges": sum(part.tied for part in found),
        "digest": f"{sum(part.digest for part in found) % 2**64:016x}",
    }
    span = (found[0].first, found[-1].last) if found else (None, None)
    for end, tick in zip(("first", "last"), span, strict=True):
        facts |= {f"{end}_tick": tick, f"{end}_time": None if tick is None else clock.format(tick)}
    time_index = Concatenated([part.times for part in found], np.empty(0, np.int64))
    return Edges(ends, time, time_index, labels, clock, summary | facts)


def digest_flags(job: Job, flags: LazyArray) -> str:
    """Digest which edges meet which conditions, as that may change while the edges do not."""
    starts = range(0, flags.shape[0], _EDGES_PER_TASK)
    return f"{sum(job.stage('Indexing', partial(_digest_flags, flags), starts)) % 2**64:016x}"


def _digest_flags(flags: LazyArray, start: int) -> int:
    own = read_only(flags[start : start + _EDGES_PER_TASK], np.uint64)
    return int(_digest(own, own, np.uint64(start)))


def _index(scratch: Scratch, ends: LazyArray, time: LazyArray, start: int) -> _Indexed:
    before, stop = min(start, 1), min(start + _EDGES_PER_TASK, time.shape[0])
    times, rows = time[start - before : stop + 1], slice(before, before + stop - start)
    repeats = np.zeros(len(times) + 1, bool)
    np.equal(times[1:], times[:-1], out=repeats[1:-1])
    tied = int(np.count_nonzero((repeats[1:] | repeats[:-1])[rows]))
    pairs, own = read_only(ends[start:stop]), read_only(times[rows])
    digest = int(_digest(pairs.view(np.uint64).ravel(), own.view(np.uint64), np.uint64(start)))
    return _Indexed(scratch.put(own[::INDEX_STEP]), tied, digest, int(own[0]), int(own[-1]))


@kernel
def _digest(pairs: np.ndarray, time: np.ndarray, start: np.uint64) -> np.uint64:
    """Sum a hash of each edge and its position, so that an edit shows wherever the cuts fall."""
    total = np.uint64(0)
    for at in range(len(time)):
        mixed = (pairs[at] + (start + np.uint64(at)) * _MIX[0]) * _MIX[1]
        mixed = ((mixed ^ (mixed >> np.uint64(31))) + time[at]) * _MIX[2]
        total += mixed ^ (mixed >> np.uint64(29))
    return total
