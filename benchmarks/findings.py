"""Clustering, rankings, explanations, reports and the simulator: speed, memory and quality."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Table, versus
from benchmarks.workloads import MATH, WEEK, cached

SCENARIOS = {"scenario1": 5, "scenario2": 3}
NODES_PER_RUN = 110_000
VARIANTS = [(False, "euclidean"), (True, "euclidean"), (False, "hellinger")]


def study(flags: argparse.Namespace) -> None:
    """The paper's table, as one whole process."""
    run = harness.process(
        sys.executable, "-c", f"import {__spec__.name} as b; b.print_study()", repeat=2
    )
    print(f"{run.stdout}\n\nThe whole table: {run} (target: under 10 s)")


def print_study() -> None:
    columns = ["scenario", "positioned", "positionless", "Hellinger", "events 00 / 01 / 10 / 11"]
    table = Table("Accuracy over 100 runs", columns)
    for name, delta in SCENARIOS.items():
        model = ts.Mulch.load(name)
        block, scores, events = model.blocks()["block"].to_numpy(), [], np.zeros(4)
        for seed in range(100):
            edges = model.simulate(seed)
            events += np.bincount(2 * block[edges["source"]] + block[edges["target"]], minlength=4)
            counts = ts.count(edges, delta)
            for positionless, metric in VARIANTS:
                found = counts.profiles(min_count=1, positionless=positionless).cluster(
                    2, metric=metric
                )
                both = np.histogram2d(block[found.to_polars()["node"]], found.labels, 2)[0]
                scores.append(both[linear_sum_assignment(-both)].sum() / len(block))
        means = np.reshape(scores, (100, -1)).mean(axis=0)
        table.row(name, *(f"{x:.3f}" for x in means), " / ".join(f"{x:.0f}" for x in events / 100))


def ward(flags: argparse.Namespace) -> None:
    """Real profiles. The peers get them as an array; this package reads them from the store."""
    import fastcluster
    from scipy.cluster import hierarchy

    counts = ts.count(flags.shared / "data" / MATH, WEEK, output=flags.work / "mo.zarr", force=True)
    sums = np.concatenate([rows.instances for rows in counts.blocks()])
    profiles = counts.profiles(min_count=int(np.sort(sums)[-20_000]), min_events=0)
    points = profiles.to_polars().drop("node").to_numpy(order="c")
    trees, seconds = {}, {}
    for name, make, repeat in [
        ("SciPy", lambda: hierarchy.linkage(points, "ward"), 1),
        ("fastcluster", lambda: fastcluster.linkage(points, "ward"), 1),
        ("fastcluster, low memory", lambda: fastcluster.linkage_vector(points, "ward"), 1),
        ("exact", lambda: profiles.cluster(2, metric="euclidean", method="exact"), 2),
        ("summary", lambda: profiles.cluster(2, metric="euclidean", method="summary"), 3),
    ]:
        seconds[name] = harness.call(lambda n=name, f=make: trees.update({n: f()}), repeat)

    def squares(name: str, k: int) -> float:
        tree = trees[name]
        labels = (
            tree.cut(k).labels
            if isinstance(tree, ts.Clusters)
            else hierarchy.fcluster(tree, k, "maxclust")
        )
        return sum(points[labels == c].var(axis=0).sum() * (labels == c).sum() for c in set(labels))

    cuts, peer = (2, 5, 10, 20, 50), min(list(seconds.values())[:3])
    columns = [
        "method",
        "seconds",
        "speed over the fastest peer",
        f"sum of squares over SciPy's, k = {cuts}",
    ]
    table = Table(f"Ward's method on {len(points):,} real profiles", columns)
    for name in seconds:
        target = {"exact": 2, "summary": 5}.get(name)
        ratios = [versus(squares(name, k) / squares("SciPy", k), at_most=1.05) for k in cuts]
        table.row(
            name, f"{seconds[name]:.2f}", versus(peer / seconds[name], target), ", ".join(ratios)
        )


def network(flags: argparse.Namespace, millions: int) -> Path:
    """Count short runs of the demo model, one after another and each on nodes of its own."""
    store = flags.work / f"demo{millions}m.zarr"
    if not store.exists():
        edges = cached(store.with_suffix(".parquet"), lambda: runs(10 * millions))
        harness.tmpp("count", edges, "--delta", 25, "--memory", "2GB", "-o", store)
    return store


def runs(count: int) -> pl.DataFrame:
    return pl.concat(
        ts.simulate(seed=run, nodes=NODES_PER_RUN, duration=50).with_columns(
            pl.col("source", "target") + run * NODES_PER_RUN, pl.col("time") + run * 100
        )
        for run in range(count)
    )


def scale(flags: argparse.Namespace) -> None:
    """Whole commands, within --memory 2GB."""
    table = Table("Large stores, with --memory 2GB", ["nodes", "command", "time and peak memory"])
    for millions in flags.millions:
        store, clusters = network(flags, millions), flags.work / "clusters.parquet"
        everyone = ["--min-count", 1, "--min-events", 0]
        commands = {
            "cluster": ["-k", 10, *everyone, "-o", clusters],
            "similar": [5],
            "top": ["M61_1"],
        }
        if millions == 1:
            commands |= {
                "unusual": everyone,
                "report": [*everyone, "-o", flags.work / "report.html"],
                "explain": [5, "M43_2"],
            }
        for name, words in commands.items():
            run = harness.tmpp(name, store, *words, "--memory", "2GB", "--force")
            if name == "cluster":
                name += (
                    f" ({pl.scan_parquet(clusters).select(pl.len()).collect().item():,} profiles)"
                )
            table.row(f"{10 * millions * NODES_PER_RUN:,}", name, run)


def simulate(flags: argparse.Namespace) -> None:
    table = Table("The simulator", ["nodes", "events", "seconds", "ns per event"])
    for nodes in (1000, 10_000, 100_000):
        events = len(ts.simulate(nodes=nodes))
        seconds = harness.call(lambda nodes=nodes: ts.simulate(nodes=nodes), 2)
        table.row(f"{nodes:,}", f"{events:,}", f"{seconds:.3f}", f"{1e9 * seconds / events:.0f}")


def demo(flags: argparse.Namespace) -> None:
    """An empty cache of kernels stands for a new installation."""
    table = Table("The demo", ["run", "time and peak memory"])
    with TemporaryDirectory() as folder:
        start = ["env", f"NUMBA_CACHE_DIR={folder}", f"MPLCONFIGDIR={folder}", sys.executable]
        for run in ("first", "later"):
            table.row(
                run, harness.process(*start, "-m", "tmpp_scale", "demo", "-o", f"{folder}/{run}")
            )


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--millions", nargs="+", type=int, default=[1, 10], help="sizes for scale")
    harness.run_parts(parser, study, ward, scale, simulate, demo)
