"""Choose the roles that a fit starts from, by fitting samples of the rows in memory."""

import numpy as np

from tmpp_scale.roles.rows import Rows, scramble
from tmpp_scale.roles.solver import Fit, Sums, descend
from tmpp_scale.roles.tiles import ROUGH, Factors, Tiles

_FEWEST_SAMPLED, _MOST_SAMPLED, _MOST_SAMPLED_CELLS = 2048, 1 << 17, 1 << 22
_TRIAL_ROWS, _TRIALS = 2048, 5


def sample_size(rows: int, width: int) -> int:
    return max(_FEWEST_SAMPLED, min(rows // 8, _MOST_SAMPLED, _MOST_SAMPLED_CELLS // width))


def draw(rows: Rows, share: float, seed: int) -> np.ndarray:
    """Sample about this share of the values."""
    return rows.values[scramble(rows.keys, seed) < share * 2.0**53]


def first_roles(sample: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """Try several starts on a few rows, and refine the best on the whole sample."""
    random = np.random.default_rng(seed)
    few = sample[:: max(1, len(sample) // _TRIAL_ROWS)]
    starts = [_from_eigenvectors(few.astype(float), rank)]
    starts += [random.random((rank, sample.shape[1])) for _ in range(_TRIALS - 1)]
    trials = _fit(few, [V / np.linalg.norm(V, axis=1, keepdims=True) for V in starts], 12)
    best = min(trials, key=lambda fit: min(fit.history))
    return _fit(sample, [best.V], 60)[0].V


def _fit(values: np.ndarray, starts: list[np.ndarray], passes: int) -> list[Fit]:
    tiles, _ = Tiles.of_rows(values)
    squared_norm = tiles.squared_norm()

    def one_pass(V: np.ndarray, M: np.ndarray, beta: float) -> Sums:
        return Sums.unpack(tiles.products(tiles.solve(Factors(V), ROUGH), False), len(V))

    return [descend(one_pass, squared_norm, Fit(V, np.eye(len(V))), 0, passes) for V in starts]


def _from_eigenvectors(values: np.ndarray, rank: int) -> np.ndarray:
    """NNDSVD (Boutsidis and Gallopoulos, 2008): the stronger sign of each singular vector."""
    vectors = np.linalg.eigh(values.T @ values).eigenvectors[:, : -rank - 1 : -1]
    scores = values @ vectors
    strengths = [
        np.linalg.norm(np.maximum(sign * vectors, 0), axis=0)
        * (np.linalg.norm(np.maximum(sign * scores, 0), axis=0) + 1e-300)
        for sign in (1, -1)
    ]
    return np.maximum(np.where(strengths[0] >= strengths[1], vectors, -vectors), 0).T
