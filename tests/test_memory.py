"""Each heavy stage keeps the peak within `--memory`, on data that would not fit at once."""

import numpy as np
import polars as pl
import pytest

import tmpp_scale as ts
from benchmarks.harness import tmpp
from benchmarks.workloads import hard_shape

BUDGET_MB, EDGES = 460, 3_000_000
JOBS = {
    "reading, numbering and sorting text ids": "prepare text.csv",
    "counting and summing by snapshot": "count edges --delta 20000 --every 1000000",
    "a delta that holds half of the edges": "count edges --delta 1500000 --until 1500000",
    "a hub with more leaves than fit": "count hub.parquet --delta 1000000",
    "sampling": "count edges --delta 2000 --sample 0.5",
    "null models": "significance edges --delta 2000 --replicates 2",
    "patterns": "count edges --delta 20000 --motif cycles",
    "features per event": "events text.csv --delta 20000 -o out.parquet",
    "features per snapshot": "features edges --every 100000 --kind refex",
    "roles": "roles features --rank 3 --passes 2",
    "clusters": "cluster counts --min-count 1 --min-events 1 --method summary -k 3 -o out.csv",
    "updating": "update counts later.parquet",
    "long ids in text": "count long.csv --delta 100",
    "long ids in Parquet": "count long.parquet --delta 100",
    "a wide table": "roles wide.parquet --passes 2",
    "the report on its roles": "report wide-roles -o out.html",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("memory"), np.random.default_rng(0)
    source, target = (400_000 * random.random((2, EDGES)) ** 3).astype(int)
    edges = pl.DataFrame({"source": source, "target": target, "time": random.permutation(EDGES)})
    text = edges.with_columns(pl.format("account-{}", end).alias(end) for end in edges.columns[:2])
    text.write_csv(folder / "text.csv")
    edges.head(EDGES // 10).with_columns(pl.col("time") + EDGES).write_parquet(
        folder / "later.parquet"
    )
    hard_shape("hub", 400_000).write_parquet(folder / "hub.parquet")
    prepared = ts.prepare(edges, folder / "edges")
    ts.count(prepared, 20_000, output=folder / "counts")
    ts.features(prepared, 300_000, kind="refex", output=folder / "features")
    names = pl.Series([random.bytes(500).hex() for _ in range(30_000)])
    ends = {end: names[random.integers(0, len(names), 60_000)] for end in edges.columns[:2]}
    long = edges.head(60_000).with_columns(**ends)
    long.write_csv(folder / "long.csv")
    long.write_parquet(folder / "long.parquet", row_group_size=8000)
    nodes, snapshots = np.divmod(np.arange(5000), 10)
    wide = pl.DataFrame(random.random((5000, 2000), np.float32), orient="row")
    wide.with_columns(node=nodes, snapshot=snapshots).write_parquet(folder / "wide.parquet")
    ts.regrole(folder / "wide.parquet", passes=2, output=folder / "wide-roles")
    return folder


@pytest.mark.parametrize("job", JOBS)
def test_the_peak_is_within_the_budget(folder, monkeypatch, job):
    monkeypatch.chdir(folder)
    words = JOBS[job].split()
    words += [] if words[0] == "update" else ["--force"] + ["-o", "out"] * ("-o" not in words)
    if words[0] == "events":
        # Compiling takes memory of its own, and these kernels take the most.
        tmpp(*words, "--memory", f"{BUDGET_MB}MB")
    assert 150 < tmpp(*words, "--memory", f"{BUDGET_MB}MB").peak_mb <= BUDGET_MB
