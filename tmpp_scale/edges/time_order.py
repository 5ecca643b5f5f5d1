"""Put runs into one stream in time order. Runs that follow one another are not copied."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from tmpp_scale.edges.runs import Run
from tmpp_scale.runtime.arrays import Concatenated, LazyArray, Mapped
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.rounds import in_rounds
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Bound, Segment, choose_ranges, merge

_EMPTY: tuple[np.ndarray, ...] = np.empty(0, np.int64), np.empty((0, 2), np.uint32)
_MEMORY_PER_EDGE = 120
_FEWEST_EDGES, _EDGES_PER_RUN = 1 << 19, 1 << 14


def order_runs(
    job: Job, runs: list[Run], numbers: list[ScratchArray], decimals: int
) -> list[Concatenated]:
    """Return the times and the ends of all edges. `numbers` are those of each run's ids."""
    segments = [
        _in_final_form(run, own, decimals)
        for run, own in zip(runs, numbers, strict=True)
        if len(run.edges)
    ]
    if all(earlier.span[1] <= later.span[0] for earlier, later in pairwise(segments)):
        return concatenate([(segment.keys, *segment.columns) for segment in segments])
    size = max(_FEWEST_EDGES, _EDGES_PER_RUN * len(segments))
    size = min(size, job.budget.task // _MEMORY_PER_EDGE)
    with in_rounds(job, segments, sum(map(len, segments)) // size) as segments:
        ranges = choose_ranges(segments, size, split_ties=True)
        parts = job.stage("Sorting by time", partial(_merge, job.scratch, segments), ranges)
    job.release([run.edges for run in runs], numbers)
    return concatenate(parts)


def concatenate(parts: Sequence[Sequence[LazyArray]]) -> list[Concatenated]:
    """Join stretches of edges, each given as its times and its ends."""
    return [Concatenated([part[at] for part in parts], empty) for at, empty in enumerate(_EMPTY)]


def _in_final_form(run: Run, numbers: ScratchArray, decimals: int) -> Segment:
    """Read a run with the node numbers and the ticks of the whole input."""
    edges = replace(run.edges, columns=(Mapped(run.edges.columns[0], partial(_take, numbers)),))
    if decimals == run.decimals:
        return edges
    rescale = partial(_rescale, decimals - run.decimals)
    index = np.array([edges.index[0], rescale(edges.index[1])])
    return replace(edges, keys=Mapped(edges.keys, rescale), index=index)


def _take(numbers: ScratchArray, codes: np.ndarray) -> np.ndarray:
    return numbers[:].take(codes)


def _rescale(shift: int, time: np.ndarray) -> np.ndarray:
    return time * 10**shift if shift > 0 else time // 10**-shift


def _merge(
    scratch: Scratch, segments: list[Segment], bounds: tuple[Bound, Bound]
) -> tuple[ScratchArray, ...]:
    time, columns, _ = merge(segments, *bounds)
    return scratch.put_all(time, *columns)
