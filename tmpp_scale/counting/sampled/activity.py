"""Measure a stream's activity once, to plan a sample for any delta without reading it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
lazy from tmpp_scale.counting.sampled.kernels import activity as kernels
lazy from tmpp_scale.runtime.compiled.cache_lines import aligned_zeros

type Visitor = Callable[[int, np.ndarray, np.ndarray], None]
"""Takes the position, ends and times of each stretch that is read, to save reading it again."""

_DIMS = (("scale", "block"), ("scale",), ("block",), ("block",))
_EDGES_PER_TASK = 1 << 20
_SMALLEST_BLOCK_BITS, _LARGEST_BLOCK_BITS, _USUAL_BLOCKS_BITS = 3, 14, 16
_SLOTS = 1 << 15
_FADED = 1e-6


class Activity(NamedTuple):
    """A guess at the instances that end in each block of edges, at scales a factor 4 apart."""

    activity: LazyArray
    """[scale, block]"""
    scale: LazyArray
    """In ticks."""
    block_start: LazyArray
    block_time: LazyArray

    @classmethod
    def of(cls, job: Job, edges: Edges, visit: Visitor | None = None) -> Activity:
        """Take it from a prepared store, or else go through the edges."""
        if edges.store is not None and visit is None:
            return cls(*(edges.store[name] for name in cls._fields))
        bits = len(edges).bit_length() - _USUAL_BLOCKS_BITS
        bits = min(max(bits, _SMALLEST_BLOCK_BITS), _LARGEST_BLOCK_BITS)
        first, last = edges.span if len(edges) else (0, 0)
        scales = max(last - first, 1) / 4.0 ** np.arange(kernels.SCALES)[::-1]
        fading = np.exp(-kernels.AGES[:, None] / scales).astype(np.float32)
        fading[fading < _FADED] = fading[-1] = 0
        task = partial(_measure, job.scratch, edges, fading, bits, visit)
        found = job.stage("Measuring activity", task, range(0, len(edges), _EDGES_PER_TASK))
        activity = np.concatenate([fading[:0], *(own[:] for own, _ in found)])
        times = np.concatenate([np.empty(0, np.int64), *(own[:] for _, own in found)])
        return cls(activity.T, scales, np.arange(0, len(edges), 1 << bits), times)

    def write(self, store: Store) -> None:
        for name, dims, array in zip(self._fields, _DIMS, self, strict=True):
            store.put(name, dims, array[:])

    def at(self, delta: int) -> np.ndarray:
        """Interpolate each block's activity between the two scales around `delta`."""
        scales = np.log(self.scale[:])
        place = float(np.interp(np.log(max(float(delta), 0.5)), scales, np.arange(len(scales))))
        lower = min(int(place), len(scales) - 2)
        below, above = self.activity[lower : lower + 2].astype(np.float64)
        return below ** (lower + 1 - place) * above ** (place - lower)


def _measure(
    scratch: Scratch, edges: Edges, fading: np.ndarray, bits: int, visit: Visitor | None, start: int
) -> tuple[ScratchArray, ...]:
    ends, time = (
        np.require(a, None, ["C", "W"]) for a in edges.read(start, start + _EDGES_PER_TASK)
    )
    if visit:
        visit(start, ends, time)
    times = time[:: 1 << bits].copy()
    activity = np.zeros((len(times), kernels.SCALES), np.float32)
    tables = aligned_zeros(_SLOTS, kernels.PAIR), aligned_zeros(_SLOTS, kernels.NODE)
    kernels.add_activity(ends, time, fading, tables, bits, activity)
    return scratch.put_all(activity, times)
