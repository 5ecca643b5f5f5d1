"""Read a store of counts as a table, a block of rows at a time."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Clock, Duration, Length
from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, MotifSet
from tmpp_scale.tables.node_table import NodeTable

BLOCK_ROWS = 1 << 14
ENOUGH_EVIDENCE = 10
"""The evidence that an estimated row needs for a profile, unless the caller says otherwise."""


class Rows(NamedTuple):
    """Some rows of a table. Nodes are given by number: their position in the store's `node`."""

    nodes: np.ndarray
    snapshots: np.ndarray | None
    values: np.ndarray
    sums: np.ndarray
    """Each row's number of instances."""


class CountTable(NodeTable):
    """A view of a store: some of its deltas, by node or by node and snapshot."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.settings = store.attrs["settings"]
        self.axes = tuple(range(len(self.settings["deltas"])))
        self.by_snapshot = self.settings["every"] is not None
        self.positionless = False
        self.min_count = 0
        self.min_evidence: float = 0

    @property
    def motif_set(self) -> MotifSet:
        return UNDIRECTED if self.settings["undirected"] else DIRECTED

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the value columns."""
        return self.motif_set.motifs if self.positionless else self.motif_set.columns

    @property
    def deltas(self) -> tuple[str, ...]:
        return tuple(self.settings["deltas"][axis] for axis in self.axes)

    @property
    def axis(self) -> int:
        """The place in the store of the view's only delta."""
        if len(self.axes) > 1:
            raise TmppError(
                f"these counts have the deltas {', '.join(self.deltas)}; choose one with"
                " --delta, or with .at() in Python"
            )
        return self.axes[0]

    @property
    def clock(self) -> Clock:
        return Clock(**self.store.attrs["clock"])

    @property
    def stored_rows(self) -> int:
        """The number of rows per delta, before `min_count` is applied."""
        return self.store["row_node" if self.by_snapshot else "node"].shape[0]

    def at(self, delta: Length | None) -> Self:
        """Keep one of several deltas; None keeps them all."""
        if delta is None:
            return self
        wanted = self._ticks(delta)
        for axis, text in zip(self.axes, self.deltas, strict=True):
            if self._ticks(text) == wanted:
                return self._changed(axes=(axis,))
        raise TmppError(f"there are no counts at delta {delta}, only at {', '.join(self.deltas)}")

    def overall(self) -> Self:
        """Ignore snapshots: one row per node, for the whole time."""
        return self._changed(by_snapshot=False)

    def snapshots(self) -> pl.DataFrame:
        """Each snapshot's number and the time at which it starts."""
        if self.settings["every"] is None:
            raise TmppError("these counts have no snapshots; count with --every")
        starts = self.clock.times(self.store["snapshot_start"][:])
        return pl.DataFrame({"snapshot": np.arange(len(starts)), "start": starts})

    def block(self, start: int, stop: int | None = None) -> Rows:
        """Read the stored rows from `start` to `stop`, and keep those that reach the minimums."""
        stop = min(start + BLOCK_ROWS if stop is None else stop, self.stored_rows)
        rows, snapshots = slice(start, stop), None
        if self.by_snapshot:
            nodes, snapshots = self.store["row_node"][rows], self.store["row_snapshot"][rows]
        else:
            nodes = np.arange(start, stop)
        values = self._array("counts")[self.axis, rows]
        sums = values.sum(axis=1)
        # A snapshot's row is empty where only a longer delta finds instances.
        kept = sums >= max(self.min_count, self.by_snapshot)
        if self.estimated and self.min_evidence:
            kept &= self._array("evidence")[self.axis, rows] >= self.min_evidence
        values = self._values(values, rows)
        if not kept.all():
            nodes, values, sums = nodes[kept], values[kept], sums[kept]
            snapshots = None if snapshots is None else snapshots[kept]
        return Rows(nodes, snapshots, values, sums)

    def blocks(self) -> Iterator[Rows]:
        """Yield all rows in order of node and snapshot, in at least one block."""
        return map(self.block, range(0, max(self.stored_rows, 1), BLOCK_ROWS))

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield `node`, then `snapshot` and `delta` where they vary, then the values."""
        for axis, delta in zip(self.axes, self.deltas, strict=True):
            for rows in self._changed(axes=(axis,)).blocks():
                keys = [self.node_ids(rows.nodes)]
                if rows.snapshots is not None:
                    keys.append(pl.Series("snapshot", rows.snapshots))
                if len(self.axes) > 1:
                    keys.append(pl.repeat(delta, len(rows.nodes), eager=True).alias("delta"))
                values = pl.DataFrame(rows.values, list(self.columns), orient="row")
                yield pl.DataFrame(keys).hstack(values)

    def _array(self, name: str) -> Any:
        return self.store[f"snapshot_{name}" if self.by_snapshot else name]

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        """What the table shows of some stored rows."""
        if self.positionless:
            return np.add.reduceat(counts, self.motif_set.motif_starts, axis=1)
        return counts

    def _changed(self, **changes: Any) -> Self:
        view = copy.copy(self)
        vars(view).update(changes)
        return view

    def _ticks(self, delta: Length) -> Any:
        duration = Duration.parse(delta, "--delta")
        duration.check(self.clock.dates, self.clock.unit, 0)
        return self.clock.ticks(duration)


def check_min_count(min_count: int) -> int:
    if min_count < 0:
        raise TmppError(f"--min-count must not be negative, and is {min_count}")
    return min_count


def check_seed(seed: Any) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise TmppError(f"--seed must be a whole number from 0 up, and is {seed!r}")
    return int(seed)
