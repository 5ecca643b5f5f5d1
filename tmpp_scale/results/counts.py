"""Counts, and the views of them that tell how sure an estimate is."""

from typing import Self

import numpy as np
import polars as pl

from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.grid import DIRECTED
from tmpp_scale.results.profiles import Profiles
from tmpp_scale.tables.counts import CountTable


class _WithTotals(CountTable):
    _total_name = "instances"

    def totals(self) -> np.ndarray:
        """The value for each motif, over the whole time. The 36 directed ones form a 6x6 grid."""
        totals = self.overall()._totals()
        return totals.reshape(6, 6) if self.motif_set == DIRECTED else totals

    def totals_table(self) -> pl.DataFrame:
        """The totals with a row per motif, and per snapshot and delta where they vary."""
        keys = pl.DataFrame({"motif": self.motif_set.motifs})
        if self.by_snapshot:
            keys = self.snapshots().join(keys, how="cross", maintain_order="left_right")
        frames = []
        for view in self.each_delta():
            totals = pl.Series(self._total_name, view._totals().reshape(-1))
            frames.append(self._with_delta(view, keys.with_columns(totals), 2))
        return pl.concat(frames)

    def _totals(self) -> np.ndarray:
        if self.watched:
            raise TmppError("the counts of a watch list have no totals; count without `nodes`")
        return self.array("totals")


class Errors(_WithTotals):
    """Standard errors, in the shape of the counts. Those of exact counts are 0."""

    _total_name = "error"

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        if not self.estimated:
            return np.zeros((len(counts), len(self.columns)), np.float32)
        return self.array("motif_errors" if self.selection.positionless else "errors", rows)

    def _totals(self) -> np.ndarray:
        return self.array("total_errors") if self.estimated else np.zeros(super()._totals().shape)


class Evidence(CountTable):
    """For each row, how many equal windows would tell as much. It is infinite if exact."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("evidence",)

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        if not self.estimated:
            return np.full((len(counts), 1), np.inf, np.float32)
        return self.array("evidence", rows)[:, None]


class Counts(_WithTotals):
    """How often each node holds each position in each motif. Get them from `count` or `open`.

    Methods that choose a part return a view, which keeps whatever was chosen before.

    Parameters
    ----------
    store : Store
        A store of counts.
    selection : Selection, optional
        The part of it to show.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> counts = ts.count([("a", "b", 1), ("b", "c", 2), ("c", "a", 3)], delta=[1, 10])
    >>> counts.at(10).to_polars().select("node", "M24_1").rows()
    [('a', 1), ('b', 0), ('c', 0)]
    >>> counts.select(positionless=True).to_numpy().shape
    (2, 3, 36)
    """

    @with_shared_docs
    def select(
        self,
        *,
        min_count: int | None = None,
        positionless: bool | None = None,
        min_evidence: float | None = None,
        min_events: int | None = None,
    ) -> Self:
        """Keep some of the rows, or sum each motif's positions."""
        return self.showing(
            self.selection.changed(min_count, positionless, min_evidence, min_events)
        )

    @with_shared_docs
    def profiles(
        self,
        *,
        min_count: int | None = None,
        positionless: bool | None = None,
        min_evidence: float | None = None,
        min_events: int | None = None,
    ) -> Profiles:
        """Each row's counts over their sum.

        Parameters
        ----------
        min_count : int, optional
            Leave out the rows that are in fewer instances. Without it, the table has every row
            with an instance, and findings such as `cluster` take those with 10.
        min_events : int, optional
            Leave out the nodes that take part in fewer events. Without it, `cluster` and `similar`
            take those with 20.
        """
        return Profiles(
            self.store, self.selection.changed(min_count, positionless, min_evidence, min_events)
        )

    def events(self) -> pl.DataFrame:
        """How many events each node takes part in, as source or target, over the whole time."""
        if "events" not in self.store:
            raise TmppError(
                "these counts do not record the nodes' events; count exactly, with this version"
            )
        return self.store.labels("node").to_frame().with_columns(events=self.store["events"][:])

    def errors(self) -> Errors:
        """The standard errors of this table's values and totals."""
        return Errors(self.store, self.selection)

    def evidence(self) -> Evidence:
        """How much the sample knows of each of this table's rows."""
        return Evidence(self.store, self.selection)
