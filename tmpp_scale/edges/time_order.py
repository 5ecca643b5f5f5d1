"""Put runs into one stream in time order. Runs that follow one another are not copied."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from tmpp_scale.edges.edge_list import INDEX_STEP, Joined
from tmpp_scale.edges.runs import Run, time_order
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

_NO_ENDS, _NO_TIMES = np.empty((0, 2), np.uint32), np.empty(0, np.int64)
_MEMORY_PER_EDGE = 120
_FEWEST_EDGES, _EDGES_PER_RUN = 1 << 19, 1 << 14

Cut = tuple[int, int, int]
"""An edge's time, its run and its position there: the order in which runs are merged."""


@dataclass(frozen=True)
class _Runs:
    """Reads runs with their final node numbers and ticks."""

    shelf: Shelf
    names: list[str]
    shifts: list[int]
    spans: list[tuple[int, int]]

    def ends(self, run: int, start: int, stop: int) -> np.ndarray:
        name = f"read.{self.names[run]}"
        return self.shelf.get(f"{name}.nodes").take(self.shelf.get(f"{name}.ends")[start:stop])

    def time(self, run: int, start: int, stop: int | None, step: int = 1) -> np.ndarray:
        time = self.shelf.get(f"read.{self.names[run]}.time")[start:stop:step]
        return _rescale(time, self.shifts[run])

    def position(self, run: int, cut: Cut) -> int:
        """How many of a run's edges come before the cut."""
        tick, cut_run, position = cut
        if run == cut_run:
            return position
        return int(
            np.searchsorted(self.time(run, 0, None), tick, "right" if run < cut_run else "left")
        )


def order_runs(job: Job, runs: list[Run], decimals: int) -> tuple[Joined, Joined]:
    """Return the ends and the times of all edges."""
    runs = [run for run in runs if run.edges]
    shifts = [decimals - run.decimals for run in runs]
    spans = [
        (_rescale(run.first, shift), _rescale(run.last, shift))
        for run, shift in zip(runs, shifts, strict=True)
    ]
    reader = _Runs(job.shelf, [run.name for run in runs], shifts, spans)
    lengths = [run.edges for run in runs]
    if all(earlier[1] <= later[0] for earlier, later in pairwise(spans)):
        return Joined(reader.ends, lengths, _NO_ENDS), Joined(reader.time, lengths, _NO_TIMES)
    size = max(_FEWEST_EDGES, _EDGES_PER_RUN * len(runs))
    size = min(size, job.budget.task // _MEMORY_PER_EDGE)
    (cuts,) = job.stage("Planning the sort", partial(_choose_cuts, reader), [size])
    bounds = pairwise([None, *cuts, None])
    lengths = job.stage("Sorting by time", partial(_merge, reader), enumerate(bounds))
    job.shelf.drop("read.")
    return shelved_edges(job.shelf, "sorted", lengths)


def shelved_edges(shelf: Shelf, prefix: str, lengths: list[int]) -> tuple[Joined, Joined]:
    """Join the arrays `PREFIX.0.ends`, `PREFIX.0.time`, `PREFIX.1.ends` and so on."""
    return (
        Joined(partial(_load, shelf, prefix, "ends"), lengths, _NO_ENDS),
        Joined(partial(_load, shelf, prefix, "time"), lengths, _NO_TIMES),
    )


def _load(shelf: Shelf, prefix: str, array: str, part: int, start: int, stop: int) -> np.ndarray:
    return shelf.get(f"{prefix}.{part}.{array}")[start:stop]


def _rescale(time: Any, shift: int) -> Any:
    return time if not shift else time * 10**shift if shift > 0 else time // 10**-shift


def _choose_cuts(runs: _Runs, size: int) -> list[Cut]:
    """Cut about every `size` edges, even among equal times."""
    step = max(1, min(INDEX_STEP, size // 64))
    samples = [runs.time(run, step // 2, None, step).copy() for run in range(len(runs.names))]
    starts = np.cumsum([0, *map(len, samples)])
    times = np.concatenate(samples)
    chosen = np.argsort(times, kind="stable")[size // step :: size // step]
    return [
        (int(times[index]), int(run), int(index - starts[run]) * step + step // 2)
        for index, run in zip(chosen, np.searchsorted(starts, chosen, "right") - 1, strict=True)
    ]


def _merge(runs: _Runs, item: tuple[int, tuple[Cut | None, Cut | None]]) -> int:
    number, (low, high) = item
    all_ends, all_times = [_NO_ENDS], [_NO_TIMES]
    for run, (first, last) in enumerate(runs.spans):
        if (low and last < low[0]) or (high and first > high[0]):
            continue
        start = runs.position(run, low) if low else 0
        all_times.append(runs.time(run, start, high and runs.position(run, high)).copy())
        all_ends.append(runs.ends(run, start, start + len(all_times[-1])))
    ends, time = np.concatenate(all_ends), np.concatenate(all_times)
    del all_ends, all_times
    if (order := time_order(time)) is not None:
        ends, time = ends.take(order, axis=0), time.take(order)
    runs.shelf.put(f"sorted.{number}.ends", ends)
    runs.shelf.put(f"sorted.{number}.time", time)
    return len(time)
