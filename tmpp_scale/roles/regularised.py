"""The methods `anchored` and `joint`: pack the features for SIMD once, then iterate on them."""

from dataclasses import replace
from functools import partial

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.roles import starts
from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import ROUGH, Factors, Scope, SimdRows
from tmpp_scale.roles.solver import Fit, Sums, descend
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.scan import Chunk, Scan

_SMALLEST_SQUARE = 1e-24
_CYCLES_TO_CONVERGE = 500


class Regularised:
    """Fits of any rank and beta to the same snapshots, which share the work that they can."""

    def __init__(self, scan: Scan[FeatureTable], scope: Scope, settings: Settings) -> None:
        self._scan, self._settings = scan, settings
        self._plain: dict[int, Fit] = {}
        self._iterations = 0
        features = scan.table
        rows = int(features.snapshot_rows[: scope.snapshots.stop].sum()) // features.node_step
        share = starts.sample_size(rows, len(features.columns)) / max(rows, 1)
        task = partial(_pack, scan.job.scratch, features, scope, share, settings.seed)
        self._packed, samples, squares = zip(*scan.map("Laying out rows", task), strict=True)
        self._sample, self.squared_norm = np.concatenate(samples), sum(squares)
        if self.squared_norm <= _SMALLEST_SQUARE * rows:
            raise TmppError("the features are all but zero; scale them up to about 1")

    def fit(self, rank: int, beta: float) -> Fit:
        plain = self._fit_without_penalty(rank)
        if not beta:
            return plain.by_size()
        fixed_roles = self._settings.method == "anchored"
        fit = descend(
            self._iterate, self.squared_norm, plain, beta, self._settings.passes, fixed_roles
        )
        settled = fit.settled and (plain.settled or not fixed_roles)
        return replace(fit, history=plain.history + fit.history, settled=settled).by_size()

    def close(self) -> None:
        self._scan.job.release(self._packed)

    def _fit_without_penalty(self, rank: int) -> Fit:
        if rank not in self._plain:
            start = Fit(starts.first_roles(self._sample, rank, self._settings.seed), np.eye(rank))
            iterate = partial(self._iterate, over_time=False)
            fit = descend(iterate, self.squared_norm, start, 0, self._settings.passes)
            sums = self._iterate(fit.V, fit.M, 0)
            # A role that is never left has no transitions, rather than those of the start.
            M = sums.better_transition(np.zeros_like(fit.M), _CYCLES_TO_CONVERGE)
            self._plain[rank] = replace(fit, M=M, sums=sums)
        return self._plain[rank]

    def _iterate(self, V: np.ndarray, M: np.ndarray, beta: float, over_time: bool = True) -> Sums:
        self._iterations += 1
        label = f"Fitting roles, iteration {self._iterations}"
        sums = self._scan.job.stage(
            label, partial(_sum, Factors(V, M, beta), over_time), self._packed
        )
        return Sums.unpack(np.add.reduce(sums), len(V))


def _pack(
    scratch: Scratch, features: FeatureTable, scope: Scope, share: float, seed: int, chunk: Chunk
) -> tuple[tuple[ScratchArray, ...], np.ndarray, float]:
    """Return the chunk's packed rows, a sample of them, and their sum of squares."""
    active = features.read(chunk.rows).within(scope.snapshots)
    packed, _ = SimdRows.of_runs(scope.rows(active, chunk.nodes), scope)
    return scratch.put_all(*packed), starts.draw(active, share, seed), packed.squared_norm()


def _sum(factors: Factors, over_time: bool, arrays: tuple[ScratchArray, ...]) -> np.ndarray:
    packed = SimdRows(*(array[:] for array in arrays))
    return packed.products(packed.solve(factors, ROUGH), over_time)
