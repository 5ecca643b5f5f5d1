"""Split edges that are too many for one task by hashing their nodes into c colours.

An instance has at most three colours. It is counted exactly once by the edges within every three
colours at weight 1, every two at -(c - 3), and every one at (c - 2)(c - 3) / 2.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from tmpp_scale.counting.kernel import Span
from tmpp_scale.runtime.arrays import stable_order
from tmpp_scale.runtime.compiled.factorize import code_keys

BUCKETS = 256
_COUNTS = (4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 19, 22, 26, 32, 37, 43, 52, 64, 86, 128)
_NODE_SAMPLE_STEP = 64
_MIX = np.uint64(0x9E3779B97F4A7C15)

type Partitions = tuple[np.ndarray, np.ndarray]
"""Rows of edges, and how many of them each partition has."""


@dataclass(frozen=True)
class BucketCounts:
    """The edges between each two buckets, of which colours are made, and a sample of the nodes."""

    edges: np.ndarray
    sampled_nodes: np.ndarray

    @classmethod
    def take(cls, ends: np.ndarray, salt: int) -> BucketCounts:
        hashes = _hash(ends, salt)
        buckets = (hashes >> np.uint64(56)).astype(np.int64)
        edges = np.bincount(buckets[:, 0] * BUCKETS + buckets[:, 1], minlength=BUCKETS**2)
        sampled = (hashes >> np.uint64(32)) % np.uint64(_NODE_SAMPLE_STEP) == 0
        return cls(edges.reshape(BUCKETS, BUCKETS), _distinct(ends[sampled]))

    def __add__(self, other: BucketCounts) -> BucketCounts:
        nodes = np.concatenate([self.sampled_nodes, other.sampled_nodes])
        return BucketCounts(self.edges + other.edges, _distinct(nodes))

    def choose_colours(self, needs: Callable[[int, int], int], memory: int) -> tuple[int, int]:
        """Return the fewest colours whose largest piece fits, and what that piece needs.

        `needs` takes edges and nodes. If nothing fits, the result is for the most colours.
        """
        for count in _COUNTS:
            starts = np.searchsorted(_colour_of_bucket(count), np.arange(count))
            between = np.add.reduceat(np.add.reduceat(self.edges, starts, 0), starts, 1)
            within = np.diag(between)
            across = between + between.T - 2 * np.diag(within)
            # The three terms of a piece, for colours i, j and k along three axes.
            sides = across + (within[:, None] + within) / 2
            np.fill_diagonal(sides, -np.inf)
            edges = int((sides[:, :, None] + sides[:, None, :] + sides).max())
            nodes = 3 + 3.3 * _NODE_SAMPLE_STEP * len(self.sampled_nodes) / count
            if (needed := needs(edges, int(min(nodes, 2 * edges)))) <= memory:
                break
        return count, needed

    def group_centres(self, usual: int) -> Iterator[range]:
        """Group the buckets, with about `usual` ends of edges to a group."""
        first, loads = 0, self.loads()
        for stop in range(1, BUCKETS + 1):
            if stop == BUCKETS or loads[first : stop + 1].sum() > usual:
                yield range(first, stop)
                first = stop

    def loads(self) -> np.ndarray:
        """How many ends of edges each bucket has."""
        return self.edges.sum(axis=0) + self.edges.sum(axis=1)


def colour_sets(count: int) -> Iterator[tuple[tuple[int, ...], int]]:
    """Yield the partitions of each set of colours that makes a piece, with its weight."""
    for size, weight in ((3, 1), (2, 3 - count), (1, (count - 2) * (count - 3) // 2)):
        for colours in combinations(range(count), size):
            yield (
                tuple(_partition(*pair) for pair in combinations_with_replacement(colours, 2)),
                weight,
            )


def colour_of(nodes: np.ndarray, count: int, salt: int) -> np.ndarray:
    return _colour_of_bucket(count).take(_hash(nodes, salt) >> np.uint64(56))


def among(nodes: np.ndarray, buckets: range) -> np.ndarray:
    """Mark the nodes that have one of the buckets, at salt 0."""
    bucket = colour_of(nodes, BUCKETS, 0)
    return (bucket >= buckets.start) & (bucket < buckets.stop)


def by_colours(count: int, salt: int, ends: np.ndarray, time: np.ndarray, start: int) -> Partitions:
    """Sort edges, from position `start` on, into a partition per pair of colours."""
    colours = colour_of(ends, count, salt)
    low, high = np.minimum(colours[:, 0], colours[:, 1]), np.maximum(colours[:, 0], colours[:, 1])
    numbers = _partition(low, high).astype(np.uint16)
    sizes = np.bincount(numbers, minlength=_partition(0, count))
    return as_rows(ends, time, start, np.argsort(numbers, kind="stable")), sizes


def by_centres(groups: list[range], ends: np.ndarray, time: np.ndarray, start: int) -> Partitions:
    """Give each group of buckets the edges that have an end in it."""
    group_of_bucket = np.arange(len(groups), dtype=np.uint16).repeat([*map(len, groups)])
    numbers = group_of_bucket.take(colour_of(ends, BUCKETS, 0))
    numbers[numbers[:, 0] == numbers[:, 1], 1] = len(groups)
    sizes = np.bincount(numbers.ravel(), minlength=len(groups))[: len(groups)]
    order = np.argsort(numbers, axis=None, kind="stable")[: sizes.sum()]
    return as_rows(ends, time, start, order >> 1), sizes


def as_rows(ends: np.ndarray, time: np.ndarray, start: int, chosen: np.ndarray) -> np.ndarray:
    """In a partition an edge is a row: both its ends in one int64, its time and its position."""
    both_ends = ends.take(chosen, axis=0).view(np.int64)
    return np.column_stack([both_ends, time.take(chosen), chosen + start])


def merge_partitions(partitions: list[np.ndarray], core: int) -> Span:
    """Put the edges in their first order. Those before position `core` are the halo."""
    edges = np.concatenate([np.empty((0, 3), np.int64), *partitions])
    if (order := stable_order(edges[:, 2].copy())) is not None:
        edges = edges.take(order, axis=0)
    ends, time, position = edges.T
    return Span(
        ends.copy().view(np.uint32).reshape(-1, 2), time.copy(), int((position < core).sum())
    )


def _distinct(nodes: np.ndarray) -> np.ndarray:
    """Several times as fast as `np.unique`."""
    return nodes.take(code_keys(nodes)[1])


def _partition(low: Any, high: Any) -> Any:
    return high * (high + 1) // 2 + low


def _colour_of_bucket(count: int) -> np.ndarray:
    return (np.arange(BUCKETS) * count // BUCKETS).astype(np.uint16)


def _hash(nodes: np.ndarray, salt: int) -> np.ndarray:
    mixed = (nodes.astype(np.uint64) + np.uint64(salt << 32)) * _MIX
    mixed ^= mixed >> np.uint64(29)
    return mixed * _MIX
