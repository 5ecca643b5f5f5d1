"""Fit roles to features, or score features against fitted roles, and write the result."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from tmpp_scale.api.features import as_features
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import TEXT
from tmpp_scale.node_features.row_sort import shelve_rows, shelved_rows, write_rows, write_values
from tmpp_scale.options import PathName, RunOptions
from tmpp_scale.results.roles import Roles
from tmpp_scale.roles.backtest import choose_settings, new_fitter
from tmpp_scale.roles.dynmf import fit_dynmf, mean_transition
from tmpp_scale.roles.paper import Multiplicative
from tmpp_scale.roles.scan import Stream, open_stream
from tmpp_scale.roles.settings import Settings
from tmpp_scale.roles.simd_layout import FINE, Factors, Scope, Tiles, untile
from tmpp_scale.roles.solver import Fit
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.features import Features, summarise_rows
from tmpp_scale.tables.rows import Chunk, RowArrays, Rows, share, shelved

_ALIKE = 0.95

Weigh = Callable[[Chunk, Rows], np.ndarray]
"""Gives the weights of a chunk's rows."""


def regrole(
    features: Any,
    rank: int | Sequence[int] | str | None = None,
    beta: float | Sequence[float] | str | None = None,
    *,
    method: str = "anchored",
    inactive: str | None = None,
    output: PathName | None = None,
    seed: int = 0,
    passes: int | None = None,
    random_starts: bool = False,
    **options: Unpack[RunOptions],
) -> Roles:
    """Find roles that mean the same in all snapshots, and how nodes move between them.

    Args:
        features: `Features` or their path, counts with snapshots, a table of node, snapshot and
            features, or an array [snapshot, node, feature].
        rank: The number of roles; by default 6, or the number of features if that is less.
        beta: The weight of the penalty on ‖U_{t-1} M - U_t‖²; by default 0.1. Given "auto" or
            several values for `rank` or `beta`, the error of held-out forecasts chooses.
        method: "anchored", "joint", "paper" or "dynmf".
        inactive: What a node is where it has no row: "pinned" at weights of zero, "masked" from
            the objective, or "zeros" as features with free weights.
        output: Where to keep the result as a Zarr store. Without it, the result is temporary.
        seed: Fixes the roles and their order.
        passes: The most passes over the data in each stage of the fit.
        random_starts: Start DyNMF at random in each snapshot, not from the roles of the last.
        **options: Where to run; see `tmpp_scale.options`.
    """
    table = as_features(features, output, options)
    given = rank, beta, method, inactive, seed, passes, random_starts
    settings = Settings.parse(len(table.columns), *given)
    if np.count_nonzero(table.snapshot_rows) < 2:
        raise TmppError(
            "the features have a single snapshot with active nodes, and roles over time need two"
            " or more; use a shorter --every"
        )
    filled = settings.inactive == "zeros"
    with open_stream(
        table, max(settings.ranks), options, filled=filled, output=output, settings=vars(settings)
    ) as stream:
        if method == "dynmf":
            weights, V, M = fit_dynmf(stream, settings)
            weigh = partial(_read_weights, weights)
            attrs = {"settings": settings.to_json(*settings.ranks, *settings.betas)}
            fit = Fit(V[-1], mean_transition(M))
            return _write(stream, Scope(table.span), fit, weigh, attrs, (V, M))
        return _fit_regrole(stream, settings)


def score(model: Roles, features: Any, output: PathName | None, options: RunOptions) -> Roles:
    settings = model.settings
    if settings["method"] == "dynmf":
        raise TmppError("DyNMF has other roles in each snapshot, so it cannot score new ones")
    table = as_features(features, output, options)
    _check_alike(model.features, table)
    scope, fit = Scope(table.span, settings["inactive"]), Fit(model.V, model.M)
    recipe = [settings, fit.V.tolist(), fit.M.tolist()]
    filled = scope.inactive == "zeros"
    with open_stream(
        table, len(fit.V), options, filled=filled, output=output, settings=recipe
    ) as stream:
        weigh = partial(_solve, Factors(fit.V, fit.M, settings["beta"]), scope)
        summary = {"fit": "none; scored against the roles of another fit"}
        attrs: dict[str, Any] = {"settings": settings, "summary": summary}
        attrs |= {"estimated": True} if model.estimated else {}
        return _write(stream, scope, fit, weigh, attrs)


def _fit_regrole(stream: Stream, settings: Settings) -> Roles:
    attrs: dict[str, Any] = {"summary": {}}
    rank, beta = settings.ranks[0], settings.betas[0]
    if len(settings.ranks) * len(settings.betas) > 1:
        rank, beta, attrs["candidates"] = choose_settings(stream, settings)
        attrs["summary"]["chosen"] = f"from {len(attrs['candidates'])} settings, on held-out error"
    scope = Scope(stream.features.span, settings.inactive)
    fitter = new_fitter(stream, scope, settings)
    fit = fitter.fit(rank, beta)
    attrs["summary"]["fit"] = f"{len(fit.history)} passes"
    if isinstance(fitter, Multiplicative):
        weigh = fitter.weights()
    else:
        fitter.close()
        weigh = partial(_solve, Factors(fit.V, fit.M, beta), scope)
        attrs["summary"]["fit"] += "" if fit.settled else "; not yet settled, so raise --passes"
    cosines = np.triu(fit.V @ fit.V.T, 1)
    if settings.method == "joint" and beta and cosines.max() > _ALIKE:
        one, other = np.unravel_index(cosines.argmax(), cosines.shape)
        attrs["summary"]["warning"] = message = (
            f"roles {one + 1} and {other + 1} are nearly the same (cosine {cosines.max():.3f});"
            " lower --beta or use --method anchored"
        )
        warnings.warn(message, stacklevel=3)
    return _write(stream, scope, fit, weigh, attrs | {"settings": settings.to_json(rank, beta)})


def _check_alike(fitted: Features, new: Features) -> None:
    ours, theirs = fitted.definition, new.definition
    keys: tuple[str, ...] = (
        ("kind", "scale", "every", "delta", "recipe", "link_snapshots")
        if "table" not in (ours["kind"], theirs["kind"])
        else ()
    )
    # Features of format 1 may not say how ties were counted.
    keys += ("ties",) * ("ties" in ours and "ties" in theirs)
    if fitted.columns != new.columns or any(ours.get(key) != theirs.get(key) for key in keys):
        raise TmppError(
            "these are not the features that the roles were fitted to; make them with"
            f" tmpp features --like, or give the columns {', '.join(fitted.columns[:40])} in order"
        )


def _solve(factors: Factors, scope: Scope, chunk: Chunk, rows: Rows) -> np.ndarray:
    tiles, places = Tiles.of_runs(rows, scope)
    return untile(tiles.solve(factors, FINE), places)


def _read_weights(weights: RowArrays, chunk: Chunk, rows: Rows) -> np.ndarray:
    return weights.values[chunk.rows]


def _weigh_chunk(
    shelf: Shelf, arrays: RowArrays, scope: Scope, V: np.ndarray, weigh: Weigh, chunk: Chunk
) -> np.ndarray:
    """Shelve the weights. Return the rows, Σ‖X‖², Σ‖X - UV‖², and each snapshot's sum of U."""
    rows = scope.rows(arrays.read(chunk.rows), chunk.nodes)
    U = weigh(chunk, rows)
    shelf.put(f"U.{chunk.number}", U)
    if scope.inactive == "zeros":
        shelve_rows(shelf, "filled", chunk.number, rows)
    if V.ndim == 2:
        misfit = U @ V.astype(np.float32)
    else:
        misfit = np.zeros(rows.values.shape, np.float32)
        for role, column in enumerate(U.T):
            misfit += column[:, None] * V[rows.snapshots, role]
    misfit -= rows.values
    squares = [np.square(values).sum(axis=None) for values in (rows.values, misfit)]
    totals = [np.bincount(rows.snapshots, column, scope.snapshots.stop) for column in U.T]
    return np.concatenate([[len(U), *squares], *totals])


def _write(
    stream: Stream,
    scope: Scope,
    fit: Fit,
    weigh: Weigh,
    attrs: dict[str, Any],
    by_snapshot: tuple[np.ndarray, np.ndarray] | None = None,
) -> Roles:
    job, features, rows = stream.job, stream.features, stream.arrays
    rank, width = fit.V.shape
    V = by_snapshot[0] if by_snapshot else fit.V
    found = stream.arrays_of(
        "Weighing rows", partial(_weigh_chunk, job.shelf, rows, scope, V, weigh)
    )
    lengths, sums = [int(part[0]) for part in found], sum(found, np.zeros(1))
    if scope.inactive == "zeros":
        rows = shelved_rows(job.shelf, "filled", lengths, width)

    store = job.new_store("roles", len(rows) * 4 * (width + rank + 2))
    write_rows(job, store, rows, share(job, "ids", features.store["node"]))
    U = shelved(job.shelf, "U", lengths, np.empty((0, rank), np.float32))
    write_values(job, store, "U", "role", U)
    for name in ("feature", "snapshot_rows", "snapshot_start"):
        if name in features.store:
            store.put(name, [name.partition("_")[0]], features.store[name][:])
    store.put("role", ["role"], np.array([f"role_{n + 1}" for n in range(rank)], TEXT))
    store.put("V", ["role", "feature"], fit.V)
    store.put("M", ["role", "next_role"], fit.M)
    store.put("role_totals", ["snapshot", "role"], sums[3:].reshape(rank, -1).T)
    store.put("objective", ["pass"], np.array(fit.history, float))
    if by_snapshot:
        store.put("snapshot_V", ["snapshot", "role", "feature"], by_snapshot[0])
        store.put("snapshot_M", ["snapshot", "role", "next_role"], by_snapshot[1])

    source = features.store.attrs
    kept = {
        key: source[key]
        for key in ("input", "clock", "features", "last_snapshot_covered", "estimated", "absent")
        if key in source
    }
    explained = 1 - sums[2] / sums[1]
    every = features.definition.get("every")
    summary = {
        "features": f"{width} ({features.definition['kind']})"
        + (f", every {every}" if every else ""),
        **summarise_rows(
            features.snapshot_rows, features.node_count, source["last_snapshot_covered"]
        ),
        "explained": f"{explained:.1%} of the features' sum of squares",
        **attrs.get("summary", {}),
    }
    return Roles(job.finish(store, kept | attrs | {"explained": explained, "summary": summary}))
