"""Read a store of features or of roles as a table, a block of rows at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.roles.settings import whole
from tmpp_scale.tables.node_table import NodeTable
from tmpp_scale.tables.rows import RowArrays, Rows

_CELLS_PER_FRAME = 1 << 20
TRAINING_SHARE = 0.75


class RowTable(NodeTable):
    """A table of `node`, `snapshot` and values, with a row for each active node and snapshot."""

    _values: str
    _columns: str

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the value columns."""
        return tuple(self.store[self._columns][:].tolist())

    @property
    def node_count(self) -> int:
        return self.store["node"].shape[0]

    @cached_property
    def snapshot_rows(self) -> np.ndarray:
        """The number of active nodes in each snapshot."""
        return self.store["snapshot_rows"][:]

    @property
    def span(self) -> range:
        """The snapshots from the first that has an active node."""
        return range(int(self.snapshot_rows.nonzero()[0][0]), len(self.snapshot_rows))

    @property
    def whole_span(self) -> range:
        """The `span`, without a last snapshot that had only begun when the data ended."""
        rows, span = self.snapshot_rows, self.span
        begun = self.store.attrs["last_snapshot_covered"] < 0.5
        return span[:-1] if len(span) > 2 and begun and rows[-1] < 0.75 * rows[-2] else span

    @property
    def arrays(self) -> RowArrays:
        return RowArrays(*(self.store[name] for name in ("row_node", "row_snapshot", self._values)))

    def snapshots(self) -> pl.DataFrame:
        """Each snapshot's number, its start if it was cut from edges, and its active nodes."""
        table = {"snapshot": np.arange(len(self.snapshot_rows)), "active": self.snapshot_rows}
        if "snapshot_start" not in self.store:
            return pl.DataFrame(table)
        starts = Clock(**self.store.attrs["clock"]).times(self.store["snapshot_start"][:])
        return pl.DataFrame(table).insert_column(1, starts.alias("start"))

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield the table in pieces, however large it is."""
        arrays = self.arrays
        size = _CELLS_PER_FRAME >> (arrays.width - 1).bit_length()
        for start in range(0, len(arrays), size):
            yield self.frame(arrays.read(slice(start, start + size)))

    def frame(self, rows: Rows) -> pl.DataFrame:
        """Give sorted rows the user's ids and this table's columns."""
        keys = pl.DataFrame([self.node_ids(rows.nodes), pl.Series("snapshot", rows.snapshots)])
        return keys.hstack(pl.DataFrame(rows.values, list(self.columns), orient="row"))

    def to_numpy(self) -> np.ndarray:
        """A dense array [snapshot, node, column]. Nodes are in the order of `nodes()`."""
        rows = self.arrays.read(slice(None))
        dense = np.zeros((len(self.snapshot_rows), self.node_count, len(self.columns)), np.float32)
        dense[rows.snapshots, rows.nodes] = rows.values
        return dense

    def nodes(self) -> pl.Series:
        """The ids of all nodes, sorted."""
        return self.store.labels("node")


class Features(RowTable):
    """Features of each node in each snapshot in which it is active."""

    _values, _columns = "X", "feature"

    @property
    def definition(self) -> dict[str, Any]:
        """How the features were made: the settings, and for ReFeX the recipe."""
        return self.store.attrs["features"]

    @property
    def arrays(self) -> RowArrays:
        arrays = super().arrays
        padded = len(arrays) > int(self.snapshot_rows.sum())
        return RowArrays(arrays.nodes, arrays.snapshots, arrays.values, bool(padded))

    def split(self, train: int | None = None) -> tuple[range, range]:
        """The snapshots for training, and those from `train` on, which are held out."""
        span, sizes = self.whole_span, self.snapshot_rows
        used = np.flatnonzero(sizes[: span.stop])
        if len(used) < 3:
            raise TmppError(
                "holding snapshots out needs at least 3 whole ones with active nodes, and there"
                f" are {len(used)}; use a shorter --every"
            )
        stop = training_stop(sizes[: span.stop]) if train is None else train
        stop = whole("--train", stop, int(used[1]) + 1, int(used[-1]))
        return range(span.start, stop), range(stop, int(used[-1]) + 1)


def training_stop(sizes: np.ndarray) -> int:
    """Where the first three quarters of the snapshots that are not empty end."""
    used = np.flatnonzero(sizes)
    return int(used[max(1, int(TRAINING_SHARE * len(used))) - 1]) + 1


def summarise_rows(snapshot_rows: np.ndarray, nodes: int, covered: float) -> dict[str, Any]:
    rows, count = int(snapshot_rows.sum()), len(snapshot_rows)
    empty = count - np.count_nonzero(snapshot_rows)
    notes = [f"{count:,}", *[f"{empty:,} of them empty"] * bool(empty)]
    notes += [f"the data covers {covered:.0%} of the last"] * (covered < 0.995)
    return {
        "snapshots": "; ".join(notes),
        "active rows": f"{rows:,} ({rows / (nodes * count):.1%} of nodes times snapshots)",
    }
