"""Minimise RegRole's objective, with rows of V of length 1 and rows of M that sum to at most 1.

    F = Σ_t ‖X_t - U_t V‖² + β Σ_t ‖U_{t-1} M - U_t‖²

An iteration solves for U afresh and returns only sums of products, from which V and M are improved.
So nothing is kept between iterations, and a task may be repeated or run anywhere.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from tmpp_scale.roles.kernels.updates import BOUNDED, UNIT, improve_rows

TOLERANCE = 1e-5
"""A fit has settled when its last iterations lowered the objective by less than this share each."""
_SETTLED_ITERATIONS = 5
_ROUNDING = 1e-8
_CYCLES = 20


class Sums(NamedTuple):
    """All that V, M and the objective need to know of U."""

    weights: np.ndarray
    """Σ UᵀU"""
    leaving: np.ndarray
    """Σ UᵀU over the rows that are penalised against the next snapshot."""
    moving: np.ndarray
    """Σ U_{t-1}ᵀ U_t"""
    arriving: np.ndarray
    """Σ UᵀU over the rows that are penalised against the snapshot before."""
    features: np.ndarray
    """Σ UᵀX"""

    @classmethod
    def unpack(cls, packed: np.ndarray, rank: int) -> Self:
        squares, features = packed[: 4 * rank * rank], packed[4 * rank * rank :]
        weights, leaving, moving, arriving = squares.reshape(4, rank, rank)
        return cls(weights, leaving, moving, arriving, features.reshape(rank, -1))

    def misfit(self, V: np.ndarray, squared_norm: float) -> float:
        """Σ ‖X - UV‖², given Σ ‖X‖²."""
        return max(0.0, squared_norm + float(np.vdot(V, self.weights @ V - 2 * self.features)))

    def penalty(self, M: np.ndarray) -> float:
        """Σ ‖U_{t-1} M - U_t‖²"""
        return max(
            0.0, float(self.arriving.trace() + np.vdot(M, self.leaving @ M - 2 * self.moving))
        )

    def better_roles(self, V: np.ndarray) -> np.ndarray:
        improve_rows(self.weights, self.features, UNIT, _CYCLES, V := V.copy())
        return V

    def better_transition(self, M: np.ndarray, cycles: int = _CYCLES) -> np.ndarray:
        improve_rows(self.leaving, self.moving, BOUNDED, cycles, M := M.copy())
        return M


@dataclass
class Fit:
    V: np.ndarray
    M: np.ndarray
    history: list[float] = field(default_factory=list)
    """The objective after each iteration."""
    settled: bool = False
    sums: Sums | None = None

    def by_size(self) -> Fit:
        """Number the roles by their squared weights, the largest first."""
        assert self.sums is not None
        order = np.argsort(-self.sums.weights.diagonal(), kind="stable")
        return Fit(self.V[order], self.M[np.ix_(order, order)], self.history, self.settled)


Iteration = Callable[[np.ndarray, np.ndarray, float], Sums]
"""Reads the data once, given V, M and beta."""


def descend(
    iterate: Iteration,
    squared_norm: float,
    start: Fit,
    beta: float,
    iterations: int,
    fixed_roles: bool = False,
) -> Fit:
    """Alternate between U and the small factors, until they settle or the iterations run out.

    Each iteration starts from beyond the last result, the further the longer that has paid off
    (Ang and Gillis, 2019). The best result so far is returned.
    """
    V, M = last_V, last_M = start.V, start.M
    best = Fit(V, M)
    history: list[float] = []
    reach, most_reach = 0.5, 1.0
    for _ in range(iterations):
        sums = iterate(V, M, beta)
        V = V if fixed_roles else sums.better_roles(V)
        M = sums.better_transition(M) if beta else M
        objective = sums.misfit(V, squared_norm) + (beta and beta * sums.penalty(M))
        fell = not history or objective <= history[-1]
        if objective <= min(history, default=np.inf):
            best = Fit(V, M, sums=sums)
        history.append(objective)
        if has_settled(history, squared_norm):
            return replace(best, history=history, settled=True)
        step_V, step_M, last_V, last_M = V - last_V, M - last_M, V, M
        if not fell:
            reach, most_reach = reach / 1.5, reach
        elif len(history) > 1:
            V = V if fixed_roles else _allowed(V + reach * step_V, V, UNIT)
            M = _allowed(M + reach * step_M, M, BOUNDED) if beta else M
            reach, most_reach = min(most_reach, 1.1 * reach), min(1.0, 1.05 * most_reach)
    return replace(best, history=history)


def has_settled(history: list[float], squared_norm: float) -> bool:
    recent = history[-_SETTLED_ITERATIONS - 1 :]
    allowed = (len(recent) - 1) * (TOLERANCE * recent[-1] + _ROUNDING * squared_norm)
    return len(recent) > 2 and max(recent) - min(recent) <= allowed


def _allowed(wanted: np.ndarray, otherwise: np.ndarray, rule: int) -> np.ndarray:
    """The nearest matrix that meets the constraints."""
    improve_rows(np.eye(len(wanted)), wanted, rule, 1, nearest := otherwise.copy())
    return nearest
