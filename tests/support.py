"""Helpers that many test files use."""

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from tmpp_scale.cli import tmpp

SHARED = Path(os.environ.get("TMPP_SHARED", Path(__file__).parents[2] / "shared"))
TOY = [("A", "B", 1), ("A", "C", 2), ("B", "A", 3), ("A", "B", 4)]


def shared(name):
    """The path of a public data file, or skip the test."""
    if not (SHARED / name).exists():
        pytest.skip(f"needs the public data file {name}; set TMPP_SHARED to its folder")
    return SHARED / name


def cells(result):
    """Return a result's table as {(node, [snapshot], [delta], column): value}, without zeros."""
    table = result if isinstance(result, pl.DataFrame) else result.to_polars()
    table = table.drop("snapshot_start", strict=False)
    keys = [name for name in ("node", "snapshot", "delta") if name in table.columns]
    long = table.unpivot(index=keys).filter(pl.col("value") != 0)
    return {tuple(row[:-1]): row[-1] for row in long.iter_rows()}


def random_edges(seed, edges=60, nodes=6, span=60):
    rng = random.Random(seed)
    return [(rng.randrange(nodes), rng.randrange(nodes), rng.randrange(span)) for _ in range(edges)]


def write_edges(path, edges):
    path.write_text("".join(f"{u} {v} {time}\n" for u, v, time in edges))
    return path


def run(*arguments, fails=False):
    """Run a command in this process. If it `fails`, it must do so with a message alone."""
    result = CliRunner().invoke(tmpp, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result


def command(*arguments):
    """The command line that runs `tmpp` in a process of its own."""
    return [sys.executable, "-m", "tmpp_scale", *map(str, arguments)]


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def stream(edges, nodes=300, seed=0):
    """A table of random edges, about one per tick, out of time order."""
    rng = np.random.default_rng(seed)
    source, target = rng.integers(0, nodes, (2, edges))
    return pl.DataFrame({"source": source, "target": target, "time": rng.integers(0, edges, edges)})
