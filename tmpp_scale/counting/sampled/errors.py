"""Standard errors that allow for the bursts which a sample has missed.

Instances come in clumps: a clump is what one window holds of one row. The textbook variance knows
only the clumps that were drawn, so it is smallest just where a large one was missed. So each row's
variance also gets a part of the clump that it may hide. All rows together show how large clumps
are, and the row itself how many it has in the windows that were left out.
"""

from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.sampled.design import Draw
from tmpp_scale.counting.sampled.kernels.moments import add_moments

Z95 = 1.96
_CLASSES_PER_DOUBLING = 8
SIZE_CLASSES = 64 * _CLASSES_PER_DOUBLING
"""Clumps are pooled by the logarithm of their size."""
_LARGER_CLUMPS = 0.1
"""A row is expected to have this many clumps that are larger than the one it "may hide"."""
_HIDDEN_IN_EVIDENCE, _STRAYS = 0.25, 0.3


class _Widening(NamedTuple):
    """The weights of what is added to the textbook variance."""

    like_all_rows: float
    """The hidden clump may fall in the columns where rows vary most,"""
    like_the_row: float
    """or where its own row has counts."""
    noise_like_all_rows: float
    """Clumps of a few instances scatter as counts do, by their root."""
    noise_in_any_column: float
    totals: float
    """A factor, as the variance of a total rests on few draws, and on the largest of them."""


# Fitted to CollegeMsg, email-Eu-core, MathOverflow and `bursty_stream` with the seeds 1, 2 and 11.
_IN_WINDOWS, _IN_EDGES = _Widening(2.5, 0.015, 15, 0, 1.5), _Widening(14, 0.55, 0, 5, 2)


class Moments(NamedTuple):
    """[row, column]"""

    estimates: np.ndarray
    variances: np.ndarray

    @classmethod
    def zeros(cls, rows: int, columns: int) -> Moments:
        return cls(*(np.zeros((rows, columns)) for _ in cls._fields))

    def fill(
        self, table: np.ndarray, rows: np.ndarray, windows: np.ndarray, strata: tuple
    ) -> np.ndarray:
        """Take whole rows, as `add_moments` does, and return the sum of each line."""
        sums = np.empty(len(table))
        add_moments(table, rows, windows, strata, sums, (self.estimates, self.variances))
        return sums


class Doubt(NamedTuple):
    """What is uncertain about each row's sum."""

    scatter: np.ndarray
    """Its variance, had each window been drawn on its own."""
    hidden: np.ndarray
    """The clump that it may hide."""

    @classmethod
    def of(cls, scatter: np.ndarray, missed: np.ndarray, pool: np.ndarray, draw: Draw) -> Doubt:
        """Take what `study_clumps` returns, with the pool of all rows."""
        larger = np.cumsum(pool[::-1])
        sizes = np.append(2 ** (np.arange(SIZE_CLASSES)[::-1] / _CLASSES_PER_DOUBLING), 0)
        # As if one more clump had been drawn, since a row that was never seen may have some too.
        clumps = np.maximum(missed + draw.unseen_per_draw, 1e-9)
        places = larger.searchsorted(_LARGER_CLUMPS / clumps * max(larger[-1], 1e-9))
        return cls(scatter, sizes[places])

    def evidence(self, estimates: np.ndarray, draw: Draw) -> np.ndarray:
        """The number of equal windows that would tell as much, which is infinite if exact."""
        if not draw.unseen_per_draw:
            return np.full(len(estimates), np.inf)
        variance = self.scatter + _HIDDEN_IN_EVIDENCE * self.hidden**2 + draw.unseen_per_draw**2
        return estimates.sum(axis=1, dtype=np.float64) ** 2 / variance

    def standard_errors(self, moments: Moments, spreads: np.ndarray, draw: Draw) -> np.ndarray:
        """Widen the variances and take their root. `spreads` sums all rows' roots by column."""
        weights, unseen = _IN_EDGES if draw.of_edges else _IN_WINDOWS, draw.unseen_per_draw
        sizes, size_of_row = np.unique(self.hidden, return_inverse=True)
        clumps = np.outer(sizes, spreads / max(spreads.sum(), 1e-9))
        noise = weights.noise_like_all_rows * clumps + weights.noise_in_any_column * sizes[:, None]
        floors = weights.like_all_rows * clumps**2 + unseen * noise + _STRAYS * unseen**2
        sums = np.maximum(moments.estimates.sum(axis=1, dtype=np.float64), 1)
        own = weights.like_the_row * self.hidden * np.sqrt(self.scatter) / sums
        errors = moments.estimates * own[:, None]
        errors += moments.variances
        errors += floors[size_of_row]
        return np.sqrt(errors, out=errors)


def strata_of(draw: Draw) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return draw.strata, draw.weights, draw.drawn


def study_clumps(
    rows: np.ndarray, weights: np.ndarray, clumps: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Estimate each row's scatter and missed clumps, and all missed clumps by size."""
    missed = (weights - 1) * (clumps > 0)
    classes = np.rint(_CLASSES_PER_DOUBLING * np.log2(np.maximum(clumps, 1))).astype(np.int64)
    return (
        np.bincount(rows, missed * weights * clumps**2, count),
        np.bincount(rows, missed, count),
        np.bincount(classes.clip(max=SIZE_CLASSES - 1), missed, SIZE_CLASSES),
    )


def estimate_totals(
    table: np.ndarray, rows: np.ndarray, windows: np.ndarray, count: int, draw: Draw
) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimates and errors of totals, from lines as `add_moments` takes them."""
    estimates, variances = moments = Moments.zeros(count, table.shape[1])
    clumps = moments.fill(table, rows, windows, strata_of(draw))
    if draw.of_edges:
        # Each class of edges is spread over all clumps, so few are hidden.
        return estimates, np.sqrt(_IN_EDGES.totals * variances + draw.unseen_per_draw**2)
    variances *= _IN_WINDOWS.totals
    doubt = Doubt.of(*study_clumps(rows, draw.weights[draw.strata[windows]], clumps, count), draw)
    return estimates, doubt.standard_errors(moments, np.sqrt(variances).sum(axis=0), draw)
