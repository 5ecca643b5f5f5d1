"""The methods `anchored` and `joint`: pack the features for SIMD once, then iterate on them."""

from dataclasses import replace
from functools import partial

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.roles import starts
from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import ROUGH, Factors, Scope, SimdRows
from tmpp_scale.roles.solver import Fit, Sums, descend
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.scan import Chunk, Scan

_SMALLEST_SQUARE = 1e-24
_CYCLES_TO_CONVERGE = 500


class Regularised:
    """Fits of any rank and beta to the same snapshots, which share the work that they can."""

    def __init__(self, scan: Scan[FeatureTable], scope: Scope, settings: Settings) -> None:
        self._scan, self._settings = scan, settings
        self._name = f"packed.{scope.snapshots.stop}."
        self._plain: dict[int, Fit] = {}
        self._iterations = 0
        shelf, features = scan.job.shelf, scan.table
        rows = int(scan.table.snapshot_rows[: scope.snapshots.stop].sum()) // features.node_step
        share = starts.sample_size(rows, len(features.columns)) / max(rows, 1)
        task = partial(_pack, shelf, self._name, features, scope, share, settings.seed)
        self.squared_norm = float(scan.add_up("Laying out rows", task)[0])
        if self.squared_norm <= _SMALLEST_SQUARE * rows:
            raise TmppError("the features are all but zero; scale them up to about 1")
        names = (f"sample.{self._name}{chunk.number}" for chunk in scan.chunks)
        self._sample = np.concatenate([shelf.get(name).copy() for name in names])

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
        self._scan.job.shelf.drop(self._name)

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
        task = partial(_sum, self._scan.job.shelf, self._name, Factors(V, M, beta), over_time)
        return Sums.unpack(
            self._scan.add_up(f"Fitting roles, iteration {self._iterations}", task), len(V)
        )


def _pack(
    shelf: Shelf,
    name: str,
    features: FeatureTable,
    scope: Scope,
    share: float,
    seed: int,
    chunk: Chunk,
) -> np.ndarray:
    active = features.read(chunk.rows).within(scope.snapshots)
    shelf.put(f"sample.{name}{chunk.number}", starts.draw(active, share, seed))
    packed, _ = SimdRows.of_runs(scope.rows(active, chunk.nodes), scope)
    packed.shelve(shelf, f"{name}{chunk.number}")
    return np.array([packed.squared_norm()])


def _sum(shelf: Shelf, name: str, factors: Factors, over_time: bool, chunk: Chunk) -> np.ndarray:
    packed = SimdRows.from_shelf(shelf, f"{name}{chunk.number}")
    return packed.products(packed.solve(factors, ROUGH), over_time)
