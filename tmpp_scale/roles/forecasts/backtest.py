"""Measure forecasts on held-out snapshots, and choose settings by that error.

The error is sqrt(Σ‖X - X̂‖² / Σ‖X‖²) over all nodes, so forecasting zero scores 1. Roles and
transitions are learned on the training snapshots, and a forecast uses none after its origin.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale.options import Resources, whole
from tmpp_scale.roles.dynmf import mean_transition
from tmpp_scale.roles.forecasts.smoother import History, Smoother, learn_smoothers
from tmpp_scale.roles.paper import Multiplicative
from tmpp_scale.roles.regularised import Regularised
from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import FINE, Factors, Scope, SimdRows, unpack
from tmpp_scale.roles.solver import Fit
from tmpp_scale.tables.features import FeatureTable, RoleTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan, scanning

FORECASTERS = ("smoothed", "transition", "persistence", "running_mean")
_USUAL_STEPS, _FEWEST_ROWS = 3, 1000
_WINDOW = 10
"""How many snapshots up to an origin its weights are solved from."""
_CLOSE_ENOUGH = 1.01

Origin = Callable[[Chunk, Rows, int], tuple[Rows, np.ndarray, np.ndarray]]
"""Gives the weights, V and M that were known at a snapshot."""


def new_fitter(
    scan: Scan[FeatureTable], scope: Scope, settings: Settings
) -> Regularised | Multiplicative:
    return (Multiplicative if settings.method == "paper" else Regularised)(scan, scope, settings)


def backtest(
    model: RoleTable,
    steps: int | None,
    train: int | None,
    most_rows: int | None,
    options: Resources,
) -> pl.DataFrame:
    settings, features = Settings.from_json(model.settings), model.features
    (rank,), (beta,) = settings.ranks, settings.betas
    training, held = features.split(train)
    most_rows = None if most_rows is None else whole("`most_rows`", most_rows, _FEWEST_ROWS)
    steps = min(_USUAL_STEPS, len(held)) if steps is None else steps
    steps = whole(f"`steps`, with {len(held)} snapshots held out,", steps, 1, len(held))
    if most_rows:
        features = features.thinned(most_rows)
    with scanning(features, options, rank, settings.inactive == "zeros") as scan:
        if settings.method == "dynmf":
            V, M = model.store["snapshot_V"][:], model.store["snapshot_M"][:]
            fit = Fit(V[training[-1]], mean_transition(M[: training.stop]))
            origin: Origin = partial(_stored, RoleTable(scan.table.store, features.node_step), V, M)
        else:
            scope = Scope(training, settings.inactive)
            fitter = new_fitter(scan, scope, settings)
            fit = fitter.fit(rank, beta)
            fitter.close()
            origin = partial(_solve_up_to, scope, fit, beta)
        smoothers = learn_smoothers(scan, fit.V, fit.M, training, steps)
        task = partial(_errors, scan.table, fit.V, smoothers, origin, training, held)
        sizes, *gains = scan.add_up("Backtesting", task)
    errors = dict(zip(FORECASTERS, (_error(sizes, gain) for gain in gains), strict=True))
    horizons = range(1, steps + 1)
    origins = [len(_origins(features, held, horizon)) for horizon in horizons]
    return pl.DataFrame({"steps": horizons, "origins": origins, **errors})


def choose_settings(
    scan: Scan[FeatureTable], settings: Settings
) -> tuple[int, float, list[dict[str, Any]]]:
    """Take the fewest roles that come within 1% of the least error of U·M, and their best beta."""
    training, held = scan.table.split()
    scope = Scope(training, settings.inactive)
    fitter, candidates = new_fitter(scan, scope, settings), list[dict[str, Any]]()
    for rank in settings.ranks:
        for beta in settings.betas:
            origin = partial(_solve_up_to, scope, fitter.fit(rank, beta), beta)
            size, gain = scan.add_up("Backtesting", partial(_one_step, scan.table, origin, held))
            candidates.append({"rank": rank, "beta": beta, "error": float(_error(size, gain))})
    fitter.close()
    least = min(candidate["error"] for candidate in candidates)
    close = [candidate for candidate in candidates if candidate["error"] <= _CLOSE_ENOUGH * least]
    best = min(close, key=lambda candidate: (candidate["rank"], candidate["error"]))
    return best["rank"], best["beta"], candidates


def _origins(features: FeatureTable, held: range, horizon: int) -> np.ndarray:
    """An empty snapshot is a gap in the data, so no forecast of it is scored."""
    origins = np.arange(held.start - 1, held.stop - horizon)
    return origins[features.snapshot_rows[origins + horizon] > 0]


def _error(size: np.ndarray, gain: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(0, 1 - gain / size))


def _solve_up_to(
    scope: Scope, fit: Fit, beta: float, chunk: Chunk, rows: Rows, snapshot: int
) -> tuple[Rows, np.ndarray, np.ndarray]:
    """A fitted U_t has seen t + 1, so it is solved again from the snapshots up to t."""
    window = Scope(
        range(scope.snapshots.start, snapshot + 1)[-_WINDOW if beta else -1 :], scope.inactive
    )
    rows = window.rows(rows, chunk.nodes)
    packed, places = SimdRows.of_runs(rows, window)
    last = np.flatnonzero(rows.snapshots == snapshot)
    weights = unpack(packed.solve(Factors(fit.V, fit.M, beta), FINE), places[last])
    return Rows(rows.nodes[last], rows.snapshots[last], weights), fit.V, fit.M


def _stored(
    weights: RoleTable, V: np.ndarray, M: np.ndarray, chunk: Chunk, rows: Rows, snapshot: int
) -> tuple[Rows, np.ndarray, np.ndarray]:
    """DyNMF never looks ahead, so what it fitted will do."""
    own = weights.read(chunk.rows).within(range(snapshot, snapshot + 1))
    return own, V[snapshot], mean_transition(M[: snapshot + 1])


def _sizes(rows: Rows, held: range, steps: int) -> np.ndarray:
    """Σ‖X‖² over the snapshots that are forecast at each horizon."""
    rows = rows.within(held)
    squares = np.square(rows.values, dtype=float).sum(axis=1)
    sums = np.bincount(rows.snapshots - held.start, squares, len(held))
    return np.cumsum(sums[::-1])[::-1][:steps]


def _transition_gains(
    features: FeatureTable, chunk: Chunk, rows: Rows, origin: Origin, held: range, steps: int
) -> np.ndarray:
    """A gain is Σ‖X‖² - Σ‖X - X̂‖², which needs only the rows that are active."""
    gains, keys = np.zeros(steps), np.append(rows.keys, np.iinfo(np.int64).max)
    for snapshot in range(held.start - 1, held.stop - 1):
        known, V, M = origin(chunk, rows, snapshot)
        weights = known.values.astype(float)
        for horizon in range(1, min(steps, held.stop - 1 - snapshot) + 1):
            weights = weights @ M
            if not features.snapshot_rows[snapshot + horizon]:
                continue
            places = np.searchsorted(keys, known.keys + horizon)
            active = keys[places] == known.keys + horizon
            overlap = np.vdot(weights[active] @ V, rows.values[places[active]])
            gains[horizon - 1] += 2 * overlap - np.vdot(weights.T @ weights, V @ V.T)
    return gains


def _one_step(features: FeatureTable, origin: Origin, held: range, chunk: Chunk) -> np.ndarray:
    rows = features.read(chunk.rows)
    return np.r_[_sizes(rows, held, 1), _transition_gains(features, chunk, rows, origin, held, 1)]


def _errors(
    features: FeatureTable,
    V: np.ndarray,
    smoothers: list[Smoother],
    origin: Origin,
    training: range,
    held: range,
    chunk: Chunk,
) -> np.ndarray:
    """Return the sizes and then the gains of `FORECASTERS`, each by horizon."""
    history = History(features.read(chunk.rows), V, range(training.start, held.stop))
    rows, same, steps = history.rows, np.eye(len(V)), len(smoothers)
    gains = np.zeros((3, steps))
    for horizon, smoother in enumerate(smoothers, 1):
        origins = range(held.start - 1, held.stop - horizon)
        sources, targets = history.pairs(origins, horizon)
        for number, (alpha, matrix) in enumerate([smoother, (1.0, same), (0.0, same)]):
            memory, to_features = history.memory(alpha), matrix @ V
            products = (
                memory.at(sources, rows.snapshots[targets] - horizon).T @ rows.values[targets]
            )
            squares = memory.squares(_origins(features, held, horizon)) @ to_features
            gains[number, horizon - 1] = np.vdot(to_features, 2 * products - squares)
    transition = _transition_gains(features, chunk, rows, origin, held, steps)
    return np.array([_sizes(rows, held, steps), gains[0], transition, *gains[1:]])
