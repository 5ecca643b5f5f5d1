"""Roles over time: the solver and the features beside their peers, forecasts, and scale."""

import argparse
import json
import shutil
import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Table, call, versus
from benchmarks.roles_data import FACEBOOK, MATH, OTHERS, SIX, write_tiled_features
from benchmarks.roles_peers import GRAPHROLE, dense_updates, igraph_features, networkx_features
from benchmarks.workloads import Tiling, cached

RANK = 6


def solver(flags: argparse.Namespace) -> None:
    """Our time is that of a whole `regrole` call, which runs until it settles."""
    from sklearn.decomposition import NMF

    columns = "data", "peer", "its objective", "its time", "our objective", "our time", "sooner"
    table = Table("The solver at beta 0", columns)
    for network in (FACEBOOK, MATH):
        features = network.features(flags.shared)
        dense, active = features.to_numpy().astype(float), features.store["X"][:]
        ours = call(partial(ts.regrole, features, RANK, 0), repeat=5)
        model = ts.regrole(features, RANK, 0)
        reached = np.sum((active - model.U @ model.V) ** 2)

        seconds, objective = timed(dense_updates, dense.reshape(-1, dense.shape[2]), RANK, 500)
        peers = [("500 dense updates", objective, seconds, 20)]
        nmf = NMF(RANK, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            seconds = min(call(partial(nmf.fit, rows)) for rows in (active, active.astype(float)))
        peers.append(("scikit-learn", nmf.reconstruction_err_**2, seconds, 3))
        for name, objective, seconds, target in peers:
            ratio = versus(seconds / ours, target) if reached <= objective else "never (misses)"
            figures = f"{objective:.1f}", f"{seconds:.2f} s", f"{reached:.1f}", f"{ours:.3f} s"
            table.row(network.name, name, *figures, ratio)


def engineered(flags: argparse.Namespace) -> None:
    """All start from a table of edges in memory, and compute betweenness exactly."""
    table = Table("Engineered features", ("data", "peer", "its time", "our time", "faster"))
    quarter = replace(FACEBOOK, name="Facebook, 3 months", times=(0, 3 * FACEBOOK.every))
    trials = (
        (quarter, networkx_features, 20),
        (FACEBOOK, igraph_features, 2),
        (MATH, igraph_features, 2),
    )
    for network, peer, target in trials:
        edges = network.edges(flags.shared)
        compute = partial(ts.features, edges, network.every, scale="none")
        ours, (seconds, theirs) = call(compute), timed(peer, edges, network.every)
        found = compute().to_polars()
        np.testing.assert_allclose(
            found.drop("snapshot_start"), theirs.sort("node", "snapshot"), 1e-4, 1e-7
        )
        name = peer.__name__.partition("_")[0]
        table.row(
            network.name, name, f"{seconds:.2f} s", f"{ours:.3f} s", versus(seconds / ours, target)
        )


def refex(flags: argparse.Namespace) -> None:
    """GraphRole is timed from a finished NetworkX graph, and we from a table of edges."""
    table = Table("ReFeX", ("data", "features", "GraphRole", "our time", "faster"))
    if flags.graphrole is None:
        table.row("skipped: give --graphrole")
        return
    edges = FACEBOOK.edges(flags.shared).unique(["source", "target"]).with_columns(time=0)
    path = cached(flags.work / "facebook-links.txt", lambda: edges)
    theirs = json.loads(harness.process(flags.graphrole, "-c", GRAPHROLE, path).stdout)
    compute = partial(ts.features, edges, 1, kind="refex", scale="none")
    ours, found = call(compute, repeat=5), compute().to_polars().drop("node", "^snapshot.*$")
    expected = pl.DataFrame(theirs["features"])
    np.testing.assert_equal(set(found.columns), set(expected.columns))
    np.testing.assert_allclose(found, expected[found.columns], 1e-6)
    times = f"{theirs['seconds']:.1f} s", f"{ours:.3f} s"
    table.row("Facebook, as one graph", found.width, *times, versus(theirs["seconds"] / ours, 500))


def forecasts(flags: argparse.Namespace) -> None:
    columns = "smoothed", "U·M", "U·M of DyNMF", "persistence", "running mean", "beats both"
    table = Table("Held-out error, one snapshot ahead", ("data", "nodes", "snapshots", *columns))
    for network in SIX + OTHERS:
        features = network.features(flags.shared)
        smoothed, transition, *baselines = ts.regrole(features).backtest(1).row(0)[2:]
        dynmf = ts.regrole(features, method="dynmf").backtest(1)["transition"].item()
        errors = (f"{error:.3f}" for error in (smoothed, transition, dynmf, *baselines))
        sizes = f"{features.node_count:,}", len(features.span)
        table.row(network.name, *sizes, *errors, "yes" if smoothed < min(baselines) else "no")


def commands(flags: argparse.Namespace) -> None:
    """Whole processes, from the text file of MathOverflow and from many copies of it."""
    kinds, copies = ("engineered", "refex", "tmpp"), (2, 20)
    files = [Tiling(f"mo{count}", MATH.file, count).file(flags) for count in copies]
    titles = ("command", *(f"{count} copies" for count in copies))
    table = Table("Commands, with --memory 1GB", titles)
    limits = "--memory", "1GB", "--force"
    features, roles = ([flags.work / f"{path.stem}-{name}.zarr" for path in files] for name in "XU")
    for kind in reversed(kinds):
        options = "--every", MATH.every, "--kind", kind, *limits
        pairs = zip(files, features, strict=True)
        table.row(
            f"features --kind {kind}",
            *(harness.tmpp("features", a, "-o", b, *options) for a, b in pairs),
        )
    pairs = zip(features, roles, strict=True)
    table.row("roles", *(harness.tmpp("roles", a, "-o", b, *limits) for a, b in pairs))
    for command in ("forecast", "forecast --backtest", "anomalies", "report"):
        output = flags.work / ("roles.html" if command == "report" else "roles.parquet")
        table.row(
            command,
            *(harness.tmpp(*command.split(), path, "-o", output, *limits) for path in roles),
        )
    for path in features + roles:
        shutil.rmtree(path)


def scale(flags: argparse.Namespace) -> None:
    columns = (
        "active rows",
        "tmpp roles",
        "passes",
        "of the budget",
        "tmpp forecast",
        "of the budget",
    )
    table = Table("12 features with --memory 1GB", columns)
    original = MATH.features(flags.shared)
    features, roles = flags.work / "tiled-X.zarr", flags.work / "tiled-U.zarr"
    limits = "--memory", "1GB", "--force"
    for rows in (flags.rows // 10, flags.rows):
        written = write_tiled_features(original, rows, features)
        fit = harness.tmpp("roles", features, "-o", roles, *limits)
        shutil.rmtree(features)
        forecast = harness.tmpp("forecast", roles, "-o", flags.work / "roles.parquet", *limits)
        shares = [versus(run.peak_mb / 1000, at_most=1) for run in (fit, forecast)]
        table.row(
            f"{written:,}", fit, len(ts.open(roles).objective), shares[0], forecast, shares[1]
        )
        shutil.rmtree(roles)
    (flags.work / "roles.parquet").unlink()


def cluster(flags: argparse.Namespace) -> None:
    from distributed import Client

    table = Table("Threads and a cluster", ("active rows", "where", "fit", "forecast", "the same"))
    path = flags.work / "tiled-X.zarr"
    rows = write_tiled_features(MATH.features(flags.shared), flags.rows // 20, path)
    with harness.local_cluster() as workers, Client(workers) as client:
        results = []
        for name, where in (("2 threads", {}), ("2 worker processes", {"client": client})):
            ts.regrole(np.ones((2, 2, 2)), **where).forecast(**where)
            fit_seconds, model = timed(ts.regrole, path, **where)
            seconds, forecast = timed(model.forecast, **where)
            results.append((model.V, model.M, model.U, forecast.to_numpy()))
            same = all(map(np.array_equal, results[0], results[-1], strict=False))
            table.row(
                f"{rows:,}",
                name,
                f"{fit_seconds:.1f} s",
                f"{seconds:.1f} s",
                "to the bit" if same else "no",
            )
    shutil.rmtree(path)


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start, result


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--graphrole", metavar="PYTHON", help="one that has GraphRole")
    parser.add_argument("--rows", type=int, default=10**8, help="of the largest fit")
    harness.run_parts(parser, solver, engineered, refex, forecasts, commands, scale, cluster)
