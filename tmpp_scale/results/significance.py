"""Counts beside those of a null model."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.options import one_of
from tmpp_scale.tables.counts import CountTable

STATISTICS = ("observed", "mean", "sd", "z", "p", "p_more", "p_less", "ratio", "q")


class Significance(CountTable):
    """Counts beside those of a null model. Get them from `significance` or `open`.

    As a table it shows one statistic, at first `z`.

    Parameters
    ----------
    store : Store
        The store of a significance test.
    selection : Selection, optional
        The part of it to show.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> test = ts.significance(ts.simulate("scenario2"), 3, null="times", replicates=9)
    >>> test.totals_table()["p_more"].min()
    0.1
    >>> test.select("mean").to_numpy().shape
    (20, 104)
    """

    absent = np.nan

    @with_shared_docs
    def select(self, statistic: str | None = None, *, min_count: int | None = None) -> Self:
        """Choose what the table shows. What is not given stays as it was chosen before.

        Parameters
        ----------
        statistic : str, optional
            One of "observed"; the null's "mean" and "sd"; the "ratio" of observed to mean; "z";
            the p-values "p_more", "p_less" and the two-sided "p"; and the "q" that allows for
            how many cells are tested.
        """
        chosen = self.selection.statistic if statistic is None else statistic
        selection = replace(self.selection, statistic=one_of("`statistic`", chosen, STATISTICS))
        return self.showing(selection.changed(min_count))

    def totals_table(self) -> pl.DataFrame:
        """All statistics of the totals: a row per motif, and per delta if there are several."""
        frames = []
        for view in self.each_delta():
            totals = {name: view._compute(name, view.array("totals")) for name in STATISTICS}
            frame = pl.DataFrame({"motif": self.motif_set.motifs, **totals})
            frames.append(self._with_delta(view, frame, frame.width))
        return pl.concat(frames)

    @cached_property
    def _cell_tally(self) -> np.ndarray:
        """All nodes' cells are one family of tests, whichever of them a view shows."""
        starts = range(0, self.stored_rows, self.block_rows)
        blocks = (slice(start, start + self.block_rows) for start in starts)
        return np.add.reduce([self._tally(self.array("counts", rows), rows) for rows in blocks])

    def _levels(self, observed: np.ndarray, rows: slice | None) -> np.ndarray:
        """A p-value is one of few fractions, so it is known by its numerator."""
        p = self._compute("p", observed, rows)
        return np.rint(p * (self.settings["replicates"] + 1)).astype(np.int64)

    def _tally(self, observed: np.ndarray, rows: slice | None) -> np.ndarray:
        """Count the tests at each level. A cell that is 0 in every stream is no test."""
        tested = (observed > 0) | (self._compute("mean", observed, rows) > 0)
        levels = self._levels(observed, rows)[tested]
        return np.bincount(levels, minlength=self.settings["replicates"] + 2)

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        return self._compute(self.selection.statistic, counts, rows)

    def _compute(
        self, statistic: str, observed: np.ndarray, rows: slice | None = None
    ) -> np.ndarray:
        """Work out a statistic of some nodes' `rows`, or else of the totals."""
        replicates = self.settings["replicates"]

        def null(name: str) -> np.ndarray:
            return self.array(f"null_{name}", rows) if rows else self.array(f"total_null_{name}")

        def p_value(less_extreme: str) -> np.ndarray:
            # The observed stream counts as one more replicate, so no p-value is 0.
            return (replicates + 1 - null(less_extreme)) / (replicates + 1)

        match statistic:
            case "observed":
                return observed
            case "z":
                # Replicates that all agree get the spread of one that is off by one.
                return (observed - null("mean")) / np.maximum(null("sd"), replicates**-0.5)
            case "ratio":
                with np.errstate(divide="ignore", invalid="ignore"):
                    return observed / null("mean")
            case "q":
                levels = self._levels(observed, rows)
                tally = self._cell_tally if rows else self._tally(observed, None)
                return _q_values(tally, replicates)[levels]
            case "p":
                return np.minimum(1, 2 * np.minimum(p_value("below"), p_value("above")))
            case "p_more" | "p_less":
                return p_value("below" if statistic == "p_more" else "above")
        return null(statistic)


def _q_values(tally: np.ndarray, replicates: int) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-value at each level."""
    p, ranks = np.arange(len(tally)) / (replicates + 1), np.cumsum(tally)
    adjusted = np.where(ranks > 0, p * ranks[-1] / np.maximum(ranks, 1), 1)
    return np.minimum.accumulate(np.minimum(adjusted, 1)[::-1])[::-1]
