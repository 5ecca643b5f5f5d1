"""Improve V and M from sums of products, a row at a time."""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel, step

UNIT, BOUNDED, FREE = range(3)
"""What holds for each row besides W ≥ 0: length 1, a sum of at most 1, or nothing."""


@kernel
def improve_rows(
    gram: np.ndarray, target: np.ndarray, rule: int, cycles: int, matrix: np.ndarray
) -> None:
    """Lower ⟨W, gram W⟩ - 2⟨target, W⟩ over W ≥ 0, which is `matrix`."""
    rows, columns = matrix.shape
    best = np.empty(columns)
    for _ in range(cycles):
        for row in range(rows):
            if gram[row, row] <= 0:
                continue
            for column in range(columns):
                rest = target[row, column]
                for other in range(rows):
                    if other != row:
                        rest -= gram[row, other] * matrix[other, column]
                best[column] = rest / gram[row, row] if rest > 0 else 0.0
            if rule == UNIT and not _make_unit(best):
                continue
            if rule == BOUNDED:
                _bound_sum(best)
            for column in range(columns):
                matrix[row, column] = best[column]


@step
def _make_unit(row: np.ndarray) -> bool:
    squares = 0.0
    for column in range(len(row)):
        squares += row[column] * row[column]
    if squares == 0:
        return False
    for column in range(len(row)):
        row[column] /= np.sqrt(squares)
    return True


@step
def _bound_sum(row: np.ndarray) -> None:
    """Move a row ≥ 0 to the nearest one whose sum is at most 1 (Michelot, 1986)."""
    for _ in range(len(row)):
        excess, above = -1.0, 0
        for column in range(len(row)):
            excess += row[column]
            above += row[column] > 0
        if excess <= 1e-15:
            return
        for column in range(len(row)):
            lowered = row[column] - excess / above
            row[column] = lowered if lowered > 0 else 0.0
