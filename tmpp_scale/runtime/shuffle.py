"""The one shuffle. Each sender writes one segment, and each receiver gathers a range of keys.

A segment is records sorted by an int64 key, with a small index of the keys in its handle. Where
senders know their receivers by number, that number is the key, and the record a whole partition.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmpp_scale.runtime.arrays import LazyArray, stable_order, take_stretches
from tmpp_scale.runtime.scratch import Scratch

_INDEXED_KEYS = 128
_MOST_KEYS_TO_CUT_BY = 1 << 21
_REQUESTS_AT_ONCE = 8


class Records(NamedTuple):
    """Each key has one row of each column, or with `lengths` that many consecutive rows."""

    keys: np.ndarray
    columns: tuple[np.ndarray, ...] = ()
    lengths: np.ndarray | None = None

    def sorted(self) -> Records:
        """Sort by key. Records with equal keys keep their order."""
        if (order := stable_order(self.keys)) is None:
            return self
        keys = self.keys.take(order)
        if self.lengths is None:
            return Records(keys, tuple(column.take(order, axis=0) for column in self.columns))
        stops, lengths = np.cumsum(self.lengths).take(order), self.lengths.take(order)
        return Records(
            keys, tuple(take_stretches(c, stops, lengths) for c in self.columns), lengths
        )


class Cut(NamedTuple):
    """A place among all segments' records: at a key, or among equal keys at one record."""

    key: int
    segment: int = -1
    record: int = 0


type Bound = Cut | int | None


@dataclass(frozen=True)
class Segment:
    """What one sender wrote. `job.release` takes it."""

    keys: LazyArray
    columns: tuple[LazyArray, ...]
    starts: LazyArray | None
    """Where each record's rows begin, and the end, unless each has one row."""
    index: np.ndarray
    """[2, n]: the positions and the keys of the first, the last and evenly spaced records."""
    remote: bool = False

    def __len__(self) -> int:
        return self.keys.shape[0]

    @property
    def span(self) -> tuple[int, int]:
        """The first key and the last, if there are any."""
        return int(self.index[1, 0]), int(self.index[1, -1])

    @property
    def rows(self) -> int:
        return self.columns[0].shape[0] if self.columns else len(self)

    def find(self, number: int, low: Bound, high: Bound) -> tuple[int, np.ndarray]:
        """Return the position of the first record within the bounds, and the keys of all."""
        places, known = self.index
        (start, start_by), (stop_from, stop) = (
            _bracket(places, known, number, bound, end)
            for bound, end in ((low, 0), (high, len(self)))
        )
        if start >= stop:
            return start, known[:0]
        keys = self.keys[start:stop]
        first = 0 if start == start_by else _search(keys, number, low)
        return start + first, keys[
            first : None if stop == stop_from else _search(keys, number, high)
        ]

    def read(self, start: int, keys: np.ndarray) -> Records:
        """Complete the records that `find` found."""
        stop, lengths = start + len(keys), None
        if self.starts is not None:
            starts = self.starts[start : stop + 1]
            start, stop, lengths = int(starts[0]), int(starts[-1]), np.diff(starts)
        return Records(keys, tuple(column[start:stop] for column in self.columns), lengths)


def send(scratch: Scratch, records: Records) -> Segment:
    """Sort records, and write them as one object."""
    keys, columns, lengths = records.sorted()
    starts = () if lengths is None else (np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]),)
    # The handle holds the keys of a few records itself, which saves each receiver two reads.
    inline = len(keys) <= _INDEXED_KEYS
    stored = scratch.put_all(*columns, *(() if inline else (keys, *starts)))
    indexed = (keys.copy(), *starts) if inline else stored[len(columns) :]
    # Without a random phase, like segments would all offer the same few keys to cut at.
    step = len(keys) // _INDEXED_KEYS + 1
    spaced = np.arange(random.SystemRandom().randrange(step), len(keys), step)
    places = np.unique([0, *spaced, len(keys) - 1]) if len(keys) else spaced
    index = np.array([places, keys[places]], np.int64)
    return Segment(
        indexed[0],
        stored[: len(columns)],
        indexed[1] if starts else None,
        index,
        scratch.storage.remote,
    )


def gather(segments: Sequence[Segment], low: Bound, high: Bound) -> Iterator[Records]:
    """Yield each sender's records from `low` up to `high`, if it has any. None is no bound."""
    return _from_each(segments, low, high, Segment.read)


def gather_keys(segments: Sequence[Segment], low: Bound, high: Bound) -> Iterator[np.ndarray]:
    """Like `gather`, but read only the keys."""
    return _from_each(segments, low, high, lambda segment, start, keys: keys)


def merge(segments: Sequence[Segment], low: Bound, high: Bound) -> Records:
    """Gather and sort. Equal keys come in the order of their senders."""
    found = [*gather(segments, low, high)] or [segments[0].read(0, np.empty(0, np.int64))]
    joined = join(found)
    del found
    return joined.sorted()


def join(parts: Sequence[Records]) -> Records:
    if len(parts) == 1:
        return parts[0]
    keys, columns, lengths = zip(*parts, strict=True)
    return Records(
        np.concatenate(keys),
        tuple(map(np.concatenate, zip(*columns, strict=True))),
        None if lengths[0] is None else np.concatenate(lengths),
    )


def choose_ranges(
    segments: Sequence[Segment], size: int, *, split_ties: bool = False, by_rows: bool = False
) -> list[tuple[Bound, Bound]]:
    """Cover all records, about `size` of them or of their rows to a range.

    Equal keys stay together unless `split_ties`.
    """
    if not any(segments):
        return []
    step = len(segments) * _INDEXED_KEYS // _MOST_KEYS_TO_CUT_BY + 1
    indexes = [each.index[:, number % step :: step] for number, each in enumerate(segments)]
    places, keys = np.concatenate(indexes, axis=1)
    owners = np.repeat(np.arange(len(segments)), [index.shape[1] for index in indexes])
    scales = np.array([each.rows / max(len(each), 1) if by_rows else 1 for each in segments])
    weights = np.concatenate([np.diff(index[0], prepend=-1) for index in indexes]) * scales[owners]
    order = np.argsort(keys, kind="stable")
    chosen = order[np.flatnonzero(np.diff(np.cumsum(weights[order]) // size, prepend=0))]
    cuts: list[Bound] = [
        Cut(int(keys[at]), int(owners[at]), int(places[at])) if split_ties else int(keys[at])
        for at in chosen
    ]
    return list(pairwise([None, *dict.fromkeys(cuts), None]))


def send_partitions(scratch: Scratch, values: np.ndarray, sizes: np.ndarray) -> Segment:
    """Send the next `sizes[n]` rows of `values` to the receiver n."""
    filled = np.flatnonzero(sizes)
    return send(scratch, Records(filled, (values,), np.asarray(sizes)[filled]))


def gather_partition(segments: Sequence[Segment], number: int) -> list[np.ndarray]:
    """What each sender sent to one receiver, in their order, without those that sent nothing."""
    found = gather(segments, number, number + 1)
    return [
        *np.split(values, np.cumsum(sizes)[:-1])
        for _, (values,), sizes in found
        if sizes is not None
    ]


def send_messages(
    scratch: Scratch, sender: int, receivers: np.ndarray, messages: Sequence[np.ndarray]
) -> Segment:
    """Like `send_partitions`, for receivers that will reply."""
    lengths = np.array([*map(len, messages)][: len(receivers)], np.int64)
    return send(scratch, Records(receivers << 32 | sender, (np.concatenate(messages),), lengths))


def gather_messages(
    segments: Sequence[Segment], number: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return who sent something to one receiver, in order, and what."""
    keys, (values,), lengths = merge(segments, number << 32, (number + 1) << 32)
    assert lengths is not None
    return keys & 0xFFFFFFFF, np.split(values, np.cumsum(lengths))[:-1]


def _from_each[Found](
    segments: Sequence[Segment],
    low: Bound,
    high: Bound,
    read: Callable[[Segment, int, np.ndarray], Found],
) -> Iterator[Found]:
    def fetch(number: int) -> list[Found]:
        start, keys = segments[number].find(number, low, high)
        return [read(segments[number], start, keys)] if len(keys) else []

    least, most = (bound.key if isinstance(bound, Cut) else bound for bound in (low, high))
    near = [
        number
        for number, each in enumerate(segments)
        if each.index.size
        and (least is None or each.index.item(1, -1) >= least)
        and (most is None or each.index.item(1, 0) <= most)
    ]
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        remote = len(near) > 1 and segments[0].remote
        for found in (
            pool.map(fetch, near, buffersize=_REQUESTS_AT_ONCE) if remote else map(fetch, near)
        ):
            yield from found


def _bracket(
    places: np.ndarray, known: np.ndarray, number: int, bound: Bound, end: int
) -> tuple[int, int]:
    """From the index alone, the least and the greatest position at which a bound may fall."""
    if bound is None or not len(places):
        return end, end
    if isinstance(bound, Cut) and bound.segment == number:
        return bound.record, bound.record
    after = _search(known, number, bound)
    least = int(places[after - 1]) + 1 if after else 0
    return least, int(places[after]) if after < len(places) else least


def _search(keys: np.ndarray, number: int, bound: Bound) -> int:
    key, segment, _ = bound if isinstance(bound, Cut) else Cut(bound or 0)
    return int(keys.searchsorted(key, "right" if number < segment else "left"))
