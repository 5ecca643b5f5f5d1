"""Object storage: a count from S3 to S3 beside the local one, and the shuffles' requests."""

import argparse
import os
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil
from distributed import Client

import tmpp_scale as ts
from benchmarks import buckets, harness
from benchmarks.harness import Table, tmpp, versus
from benchmarks.workloads import CM1600, DAY
from tmpp_scale.runtime import executors, rounds
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.runtime.storage.folder import Folder
from tmpp_scale.runtime.storage.locations import storage_at

ROWS_PER_SENDER = 64
SHUFFLES = {
    "Merging ids": "ids",
    "Numbering nodes": "numbers",
    "Sorting by time": "time",
    "Summing": "sum",
}


def s3_to_s3(flags: argparse.Namespace) -> None:
    edges, options = CM1600.file(flags, ".parquet"), ("--delta", DAY, "--memory", "1GB", "--force")
    with (
        tempfile.TemporaryDirectory(dir=flags.work) as folder,
        buckets.s3_server(Path(folder)) as server,
    ):
        os.environ.update(buckets.environment(server.port))
        bucket, serving = storage_at(f"s3://{buckets.BUCKET}"), psutil.Process(server.pid)
        bucket.upload(edges.name, edges)
        local = tmpp("count", edges, *options, "-o", flags.work / "out.zarr")
        before = sum(serving.cpu_times()[:2])
        remote = tmpp("count", bucket / edges.name, *options, "-o", bucket / "out.zarr")
        served = sum(serving.cpu_times()[:2]) - before
        CM1600.check(flags.shared, ts.open(bucket / "out.zarr"), DAY)
    table = Table(
        "96M edges in 1 GB", ["local", "S3 to S3", "the server's CPU", "share of the target"]
    )
    table.row(
        local,
        remote,
        f"{served:.1f} s",
        versus(remote.seconds / (2 * local.seconds + served), at_most=1),
    )


def requests(flags: argparse.Namespace) -> None:
    """Tasks are shrunk until each shuffle has as many senders as receivers, and all meet all."""
    table = Table("Reads per sender", ["senders", *SHUFFLES.values(), "all reads", "all writes"])
    for senders in (100, 1000, 10_000):
        random, rows = np.random.default_rng(0), senders * ROWS_PER_SENDER
        source = random.integers(0, rows // 2, rows)
        # Each edge comes four times, so that every piece has counts to send.
        time = random.integers(0, 100 * rows, rows // 4).repeat(4) + np.tile(range(4), rows // 4)
        edges = {"source": source[::4].repeat(4), "target": source[1::4].repeat(4), "time": time}
        reads, writes = _count_requests(
            pl.DataFrame(edges).sample(fraction=1, shuffle=True, seed=0)
        )
        each = (f"{reads[name] / senders:.0f}" for name in SHUFFLES.values())
        table.row(f"{senders:,}", *each, f"{reads.total():,}", f"{writes.total():,}")


def scheduling(flags: argparse.Namespace) -> None:
    table = Table("A stage of tasks that do nothing", ["tasks", "time"])
    with harness.local_cluster() as cluster, Client(cluster) as client:
        for tasks in (4000, 100_000):
            with start_job(None, {"client": client}) as job:
                stage = partial(job.stage, "Nothing", abs, range(tasks))
                table.row(f"{tasks:,}", f"{harness.call(stage, repeat=1):.1f} s")


def _count_requests(edges: pl.DataFrame) -> tuple[Counter[str], Counter[str]]:
    """Count calls of the storage seam, with a bucket's fan-in. Each would be one request."""
    reads: Counter[str] = Counter()
    writes: Counter[str] = Counter()
    get, put, stage = Folder.get, Folder.put, Job.stage

    def counted_stage(job, label, task, items):
        found = stage(job, label, task, items)
        if label != "Merging senders":
            reads[SHUFFLES.get(label, "others")] += reads.pop("now", 0)
        return found

    sizes = {
        "io.formats.frames._FEWEST_ROWS": ROWS_PER_SENDER,
        "io.formats.frames._MOST_ROWS": ROWS_PER_SENDER,
        "edges.nodes._MEMORY_PER_INTEGER": 670_000_000 // (2 * ROWS_PER_SENDER),
        "edges.nodes._SAMPLE_STEP": 8,
        "edges.intake.time_order._FEWEST_EDGES": ROWS_PER_SENDER,
        "edges.intake.time_order._EDGES_PER_RUN": 0,
        "edges.index.INDEX_STEP": 8,
        "counting.plan.INDEX_STEP": 8,
        "counting.three_edge.kernel._SMALLEST_CORE": ROWS_PER_SENDER,
        "counting.three_edge.kernel._LARGEST_CORE": ROWS_PER_SENDER,
        "counting.sums.ROW_CHUNK": ROWS_PER_SENDER // 2,
        "runtime.rounds._LOCAL_FAN_IN": rounds._REMOTE_FAN_IN,
        "runtime.rounds._LARGEST_SEGMENT": 4 * 8 * ROWS_PER_SENDER,
        # Otherwise such small segments would keep their keys in their handles.
        "runtime.shuffle._INDEXED_KEYS": 8,
    }
    with ExitStack() as stack:
        for name, size in sizes.items():
            stack.enter_context(patch(f"tmpp_scale.{name}", size))
        for owner, name, wrapper in (
            (Folder, "get", lambda *given: reads.update(["now"]) or get(*given)),
            (Folder, "put", lambda *given: writes.update(["all"]) or put(*given)),
            (Job, "stage", counted_stage),
            (executors, "local_budget", lambda *_: Budget(10**9, 1)),
        ):
            stack.enter_context(patch.object(owner, name, wrapper))
        ts.count(edges, 10)
    return reads, writes


if __name__ == "__main__":
    harness.run_parts(harness.parser(__doc__), s3_to_s3, requests, scheduling)
