"""Time processes and calls, and print the results as Markdown tables."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).parents[1]


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float
    stdout: str = ""
    finished: bool = True
    """False if it was stopped at its time limit, which makes `seconds` a lower bound."""

    def __str__(self) -> str:
        if not self.finished:
            return f"> {self.seconds:.0f} s"
        return f"{rounded(self.seconds)} s, {self.peak_mb:,.0f} MB"


def rounded(seconds: float) -> str:
    return f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 10 else 1}f}"


def parser(description: str | None) -> argparse.ArgumentParser:
    """The flags that every benchmark takes."""
    flags = argparse.ArgumentParser(description=description)
    shared = os.environ.get("TMPP_SHARED", REPOSITORY.parent / "shared")
    work = os.environ.get("TMPP_BENCH", Path(tempfile.gettempdir()) / "tmpp-bench")
    flags.add_argument("--shared", type=Path, default=shared, help="folder with data/ in it")
    flags.add_argument("--work", type=Path, default=work, help="folder for inputs and outputs")
    return flags


def run_parts(flags: argparse.ArgumentParser, *parts: Callable[[argparse.Namespace], None]) -> None:
    """Run the parts of a benchmark that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    flags.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    given = flags.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    for name in given.only:
        by_name[name](given)


def process(*command: Any, limit: float | None = None, repeat: int = 1) -> Measured:
    """Run a whole process, and return the fastest of its runs."""
    runs: list[Measured] = []
    while len(runs) < repeat and all(run.finished for run in runs):
        runs.append(_run([str(word) for word in command], limit))
    return min(runs, key=lambda run: run.seconds)


def tmpp(*arguments: Any, repeat: int = 1) -> Measured:
    return process(sys.executable, "-m", "tmpp_scale", *arguments, repeat=repeat)


def call(function: Callable[[], Any], repeat: int = 3) -> float:
    """The fewest seconds that a call takes in this process."""
    timings = []
    for _ in range(repeat):
        start = time.perf_counter()
        function()
        timings.append(time.perf_counter() - start)
    return min(timings)


def local_cluster(workers: int = 2, **options: Any) -> Any:
    """Real worker processes of one thread each, with every listener on loopback."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **{"threads_per_worker": 1} | options,
    )


class Table:
    """Prints each row as it is measured."""

    def __init__(self, title: str, columns: Sequence[str]) -> None:
        print(f"\n### {title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: Any) -> None:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def versus(ratio: float, at_least: float | None = None, at_most: float | None = None) -> str:
    """Write a ratio, and say so if it misses its target."""
    missed = (at_least is not None and ratio < at_least) or (
        at_most is not None and ratio > at_most
    )
    return f"{ratio:,.2f}x" + (f" (misses {at_least or at_most:g}x)" if missed else "")


# A child's peak memory starts from its parent's, so a small go-between starts and measures it.
_GO_BETWEEN = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(status != 0)
"""


def _run(command: list[str], limit: float | None) -> Measured:
    child = subprocess.Popen(
        [sys.executable, "-S", "-c", _GO_BETWEEN, *command],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    )
    try:
        stdout, stderr = child.communicate(timeout=limit)
    except subprocess.TimeoutExpired:
        return Measured(limit or 0, 0, finished=False)
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
    if child.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{stderr}")
    printed, _, figures = stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, figures.split())
    return Measured(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, printed)
