"""Read a store of counts as a table of counts or of profiles."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, Self

import numpy as np
import polars as pl

from tmpp_scale.edges.lookup import take_rows
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store, find_store
from tmpp_scale.io.times.clock import Duration, Length
from tmpp_scale.options import USUAL_MIN_COUNT, USUAL_MIN_EVENTS
from tmpp_scale.tables.node_table import NodeTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.selection import EVERYTHING, Selection

ENOUGH_EVIDENCE = 10
"""The evidence that an estimated row needs for a profile, unless the caller says otherwise."""


class CountTable(NodeTable):
    """The part of a store of counts that a `Selection` names."""

    def __init__(self, store: Store, selection: Selection = EVERYTHING) -> None:
        super().__init__(store)
        self.selection = selection

    @property
    def settings(self) -> dict[str, Any]:
        """How the counts were made."""
        return self.store.attrs["settings"]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.motif_set.motifs if self.selection.positionless else self.motif_set.columns

    @property
    def by_snapshot(self) -> bool:
        return self.settings["every"] is not None and not self.selection.overall

    @property
    def block_rows(self) -> int:
        # Wide tables have shorter chunks.
        return max(super().block_rows >> ((len(self.motif_set.columns) - 1) // 128).bit_length(), 1)

    @property
    def min_count(self) -> int:
        return self.selection.min_count or 0

    @property
    def min_evidence(self) -> float:
        return self.selection.min_evidence or 0

    @property
    def min_events(self) -> int:
        if self.selection.min_events and "events" not in self.store:
            raise TmppError(
                "these counts do not record the nodes' events, so `min_events` cannot apply"
            )
        return self.selection.min_events or 0

    @property
    def deltas(self) -> tuple[str, ...]:
        """The deltas that the view shows, as they were given."""
        deltas, axis = self.settings["deltas"], self.selection.axis
        return tuple(deltas) if axis is None else (deltas[axis],)

    @property
    def axis(self) -> int:
        """The place in the store of the view's only delta."""
        if len(self.deltas) > 1:
            raise TmppError(
                f"these counts have the deltas {', '.join(self.deltas)}; choose one with"
                " `delta`, or with .at() in Python"
            )
        return self.selection.axis or 0

    def at(self, delta: Length | None) -> Self:
        """Keep one of several deltas.

        Parameters
        ----------
        delta : length or None
            One that was counted, in any unit. None keeps them all.
        """
        if delta is None:
            return self
        for view in self.each_delta():
            if self._ticks(view.deltas[0]) == self._ticks(delta):
                return view
        raise TmppError(f"there are no counts at delta {delta}, only at {', '.join(self.deltas)}")

    def overall(self) -> Self:
        """Ignore snapshots: one row per node, for the whole time."""
        return self.showing(replace(self.selection, overall=True))

    def showing(self, selection: Selection) -> Self:
        return type(self)(self.store, selection)

    def each_delta(self) -> list[Self]:
        axes = range(len(self.deltas)) if len(self.deltas) > 1 else [self.axis]
        return [self.showing(replace(self.selection, axis=axis)) for axis in axes]

    def read(self, rows: slice) -> Rows:
        counts = self.array("counts", rows)
        instances = counts.sum(axis=1)
        # A snapshot's row is empty where only a longer delta finds instances.
        kept = instances >= max(self.min_count, self.by_snapshot)
        if self.estimated and self.min_evidence:
            kept &= self.array("evidence", rows) >= self.min_evidence
        nodes, snapshots = self._index(rows)
        if self.min_events and len(nodes):
            events = self.store["events"][nodes[0] : nodes[-1] + 1]
            kept &= events[nodes - nodes[0]] >= self.min_events
        return Rows(nodes, snapshots, self._values(counts, rows), instances).take(kept)

    def listed(self, rows: Rows) -> pl.DataFrame:
        """What every list says of its rows: who they are, and how much they rest on."""
        frame = self.keys(rows.nodes, rows.snapshots).with_columns(instances=rows.instances)
        if "events" not in self.store:
            return frame
        return frame.with_columns(events=take_rows(self.store["events"], rows.nodes))

    def array(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        """Read from the array of this name that is by snapshot if the view is."""
        return self.store[f"snapshot_{name}" if self.by_snapshot else name][self.axis, rows]

    def frames(self) -> Iterator[pl.DataFrame]:
        for view in self.each_delta():
            for rows in view.blocks():
                yield self._with_delta(view, view.frame(rows), len(self.columns))

    def _with_delta(self, view: Self, frame: pl.DataFrame, later_columns: int) -> pl.DataFrame:
        """Name the delta of one view's frame, if this view has several."""
        delta = pl.repeat(view.deltas[0], len(frame), eager=True).alias("delta")
        several = len(self.deltas) > 1
        return frame.insert_column(frame.width - later_columns, delta) if several else frame

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        """What the table shows of some stored rows."""
        if self.selection.positionless:
            return np.add.reduceat(counts, self.motif_set.motif_starts, axis=1)
        return counts

    def _node_numbers(self) -> np.ndarray:
        each = [NodeTable._node_numbers(view) for view in self.each_delta()]
        return np.unique(np.concatenate(each))

    def _outer_axes(self) -> dict[str, np.ndarray]:
        deltas = {"delta": np.array(self.deltas)} if len(self.deltas) > 1 else {}
        return deltas | super()._outer_axes()

    def _dense(self, nodes: np.ndarray) -> np.ndarray:
        each = [NodeTable._dense(view, nodes) for view in self.each_delta()]
        return np.stack(each) if len(each) > 1 else each[0]

    def _ticks(self, delta: Length) -> Fraction:
        duration = Duration.parse(delta, "`delta`")
        duration.check(self.clock.dates, self.clock.unit, 0)
        return self.clock.ticks(duration)


class ProfileTable(CountTable):
    """Each row's counts over their sum."""

    @property
    def min_count(self) -> int:
        return max(1, super().min_count)

    @property
    def min_evidence(self) -> float:
        chosen = self.selection.min_evidence
        return ENOUGH_EVIDENCE if chosen is None else chosen

    def read(self, rows: slice) -> Rows:
        found = super().read(rows)
        return found._replace(values=found.values / found.instances[:, None])

    def for_findings(self, min_events: int = USUAL_MIN_EVENTS) -> Self:
        """Leave out the profiles that are mostly chance, by the minimums that were not chosen."""
        chosen = self.selection
        count = USUAL_MIN_COUNT if chosen.min_count is None else None
        events = min_events if chosen.min_events is None and "events" in self.store else None
        return self.showing(chosen.changed(count, min_events=events))

    def left_out(self, kept: int) -> str:
        """Say how many rows the minimums leave out, if any."""
        reasons = [f"under {self.min_count:,} instances" if self.min_count > 1 else "no instances"]
        reasons += [f"under {self.min_events:,} events of their own"] * bool(self.min_events)
        reasons += ["too little evidence"] * self.estimated
        count = self.stored_rows - kept
        return f"Left out: {count:,} with {' or '.join(reasons)}." if count else ""

    def counts(self, selection: Selection) -> CountTable:
        """The counts of the rows that would have a profile under `selection`."""
        view = self.showing(selection)
        return CountTable(self.store, selection.changed(view.min_count, None, view.min_evidence))


def as_counts(source: object) -> CountTable | None:
    """Take a view of counts as it is, and open the path of a store of counts."""
    if isinstance(source, CountTable):
        return source
    store = find_store(source)
    return CountTable(store) if store and store.attrs["tmpp_kind"] == "counts" else None
