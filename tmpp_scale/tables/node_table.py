"""The one table by node and snapshot, and the forms in which users take it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl
lazy import pandas as pd
lazy import xarray

from tmpp_scale.edges.lookup import find_node, node_ids
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.export import write_table
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.motifs.families import choose_set
from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, MotifSet
from tmpp_scale.motifs.wording import phrase
from tmpp_scale.options import NodeId, PathName, StorageOptions
from tmpp_scale.public import public
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.stored import StoredResult

BLOCK_ROWS = 1 << 14
_INDEX_ROWS = 1 << 21


class NodeTable(StoredResult):
    """A row per node, or per node and snapshot. A subclass gives `columns` and `read`."""

    absent: float = 0
    """What a dense array holds where the table has no row."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the value columns."""
        raise NotImplementedError

    def read(self, rows: slice) -> Rows:
        """Read a range of the stored rows, and keep those that the table shows."""
        raise NotImplementedError

    @property
    def by_snapshot(self) -> bool:
        return "row_node" in self.store

    @property
    def node_count(self) -> int:
        return self.store["node"].shape[0]

    @property
    def stored_rows(self) -> int:
        """The number of rows before any are left out."""
        return self.store["row_node"].shape[0] if self.by_snapshot else self.node_count

    @property
    def block_rows(self) -> int:
        return BLOCK_ROWS

    @property
    def clock(self) -> Clock:
        return Clock(**self.store.attrs["clock"])

    @cached_property
    def motif_set(self) -> MotifSet:
        """The motifs that were counted, if the table rests on counts."""
        attrs = self.store.attrs
        settings = attrs["features" if "features" in attrs else "settings"]
        if settings.get("motifs"):
            return choose_set(settings["motifs"], settings["undirected"])
        names = self.store["feature" if "features" in attrs else "motif"]
        return UNDIRECTED if names[:1][0].startswith(UNDIRECTED.motifs) else DIRECTED

    def meanings(self, names: pl.Series | list[str]) -> pl.Series:
        """Say in plain words what some motifs or positions stand for."""
        return pl.Series("meaning", [phrase(name, self.motif_set) for name in names], pl.String)

    def snapshots(self) -> pl.DataFrame:
        """Each snapshot's number and the time at which it starts."""
        if "snapshot_start" not in self.store:
            raise TmppError("these counts have no snapshots; count with `every`")
        return self._snapshot_keys(np.arange(len(self._starts)))

    def blocks(self, rows: slice = slice(None)) -> Iterator[Rows]:
        """Yield a range of rows in order of node and snapshot, in at least one block."""
        first, stop, _ = rows.indices(self.stored_rows)
        for start in range(first, max(stop, first + 1), self.block_rows):
            yield self.read(slice(start, min(start + self.block_rows, stop)))

    def first_rows(self, nodes: np.ndarray) -> np.ndarray:
        """Find where the stored rows of each of these node numbers begin."""
        if not self.by_snapshot:
            return nodes
        found = np.zeros(len(nodes), np.int64)
        for start in range(0, self.stored_rows, _INDEX_ROWS):
            block = self.store["row_node"][start : start + _INDEX_ROWS]
            found += np.searchsorted(block, nodes.astype(block.dtype))
        return found

    def rows_of(self, node: NodeId) -> Rows:
        number = find_node(self.store["node"], node)
        return self.read(slice(*self.first_rows(np.array([number, number + 1])).tolist()))

    def keys(self, nodes: np.ndarray, snapshots: np.ndarray) -> pl.DataFrame:
        """The columns that name some rows, which may be in any order."""
        frame = node_ids(self.store["node"], nodes).to_frame()
        return frame.hstack(self._snapshot_keys(snapshots)) if self.by_snapshot else frame

    def frame(self, rows: Rows) -> pl.DataFrame:
        values = pl.DataFrame(rows.values, list(self.columns), orient="row")
        return self.keys(rows.nodes, rows.snapshots).hstack(values)

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield the table in pieces, however large it is."""
        return map(self.frame, self.blocks())

    def to_polars(self) -> pl.DataFrame:
        """All rows: `node`, then the snapshot and the delta where they vary, then the values."""
        return pl.concat(self.frames())

    def to_pandas(self) -> pd.DataFrame:
        """The table of `to_polars`, for pandas."""
        return self.to_polars().to_pandas()

    def to_numpy(self) -> np.ndarray:
        """The values as a dense array [delta, snapshot, node, column].

        The first two axes are there only if the table has such columns. Nodes are in the order of
        `nodes()`.
        """
        return self._dense(self._node_numbers())

    def to_xarray(self) -> xarray.DataArray:
        """The array of `to_numpy`, with its axes named and labelled."""
        numbers = self._node_numbers()
        labels = node_ids(self.store["node"], numbers).to_numpy()
        axes = self._outer_axes() | {"node": labels, "column": np.array(self.columns)}
        array = xarray.DataArray(self._dense(numbers), axes, list(axes), attrs=self.metadata)
        if self.by_snapshot and "snapshot_start" in self.store:
            array["snapshot_start"] = "snapshot", self.clock.times(self._starts).to_numpy()
        return array

    def nodes(self) -> pl.Series:
        """The ids of the table's nodes, sorted."""
        return node_ids(self.store["node"], self._node_numbers())

    @public
    def export(
        self,
        output: PathName | None,
        *,
        storage_options: StorageOptions | None = None,
        force: bool = False,
    ) -> None:
        """Write the table, without holding it in memory.

        Parameters
        ----------
        output : path or None
            A .parquet or .csv file. With None or "-", CSV goes to stdout.
        """
        write_table(self.frames(), output, force, self.metadata)

    def _repr_html_(self) -> str:
        with pl.Config(tbl_cols=10, tbl_hide_dataframe_shape=True, float_precision=3):
            return super()._repr_html_() + next(self.frames()).head()._repr_html_()

    @cached_property
    def _starts(self) -> np.ndarray:
        return self.store["snapshot_start"][:]

    def _snapshot_keys(self, numbers: np.ndarray) -> pl.DataFrame:
        """A table of the user's own knows no times. A forecast asks for those after the last."""
        frame = pl.DataFrame({"snapshot": numbers.astype(np.int64)})
        if "snapshot_start" not in self.store:
            return frame
        if (count := int(numbers.max(initial=0)) + bool(len(numbers))) > len(self._starts):
            starts = Snapshots.of(self.store.attrs).resized(count).starts()
        else:
            starts = self._starts
        return frame.with_columns(snapshot_start=self.clock.times(starts[numbers]))

    def _index(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """The nodes and snapshots of a range of stored rows."""
        if self.by_snapshot:
            nodes, snapshots = self.store["row_node"][rows], self.store["row_snapshot"][rows]
            return nodes.astype(np.int64, copy=False), snapshots.astype(np.int64, copy=False)
        nodes = np.arange(*rows.indices(self.node_count))
        return nodes, np.zeros_like(nodes)

    def _node_numbers(self) -> np.ndarray:
        return np.unique(np.concatenate([rows.nodes for rows in self.blocks()]))

    def _outer_axes(self) -> dict[str, np.ndarray]:
        return {"snapshot": self.snapshots()["snapshot"].to_numpy()} if self.by_snapshot else {}

    def _dense(self, nodes: np.ndarray) -> np.ndarray:
        rows = self.read(slice(None))
        shape = (len(self.snapshots()) if self.by_snapshot else 1), len(nodes), len(self.columns)
        dense = np.zeros(shape, rows.values.dtype)
        if self.absent and len(rows.nodes) < shape[0] * shape[1]:
            dense = dense + self.absent
        dense[rows.snapshots, nodes.searchsorted(rows.nodes)] = rows.values
        return dense if self.by_snapshot else dense[0]
