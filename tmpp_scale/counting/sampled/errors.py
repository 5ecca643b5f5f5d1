"""Standard errors that allow for the bursts which a sample has missed.

Instances come in clumps. The textbook variance knows only the clumps that were drawn, so it is
smallest just where a large one was missed. It is widened twice: for how few strata it rests on, as
Student's t would, and by a part of the clump that a row of this size may hide. That is learnt from
all rows: how large are the clumps of the rows that would look this size without them?
"""

from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.sampled.design import Draw
from tmpp_scale.counting.sampled.kernels.moments import add_moments
from tmpp_scale.tables.counts import ENOUGH_EVIDENCE

Z95 = 1.96
SIZE_CLASSES = 128
"""Rows are pooled by the binary logarithm of their size."""
_PEAKS, _STRAY_SHARE = 2, 0.05


class _Hidden(NamedTuple):
    """The shares of a hidden clump's square that add to variances."""

    like_the_row: float
    in_any_column: float
    in_an_unknown_row: float


# Chosen so that 95% intervals hold on the streams of benchmarks/sampling.py and patterns.py.
_IN_WINDOWS, _IN_EDGES = _Hidden(0.02, 0.00005, 0.02), _Hidden(0.08, 0.015, 0.0125)


class Moments(NamedTuple):
    """[row, column]"""

    estimates: np.ndarray
    variances: np.ndarray
    peaks: np.ndarray

    @classmethod
    def zeros(cls, rows: int, columns: int) -> Moments:
        return cls(*(np.zeros((rows, columns)) for _ in cls._fields))

    def fill(
        self, table: np.ndarray, rows: np.ndarray, windows: np.ndarray, strata: tuple
    ) -> np.ndarray:
        """Take whole rows, as `add_moments` does, and return the sum of each line."""
        sums = np.empty(len(table))
        add_moments(
            table, rows, windows, strata, sums, (self.estimates, self.variances, self.peaks)
        )
        return sums

    @property
    def seen_variances(self) -> np.ndarray:
        """All that the counts themselves say of their variance."""
        return self.variances + _PEAKS * self.peaks


def strata_of(draw: Draw) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return draw.strata, draw.weights, draw.drawn


def study_rows(
    rows: np.ndarray, weights: np.ndarray, sums: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """From each window's sum in each row, return the rows' scatter and the pool of clumps."""
    weighted = weights * sums
    unseen = weighted - sums
    without = np.bincount(rows, weighted, count)[rows] - weighted
    classes = _size_class(without)
    pool = [np.bincount(classes, x, SIZE_CLASSES) for x in (unseen * weighted, unseen)]
    return np.bincount(rows, unseen * weighted, count), np.array(pool)


def judge(
    estimates: np.ndarray, scatter: np.ndarray, pool: np.ndarray, draw: Draw
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's evidence, and the clump that it may hide.

    Evidence is the number of equal windows that would tell as much, and infinite if exact.
    """
    sums = estimates.sum(axis=1, dtype=np.float64)
    if not draw.unseen_per_draw:
        return np.full(len(sums), np.inf), np.zeros(len(sums))
    squares, unseen = np.cumsum(pool, axis=1)
    classes = np.maximum(_size_class(sums), (unseen > 0).argmax())
    hidden = np.maximum(squares / np.maximum(unseen, 1e-300), draw.unseen_per_draw)[classes]
    return sums**2 / (scatter + hidden**2), hidden


def standard_errors(
    estimates: np.ndarray, variances: np.ndarray, judged: tuple[np.ndarray, np.ndarray], draw: Draw
) -> np.ndarray:
    """Widen `seen_variances` by what each row may hide, and take their root."""
    evidence, hidden = judged
    sums = np.maximum(estimates.sum(axis=1, dtype=np.float64), 1)
    # A hidden clump is probably like the rest of its row, if the row is known well enough to say.
    known = evidence >= ENOUGH_EVIDENCE
    shares = _IN_EDGES if draw.of_edges else _IN_WINDOWS
    # In any column, a few instances may lie in windows that were not drawn.
    strays = draw.unseen_per_draw * (draw.unseen_per_draw + _STRAY_SHARE * hidden)
    floor = hidden**2 * np.where(known, shares.in_any_column, shares.in_an_unknown_row) + strays
    errors = estimates * (known * shares.like_the_row * hidden**2 / sums)[:, None]
    errors += variances
    errors += floor[:, None]
    return np.sqrt(errors, out=errors)


def estimate_rows(
    table: np.ndarray, rows: np.ndarray, windows: np.ndarray, count: int, draw: Draw
) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimates and errors of a few rows, from lines as `add_moments` takes them."""
    moments = Moments.zeros(count, table.shape[1])
    sums = moments.fill(table, rows, windows, strata_of(draw))
    if draw.of_edges:
        # These rows are totals. Each class of edges is spread over all clumps, so few are hidden.
        return moments.estimates, np.sqrt(moments.seen_variances + draw.unseen_per_draw**2)
    studied = study_rows(rows, draw.weights[draw.strata[windows]], sums, count)
    judged = judge(moments.estimates, *studied, draw)
    errors = standard_errors(moments.estimates, moments.seen_variances, judged, draw)
    return moments.estimates, errors


def _size_class(sums: np.ndarray) -> np.ndarray:
    return np.frexp(np.maximum(sums, 0) + 1)[1]
