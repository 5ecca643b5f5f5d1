"""Survey a stream once, so that a sample for any delta can be planned without reading it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.counting.sampled.kernels.activity import AGES, NODE, PAIR, SCALES, add_activity
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.runtime.cache_lines import aligned_zeros
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

Survey = Mapping[str, Any]
"""The arrays `activity` [scale, block], `scale` in ticks, `block_start` and `block_time`."""
Visitor = Callable[[int, np.ndarray, np.ndarray], None]
"""Takes the position, ends and times of each stretch that is read, to save reading it again."""

SURVEY_DIMS = {
    "activity": ("scale", "block"),
    "scale": ("scale",),
    "block_start": ("block",),
    "block_time": ("block",),
}
_EDGES_PER_TASK = 1 << 20
_SMALLEST_BLOCK_BITS, _LARGEST_BLOCK_BITS, _USUAL_BLOCKS_BITS = 3, 14, 16
_SLOTS = 1 << 15
_FADED = 1e-6


def take_survey(job: Job, edges: Edges, visit: Visitor | None = None) -> Survey:
    """Guess the instances that end in each block of edges, at scales a factor 4 apart."""
    bits = len(edges).bit_length() - _USUAL_BLOCKS_BITS
    bits = min(max(bits, _SMALLEST_BLOCK_BITS), _LARGEST_BLOCK_BITS)
    first, last = edges.span if len(edges) else (0, 0)
    scales = max(last - first, 1) / 4.0 ** np.arange(SCALES)[::-1]
    fading = np.exp(-AGES[:, None] / scales).astype(np.float32)
    fading[fading < _FADED] = fading[-1] = 0
    starts = range(0, len(edges), _EDGES_PER_TASK)
    job.stage("Surveying", partial(_survey, job.shelf, edges, fading, bits, visit), starts)

    def joined(name: str, empty: np.ndarray) -> np.ndarray:
        return np.concatenate([empty, *(job.shelf.get(f"survey.{at}.{name}") for at in starts)])

    return {
        "activity": joined("activity", np.empty((0, SCALES), np.float32)).T,
        "scale": scales,
        "block_start": np.arange(0, len(edges), 1 << bits),
        "block_time": joined("time", np.empty(0, np.int64)),
    }


def activity_at(survey: Survey, delta: int) -> np.ndarray:
    """Interpolate each block's activity between the two scales around `delta`."""
    scales = np.log(survey["scale"][:])
    place = float(np.interp(np.log(max(float(delta), 0.5)), scales, np.arange(len(scales))))
    lower = min(int(place), len(scales) - 2)
    below, above = survey["activity"][lower : lower + 2].astype(np.float64)
    return below ** (lower + 1 - place) * above ** (place - lower)


def _survey(
    shelf: Shelf, edges: Edges, fading: np.ndarray, bits: int, visit: Visitor | None, start: int
) -> None:
    ends, time = (
        np.require(a, None, ["C", "W"]) for a in edges.read(start, start + _EDGES_PER_TASK)
    )
    if visit:
        visit(start, ends, time)
    marks = time[:: 1 << bits].copy()
    activity = np.zeros((len(marks), SCALES), np.float32)
    tables = aligned_zeros(_SLOTS, PAIR), aligned_zeros(_SLOTS, NODE)
    add_activity(ends, time, fading, tables, bits, activity)
    shelf.put(f"survey.{start}.activity", activity)
    shelf.put(f"survey.{start}.time", marks)
