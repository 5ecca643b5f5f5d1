"""Rows of values per node and snapshot, sorted in that order: what features and roles both are."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from tmpp_scale.edges.edge_list import Joined
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

SNAPSHOT_BITS = 20
_FEWEST_ROWS, _MOST_CELLS, _CHUNKS = 1 << 17, 1 << 22, 16
_CELLS_PER_ROW = 8
"""What a row takes beside its values, in the same unit of 4 bytes."""
_SCAN_ROWS = 1 << 21


class Rows(NamedTuple):
    """Nodes are given by number: their position in the store's `node`."""

    nodes: np.ndarray
    snapshots: np.ndarray
    values: np.ndarray

    @classmethod
    def from_keys(cls, keys: np.ndarray, values: np.ndarray) -> Self:
        return cls(keys >> SNAPSHOT_BITS, keys & ((1 << SNAPSHOT_BITS) - 1), values)

    @property
    def keys(self) -> np.ndarray:
        """One integer per row, in whose order rows are kept."""
        return (self.nodes.astype(np.int64, copy=False) << SNAPSHOT_BITS) + self.snapshots

    def take(self, chosen: np.ndarray) -> Self:
        """Keep the rows that a mask marks, or that positions name."""
        if chosen.dtype == bool:
            if chosen.all():
                return self
            chosen = np.flatnonzero(chosen)
        return type(self)(*(array.take(chosen, axis=0) for array in self))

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


class Chunk(NamedTuple):
    """Consecutive nodes and all their rows."""

    number: int
    nodes: range
    rows: slice


@dataclass(frozen=True)
class RowArrays:
    """Rows in memory, on a shelf or in a store. The arrays have a `shape` and take slices."""

    nodes: Any
    snapshots: Any
    values: Any
    padded: bool = False
    """Whether inactive nodes have rows too, of zeros. Reading leaves them out."""
    node_step: int = 1
    """Reading keeps one node in so many."""

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def read(self, rows: slice) -> Rows:
        index = (array[rows].astype(np.int64) for array in (self.nodes, self.snapshots))
        found = Rows(next(index), next(index), self.values[rows])
        if self.node_step > 1:
            found = found.take(scramble(found.nodes, 0) % np.uint64(self.node_step) == 0)
        return found.nonzero() if self.padded else found

    def thinned(self, most_rows: int) -> Self:
        """Keep a random share of the nodes, with about this many rows at most."""
        return replace(self, node_step=max(self.node_step, -(-len(self) // most_rows)))

    def first_rows(self, nodes: np.ndarray) -> np.ndarray:
        """Find where the rows of each of these nodes begin."""
        found = np.zeros(len(nodes), np.int64)
        for start in range(0, len(self), _SCAN_ROWS):
            block = self.nodes[start : start + _SCAN_ROWS]
            found += np.searchsorted(block, nodes.astype(block.dtype))
        return found

    def chunks(self, nodes: int, rank: int, rows_per_node: int | None = None) -> list[Chunk]:
        """Cut between nodes. `rows_per_node` is for work that fills in the inactive rows.

        The cuts follow from the data alone, and not from the budget or the workers, so that sums
        over chunks come out the same to the last bit wherever they are made.
        """
        rows = nodes * rows_per_node if rows_per_node else len(self)
        most = _MOST_CELLS // (self.width + rank + _CELLS_PER_ROW)
        size = min(most, max(_FEWEST_ROWS, rows // _CHUNKS + 1))
        size = -(-rows // -(-rows // size))
        if rows_per_node:
            cuts = np.arange(0, nodes, max(1, size // rows_per_node))
        else:
            cuts = np.unique([0, *self.nodes[size::size]])
        bounds = zip([*cuts, nodes], [*self.first_rows(cuts), len(self)], strict=True)
        return [
            Chunk(number, range(first[0], stop[0]), slice(int(first[1]), int(stop[1])))
            for number, (first, stop) in enumerate(pairwise(bounds))
        ]

    def shared(self, job: Job, name: str) -> Self:
        """Put the arrays where the job's workers can read them."""
        keys = ("nodes", "snapshots", "values")
        return replace(
            self, **{key: share(job, f"{name}.{key}", getattr(self, key)) for key in keys}
        )


def scramble(keys: np.ndarray, seed: int) -> np.ndarray:
    """Hash to 53 bits. A sample drawn by hash does not depend on how the rows are chunked."""
    mixed = keys.view(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed >> np.uint64(11)


def share(job: Job, name: str, array: Any) -> Any:
    """Shelve an array that is in memory, so that it need not travel with a cluster's tasks."""
    if not job.scheduler.remote or not isinstance(array, np.ndarray):
        return array
    job.shelf.put(f"{name}.0", array)
    return shelved(job.shelf, name, [len(array)], array[:0].copy())


def shelved(shelf: Shelf, name: str, lengths: list[int], empty: np.ndarray) -> Joined:
    """Join the arrays `NAME.0`, `NAME.1` and so on."""
    return Joined(partial(_load, shelf, name), lengths, empty)


def _load(shelf: Shelf, name: str, part: int, start: int, stop: int) -> np.ndarray:
    return shelf.get(f"{name}.{part}")[start:stop]
