"""Rows of values per node and snapshot, in that order: what counts, features and roles all are."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

SNAPSHOT_BITS = 20


class Rows(NamedTuple):
    """Nodes are given by number: their position in the store's `node`."""

    nodes: np.ndarray
    snapshots: np.ndarray
    """All 0 in a table without snapshots."""
    values: np.ndarray
    instances: np.ndarray = np.empty(0)
    """How many each row is in. Only counts know, so for other rows it is empty."""

    @classmethod
    def from_keys(cls, keys: np.ndarray, values: np.ndarray) -> Self:
        return cls(keys >> SNAPSHOT_BITS, keys & ((1 << SNAPSHOT_BITS) - 1), values)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def keys(self) -> np.ndarray:
        """One integer per row, in whose order rows are kept."""
        return (self.nodes.astype(np.int64, copy=False) << SNAPSHOT_BITS) + self.snapshots

    def take(self, chosen: np.ndarray) -> Self:
        """Keep the rows that a mask or their positions name."""
        if chosen.dtype == bool:
            if chosen.all():
                return self
            chosen = np.flatnonzero(chosen)
        return type(self)(*(array.take(chosen, axis=0) if len(array) else array for array in self))

    def nonzero(self) -> Self:
        """Leave out the rows of zeros. Values are never negative, and a product is quick."""
        return self.take(self.values @ np.ones(self.values.shape[1], self.values.dtype) > 0)

    def within(self, snapshots: range) -> Self:
        return self.take((self.snapshots >= snapshots.start) & (self.snapshots < snapshots.stop))

    def filled(self, nodes: range, snapshots: range) -> Self:
        """Give each of these nodes a row in each of these snapshots, of zeros where it had none."""
        values = np.zeros((len(nodes), len(snapshots), self.values.shape[1]), self.values.dtype)
        values[self.nodes - nodes.start, self.snapshots - snapshots.start] = self.values
        return type(self)(
            np.repeat(np.arange(nodes.start, nodes.stop), len(snapshots)),
            np.tile(np.arange(snapshots.start, snapshots.stop), len(nodes)),
            values.reshape(-1, values.shape[2]),
        )


def scramble(keys: np.ndarray, seed: int = 0) -> np.ndarray:
    """Hash to 53 bits. A sample drawn by hash does not depend on how the rows are chunked."""
    mixed = keys.view(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed >> np.uint64(11)
