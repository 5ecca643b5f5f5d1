"""Sort rows by node and snapshot, however many there are."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from tmpp_scale.edges.lookup import node_ids
from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.rounds import in_rounds
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Bound, Records, Segment, choose_ranges, merge, send
from tmpp_scale.tables.rows import Rows

_CELLS_PER_MERGE = 1 << 22


class RowArrays(NamedTuple):
    """Rows on their way to a store, in the types that it keeps."""

    nodes: LazyArray
    snapshots: LazyArray
    values: LazyArray

    @classmethod
    def put(cls, scratch: Scratch, rows: Rows) -> Self:
        index = rows.nodes.astype(np.uint32), rows.snapshots.astype(np.int32)
        return cls(*scratch.put_all(*index, rows.values))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(Concatenated, zip(*parts, strict=True)))


def send_rows(scratch: Scratch, rows: Rows) -> Segment:
    return send(scratch, Records(rows.keys, (rows.values.astype(np.float32, copy=False),)))


def receive_rows(segments: Sequence[Segment], low: Bound = None, high: Bound = None) -> Rows:
    keys, (values,), _ = merge(segments, low, high)
    return Rows.from_keys(keys, values)


def sort_rows(
    job: Job, segments: Sequence[Segment], labels: LazyArray, keep_zeros: bool = False
) -> tuple[RowArrays, np.ndarray]:
    """Return all the rows that are not zero, in order, and how many each snapshot has."""
    size = max(1, _CELLS_PER_MERGE // (segments[0].columns[0].shape[1] + 8))
    filled = [segment for segment in segments if len(segment)]
    if all(earlier.span[1] < later.span[0] for earlier, later in pairwise(filled)):
        found = job.stage("Sorting rows", partial(_keep, job.scratch, labels, keep_zeros), filled)
    else:
        with in_rounds(job, segments, sum(map(len, segments)) // size) as merged:
            task = partial(_merge, job.scratch, merged, labels, keep_zeros)
            found = job.stage("Sorting rows", task, choose_ranges(merged, size))
        job.release(segments)
    parts, tallies = zip(*found, strict=True)
    snapshot_rows = np.zeros(max(map(len, tallies)), np.int64)
    for tally in tallies:
        snapshot_rows[: len(tally)] += tally
    return RowArrays.join(parts), snapshot_rows


def _merge(
    scratch: Scratch,
    segments: Sequence[Segment],
    labels: LazyArray,
    keep_zeros: bool,
    bounds: tuple[Bound, Bound],
) -> tuple[RowArrays, np.ndarray]:
    rows = _checked(receive_rows(segments, *bounds), labels, keep_zeros)
    return RowArrays.put(scratch, rows), np.bincount(rows.snapshots)


def _keep(
    scratch: Scratch, labels: LazyArray, keep_zeros: bool, segment: Segment
) -> tuple[RowArrays, np.ndarray]:
    """Rows that are in order already stay where they are, unless some must go."""
    rows = _checked(receive_rows([segment]), labels, keep_zeros)
    if len(rows.nodes) < len(segment):
        return RowArrays.put(scratch, rows), np.bincount(rows.snapshots)
    index = RowArrays.put(scratch, rows._replace(values=rows.values[:0]))
    return index._replace(values=segment.columns[0]), np.bincount(rows.snapshots)


def _checked(rows: Rows, labels: LazyArray, keep_zeros: bool) -> Rows:
    for row in np.flatnonzero(np.diff(rows.keys) == 0)[:1]:
        node = node_ids(labels, rows.nodes[row : row + 1]).item()
        raise TmppError(f"node {node!r} has several rows in snapshot {rows.snapshots[row]}")
    return rows if keep_zeros else rows.nonzero()
