"""Choose the roles that a fit starts from, by fitting samples of the rows in memory."""

import numpy as np

from tmpp_scale.roles.simd_layout import ROUGH, Factors, SimdRows
from tmpp_scale.roles.solver import Fit, Sums, descend
from tmpp_scale.tables.rows import Rows, scramble

_FEWEST_SAMPLED, _MOST_SAMPLED, _MOST_SAMPLED_CELLS = 1 << 12, 1 << 17, 1 << 22
_ROUNDS = ((8, 1 << 11, 8), (3, 1 << 14, 12), (1, _MOST_SAMPLED, 60))
"""The starts, the most rows and the most iterations of each round."""
_WIDEST = 256


def sample_size(rows: int, width: int) -> int:
    return min(max(_FEWEST_SAMPLED, rows // 8), _MOST_SAMPLED, _MOST_SAMPLED_CELLS // width)


def draw(rows: Rows, share: float, seed: int) -> np.ndarray:
    """Sample about this share of the values."""
    return rows.values[scramble(rows.keys, seed) < share * 2.0**53]


def first_roles(sample: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """Hold a knock-out of starts: each round fits the best of the last to more rows, for longer."""
    random = np.random.default_rng(seed)
    starts = [_from_eigenvectors(sample, rank)]
    starts += [random.random((rank, sample.shape[1])) for _ in range(_ROUNDS[0][0] - 1)]
    starts = [V / np.linalg.norm(V, axis=1, keepdims=True) for V in starts]
    for entrants, rows, iterations in _ROUNDS:
        fits = _fit(sample[:: -(-len(sample) // rows)], starts[:entrants], iterations)
        starts = [fit.V for fit in sorted(fits, key=lambda fit: min(fit.history))]
    return starts[0]


def _fit(values: np.ndarray, starts: list[np.ndarray], iterations: int) -> list[Fit]:
    packed, _ = SimdRows.of_rows(values)
    squared_norm = packed.squared_norm()

    def iterate(V: np.ndarray, M: np.ndarray, beta: float) -> Sums:
        return Sums.unpack(packed.products(packed.solve(Factors(V), ROUGH), False), len(V))

    return [descend(iterate, squared_norm, Fit(V, np.eye(len(V))), 0, iterations) for V in starts]


def _from_eigenvectors(values: np.ndarray, rank: int) -> np.ndarray:
    """NNDSVD (Boutsidis and Gallopoulos, 2008): the stronger sign of each singular vector."""
    vectors = _eigenvectors(values)[:, : -rank - 1 : -1]
    scores = (values @ vectors.astype(np.float32)).astype(float)
    strengths = [
        np.linalg.norm(np.maximum(sign * vectors, 0), axis=0)
        * (np.linalg.norm(np.maximum(sign * scores, 0), axis=0) + 1e-300)
        for sign in (1, -1)
    ]
    return np.maximum(np.where(strengths[0] >= strengths[1], vectors, -vectors), 0).T


def _eigenvectors(values: np.ndarray) -> np.ndarray:
    """The strongest come last. Those of a wide table are found by subspace iteration."""
    if values.shape[1] <= _WIDEST:
        return np.linalg.eigh((values.T @ values).astype(float)).eigenvectors
    basis = np.random.default_rng(0).standard_normal((values.shape[1], _WIDEST), np.float32)
    for _ in range(2):
        basis = np.linalg.qr(values.T @ (values @ basis)).Q
    return basis @ _eigenvectors(values @ basis)
