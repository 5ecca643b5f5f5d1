"""Every feature, from the command line and from Python, at three sizes.

The baseline is the exact count of the same edges. Each peer has a benchmark of its own.
"""

import argparse
import os
import shlex
import sys
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Measured, Table, process, tmpp, versus
from benchmarks.workloads import CM160, CM1600, COLLEGE, cached, read_original

# A command and its call. Each may use what an earlier one wrote. Node 9 is a busy one.
FEATURES = {
    "count": ("count {edges} --delta 86400 -o counts", "ts.count(edges, 86400)"),
    "prepare": ("prepare {edges} -o prepared", "ts.prepare(edges, 'prepared', force=True)"),
    "count, prepared": ("count prepared --delta 86400 -o out", "ts.count('prepared', 86400)"),
    "count --every": (
        "count prepared --delta 86400 --every {every} -o out",
        "ts.count('prepared', 86400, every={every})",
    ),
    "count --sample 0.1": (
        "count prepared --delta 3600 --sample 0.1 -o out",
        "ts.count('prepared', 3600, sample=0.1)",
    ),
    "count --nodes": (
        "count prepared --delta 86400 --nodes watched.txt -o out",
        "ts.count('prepared', 86400, nodes=[node])",
    ),
    "significance, 2 replicates": (
        "significance prepared --delta 86400 --replicates 2 -o out",
        "ts.significance('prepared', 86400, replicates=2)",
    ),
    "export": ("export counts out.parquet", "ts.open('counts').export('out.parquet', force=True)"),
    "cluster": ("cluster counts -o out.csv", "profiles().cluster()"),
    "similar": ("similar counts {node}", "profiles().similar(node)"),
    "top": ("top counts M24_1", "profiles().top('M24_1')"),
    "unusual": ("unusual counts", "profiles().unusual()"),
    "explain": (
        "explain prepared {node} M61_1 --delta 86400",
        "ts.explain('prepared', node, 'M61_1', 86400)",
    ),
    "report": ("report counts -o out.html", "ts.report('counts', 'out.html', force=True)"),
    **{
        f"features, {kind}": (
            f"features prepared --every {{every}} --kind {kind} -o {kind}",
            f"ts.features('prepared', {{every}}, kind='{kind}')",
        )
        for kind in ("engineered", "refex")
    },
    "features, tmpp": (
        "features prepared --every {every} --kind tmpp --delta 86400 -o out",
        "ts.features('prepared', {every}, kind='tmpp', delta=86400)",
    ),
    "roles": ("roles engineered -o roles", "ts.regrole('engineered')"),
    "forecast": ("forecast roles -o out.parquet", "ts.open('roles').forecast()"),
    "anomalies": ("anomalies roles", "ts.open('roles').anomalies()"),
    "simulate": ("simulate --nodes {nodes} -o out.parquet", "ts.simulate(nodes={nodes})"),
}
# The same call on the smallest input comes first, so that nothing is left to load or compile.
_PYTHON = """
import os, time, tmpp_scale as ts
profiles = lambda: ts.open("counts").profiles(min_count=10)
for folder, edges, node, call in {steps!r}:
    os.chdir(folder)
    start = time.perf_counter()
    eval(call)
print(time.perf_counter() - start)
"""
_MONTH = 30 * 86400


def main(flags: argparse.Namespace) -> None:
    original = flags.shared / "data" / COLLEGE
    few = cached(flags.work / "5000.txt", lambda: read_original(original).head(5000))
    inputs = {
        "5,000": lambda: {"edges": few, "node": 9, "every": 86400, "nodes": 60},
        "10M": lambda: {
            "edges": CM160.file(flags),
            "node": 9 * 16,
            "every": _MONTH,
            "nodes": 110_000,
        },
        "100M": lambda: {
            "edges": CM1600.file(flags),
            "node": 9 * 16,
            "every": _MONTH,
            "nodes": 1_100_000,
        },
    }
    sizes = {name: inputs[name]() for name in list(inputs)[: flags.sizes]}
    folders = {name: flags.work.resolve() / f"features-{name}" for name in sizes}
    seconds: dict[tuple[str, str], float] = {}
    for size, values in sizes.items():
        columns = ["feature", "command", "Python, warm", "over count", "over the size before"]
        table = Table(f"{size} edges", columns)
        folders[size].mkdir(exist_ok=True)
        os.chdir(folders[size])
        Path("watched.txt").write_text(str(values["node"]))
        for name, (command, call) in FEATURES.items():
            words = [word.format(**values) for word in shlex.split(command)]
            run = tmpp(*words, "--force", repeat=2 if size == "5,000" else 1)
            steps = [
                (str(folders[at]), str(own["edges"]), own["node"], call.format(**own))
                for at, own in (("5,000", sizes["5,000"]), (size, values))
            ]
            python = process(sys.executable, "-c", _PYTHON.format(steps=steps))
            seconds[size, name] = run.seconds
            growth = (
                versus(run.seconds / seconds["10M", name], at_most=15) if size == "100M" else ""
            )
            warm = Measured(float(python.stdout), python.peak_mb)
            table.row(name, run, warm, versus(run.seconds / seconds[size, "count"]), growth)
    print(f"\n`tmpp --help`: {tmpp('--help', repeat=5)}")


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--sizes", type=int, default=3, help="how many of the sizes to run")
    main(parser.parse_args())
