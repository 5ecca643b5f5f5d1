"""Exact profiles beside SNAP, FAST and Raphtory: whole processes, from the same text file."""

import argparse
from pathlib import Path
from statistics import geometric_mean

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.harness import Measured, Table, process, tmpp, versus
from benchmarks.workloads import (
    CM160,
    DAY,
    HOUR,
    LARGE,
    STANDARD,
    UNTUNED,
    WEEK,
    cached,
)

_RAPHTORY = """
import sys, polars, raphtory
edges = polars.read_csv(sys.argv[1], separator=" ", has_header=False, new_columns=list("uvt"))
graph = raphtory.Graph()
graph.load_edges(edges, time="t", src="u", dst="v")
raphtory.algorithms.local_temporal_three_node_motifs(graph, int(sys.argv[2]))
"""


class Race:
    """A table of the product against the faster C++ counter."""

    def __init__(self, title: str, flags: argparse.Namespace, target: float) -> None:
        self.flags, self.target, self.ratios = flags, target, []
        self.table = Table(title, ["input", "delta", "tmpp count", "SNAP", "FAST", "speed-up"])

    def run(self, name: str, path: Path, delta: int, peers_path: Path | None = None) -> ts.Counts:
        flags, source = self.flags, peers_path or path
        output, totals = flags.work / "out.zarr", flags.work / "totals.txt"
        ours = tmpp("count", path, "--delta", delta, "-o", output, "--force", repeat=flags.repeat)
        commands = [
            (flags.snap, f"-i:{source}", f"-delta:{delta}", f"-o:{totals}", "-nt:2"),
            (flags.fast, "-input", source, "-output", totals, "-w", delta, "-f", 1, "-t", 2),
        ]
        peers: list[Measured | None] = []
        limit = flags.patience * ours.seconds
        for command in commands:
            peers.append(command[0] and process(*command, limit=limit, repeat=flags.repeat))
            limit = min(limit, peers[-1].seconds) if peers[-1] else limit
        ratio = "-"
        if timed := [peer for peer in peers if peer]:
            self.ratios.append(min(peer.seconds for peer in timed) / ours.seconds)
            bound = "" if any(peer.finished for peer in timed) else "> "
            ratio = bound + versus(self.ratios[-1], at_least=self.target)
        self.table.row(name, f"{delta:,}", ours, *(peer or "-" for peer in peers), ratio)
        return ts.open(output)


def standard(flags: argparse.Namespace) -> None:
    race = Race("10M edges", flags, target=3.5)
    for tiling in STANDARD:
        for delta in (HOUR, DAY, WEEK):
            tiling.check(flags.shared, race.run(tiling.name, tiling.file(flags), delta), delta)
    if race.ratios:
        print(f"\nGeometric mean: {versus(geometric_mean(race.ratios), at_least=6)}")


def large(flags: argparse.Namespace) -> None:
    race = Race("100M edges", flags, target=6)
    for tiling in LARGE:
        tiling.check(flags.shared, race.run(tiling.name, tiling.file(flags), DAY), DAY)


def untuned(flags: argparse.Namespace) -> None:
    race = Race("Other shapes of input", flags, target=2)
    for name, (make, delta) in UNTUNED.items():
        race.run(name, cached(flags.work / f"{name.replace(' ', '-')}.txt", make), delta)
    # The peers read only integers, so they get the same edges with those.
    race.run("cm160, text ids", CM160.text_file(flags), DAY, peers_path=CM160.file(flags))


def raphtory(flags: argparse.Namespace) -> None:
    if not flags.raphtory:
        return
    path, output = CM160.file(flags), flags.work / "out.zarr"
    ours = tmpp("count", path, "--delta", DAY, "-o", output, "--force", repeat=flags.repeat)
    peer = process(flags.raphtory, "-c", _RAPHTORY, path, DAY)
    table = Table("Per-node counts", ["input", "delta", "tmpp count", "Raphtory", "speed-up"])
    table.row(CM160.name, f"{DAY:,}", ours, peer, versus(peer.seconds / ours.seconds, at_least=10))


if __name__ == "__main__":
    flags = harness.parser(__doc__)
    flags.add_argument("--snap", help="the path of SNAP's temporalmotifsmain")
    flags.add_argument("--fast", help="the path of FAST_temporal_motif")
    flags.add_argument("--raphtory", help="the path of a Python that has Raphtory and Polars")
    flags.add_argument("--repeat", type=int, default=3, help="keep the fastest of so many runs")
    flags.add_argument("--patience", type=float, default=10, help="stop a peer at this ratio")
    harness.run_parts(flags, standard, large, untuned, raphtory)
