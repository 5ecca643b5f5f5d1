"""Read a store of features or of roles as a table."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.options import whole
from tmpp_scale.tables.node_table import NodeTable
from tmpp_scale.tables.rows import Rows, scramble

_CELLS_PER_BLOCK = 1 << 20
TRAINING_SHARE = 0.75


class FeatureTable(NodeTable):
    """A row for each active node and snapshot. Reading keeps one node in `node_step`."""

    values_name, columns_name = "X", "feature"

    def __init__(self, store: Store, node_step: int = 1) -> None:
        super().__init__(store)
        self.node_step = node_step

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.store[self.columns_name][:].tolist())

    @property
    def definition(self) -> dict[str, Any]:
        """How the features were made: the settings, and for ReFeX the recipe."""
        return self.store.attrs["features"]

    @property
    def block_rows(self) -> int:
        return _CELLS_PER_BLOCK >> (len(self.columns) - 1).bit_length()

    @cached_property
    def snapshot_rows(self) -> np.ndarray:
        """The number of active nodes in each snapshot."""
        return self.store["snapshot_rows"][:]

    @cached_property
    def padded(self) -> bool:
        """Whether inactive nodes have rows of features too, of zeros. Reading leaves them out."""
        return self.values_name == "X" and self.stored_rows > int(self.snapshot_rows.sum())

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

    def read(self, rows: slice) -> Rows:
        found = Rows(*self._index(rows), self.store[self.values_name][rows])
        if self.node_step > 1:
            found = found.take(scramble(found.nodes) % np.uint64(self.node_step) == 0)
        return found.nonzero() if self.padded else found

    def thinned(self, most_rows: int) -> Self:
        """Keep a random share of the nodes, with about this many rows at most."""
        return type(self)(self.store, max(self.node_step, -(-self.stored_rows // most_rows)))

    def snapshots(self) -> pl.DataFrame:
        """Each snapshot's number, its start if it was cut from edges, and its active nodes."""
        keys = self._snapshot_keys(np.arange(len(self.snapshot_rows)))
        return keys.with_columns(active=self.snapshot_rows)

    def _node_numbers(self) -> np.ndarray:
        return np.arange(self.node_count)

    def split(self, train: int | None = None) -> tuple[range, range]:
        """The snapshots for training, and those from `train` on, which are held out."""
        span, sizes = self.whole_span, self.snapshot_rows
        used = np.flatnonzero(sizes[: span.stop])
        if len(used) < 3:
            raise TmppError(
                "holding snapshots out needs at least 3 whole ones with active nodes, and there"
                f" are {len(used)}; use a shorter `every`"
            )
        stop = training_stop(sizes[: span.stop]) if train is None else train
        stop = whole("`train`", stop, int(used[1]) + 1, int(used[-1]))
        return range(span.start, stop), range(stop, int(used[-1]) + 1)


class RoleTable(FeatureTable):
    """The weights U, in the rows of the features that they were fitted to."""

    values_name, columns_name = "U", "role"

    @property
    def settings(self) -> dict[str, Any]:
        """How the roles were fitted."""
        return self.store.attrs["settings"]

    @cached_property
    def features(self) -> FeatureTable:
        return FeatureTable(self.store)

    @property
    def V(self) -> np.ndarray:
        """[role, feature]: what each role looks like. For DyNMF, in the last snapshot."""
        return np.array(self.store["V"][:])

    @property
    def M(self) -> np.ndarray:
        """[role, next role]: U_{t+1} ≈ U_t M. For DyNMF, the mean over the snapshots."""
        return np.array(self.store["M"][:])


def training_stop(sizes: np.ndarray) -> int:
    """Where the first three quarters of the snapshots that are not empty end."""
    used = np.flatnonzero(sizes)
    return int(used[max(1, int(TRAINING_SHARE * len(used))) - 1]) + 1


def summarise_rows(snapshot_rows: np.ndarray, nodes: int, covered: float) -> dict[str, str]:
    rows, count = int(snapshot_rows.sum()), len(snapshot_rows)
    empty = count - np.count_nonzero(snapshot_rows)
    notes = [f"{count:,}", *[f"{empty:,} of them empty"] * bool(empty)]
    notes += [f"the data covers {covered:.0%} of the last"] * (covered < 0.995)
    return {
        "snapshots": "; ".join(notes),
        "active rows": f"{rows:,} ({rows / (nodes * count):.1%} of nodes times snapshots)",
    }
