"""Error, coverage and time of sampled counts, of watch lists and of null models."""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.workloads import CM160, COLLEGE, DAY, EMAIL, HOUR, MATH, MO20, Tiling, read_original
from tmpp_scale.counting.sampled.design import Windows

REAL = {"CollegeMsg": COLLEGE, "email-Eu-core": EMAIL, "mathoverflow": MATH}
HELD_OUT = {
    "askubuntu": "sx-askubuntu-a2q.txt.gz",
    "calls": "call-Reality.txt",
    "slashdot": "13_slashdot_reply.txt",
    "radoslaw": "out.radoslaw_email_email",
}
CM100M = Tiling("cm1680", COLLEGE, 16, 105)


def bursty_stream(seed: int, bursts: int, nodes: int, tail: float) -> pl.DataFrame:
    """Conversations of Pareto-distributed length, each around one node and up to three others.

    One begins every half hour on average and lasts about an hour, in seconds. A `tail` below 3
    gives the instances in a conversation an infinite mean, but for a cap of 3,000 edges.
    """
    random = np.random.default_rng(seed)
    sizes = np.minimum(2 * (random.pareto(tail, bursts) + 1), 3000).astype(int)
    popularity = np.arange(1, nodes + 1) ** -0.8
    casts = random.choice(nodes, (bursts, 4), p=popularity / popularity.sum())
    burst = np.repeat(np.arange(bursts), sizes)
    partner = np.minimum(random.geometric(random.uniform(0.4, 1, bursts)[burst]), 3)
    outgoing = random.random(len(burst)) < random.random(bursts)[burst]
    centre, other = casts[burst, 0], casts[burst, partner]
    when = random.uniform(0, 1800 * bursts, bursts)[burst] + random.exponential(1200, len(burst))
    ends = np.where(outgoing, [centre, other], [other, centre])
    return pl.DataFrame({"source": ends[0], "target": ends[1], "time": when.astype(np.int64)})


def sessions(seed: int, bursts: int, nodes: int, spread: float) -> pl.DataFrame:
    """Groups of two to six nodes who all talk, for a log-normal number of edges and of seconds.

    Groups are near one another on a ring, and meet by day. No constant was fitted to this shape.
    """
    random = np.random.default_rng(seed)
    sizes = np.minimum(np.ceil(random.lognormal(0.5, spread, bursts)), 5000).astype(int)
    popularity = random.pareto(1.3, nodes) + 0.1
    hosts = random.choice(nodes, (bursts, 1), p=popularity / popularity.sum())
    casts = (hosts + np.cumsum(random.geometric(0.2, (bursts, 6)) * (np.arange(6) > 0), 1)) % nodes
    burst = np.repeat(np.arange(bursts), sizes)
    members = random.integers(2, 7, bursts)[burst]
    sender = (members * random.random(len(burst)) ** 2).astype(int)
    receiver = (sender + random.integers(1, members)) % members
    starts = random.integers(0, bursts // 100, bursts) * DAY + random.normal(0, 4 * HOUR, bursts)
    when = starts[burst] + random.lognormal(7, 1, bursts)[burst] * random.random(len(burst))
    ends = casts[burst, sender], casts[burst, receiver]
    return pl.DataFrame({"source": ends[0], "target": ends[1], "time": when.astype(np.int64)})


def values(table: Any) -> np.ndarray:
    return np.concatenate([rows.values for rows in table.blocks()])


def row_keys(table: Any) -> np.ndarray:
    """A number for each row, which rises as the rows do."""
    return np.concatenate([rows.keys for rows in table.blocks()])


def coverage(exact: ts.Counts, samples: Iterable[ts.Counts]) -> dict[str, float]:
    """How often estimate ± 1.96 errors holds a true value above 0. A true 0 is always held.

    `weighted` is `profiled` with each column counting as much as it does in its row's profile.
    """
    found: dict[str, list] = {"totals": [], "profiled": [], "weighted": [], "others": []}
    all_values, all_keys = values(exact), row_keys(exact)
    for sample in samples:
        totals, estimates, errors = (
            table.totals_table()[:, -1].to_numpy() for table in (exact, sample, sample.errors())
        )
        found["totals"].append((abs(estimates - totals) <= 1.96 * errors)[totals > 0])
        keys = row_keys(sample)
        truth = all_values[all_keys.searchsorted(keys)]
        held = abs(values(sample) - truth) <= 1.96 * values(sample.errors())
        profiled = np.isin(keys, row_keys(sample.profiles()))
        found["profiled"].append(held[profiled][truth[profiled] > 0])
        found["weighted"].append((held[profiled] * shares(truth[profiled])).sum(axis=1))
        found["others"].append(held[~profiled][truth[~profiled] > 0])
    joined = {name: np.concatenate(parts) for name, parts in found.items()}
    means = {name: held.mean() if len(held) else np.nan for name, held in joined.items()}
    return means | {"profiles": len(joined["weighted"]) / len(found["weighted"])}


def busiest_errors(exact: ts.Counts, samples: Iterable[ts.Counts]) -> dict[str, float]:
    """For the true counts above 0 of the 50 busiest nodes: the median of the reported errors over
    the true ones, which are the root mean square over the samples; and the coverage.

    A sampling distribution is skewed, so few samples understate its error and overstate the ratio.
    """
    truth = values(exact)
    busiest = np.argsort(-truth.sum(axis=1))[:50]
    truth = truth[busiest]
    found = np.array([[values(s)[busiest], values(s.errors())[busiest]] for s in samples])
    misses, errors = abs(found[:, 0] - truth)[:, truth > 0], found[:, 1][:, truth > 0]
    true_errors = np.sqrt(np.mean(misses**2, axis=0))
    ratios = np.divide(errors, true_errors, out=np.full_like(errors, np.inf), where=true_errors > 0)
    return {"ratio": float(np.median(ratios)), "busiest": float(np.mean(misses <= 1.96 * errors))}


def shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)


def total_variation(truth: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    """The distance between profiles, along the last axis. No estimate at all is 1 away."""
    return 1 - np.minimum(shares(truth), shares(estimates)).sum(axis=-1)


def distances(exact: ts.Counts, sample: ts.Counts, scale: float = 1) -> dict[str, float]:
    """The totals' relative error and total variation, and the latter for the busiest 1%."""
    totals, estimates = exact.totals().ravel(), sample.totals().ravel() * scale
    truth = values(exact)
    busiest = np.argsort(-truth.sum(axis=1))[: -(-len(truth) // 100)]
    ids = exact.nodes().gather(np.sort(busiest)).to_frame()
    found = ids.join(sample.to_polars(), "node", "left", maintain_order="left").fill_null(0)
    by_node = total_variation(truth[np.sort(busiest)], found.drop("node").to_numpy())
    return {
        "relative": abs(estimates - totals).sum() / totals.sum(),
        "variation": float(total_variation(totals, estimates)),
        "busiest": float(np.median(by_node)),
    }


def sample_edges(edges: pl.DataFrame, delta: int, rate: float, seed: int) -> ts.Counts:
    """Count a uniform sample of the edges. The counts have yet to be divided by rate cubed."""
    return ts.count(edges.filter(np.random.default_rng(seed).random(len(edges)) < rate), delta)


def sample_uniformly(edges: Any, delta: int, rate: float, seed: int) -> ts.Counts:
    """Our windows, strata and errors, but with one chance for all, so strata are spans of time."""

    def chances(windows: Windows, rate: float) -> np.ndarray:
        return np.full(len(windows.cost), min(1, rate / windows.cost.sum()))

    with patch.object(Windows, "chances", chances):
        return ts.count(edges, delta, sample=rate, seed=seed)


def compare(
    edges: pl.DataFrame, prepared: Any, delta: int, rate: float, seeds: int
) -> pl.DataFrame:
    """Run the three samplers at the work that ours takes for `rate`, and average over seeds."""
    exact, rows, work = ts.count(prepared, delta), [], rate
    samplers: dict[str, Callable[[int], ts.Counts]] = {
        "ours": lambda seed: ts.count(prepared, delta, sample=rate, seed=seed),
        "uniform windows": lambda seed: sample_uniformly(prepared, delta, work, seed),
        "edges": lambda seed: sample_edges(edges, delta, work, seed),
    }
    for name, sampler in samplers.items():
        for seed in range(seeds):
            start = time.perf_counter()
            sample = sampler(seed)
            row = {"sampler": name, "seconds": time.perf_counter() - start, "work": work}
            if sample.estimated:
                held = abs(sample.totals() - exact.totals()) <= 1.96 * sample.errors().totals()
                row |= {"work": sample.info["sampling"][0]["work"], "coverage": held.mean()}
            rows.append(row | distances(exact, sample, 1 if sample.estimated else work**-3))
        if name == "ours":
            work = float(np.mean([row["work"] for row in rows]))
    return pl.DataFrame(rows).group_by("sampler", maintain_order=True).mean()


def prepared(flags: argparse.Namespace, name: str, edges: Callable[[], Any]) -> Path:
    path = flags.work / f"{name}.edges"
    if not path.exists():
        ts.prepare(edges(), path)
    return path


def long_streams(flags: argparse.Namespace) -> Iterator[tuple[str, Path, list[tuple[int, float]]]]:
    """Each stream, with the deltas and rates at which to try it."""
    both = [(HOUR, 0.1), (DAY, 0.3)]
    for tail, bursts in {1.2: 380_000, 1.5: 570_000, 2: 850_000, 3: 1_200_000}.items():
        made = prepared(flags, f"bursts-{tail}", partial(bursty_stream, 21, bursts, 3000, tail))
        yield f"bursts, tail {tail}", made, both[:1]
    for spread, bursts in {0.8: 1_080_000, 1.2: 780_000, 1.6: 470_000}.items():
        made = prepared(flags, f"sessions-{spread}", partial(sessions, 21, bursts, 3000, spread))
        yield f"sessions, spread {spread}", made, both[:1]
    for name, file in (HELD_OUT | {"email-Eu-core": EMAIL, "mathoverflow": MATH}).items():
        yield name, prepared(flags, name, lambda file=file: flags.shared / "data" / file), both


def intervals(flags: argparse.Namespace) -> None:
    columns = ["busiest", "totals", "profiled", "weighted", "others"]
    table = harness.Table("Coverage", ["stream", "delta", "rate", "ratio", *columns, "profiles"])
    for name, edges, trials in long_streams(flags):
        for delta, rate in trials:
            exact = ts.count(edges, delta)
            samples = [ts.count(edges, delta, sample=rate, seed=n) for n in range(flags.seeds)]
            held = coverage(exact, samples) | busiest_errors(exact, samples)
            cells = [f"{held['ratio']:.2f}", *(f"{held[column]:.1%}" for column in columns)]
            table.row(name, delta, rate, *cells, f"{held['profiles']:.0f}")


def samplers(flags: argparse.Namespace) -> None:
    measures = ["work", "relative", "variation", "busiest"]
    table = harness.Table("Samplers at equal work, delta 1 hour", ["file", "sampler", *measures])
    for name, file in REAL.items():
        edges = read_original(flags.shared / "data" / file)
        store = prepared(flags, name, lambda edges=edges: edges)
        for row in compare(edges, store, HOUR, 0.1, flags.seeds).iter_rows(named=True):
            table.row(name, row["sampler"], *(f"{row[m]:.3f}" for m in measures))


def speed(flags: argparse.Namespace) -> None:
    edges = prepared(flags, CM100M.name, lambda: CM100M.file(flags, ".parquet"))
    columns = ["delta", "exact", "rate 0.1", "command", "from Python", "totals", "busiest 1%"]
    table = harness.Table("100M prepared edges", columns)
    outputs = flags.work / "exact.zarr", flags.work / "sampled.zarr"
    for delta in (HOUR, DAY):
        count = ("count", edges, "--delta", delta, "--force", "-o")
        exact = harness.tmpp(*count, outputs[0])
        sampled = harness.tmpp(*count, outputs[1], "--sample", 0.1, repeat=3)
        calls = [
            harness.call(lambda rate=rate, delta=delta: ts.count(edges, delta, sample=rate), repeat)
            for rate, repeat in ((0.1, 3), (None, 1))
        ]
        found = distances(*map(ts.open, outputs))
        table.row(
            *(delta, exact, sampled, harness.versus(exact.seconds / sampled.seconds, 5)),
            f"{calls[1]:.2f} s / {calls[0]:.2f} s = {harness.versus(calls[1] / calls[0], 5)}",
            *(f"{found[name]:.4f}" for name in ("variation", "busiest")),
        )


def watching(flags: argparse.Namespace) -> None:
    table = harness.Table("Watch lists, delta 1 day", ["stream", "all nodes", "10", "1,000"])
    for tiling in (CM160, MO20):
        edges = prepared(flags, tiling.name, lambda tiling=tiling: tiling.file(flags))
        ids = ts.open(edges).store.labels("node")
        lists = [None, *(ids.sample(size, seed=0) for size in (10, 1000))]
        calls = (partial(ts.count, edges, DAY, nodes=nodes) for nodes in lists)
        table.row(tiling.name, *(f"{harness.call(call, 2):.2f} s" for call in calls))


def nulls(flags: argparse.Namespace) -> None:
    """The baseline is what one writes without the command: shuffle a frame, count, and stack."""
    columns = ["stream", "replicates", "null", "significance", "by hand", "ratio"]
    table = harness.Table("Null models, delta 1 hour", columns)
    streams = {name: read_original(flags.shared / "data" / REAL[name]) for name in REAL}
    streams[CM160.name] = CM160.edges(flags.shared).collect()
    for name, edges in streams.items():
        replicates = 4 if name == CM160.name else 39
        for null, column in (("times", "time"), ("targets", "target")):
            test = partial(ts.significance, edges, HOUR, null=null, replicates=replicates)
            ours = harness.call(test, 1)
            by_hand = harness.call(partial(_by_hand, edges, column, replicates), 1)
            times = f"{ours:.2f} s", f"{by_hand:.2f} s", harness.versus(by_hand / ours, 2)
            table.row(name, replicates, null, *times)


def _by_hand(edges: pl.DataFrame, column: str, replicates: int) -> Any:
    observed = values(ts.count(edges, HOUR))
    shuffled = (edges.with_columns(pl.col(column).shuffle(seed)) for seed in range(replicates))
    null = np.array([values(ts.count(stream, HOUR)) for stream in shuffled])
    return null.mean(axis=0), null.std(axis=0), (null >= observed).sum(axis=0)


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=30, help="samples for each figure")
    harness.run_parts(parser, intervals, samplers, speed, watching, nulls)
