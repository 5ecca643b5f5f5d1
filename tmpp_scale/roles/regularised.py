"""The methods `anchored` and `joint`: tile the features once, then pass over the tiles."""

from dataclasses import replace
from functools import partial

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.roles import starts
from tmpp_scale.roles.scan import Stream
from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import ROUGH, Factors, Scope, Tiles
from tmpp_scale.roles.solver import Fit, Sums, descend
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.rows import Chunk, RowArrays

_SMALLEST_SQUARE = 1e-24
_CYCLES_TO_CONVERGE = 500


class Regularised:
    """Fits of any rank and beta to the same snapshots, which share the work that they can."""

    def __init__(self, stream: Stream, scope: Scope, settings: Settings) -> None:
        self._stream, self._settings = stream, settings
        self._name = f"tiles.{scope.snapshots.stop}."
        self._plain: dict[int, Fit] = {}
        self._passes = 0
        shelf, arrays = stream.job.shelf, stream.arrays
        rows = int(stream.features.snapshot_rows[: scope.snapshots.stop].sum()) // arrays.node_step
        share = starts.sample_size(rows, arrays.width) / max(rows, 1)
        task = partial(_tile, shelf, self._name, arrays, scope, share, settings.seed)
        self.squared_norm = float(stream.add_up("Laying out rows", task)[0])
        if self.squared_norm <= _SMALLEST_SQUARE * rows:
            raise TmppError("the features are all but zero; scale them up to about 1")
        names = (f"sample.{self._name}{chunk.number}" for chunk in stream.chunks)
        self._sample = np.concatenate([shelf.get(name).copy() for name in names])

    def fit(self, rank: int, beta: float) -> Fit:
        plain = self._fit_without_penalty(rank)
        if not beta:
            return plain.by_size()
        fixed_roles = self._settings.method == "anchored"
        fit = descend(
            self._pass, self.squared_norm, plain, beta, self._settings.passes, fixed_roles
        )
        settled = fit.settled and (plain.settled or not fixed_roles)
        return replace(fit, history=plain.history + fit.history, settled=settled).by_size()

    def close(self) -> None:
        self._stream.job.shelf.drop(self._name)

    def _fit_without_penalty(self, rank: int) -> Fit:
        if rank not in self._plain:
            start = Fit(starts.first_roles(self._sample, rank, self._settings.seed), np.eye(rank))
            one_pass = partial(self._pass, over_time=False)
            fit = descend(one_pass, self.squared_norm, start, 0, self._settings.passes)
            sums = self._pass(fit.V, fit.M, 0)
            # A role that is never left has no transitions, rather than those of the start.
            M = sums.better_transition(np.zeros_like(fit.M), _CYCLES_TO_CONVERGE)
            self._plain[rank] = replace(fit, M=M, sums=sums)
        return self._plain[rank]

    def _pass(self, V: np.ndarray, M: np.ndarray, beta: float, over_time: bool = True) -> Sums:
        self._passes += 1
        task = partial(_sum, self._stream.job.shelf, self._name, Factors(V, M, beta), over_time)
        return Sums.unpack(self._stream.add_up(f"Fitting roles, pass {self._passes}", task), len(V))


def _tile(
    shelf: Shelf, name: str, arrays: RowArrays, scope: Scope, share: float, seed: int, chunk: Chunk
) -> np.ndarray:
    active = arrays.read(chunk.rows).within(scope.snapshots)
    shelf.put(f"sample.{name}{chunk.number}", starts.draw(active, share, seed))
    tiles, _ = Tiles.of_runs(scope.rows(active, chunk.nodes), scope)
    tiles.shelve(shelf, f"{name}{chunk.number}")
    return np.array([tiles.squared_norm()])


def _sum(shelf: Shelf, name: str, factors: Factors, over_time: bool, chunk: Chunk) -> np.ndarray:
    tiles = Tiles.from_shelf(shelf, f"{name}{chunk.number}")
    return tiles.products(tiles.solve(factors, ROUGH), over_time)
