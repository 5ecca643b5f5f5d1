"""The one summing stage: each block of a table's rows gathers its share of the partial counts."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import Placeholder, partial

import numpy as np
import numpy.typing as npt

from tmpp_scale.counting.entries import add_entries
from tmpp_scale.io.stores import Store
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.arrays import Concatenated, LazyArray, Mapped
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import (
    Bound,
    Records,
    Segment,
    choose_ranges,
    gather,
    gather_keys,
    send,
)

ROW_CHUNK = 1 << 13
_NARROW = 128
_KEYS_PER_TASK, _INDEX_CHUNK = 1 << 20, 1 << 16


def rows_per_chunk(columns: int) -> int:
    """Wide tables have fewer, so that chunks are of about one size."""
    return max(ROW_CHUNK >> ((columns - 1) // _NARROW).bit_length(), 1)


@dataclass(frozen=True)
class Block:
    """Consecutive rows, whose counts have the keys from `low` up to `high`."""

    number: int
    rows: slice
    low: int
    high: int
    row_of: Callable[[np.ndarray], np.ndarray]
    """Turns keys into rows, from 0 at the block's first."""

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start

    def sum(
        self, partials: Sequence[Segment], motif_set: MotifSet, table: np.ndarray | None = None
    ) -> np.ndarray:
        """Add up the counts as [row, column], in `table` if one is given."""
        if table is None:
            table = np.zeros((len(self), len(motif_set.columns)), np.int64)
        folding = np.array(motif_set.folding, np.uint16)
        for keys, (entries,), lengths in gather(partials, self.low, self.high):
            assert lengths is not None
            add_entries(self.row_of(keys), lengths, entries, folding, table)
        return table


@dataclass(frozen=True)
class RowIndex:
    """The rows of a table in a store: every node, or with `keys` some nodes and snapshots."""

    nodes: int
    groups: int
    deltas: int
    columns: int
    keys: LazyArray | None = None
    offset: int = 0
    """How many rows of an earlier store come first in the arrays."""

    def __len__(self) -> int:
        return self.nodes if self.keys is None else self.keys.shape[0]

    @property
    def chunk(self) -> int:
        return rows_per_chunk(self.columns)

    @property
    def prefix(self) -> str:
        """What the names of its arrays begin with."""
        return "" if self.keys is None else "snapshot_"

    def by_snapshot(self, job: Job, store: Store, partials: Sequence[Segment]) -> RowIndex:
        """Index the nodes and snapshots that have any counts, and add that index to the store."""
        listed = [segment.keys for segment in list_keys(job, partials)]
        keys = Concatenated(listed, np.empty(0, np.int64))
        write_row_index(job, store, keys, self.groups)
        return replace(self, keys=keys)

    def create(self, store: Store, name: str, dtype: npt.DTypeLike, **width: int) -> None:
        """Add an array [delta, row], or [delta, row, column] given a `width` as `column=104`."""
        dims = {
            "delta": self.deltas,
            "node" if self.keys is None else "row": self.offset + len(self),
            **width,
        }
        store.create(
            self.prefix + name,
            dims,
            dtype,
            (1, self.chunk, *width.values()),
            extends=self.offset > 0,
        )

    def write(self, store: Store, name: str, axis: int, block: Block, values: np.ndarray) -> None:
        store[self.prefix + name][axis : axis + 1, block.rows] = values[None]

    def map[Result](
        self, job: Job, label: str, task: Callable[[Block], Result], chunks: int = 1
    ) -> list[Result]:
        """Run `task` on blocks of so many chunks of rows."""
        size = chunks * self.chunk
        rows = [slice(at, min(at + size, len(self))) for at in range(0, len(self), size)]
        label += "" if self.keys is None else " snapshots"
        return job.stage(label, partial(self._on_block, task), enumerate(rows))

    def block(self, rows: slice, number: int = 0) -> Block:
        if self.keys is not None:
            keys = self.keys[rows]
            return Block(number, rows, int(keys[0]), int(keys[-1]) + 1, keys.searchsorted)
        low, high = rows.start * self.groups, rows.stop * self.groups
        return Block(number, rows, low, high, lambda keys: keys // self.groups - rows.start)

    def _on_block[Result](self, task: Callable[[Block], Result], item: tuple[int, slice]) -> Result:
        return task(self.block(item[1], item[0]))


@dataclass(frozen=True)
class Sums:
    """Counts [delta, row, column] that are never stored. Read them as `sums[axis, start:stop]`."""

    index: RowIndex
    motif_set: MotifSet
    partials: list[list[Segment]]

    def __getitem__(self, place: tuple[int, slice]) -> np.ndarray:
        axis, rows = place
        block = self.index.block(slice(*rows.indices(len(self.index))[:2]))
        return block.sum(self.partials[axis], self.motif_set)


def write_counts(
    job: Job, store: Store, index: RowIndex, motif_set: MotifSet, partials: list[list[Segment]]
) -> None:
    """Write the exact sums of each delta's partials."""
    index.create(store, "counts", np.int64, column=len(motif_set.columns))
    # Each block reads from every partial, so the more there are, the larger the blocks.
    fit = job.budget.task // (4 * index.chunk * 8 * len(motif_set.columns))
    chunks = max(1, min(fit, max(map(len, partials)) // 12))
    index.map(job, "Summing", partial(_write_block, store, index, motif_set, partials), chunks)


def _write_block(
    store: Store, index: RowIndex, motif_set: MotifSet, partials: list[list[Segment]], block: Block
) -> None:
    for axis, segments in enumerate(partials):
        index.write(store, "counts", axis, block, block.sum(segments, motif_set))


def list_keys(job: Job, segments: Sequence[Segment]) -> list[Segment]:
    """Return the distinct keys of the segments, in order."""
    task = partial(_list_keys, job.scratch, segments)
    return job.stage("Listing rows", task, choose_ranges(segments, _KEYS_PER_TASK))


def write_row_index(job: Job, store: Store, keys: LazyArray, groups: int) -> None:
    for name, part in (("row_node", operator.floordiv), ("row_snapshot", operator.mod)):
        store.copy(
            job, name, ["row"], Mapped(keys, partial(part, Placeholder, groups)), _INDEX_CHUNK
        )


def _list_keys(
    scratch: Scratch, segments: Sequence[Segment], bounds: tuple[Bound, Bound]
) -> Segment:
    keys = np.sort(np.concatenate([np.empty(0, np.int64), *gather_keys(segments, *bounds)]))
    return send(scratch, Records(keys[np.diff(keys, prepend=-1) > 0]))
