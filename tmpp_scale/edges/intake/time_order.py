"""Put runs into one stream in time order. Runs that follow one another are not copied."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from tmpp_scale.edges.intake.runs import Run
from tmpp_scale.io.times.numbers import rescale
from tmpp_scale.runtime.arrays import Concatenated, LazyArray, Mapped
from tmpp_scale.runtime.compiled.factorize import decode
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.rounds import in_rounds
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Bound, Segment, choose_ranges, merge

_EMPTY: dict[str, np.ndarray] = {
    "time": np.empty(0, np.int64),
    "ends": np.empty((0, 2), np.uint32),
    "row": np.empty(0, np.int64),
    "flags": np.empty(0, np.uint8),
}
_MEMORY_PER_EDGE = 120
_FEWEST_EDGES, _EDGES_PER_RUN = 1 << 19, 1 << 14


def order_runs(
    job: Job, runs: list[Run], numbers: list[ScratchArray], decimals: int, carried: list[str]
) -> list[Concatenated]:
    """Return the times, ends and `carried` arrays of all edges. `numbers` number each run's ids."""
    firsts = accumulate((run.rows for run in runs), initial=0)
    segments = [
        _in_final_form(run, own, decimals, first if "row" in carried else 0)
        for run, own, first in zip(runs, numbers, firsts, strict=False)
        if len(run.edges)
    ]
    if all(earlier.span[1] <= later.span[0] for earlier, later in pairwise(segments)):
        return concatenate([(segment.keys, *segment.columns) for segment in segments], carried)
    size = max(_FEWEST_EDGES, _EDGES_PER_RUN * len(segments))
    size = min(size, job.budget.task // (_MEMORY_PER_EDGE + 32 * len(carried)))
    with in_rounds(job, segments, sum(map(len, segments)) // size) as segments:
        ranges = choose_ranges(segments, size, split_ties=True)
        parts = job.stage("Sorting by time", partial(_merge, job.scratch, segments), ranges)
    job.release([run.edges for run in runs], numbers)
    return concatenate(parts, carried)


def concatenate(parts: Sequence[Sequence[LazyArray]], carried: list[str]) -> list[Concatenated]:
    """Join stretches of edges, each given as its times, its ends and what it carries."""
    names = enumerate(["time", "ends", *carried])
    return [Concatenated([part[at] for part in parts], _EMPTY[name]) for at, name in names]


def _in_final_form(run: Run, numbers: ScratchArray, decimals: int, first_row: int) -> Segment:
    """Read a run with the node numbers, row numbers and ticks of the whole input."""
    ends, *carried = run.edges.columns
    if first_row:
        carried[0] = Mapped(carried[0], partial(np.add, first_row))
    edges = replace(run.edges, columns=(Mapped(ends, partial(_take, numbers)), *carried))
    if decimals == run.decimals:
        return edges
    to_final = partial(rescale, decimals - run.decimals)
    index = np.array([edges.index[0], to_final(edges.index[1])])
    return replace(edges, keys=Mapped(edges.keys, to_final), index=index)


def _take(numbers: ScratchArray, codes: np.ndarray) -> np.ndarray:
    return decode(numbers[:], codes)


def _merge(
    scratch: Scratch, segments: list[Segment], bounds: tuple[Bound, Bound]
) -> tuple[ScratchArray, ...]:
    time, columns, _ = merge(segments, *bounds)
    return scratch.put_all(time, *columns)
