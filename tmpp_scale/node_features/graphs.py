"""One snapshot of the edges as a graph on its active nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.node_features.kernels.graphs import count_shared
from tmpp_scale.runtime.arrays import stable_order
from tmpp_scale.runtime.budget import Budget

_BLOCK = 1 << 19
_MEMORY_PER_PAIR = 180


class Pairs(NamedTuple):
    """Distinct (source, target) as sorted keys, with their numbers of events."""

    keys: np.ndarray
    events: np.ndarray

    @classmethod
    def read(cls, edges: Edges, start: int, stop: int, budget: Budget) -> Self:
        """Memory follows the pairs, however many events each has."""
        keys, events = np.empty(0, np.uint64), np.empty(0, np.int64)
        while start < stop:
            end = min(stop, start + max(_BLOCK, len(keys)))
            ends = edges.ends[start:end]
            more = np.unique(pair_keys(ends[:, 0], ends[:, 1]), return_counts=True)
            if len(keys):
                joined = np.concatenate([keys, more[0]])
                order = np.argsort(joined, kind="stable")
                more = _add_up(joined[order], np.concatenate([events, more[1]])[order])[:2]
            (keys, events), start = more, end
            if len(keys) * _MEMORY_PER_PAIR > budget.task:
                raise budget.too_small(
                    (len(keys) + stop - start) * _MEMORY_PER_PAIR,
                    f"a snapshot links {len(keys):,} pairs of nodes or more; shorten `every`",
                )
        return cls(keys, events)


class Links(NamedTuple):
    """The graph without direction: each linked pair once."""

    ones: np.ndarray
    others: np.ndarray
    events: np.ndarray
    mutual: np.ndarray
    """Whether events go both ways."""


@dataclass(frozen=True)
class Graph:
    """Edges sorted by tail and head. Both are positions in `nodes`."""

    nodes: np.ndarray
    tails: np.ndarray
    heads: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, pairs: Pairs) -> Self:
        ends = np.concatenate([pairs.keys >> np.uint64(32), pairs.keys]).astype(np.uint32)
        order = _order(ends.astype(np.int64))
        ends = ends.take(order)
        new = np.concatenate([[True], ends[1:] != ends[:-1]])
        numbers = np.empty(len(ends), np.uint32)
        numbers[order] = np.cumsum(new) - 1
        return cls(ends[new], numbers[: len(pairs.keys)], numbers[len(pairs.keys) :], pairs.events)

    def __len__(self) -> int:
        return len(self.nodes)

    def per_node(self, ends: np.ndarray, amounts: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(ends, amounts, len(self))

    def over_links(self, amounts: np.ndarray | None = None) -> np.ndarray:
        """Add up an amount per link at both its ends."""
        return self.per_node(self.links.ones, amounts) + self.per_node(self.links.others, amounts)

    def over_neighbours(self, values: np.ndarray) -> np.ndarray:
        """Add up the values of each node's neighbours."""
        ones, others = self.links[:2]
        return self.per_node(ones, values.take(others)) + self.per_node(others, values.take(ones))

    def starts(self, tails: np.ndarray) -> np.ndarray:
        """Where each node's edges begin, if they are sorted by `tails`."""
        return np.concatenate([[0], np.cumsum(self.per_node(tails))]).astype(np.uint32)

    @cached_property
    def links(self) -> Links:
        keys = np.minimum(self.tails, self.heads).astype(np.int64) * len(self)
        keys += np.maximum(self.tails, self.heads)
        order = _order(keys)
        keys, events, directions = _add_up(keys.take(order), self.events.take(order))
        return Links(*np.divmod(keys, len(self)), events, directions > 1)

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's number of neighbours."""
        return self.over_links()

    @cached_property
    def shared(self) -> np.ndarray:
        """The number of neighbours that the ends of each link have in common."""
        ones, others = self.links[:2]
        flipped = self.degrees.take(ones) > self.degrees.take(others)
        tails, heads = np.where(flipped, others, ones), np.where(flipped, ones, others)
        order = _order(tails)
        counts, shared = np.zeros(len(order), np.uint32), np.empty(len(order))
        heads = heads.take(order).astype(np.uint32)
        count_shared(self.starts(tails), heads, np.full(len(self), -1), counts)
        shared[order] = counts
        return shared


def pair_keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (sources.astype(np.uint64) << np.uint64(32)) | targets.astype(np.uint64)


def _order(keys: np.ndarray) -> np.ndarray:
    order = stable_order(keys)
    return np.arange(len(keys)) if order is None else order


def _add_up(keys: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct ones of sorted keys, the sum of their amounts, and their repeats."""
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return keys[firsts], np.add.reduceat(amounts, firsts), np.diff(firsts, append=len(keys))
