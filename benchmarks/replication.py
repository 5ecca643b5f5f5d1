"""Whether findings replicate: own events, stability, the choice of delta, and unusual nodes."""

import argparse
from functools import partial
from itertools import pairwise, product

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.findings_data import SCHEMES, amlsim, bitcoin, planted
from benchmarks.harness import Table, call, versus
from benchmarks.roles_data import SIX
from benchmarks.workloads import CM160, EU30, MO20

DAY = 86_400
FILES = {
    "CollegeMsg": "CollegeMsg.txt.gz",
    "email-Eu-core": "email-Eu-core-temporal.txt.gz",
    "MathOverflow": "sx-mathoverflow.txt.gz",
}


def real(flags: argparse.Namespace, name: str) -> pl.DataFrame:
    columns = ["source", "target", "time"]
    return pl.read_csv(
        flags.shared / "data" / FILES[name], separator=" ", has_header=False, new_columns=columns
    )


def events(flags: argparse.Namespace) -> None:
    """How often a node's profile in one half is nearer to its own other half than to another's."""
    bounds = [2, 5, 10, 20, 50, 200, 10**9]
    table = Table(
        "Chance of matching the own other half",
        ["data", *(f"from {n} events" for n in bounds[:-1])],
    )
    for name in FILES:
        edges = real(flags, name).filter(pl.col("source") != pl.col("target")).sort("time")
        half = pl.int_range(pl.len()) * 64 // pl.len() % 2
        counts = ts.count(edges.with_columns(pl.col("source", "target") * 2 + half), DAY)
        nodes, own = counts.events().to_numpy().T
        size = nodes.max() // 2 * 2 + 2
        points, totals = np.zeros((size, 104)), np.bincount(nodes // 2, own)
        points[nodes] = counts.to_numpy()
        points = np.sqrt(points / np.maximum(points.sum(axis=1, keepdims=True), 1))
        cells = []
        for low, high in pairwise(bounds):
            one, other = points[0::2], points[1::2]
            kept = np.flatnonzero((totals >= low) & (totals < high) & one.any(1) & other.any(1))[
                :2000
            ]
            likeness = one[kept] @ other[kept].T
            cells.append(f"{(1 + np.sign(likeness.diagonal()[:, None] - likeness).mean()) / 2:.2f}")
        table.row(name, *cells)


def stability(flags: argparse.Namespace) -> None:
    table = Table("Stability", ["data", "suggested delta", "k", "overall", "best at any k", "axes"])
    college = real(flags, "CollegeMsg")
    shuffled = college.with_columns(pl.col("source").shuffle(1), pl.col("target").shuffle(2))
    uniform = pl.DataFrame(
        np.random.default_rng(0).integers(0, [300, 300, 30_000], (30_000, 3)), college.columns
    )
    inputs = {"demo": ts.simulate(), "uniform": uniform, "CollegeMsg, shuffled": shuffled}
    for name, edges in (inputs | {name: real(flags, name) for name in FILES}).items():
        options = {} if name in ("demo", "uniform") else {"time_unit": "s"}
        delta = ts.scales(edges, **options).suggested
        clusters = ts.count(edges, delta, **options).profiles().cluster()
        found = clusters.stability()
        table.row(
            name,
            delta,
            clusters.k,
            f"{found.overall:.2f}",
            f"{found.by_k['index'].max():.2f}",
            len(found.axes),
        )


def scales(flags: argparse.Namespace) -> None:
    deltas = ["0.1", "0.3", "1", "3", "10", "30", "100"]
    table = Table(
        "Accuracy of two clusters, and how often each delta is suggested", ["scenario", *deltas]
    )
    for name in ("scenario1", "scenario2"):
        scores, suggested = [], []
        for seed in range(100, 120):
            edges = ts.simulate(name, seed=seed)
            suggested.append(ts.scales(edges).suggested)
            for view in ts.count(edges, deltas).each_delta():
                found = view.profiles(min_count=1).cluster(2).to_polars()
                same = (found["node"] // 10 == found["cluster"]).sum()
                scores.append(max(same, len(found) - same) / 20)
        means = np.reshape(scores, (20, -1)).mean(axis=0)
        table.row(
            name, *(f"{x:.2f} ({suggested.count(d)})" for x, d in zip(means, deltas, strict=True))
        )
    print("AMLSim:", ts.scales(amlsim(flags.shared)[0]).verdict)


def costs(flags: argparse.Namespace) -> None:
    """Warm calls, each against a count of the same file."""
    table = Table("Costs at 10M edges", ["input", "count", "stability", "scales"])
    for tiling in (CM160, EU30, MO20):
        file = tiling.file(flags)
        count = partial(ts.count, file, DAY)
        seconds = call(count, repeat=2)
        stable = call(count().profiles().cluster(5, stability=False).stability, repeat=1)
        scaled = call(partial(ts.scales, file, time_unit="s"), repeat=1)
        ratios = versus(stable / seconds, at_most=1.5), versus(scaled / seconds, at_most=3)
        table.row(tiling.name, f"{seconds:.2f} s", *ratios)


def unusual(flags: argparse.Namespace) -> None:
    """The score's constants were chosen on Bitcoin OTC and AMLSim, with other seeds."""
    ways = [(True, 1), (True, 3), (False, 1), (False, 3)]
    titles = [f"{'new' if new else 'existing'} accounts, {laps}x" for new, laps in ways]
    table = Table("Fewest copies in the top 100, of five", ["network", "scheme", *titles])
    hosts = {"Bitcoin OTC": bitcoin(flags.shared)[0]}
    hosts |= {name: real(flags, name) for name in ("CollegeMsg", "MathOverflow")}
    for (name, edges), scheme in product(hosts.items(), SCHEMES):
        found = [
            [_found(*planted(edges, scheme, laps, seed, new)) for seed in range(30, 33)]
            for new, laps in ways
        ]
        table.row(name, scheme, *map(min, found))
    for load, delta in ((bitcoin, DAY), (amlsim, 30)):
        edges, bad = load(flags.shared)
        top = ts.count(edges, delta).profiles().unusual(100)["node"]
        print(f"{load.__name__}: {len(bad & set(top))} bad accounts in the top 100")


def _found(edges: pl.DataFrame, actors: list[list[int]]) -> int:
    top = ts.count(edges, DAY, motifs=["three-edge", "laundering"]).profiles().unusual(100)
    return sum(bool(set(top["node"]) & set(own)) for own in actors)


def nominal(flags: argparse.Namespace) -> None:
    """Independent events among 100 uneven nodes over 20 days, most of them around noon."""
    table = Table("Totals with p <= 0.05, over 40 streams", ["delta", "local", "times"])
    for delta in (900, 3600):
        rejected: dict[str, list[bool]] = {"local": [], "times": []}
        for seed in range(40):
            random = np.random.default_rng(seed)
            rates, peaks = random.pareto(1.5, 100) + 0.2, random.normal(12, 2, 100)
            source, target = random.choice(100, (2, 10_000), p=rates / rates.sum())
            hours = 24 * random.integers(0, 20, 10_000) + random.normal(peaks[source], 3)
            edges = pl.DataFrame({"source": source, "target": target, "time": 3600 * hours})
            for null, found in rejected.items():
                test = ts.significance(edges, delta, null=null, replicates=39, seed=seed)
                found += list(test.totals_table()["p"] <= 0.05)
        table.row(delta, *(f"{np.mean(found):.1%}" for found in rejected.values()))


def balance(flags: argparse.Namespace) -> None:
    from sklearn.metrics import normalized_mutual_info_score as agreement

    table = Table(
        "Scales of engineered features", ["scale", "rank 4", "rank 6", "two largest columns"]
    )
    for scale in ("balanced", "max"):
        scores = []
        for edges, truth in (ts.role_graph(seed=seed) for seed in range(10, 30)):
            features, roles = (
                ts.features(edges, 1, scale=scale),
                truth.sort("node", "snapshot")["role"],
            )
            scores.append([agreement(roles, ts.regrole(features, n).U.argmax(1)) for n in (4, 6)])
        shares = []
        for network in SIX[2:]:
            squares = np.square(
                network.features(flags.shared, scale=scale, sources=256).to_numpy()
            ).sum((0, 1))
            shares.append(np.sort(squares)[-2:].sum() / squares.sum())
        table.row(
            scale,
            *(f"{x:.2f}" for x in np.mean(scores, axis=0)),
            f"{min(shares):.0%} to {max(shares):.0%}",
        )


if __name__ == "__main__":
    parts = events, stability, scales, costs, nominal, unusual, balance
    harness.run_parts(harness.parser(__doc__), *parts)
