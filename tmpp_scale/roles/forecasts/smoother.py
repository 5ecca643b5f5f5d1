"""Forecast from a node's whole past: U_{t+h} ≈ S_t M_h.

S_t is the mean of U_t, U_{t-1}, U_{t-2}... with weights 1, 1 - alpha, (1 - alpha)²... So alpha 1
gives the last weights, and alpha 0 the running mean. Each U is fitted to its snapshot alone, and
knows nothing of later ones. S only fades while a node is inactive, so sums over all nodes and
snapshots are made from the active rows alone.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tmpp_scale.roles.kernels.memory import remember
from tmpp_scale.roles.kernels.updates import FREE, improve_rows
from tmpp_scale.roles.simd_layout import weights_alone
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.rows import SNAPSHOT_BITS, Rows
from tmpp_scale.tables.scan import Chunk, Scan

ALPHAS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
_LEARNING_ROWS = 1 << 20
_MOST_LEARNED_STEPS = 12
_CYCLES = 200


class Smoother(NamedTuple):
    """The forecast for one horizon: S, made with `alpha`, times `matrix`."""

    alpha: float
    matrix: np.ndarray


class History:
    """The rows of some nodes, with their weights."""

    def __init__(self, rows: Rows, V: np.ndarray, span: range) -> None:
        self.rows, self.span = rows.within(span), span
        self.weights = weights_alone(self.rows.values, V).astype(float)
        self.continues = np.diff(self.rows.nodes, prepend=-1) == 0
        """Whether the row before is of the same node."""
        self.until = np.where(
            np.roll(self.continues, -1), np.roll(self.rows.snapshots, -1), span.stop
        )
        """The snapshot of the node's next row, or the end."""
        self._gaps = np.diff(self.rows.snapshots, prepend=0) * self.continues

    def memory(self, alpha: float) -> Memory:
        fading, scales = fading_and_scales(alpha, self.span)
        states = self.weights.copy()
        remember(fading[self._gaps] * self.continues, states)
        return Memory(self, states, fading, scales)

    def pairs(self, origins: range, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """Match the rows that are `horizon` after an origin with their node's last row by then."""
        then = self.rows.snapshots - horizon
        targets = np.flatnonzero((then >= origins.start) & (then < origins.stop) & self.continues)
        keys = self.rows.keys
        sources = np.searchsorted(keys, keys[targets] - horizon, "right") - 1
        known = keys[sources] >> SNAPSHOT_BITS == self.rows.nodes[targets]
        known &= sources >= 0
        return sources[known], targets[known]


@dataclass(frozen=True)
class Memory:
    history: History
    states: np.ndarray
    """The weighted sum of U up to each row."""
    fading: np.ndarray
    scales: np.ndarray

    def at(self, rows: np.ndarray, snapshots: np.ndarray | int) -> np.ndarray:
        """S at these snapshots, given each node's last row by then."""
        left = self.fading[snapshots - self.history.rows.snapshots[rows]] * self.scales[snapshots]
        return self.states.take(rows, axis=0) * left[:, None]

    def squares(self, origins: np.ndarray | range) -> np.ndarray:
        """Σ SᵀS over all nodes, active or not, at these snapshots."""
        since, kept = self.history.rows.snapshots, self.fading**2
        # tails[t] is what a state at t adds from then on, if its node has no further row.
        tails = np.zeros((len(kept), 1))
        tails[origins, 0] = self.scales[origins] ** 2
        remember(np.full(len(kept), kept[1]), tails := tails[::-1].copy())
        tails, until = tails[::-1, 0], self.history.until
        shares = tails[since] - kept[until - since] * tails[until]
        return (self.states * shares[:, None]).T @ self.states


def fading_and_scales(alpha: float, span: range) -> tuple[np.ndarray, np.ndarray]:
    """The weight of a row by its age, and what makes a sum a mean in each snapshot."""
    fading = (1 - alpha) ** np.arange(span.stop + 1.0)
    fading *= fading > 1e-100
    return fading, np.concatenate([np.zeros(span.start), 1 / np.cumsum(fading)])[: len(fading)]


def learn_smoothers(
    scan: Scan[FeatureTable], V: np.ndarray, M: np.ndarray, span: range, steps: int
) -> list[Smoother]:
    """Fit M_h ≥ 0 and choose alpha, for each horizon from 1 to `steps`, on the `span` alone.

    Beyond half the span too few examples are left, so the last forecast is carried on by M.
    """
    learned, rank = min(steps, max(1, len(span) // 2), _MOST_LEARNED_STEPS), len(V)
    sample = scan.table.thinned(_LEARNING_ROWS)
    sums = scan.add_up("Learning to forecast", partial(_sums, sample, V, span, learned))
    smoothers = []
    for by_alpha in sums.reshape(len(ALPHAS), learned, 2, rank, rank).swapaxes(0, 1):
        matrices, errors = np.zeros((len(ALPHAS), rank, rank)), []
        for matrix, (squares, products) in zip(matrices, by_alpha, strict=True):
            improve_rows(squares, products, FREE, _CYCLES, matrix)
            errors.append(np.vdot(matrix, squares @ matrix - 2 * products))
        best = int(np.argmin(errors))
        smoothers.append(Smoother(ALPHAS[best], matrices[best]))
    while len(smoothers) < steps:
        smoothers.append(Smoother(smoothers[-1].alpha, smoothers[-1].matrix @ M))
    return smoothers


def _sums(
    features: FeatureTable, V: np.ndarray, span: range, steps: int, chunk: Chunk
) -> np.ndarray:
    history = History(features.read(chunk.rows), V, span)
    pairs = [history.pairs(span[:-horizon], horizon) for horizon in range(1, steps + 1)]
    found = []
    for memory in map(history.memory, ALPHAS):
        for horizon, (sources, targets) in enumerate(pairs, 1):
            states = memory.at(sources, history.rows.snapshots[targets] - horizon)
            found += [
                memory.squares(span[:-horizon]),
                states.T @ history.weights.take(targets, axis=0),
            ]
    return np.array(found)
