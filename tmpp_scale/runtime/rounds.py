"""More rounds of the shuffle, for when senders times receivers would be too many requests.

A round merges groups of senders, each into segments that follow one another by key. A receiver
then reads from one or two of a group's segments, in place of all its senders.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched
from math import ceil, log, prod

import numpy as np

from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Bound, Segment, choose_ranges, merge, send

_REMOTE_FAN_IN, _LOCAL_FAN_IN = 32, 512
"""The most senders that a receiver reads from. Opening a file costs far less than a request."""
_MEMORY_PER_ROW, _COPIES = 32, 6
_LARGEST_SEGMENT = 1 << 27


@contextmanager
def in_rounds(job: Job, segments: Sequence[Segment], receivers: int) -> Iterator[list[Segment]]:
    """Yield segments with the same records in the same order, of which each key is in few."""
    fan_in = _REMOTE_FAN_IN if job.scratch.storage.remote else _LOCAL_FAN_IN
    filled = [segment for segment in segments if len(segment)]
    if min(receivers, len(filled)) <= fan_in or _depth(filled) <= fan_in:
        yield list(segments)
        return
    rounds = ceil(log(len(filled) / fan_in, fan_in))
    width = ceil((len(filled) / fan_in) ** (1 / rounds))
    row = sum(column.dtype.itemsize * prod(column.shape[1:]) for column in filled[0].columns)
    size = min(job.budget.task // (_COPIES * row + _MEMORY_PER_ROW), _LARGEST_SEGMENT // row)
    runs = [[segment] for segment in filled]
    for number in range(rounds):
        groups = [[*run for run in group] for group in batched(runs, width, strict=False)]
        items = [
            (place, *bounds)
            for place, group in enumerate(groups)
            for bounds in choose_ranges(group, size, split_ties=True, by_rows=True)
        ]
        merged = job.stage("Merging senders", partial(_merge, job.scratch, groups), items)
        job.release(runs if number else ())
        runs = [[] for _ in groups]
        for (place, *_), segment in zip(items, merged, strict=True):
            runs[place].append(segment)
    yield [*run for run in runs]
    job.release(runs)


def _depth(segments: list[Segment]) -> int:
    """The most segments that span one key."""
    firsts, lasts = np.sort([segment.span for segment in segments], axis=0).T
    return int((np.arange(len(firsts)) + 1 - lasts.searchsorted(firsts)).max())


def _merge(
    scratch: Scratch, groups: list[list[Segment]], item: tuple[int, Bound, Bound]
) -> Segment:
    place, low, high = item
    return send(scratch, merge(groups[place], low, high))
