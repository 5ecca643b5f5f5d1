"""Other motifs than the 36: beside C++ counters of their totals, on hubs, at scale, and sampled."""

import argparse
import re
import shutil
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import polars as pl

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Measured, Table, call, process, tmpp, versus
from benchmarks.workloads import CM1600, COLLEGE, DAY, HOUR, MATH, STANDARD, WEEK, Tiling
from tmpp_scale.motifs.families import family
from tmpp_scale.motifs.patterns import Pattern
from tmpp_scale.runtime.storage.files import replacing

RACED = {
    "cycle": "a>b b>c c>d d>a",
    "chain": "a>b b>c c>d d>e",
    "fan": "a>b a>c a>d a>e",
    "scatter_gather": "a>b a>c b>d c>d",
}
# The errors' constants were fitted on CollegeMsg and email-Eu-core, and on none of these.
HELD_OUT = {
    "sx-mathoverflow.txt.gz": WEEK,
    "sx-askubuntu-a2q.txt.gz": 30 * DAY,
    "facebook-wall.csv.gz": 30 * DAY,
    "out.radoslaw_email_email": DAY,
    "out.munmun_digg_reply": DAY,
    "ia-enron-employees.txt": WEEK,
}


def count(flags: argparse.Namespace, path: Path, delta: int, *more: object) -> Measured:
    output = flags.work / "patterns.zarr"
    shutil.rmtree(output, ignore_errors=True)
    return tmpp("count", path, "--delta", delta, *more, "-o", output, "--force")


def check_totals(flags: argparse.Namespace, tiling: Tiling, delta: int, motif: str) -> None:
    known = ts.count(flags.shared / "data" / tiling.original, delta, motifs=motif).totals()
    found = ts.open(flags.work / "patterns.zarr").totals()
    np.testing.assert_array_equal(found, known * tiling.across * tiling.along)


def write_for_peer(path: Path, edges: pl.LazyFrame) -> Path:
    """Write edges without self-loops on dense ids: as GDF, after the sides' sizes, or bare."""
    if not path.exists():
        rows = edges.filter(pl.col("source") != pl.col("target")).collect()
        ids, ends = np.unique(rows.select("source", "target").to_numpy(), return_inverse=True)
        rows = rows.with_columns(source=ends[:, 0], target=ends[:, 1])
        names = "".join(f"{number}\n" for number in range(len(ids)))
        header = {
            ".gdf": f"nodedef> name INT\n{names}edgedef> node1 INT, node2 INT, time INT\n",
            ".sides": f"{len(ids)} {len(ids)}\n",
        }
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(header.get(path.suffix, "").encode())
            rows.write_csv(
                file, separator="," if path.suffix == ".gdf" else " ", include_header=False
            )
    return path


def peer_file(flags: argparse.Namespace, tiling: Tiling, suffix: str) -> Path:
    path = flags.work / f"{tiling.name}{suffix}"
    return path if path.exists() else write_for_peer(path, tiling.edges(flags.shared))


def speed_up(ours: Measured, peers: list[Measured], target: float) -> tuple[float, str]:
    best = min(peers, key=lambda peer: peer.seconds)
    ratio = best.seconds / ours.seconds
    return ratio, ("" if best.finished else "> ") + versus(round(ratio, 6), at_least=target)


def chosen(flags: argparse.Namespace) -> list[tuple[Tiling, int]]:
    tilings = [tiling for tiling in STANDARD if tiling.name in flags.inputs]
    return [(tiling, delta) for tiling in tilings for delta in flags.deltas]


def single(flags: argparse.Namespace) -> None:
    if not flags.backtracking:
        print("\nThe single patterns need --backtracking.")
        return
    names = ["input", "delta", "pattern", "tmpp count", "backtracking", "cycles", "speed-up"]
    table, ratios = Table("One pattern", names), []
    # Where backtracking needs longer than its patience just to read a file, that is its bound.
    reading: dict[Tiling, float] = {}
    for tiling, delta in chosen(flags):
        for name in flags.patterns:
            motif, edges = f"{name}={RACED[name]}", Pattern.parse(name, RACED[name]).edges
            ours = count(flags, tiling.file(flags), delta, "--motif", motif)
            check_totals(flags, tiling, delta, motif)
            rows = [(*edge, turn) for turn, edge in enumerate(edges, 1)]
            query = pl.LazyFrame(rows, ["source", "target", "time"], orient="row")
            limit = flags.patience * ours.seconds
            files = "-g", peer_file(flags, tiling, ".gdf"), "-q"
            files += (write_for_peer(flags.work / f"{name}.gdf", query),)
            options = "-delta", delta, "-algo", 0, "-thread", 2
            if tiling not in reading:
                peer = process(flags.backtracking, *files, *options)
                searching = re.findall(r"runtime\(s\): (\S+)", peer.stdout)[0]
                reading[tiling] = peer.seconds - float(searching)
            elif reading[tiling] > limit:
                peer = Measured(reading[tiling], 0, finished=False)
            else:
                peer = process(flags.backtracking, *files, *options, limit=limit)
            peers = [peer]
            if name == "cycle" and flags.cycles:
                options = "-algo", 4, "-cunion", "-tws", delta, "-n", 2
                path = peer_file(flags, tiling, ".bare")
                peers.append(process(flags.cycles, "-f", path, *options, limit=peer.seconds))
            ratio, text = speed_up(ours, peers, 5)
            ratios.append(ratio)
            table.row(tiling.name, f"{delta:,}", name, ours, *[*peers, "-"][:2], text)
    print(f"\nGeometric mean: {versus(geometric_mean(ratios), at_least=10)}")


def butterflies(flags: argparse.Namespace) -> None:
    if not flags.tbfc:
        print("\nThe butterflies need --tbfc.")
        return
    table = Table("The six butterflies", ["input", "delta", "tmpp count", "TBFC", "speed-up"])
    for tiling, delta in chosen(flags):
        ours = count(flags, tiling.file(flags), delta, "--motif", "butterflies")
        check_totals(flags, tiling, delta, "butterflies")
        path, limit = peer_file(flags, tiling, ".sides"), flags.patience * ours.seconds
        peer = process(flags.tbfc, path, delta, 3, limit=limit)
        table.row(tiling.name, f"{delta:,}", ours, peer, speed_up(ours, [peer], 2)[1])


def sharing(flags: argparse.Namespace) -> None:
    """From Python and from prepared edges, so that no run pays for starting or for reading."""
    edges = ts.prepare(flags.shared / "data" / COLLEGE, output=flags.work / "college", force=True)
    ts.count(edges, HOUR, motifs="laundering")
    together = call(lambda: ts.count(edges, DAY, motifs="four-edge"), repeat=1)
    names = [pattern.name for pattern in family("four-edge")]
    apart = call(lambda: [ts.count(edges, DAY, motifs=name).totals() for name in names], repeat=1)
    table = Table("four-edge on CollegeMsg at 1 day", ["together", "one by one", "speed-up"])
    table.row(f"{together:.2f} s", f"{apart:.1f} s", versus(apart / together, at_least=5))


def hubs(flags: argparse.Namespace) -> None:
    table, before = Table("fans on one hub", ["leaves", "from Python", "time per leaf"]), None
    for leaves in (10**5, 10**6):
        order = np.random.default_rng(0).permutation(leaves)
        edges = pl.DataFrame({"source": 0, "target": order + 1, "time": np.arange(leaves)})
        seconds = call(lambda: ts.count(edges, leaves, motifs="fans"), repeat=2)  # noqa: B023
        before = before or seconds / leaves
        table.row(f"{leaves:,}", f"{seconds:.3f} s", versus(seconds / leaves / before, at_most=1.5))


def large(flags: argparse.Namespace) -> None:
    path = CM1600.file(flags, ".parquet")
    ours = count(flags, path, HOUR, "--motif", "laundering", "--memory", "2GB")
    check_totals(flags, CM1600, HOUR, "laundering")
    table = Table("laundering at 1 hour, in 2 GB", ["input", "tmpp count", "of the budget"])
    table.row(CM1600.name, ours, versus(ours.peak_mb / 2000, at_most=1))


def sampled(flags: argparse.Namespace) -> None:
    job = flags, flags.shared / "data" / MATH, 70 * DAY, "--motif", "cycles"
    exact = count(*job)
    truth = ts.open(flags.work / "patterns.zarr").totals()
    sample = count(*job, "--sample", 0.05)
    error = abs(ts.open(flags.work / "patterns.zarr").totals() / truth - 1).max()
    table = Table("cycles at 70 days", ["input", "exact", "sample 0.05", "speed-up", "worst total"])
    ratio = versus(exact.seconds / sample.seconds, at_least=10)
    table.row("MathOverflow", exact, sample, ratio, f"{error:.1%} off")


def intervals(flags: argparse.Namespace) -> None:
    names = ["input", "days", "motifs", "profiles", "profiled", "all nodes", "totals"]
    table = Table("Coverage of 95% intervals at a rate of 0.05", names)
    for name, delta in HELD_OUT.items():
        edges = ts.prepare(flags.shared / "data" / name, output=flags.work / "held-out", force=True)
        for motifs in (["cycle3", "cycle4"], ["chain", "scatter_gather"], ["butterflies"]):
            exact = ts.count(edges, delta, motifs=motifs)
            truth, hits, tried, profiles = exact.to_numpy(), np.zeros(3), np.zeros(3), 0
            for seed in range(flags.seeds):
                sample = ts.count(edges, delta, motifs=motifs, sample=0.05, seed=seed)
                held = abs(sample.to_numpy() - truth) <= 1.96 * sample.errors().to_numpy()
                known = sample.evidence().to_numpy() >= 10
                totals = abs(sample.totals() - exact.totals()) <= 1.96 * sample.errors().totals()
                groups = held[(truth > 0) & known], held[truth > 0], totals
                hits += [group.sum() for group in groups]
                tried += [len(group) for group in groups]
                profiles += known.sum() / flags.seeds
            shares = [f"{a / b:.1%}" if b else "-" for a, b in zip(hits, tried, strict=True)]
            table.row(name, delta // DAY, ", ".join(motifs), f"{profiles:,.0f}", *shares)


if __name__ == "__main__":
    flags = harness.parser(__doc__)
    flags.add_argument("--backtracking", help="the path of graph_search")
    flags.add_argument("--cycles", help="the path of IBM's cycle")
    flags.add_argument("--tbfc", help="the path of TBFC's main")
    flags.add_argument("--patience", type=float, default=10, help="stop a peer at this ratio")
    flags.add_argument("--inputs", nargs="+", default=[tiling.name for tiling in STANDARD])
    flags.add_argument("--deltas", nargs="+", type=int, default=[HOUR, DAY])
    flags.add_argument("--patterns", nargs="+", choices=RACED, default=RACED)
    flags.add_argument("--seeds", type=int, default=4)
    harness.run_parts(flags, single, butterflies, sharing, hubs, large, sampled, intervals)
