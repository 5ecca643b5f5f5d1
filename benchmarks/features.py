"""Every command, from the command line and from Python, at three sizes.

The baseline is the exact count of the same edges. Each peer has a benchmark of its own. Figures are
kept in the work folder, so the last table joins the newest of each from all runs.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks import harness
from benchmarks.harness import Measured, Table, process, rounded, tmpp
from benchmarks.workloads import CM160, CM1600, COLLEGE, DAY, cached, read_original


class Feature(NamedTuple):
    command: str
    call: str
    needs: Sequence[str] = ()
    sized: bool = True


_PREPARED, _COUNTS, _ROLES = ["prepared"], ["counts"], ["roles"]
FEATURES = {
    "count": Feature("count {edges} --delta 86400 -o counts", "ts.count({edges!r}, 86400)"),
    "prepare": Feature("prepare {edges} -o prepared", "ts.prepare({edges!r}, 'out', force=True)"),
    "count, prepared": Feature(
        "count prepared --delta 86400 -o out", "ts.count('prepared', 86400)", _PREPARED
    ),
    "count --every": Feature(
        "count prepared --delta 86400 --every {every} -o out",
        "ts.count('prepared', 86400, every={every})",
        _PREPARED,
    ),
    "count --motif cycles, delta 1 hour": Feature(
        "count prepared --delta 3600 --motif cycles -o out",
        "ts.count('prepared', 3600, motifs='cycles')",
        _PREPARED,
    ),
    "count --sample 0.1, delta 1 hour": Feature(
        "count prepared --delta 3600 --sample 0.1 -o out",
        "ts.count('prepared', 3600, sample=0.1)",
        _PREPARED,
    ),
    "count --nodes": Feature(
        "count prepared --delta 86400 --nodes watched.txt -o out",
        "ts.count('prepared', 86400, nodes=[{node}])",
        _PREPARED,
    ),
    "update, 1% more edges": Feature(
        "update updated later.txt", "ts.update('updated', 'later.txt')", ["updated"]
    ),
    "scales": Feature("scales prepared", "ts.scales('prepared')", _PREPARED),
    "significance, 2 replicates": Feature(
        "significance prepared --delta 86400 --replicates 2 -o out",
        "ts.significance('prepared', 86400, replicates=2)",
        _PREPARED,
    ),
    "events": Feature(
        "events {edges} --delta 86400 -o out.parquet",
        "ts.events({edges!r}, 86400, output='out.parquet', force=True)",
    ),
    "info": Feature("info counts", "ts.open('counts').verify()", _COUNTS),
    "export": Feature(
        "export counts out.parquet", "ts.open('counts').export('out.parquet', force=True)", _COUNTS
    ),
    "cluster": Feature("cluster counts -o out.csv", "profiles().cluster()", _COUNTS),
    "cluster -k 4 --no-stability --save": Feature(
        "cluster counts -k 4 --no-stability --save model -o out.csv",
        "profiles().cluster(4).save('out', force=True)",
        _COUNTS,
    ),
    "apply": Feature(
        "apply model counts -o out.parquet", "ts.open('model').apply('counts')", ["counts", "model"]
    ),
    "profile": Feature("profile counts {node}", "profiles().of({node})", _COUNTS),
    "similar": Feature("similar counts {node}", "profiles().similar({node})", _COUNTS),
    "top": Feature("top counts M24_1", "profiles().top('M24_1')", _COUNTS),
    "unusual": Feature("unusual counts", "profiles().unusual()", _COUNTS),
    "explain": Feature(
        "explain prepared {node} M61_1 --delta 86400",
        "ts.explain('prepared', {node}, 'M61_1', 86400)",
        _PREPARED,
    ),
    "report": Feature(
        "report counts -o out.html", "ts.report('counts', 'out.html', force=True)", _COUNTS
    ),
    "features, engineered": Feature(
        "features prepared --every {every} -o engineered",
        "ts.features('prepared', {every})",
        _PREPARED,
    ),
    "features, refex": Feature(
        "features prepared --every {every} --kind refex -o out",
        "ts.features('prepared', {every}, kind='refex')",
        _PREPARED,
    ),
    "features, tmpp": Feature(
        "features prepared --every {every} --kind tmpp --delta 86400 -o out",
        "ts.features('prepared', {every}, kind='tmpp', delta=86400)",
        _PREPARED,
    ),
    "roles": Feature("roles engineered -o roles", "ts.regrole('engineered')", ["engineered"]),
    "score": Feature(
        "score roles engineered -o out",
        "ts.open('roles').score('engineered')",
        ["engineered", "roles"],
    ),
    "forecast": Feature("forecast roles -o out.parquet", "ts.open('roles').forecast()", _ROLES),
    "anomalies": Feature("anomalies roles", "ts.open('roles').anomalies()", _ROLES),
    "simulate": Feature("simulate --nodes {nodes} -o out.parquet", "ts.simulate(nodes={nodes})"),
    "motifs four-edge": Feature("motifs four-edge", "ts.list_motifs('four-edge')", sized=False),
    "demo": Feature("demo -o demo", "ts.demo('demo', force=True)", sized=False),
}
SIZES = SMALLEST, *_LARGER = ("5,000", "10M", "100M")
_WRITTEN_BY = {own.command.rpartition(" -o ")[2]: own for own in FEATURES.values()} | {
    "model": FEATURES["cluster -k 4 --no-stability --save"]
}
# The same call on the smallest input comes first, so that nothing is left to load or compile.
_PYTHON = """
import os, time, tmpp_scale as ts
profiles = lambda: ts.open("counts").profiles()
for folder, call in {steps!r}:
    os.chdir(folder)
    start = time.perf_counter()
    eval(call)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Input:
    folder: Path
    edges: str
    rows: int
    node: int
    """A busy one."""
    every: int
    nodes: int
    """How many a simulation needs for about as many rows."""

    def fill(self, template: str) -> str:
        return template.format(**vars(self))

    def run(self, feature: Feature) -> Measured:
        self.provide(feature)
        name, *words = map(self.fill, feature.command.split())
        return tmpp(name, *words, *["--force"] * (name not in ("info", "update")))

    def provide(self, feature: Feature) -> None:
        """Enter the folder, and make whatever the feature needs that is not there."""
        self.folder.mkdir(exist_ok=True)
        os.chdir(self.folder)
        Path("watched.txt").write_text(str(self.node))
        for name in feature.needs:
            if name == "updated":
                # An update changes its store, so each gets a new copy.
                self.provide(FEATURES["info"])
                shutil.rmtree(name, ignore_errors=True)
                shutil.copytree("counts", name)
                cached(self.folder / "later.txt", self._later_edges)
            elif not Path(name).exists():
                self.run(_WRITTEN_BY[name])

    def _later_edges(self) -> pl.LazyFrame:
        edges = pl.scan_csv(self.edges, separator=" ", has_header=False)
        span = edges.select(pl.nth(2).max() - pl.nth(2).min()).collect().item()
        return edges.head(self.rows // 100).with_columns(pl.nth(2) + span + 1)


def make_input(flags: argparse.Namespace, size: str, folder: Path) -> Input:
    if size == SMALLEST:
        original = flags.shared / "data" / COLLEGE
        edges = cached(flags.work / "5000.txt", lambda: read_original(original).head(5000))
        return Input(folder, str(edges), 5000, 9, DAY, 60)
    tiling = CM160 if size == "10M" else CM1600
    rows, nodes = 957_360 * tiling.along, 11_000 * tiling.along
    return Input(folder, str(tiling.file(flags)), rows, 9 * tiling.across, 30 * DAY, nodes)


def time_call(feature: Feature, *inputs: Input) -> Measured:
    for own in inputs:
        own.provide(feature)
    steps = [(str(own.folder), own.fill(feature.call)) for own in inputs]
    python = process(sys.executable, "-c", _PYTHON.format(steps=steps))
    return Measured(float(python.stdout), python.peak_mb)


def print_all(figures: dict[str, dict[str, list[float]]]) -> None:
    def times(command: float, call: float, _: float) -> str:
        return f"{rounded(command)} / {rounded(call)} s"

    columns = ["Feature", f"{SMALLEST} edges", *_LARGER, "Memory at 10M", "At 100M"]
    table = Table("Every feature", columns)
    for name in FEATURES:
        own = figures.get(name, {})
        peaks = (f"{own[size][2]:,.0f} MB" if size in own else "" for size in _LARGER)
        table.row(name, *(times(*own[size]) if size in own else "" for size in SIZES), *peaks)


def main(flags: argparse.Namespace) -> None:
    flags.work, flags.shared = flags.work.resolve(), flags.shared.resolve()
    kept = flags.work / "features.json"
    figures = json.loads(kept.read_text()) if kept.exists() else {}
    warm_up = make_input(flags, SMALLEST, flags.work / "features-warm-up")
    for size in flags.sizes:
        own = make_input(flags, size, flags.work / f"features-{size}")
        table = Table(f"{size} edges", ["feature", "command", "Python, warm"])
        for name, feature in FEATURES.items():
            if name not in flags.rows or not (feature.sized or size == SMALLEST):
                continue
            # The call comes first, as it compiles what the command needs.
            call = time_call(feature, warm_up, own)
            runs = [own.run(feature) for _ in range(2 if size == SMALLEST else 1)]
            run = min(runs, key=lambda run: run.seconds)
            table.row(name, run, call)
            figures.setdefault(name, {})[size] = [run.seconds, call.seconds, run.peak_mb]
            kept.write_text(json.dumps(figures))
    print_all(figures)
    print(f"\n`tmpp --help`: {tmpp('--help', repeat=5)}")


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--sizes", nargs="*", choices=SIZES, default=SIZES, help="with none, only print the table"
    )
    parser.add_argument("--rows", nargs="+", choices=FEATURES, default=FEATURES, metavar="NAME")
    main(parser.parse_args())
