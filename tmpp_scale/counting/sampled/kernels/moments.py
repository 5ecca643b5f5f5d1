"""Turn the counts of drawn windows into estimates and their variances.

A stratum that gives n windows, each of weight w, adds w Σy to an estimate, and
w (w - 1) (n Σy² - (Σy)²) / (n - 1) to its variance. Both are unbiased.
"""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel

Strata = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Each window's stratum, and each stratum's weight and number of draws."""


@kernel
def add_moments(
    table: np.ndarray,
    rows: np.ndarray,
    windows: np.ndarray,
    strata: Strata,
    sums: np.ndarray,
    moments: tuple[np.ndarray, np.ndarray],
) -> None:
    """Fill the estimates and variances of the rows that `table` has counts of.

    Line i of `table` is what the window `windows[i]` holds of the row `rows[i]`; lines are sorted
    by both, and move into `sums`.
    """
    stratum_of, weights, draws = strata
    estimates, variances = moments
    width = table.shape[1]
    first, second = np.zeros(width), np.zeros(width)
    estimate, variance = np.zeros(width), np.zeros(width)
    for line in range(len(table)):
        total = 0
        for column in range(width):
            count = table[line, column]
            table[line, column] = 0
            total += count
            first[column] += np.float64(count)
            second[column] += np.float64(count) * np.float64(count)
        sums[line] = total
        row, stratum = rows[line], stratum_of[windows[line]]
        ends_row = line + 1 == len(table) or rows[line + 1] != row
        if ends_row or stratum_of[windows[line + 1]] != stratum:
            w, n = weights[stratum], draws[stratum]
            spread = w * (w - 1) / max(n - 1, 1)
            for column in range(width):
                own = spread * max(n * second[column] - first[column] * first[column], 0.0)
                estimate[column] += w * first[column]
                variance[column] += own
            for column in range(width):
                first[column] = second[column] = 0
        if ends_row:
            for column in range(width):
                estimates[row, column], variances[row, column] = estimate[column], variance[column]
            for column in range(width):
                estimate[column] = variance[column] = 0
