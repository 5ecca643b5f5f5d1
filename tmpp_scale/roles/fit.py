"""Fit roles to features, or score features against fitted roles."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.edges.snapshots import Snapshots, lies_on
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.node_features.build import FeatureData, scanning_features
from tmpp_scale.options import PathName, RunOptions
from tmpp_scale.roles.dynmf import fit_dynmf, mean_transition
from tmpp_scale.roles.forecasts.backtest import choose_settings, new_fitter
from tmpp_scale.roles.paper import Multiplicative
from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import FINE, Factors, Scope, SimdRows, unpack
from tmpp_scale.roles.solver import Fit
from tmpp_scale.roles.store import write_roles
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.tables.features import FeatureTable, RoleTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan

_ALIKE = 0.95


def fit_roles(
    data: FeatureData, settings: Settings, output: PathName | None, options: RunOptions
) -> Store:
    work = max(settings.ranks), settings.inactive == "zeros"
    with scanning_features(data, options, *work, output, vars(settings)) as scan:
        settings = settings.for_width(len(scan.table.columns))
        if np.count_nonzero(scan.table.snapshot_rows) < 2:
            raise TmppError(
                "the features have a single snapshot with active nodes, and roles over time need"
                " two or more; use a shorter `every`"
            )
        if settings.method != "dynmf":
            return _fit_regrole(scan, settings)
        weights, V, M = fit_dynmf(scan, settings)
        attrs = {"settings": settings.to_json(*settings.ranks, *settings.betas)}
        fit, weigh = Fit(V[-1], mean_transition(M)), partial(_read_weights, weights)
        return write_roles(scan, Scope(scan.table.span), fit, weigh, attrs, (V, M))


def score(
    model: RoleTable, data: FeatureData, output: PathName | None, options: RunOptions
) -> Store:
    settings, fit = model.settings, Fit(model.V, model.M)
    if settings["method"] == "dynmf":
        raise TmppError("DyNMF has other roles in each snapshot, so it cannot score new ones")
    work = len(fit.V), settings["inactive"] == "zeros"
    recipe = [settings, fit.V.tolist(), fit.M.tolist()]
    with scanning_features(data, options, *work, output, recipe) as scan:
        _check_alike(model.features, scan.table)
        scope = Scope(scan.table.span, settings["inactive"])
        weigh = partial(_solve, Factors(fit.V, fit.M, settings["beta"]), scope)
        summary = {"fit": "none; scored against the roles of another fit"}
        estimated = {"estimated": True} if model.estimated else {}
        return write_roles(
            scan, scope, fit, weigh, {"settings": settings, "summary": summary, **estimated}
        )


def _fit_regrole(scan: Scan[FeatureTable], settings: Settings) -> Store:
    attrs: dict[str, Any] = {"summary": {}}
    rank, beta = settings.ranks[0], settings.betas[0]
    if len(settings.ranks) * len(settings.betas) > 1:
        rank, beta, attrs["candidates"] = choose_settings(scan, settings)
        attrs["summary"]["chosen"] = f"from {len(attrs['candidates'])} settings, on held-out error"
    scope = Scope(scan.table.span, settings.inactive)
    fitter = new_fitter(scan, scope, settings)
    fit = fitter.fit(rank, beta)
    attrs["summary"]["fit"] = f"{len(fit.history)} iterations"
    if isinstance(fitter, Multiplicative):
        weigh = fitter.weights()
    else:
        fitter.close()
        weigh = partial(_solve, Factors(fit.V, fit.M, beta), scope)
        attrs["summary"]["fit"] += "" if fit.settled else "; not yet settled, so raise `passes`"
    cosines = np.triu(fit.V @ fit.V.T, 1)
    if settings.method == "joint" and beta and cosines.max() > _ALIKE:
        one, other = np.unravel_index(cosines.argmax(), cosines.shape)
        attrs["summary"]["warning"] = message = (
            f"roles {one + 1} and {other + 1} are nearly the same (cosine {cosines.max():.3f});"
            " lower `beta` or use `method='anchored'`"
        )
        warnings.warn(message, stacklevel=4)
    return write_roles(scan, scope, fit, weigh, attrs | {"settings": settings.to_json(rank, beta)})


def _check_alike(fitted: FeatureTable, new: FeatureTable) -> None:
    ours, theirs = fitted.definition, new.definition
    keys: tuple[str, ...] = (
        ("kind", "scale", "every", "delta", "recipe", "link_snapshots")
        if "table" not in (ours["kind"], theirs["kind"])
        else ()
    )
    # Features of format 1 may not say how ties were counted.
    keys += ("ties",) * ("ties" in ours and "ties" in theirs)
    same = fitted.columns == new.columns and all(ours.get(key) == theirs.get(key) for key in keys)
    if same and keys:
        same = lies_on(new.store.attrs, Snapshots.of(fitted.store.attrs).fixed_grid())
    if not same:
        raise TmppError(
            "these are not the features that the roles were fitted to; make them with"
            f" `like`, or give the columns {', '.join(fitted.columns[:40])} in order"
        )


def _solve(factors: Factors, scope: Scope, chunk: Chunk, rows: Rows) -> np.ndarray:
    packed, places = SimdRows.of_runs(rows, scope)
    return unpack(packed.solve(factors, FINE), places)


def _read_weights(weights: LazyArray, chunk: Chunk, rows: Rows) -> np.ndarray:
    return weights[chunk.rows]
