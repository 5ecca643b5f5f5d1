"""Stores, scratch and tables in a real S3 server keep the promises of a local run."""

import io
import signal
import subprocess
import sys
import threading

import naive
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import TOY, cells, random_edges, run, write_edges

import tmpp_scale as ts
from benchmarks import buckets
from tmpp_scale.runtime import executors, job
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.storage.base import Busy
from tmpp_scale.runtime.storage.locations import storage_at

EDGES = random_edges(5)
COUNTS = naive.counts(EDGES, 10)


@pytest.fixture
def edges(tmp_path, monkeypatch):
    """Even its scratch arrays go to the bucket."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(executors, "local_budget", lambda *_: Budget(10**9, 2))
    return write_edges(tmp_path / "edges.txt", EDGES)


@pytest.fixture
def proxy(s3, s3_server, monkeypatch):
    with buckets.Proxy(s3_server.port) as running:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{running.server_port}")
        yield running


def tops(url):
    return {key.split("/")[0] for key in storage_at(url).list()}


def test_every_kind_of_output(s3, edges, tmp_path):
    run("prepare", edges, "-o", f"{s3}/edges", "--scratch", f"{s3}/scratch")
    run("count", f"{s3}/edges", "--delta", 10, "-o", f"{s3}/counts.zarr")
    run("info", f"{s3}/counts.zarr")
    run("export", f"{s3}/counts.zarr", f"{s3}/table.parquet")
    outputs = ["-o", f"{s3}/clusters.csv", "--plot", f"{s3}/tree.svg"]
    run("cluster", f"{s3}/counts.zarr", "--min-events", 0, *outputs)
    run("report", f"{s3}/counts.zarr", "-o", f"{s3}/report.html")
    run("features", f"{s3}/edges", "--every", 10, "-o", f"{s3}/x.zarr")
    run("roles", f"{s3}/x.zarr", "--rank", 2, "--passes", 2, "-o", f"{s3}/roles.zarr")
    run("forecast", f"{s3}/roles.zarr", "-o", f"{s3}/forecast.csv")
    assert cells(pl.read_parquet(io.BytesIO(storage_at(s3).get("table.parquet")))) == COUNTS
    local = ts.regrole(ts.features(edges, 10), 2, passes=2)
    assert_frame_equal(ts.open(f"{s3}/roles.zarr").to_polars(), local.to_polars())
    (node, position), count = max(COUNTS.items(), key=lambda item: item[1])
    assert len(ts.explain(f"{s3}/counts.zarr", node, position)) == count
    assert len(tops(s3)) == 9
    assert list(tmp_path.iterdir()) == [edges]
    assert "--force" in run("export", f"{s3}/counts.zarr", f"{s3}/table.parquet", fails=True).stderr


def test_storage_options_replace_the_environment_and_are_never_written(s3, edges, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    given = {"aws_secret_access_key": buckets.SECRET, "aws_allow_http": True}
    counts = ts.count(edges, 10, output=f"{s3}/out", storage_options=given)
    assert cells(ts.open(f"{s3}/out", storage_options=given)) == COUNTS
    page = ts.report(counts, f"{s3}/page.html", storage_options=given).parent
    written = b"".join(page.get(key) for key in page.list()).decode("latin-1")
    denied = run("info", f"{s3}/out", fails=True).stderr
    assert "denied" in denied
    assert denied.count("\n") == 1
    for secret in (buckets.KEY, buckets.SECRET, "wrong-secret"):
        assert secret not in written + denied + repr([counts, counts.path, counts.info])


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("s3://me:hunter2@bucket/out", "credentials come from"),
        ("s3://bucket/out?X-Amz-Signature=hunter2", "credentials come from"),
        ("https://me:hunter2@127.0.0.1/out", "cannot be used here"),
        ("s3://bucket", "give a name"),
    ],
)
def test_urls_that_are_refused(edges, tmp_path, output, message):
    for words in (
        ["count", edges, "--delta", 1, "-o", output],
        ["simulate", "-o", output + ".csv"],
    ):
        if output != "s3://bucket" or words[0] == "count":
            shown = run(*words, fails=True).stderr
            assert message in shown
            assert "hunter2" not in shown
    assert list(tmp_path.iterdir()) == [edges]


def test_a_missing_bucket_or_store(s3):
    assert "bucket s3://none does not" in run("info", "s3://none/out", fails=True).stderr
    assert "does not exist" in run("info", f"{s3}/out", fails=True).stderr


def test_nothing_that_is_not_ours_is_replaced_or_deleted(s3, edges):
    place = storage_at(s3)
    for key in ("taken/notes.txt", "file", "out.zarr2/x"):
        place.put(key, b"mine")
    for name in ("taken", "file"):
        with pytest.raises(ts.TmppError, match="not a tmpp store"):
            ts.count(edges, 10, output=f"{s3}/{name}", force=True)
    ts.count(edges, 10, every=20, output=f"{s3}/out.zarr")
    place.put("out.zarr/counts/notes.txt", b"mine")
    assert cells(ts.count(TOY, 10, output=f"{s3}/out.zarr", force=True)) == naive.counts(TOY, 10)
    assert sum(place.get(key) == b"mine" for key in place.list()) == 4
    assert not (place / "out.zarr" / "row_node").list()


def test_a_reader_sees_the_old_result_or_the_new_at_every_request(s3, s3_server, proxy):
    direct = {"aws_endpoint_url": f"http://127.0.0.1:{s3_server.port}"}
    ts.count(EDGES, 10, output=f"{s3}/out")
    results, seen, turn = [COUNTS, naive.counts(TOY, 10)], [], threading.Lock()

    def read(method, path):
        if method in ("PUT", "POST") and ".tmpp-work" not in path:
            with turn:
                try:
                    seen.append(cells(ts.open(f"{s3}/out", storage_options=direct)))
                except Exception as error:
                    seen.append(error)

    proxy.on_request = read
    ts.count(TOY, 10, output=f"{s3}/out", force=True)
    order = [results.index(result) for result in seen]
    assert order == sorted(order)
    assert order.count(1) > 10


KILLER = """
import os, signal
from tmpp_scale.cli import main
from tmpp_scale.runtime import budget, executors, job

run = job.Job._run
executors.local_budget = lambda *_: budget.Budget(10**9, 2)

def killed(self, label, *rest):
    if label == "Summing":
        os.kill(os.getpid(), signal.SIGKILL)
    run(self, label, *rest)

job.Job._run = killed
main()
"""


def test_a_killed_job_blocks_nobody_and_resumes(s3, edges, monkeypatch):
    words = ["count", str(edges), "--delta", "10", "-o", f"{s3}/out"]
    assert subprocess.run([sys.executable, "-c", KILLER, *words]).returncode == -signal.SIGKILL
    assert "incomplete" in run("info", f"{s3}/out", fails=True).stderr
    stages, original = [], job.Job._run

    def noting(self, label, task, items, record):
        stages.extend([label] * len(items))
        original(self, label, task, items, record)

    monkeypatch.setattr(job.Job, "_run", noting)
    run(*words)
    assert stages[0] == "Summing"
    assert not {"Reading", "Counting"} & {*stages}
    assert cells(ts.open(f"{s3}/out")) == COUNTS
    assert tops(s3) == {"out"}


def test_a_second_writer_is_refused(s3, edges):
    with job.start_job(f"{s3}/out", {}):
        assert (
            "another run" in run("count", edges, "--delta", 1, "-o", f"{s3}/out", fails=True).stderr
        )
    assert not tops(s3)


@pytest.mark.parametrize("successor_ends", [False, True])
def test_a_writer_that_was_taken_for_dead_learns_of_it(s3, successor_ends):
    frozen = storage_at(s3).lock()
    with frozen._mutex:
        successor = storage_at(s3).lock()
        if successor_ends:
            successor.release()
    with pytest.raises(Busy):
        frozen.check()
    if not successor_ends:
        successor.check()
        successor.release()
    assert not tops(s3)


def test_failing_requests_are_retried(s3, edges, proxy):
    proxy.share = 0.15
    for _ in range(2):
        counts = ts.count(edges, 10, every=20, output=f"{s3}/out", force=True)
        assert cells(counts.overall()) == COUNTS
    assert proxy.seen["faults"] > 30
    assert tops(s3) == {"out"}


def test_the_shuffles_in_rounds_change_nothing(s3, edges, tiny_pieces, monkeypatch):
    monkeypatch.setattr("tmpp_scale.runtime.rounds._REMOTE_FAN_IN", 2)
    counts = ts.count(edges, 10, every=20, ties="order", output=f"{s3}/out")
    assert cells(counts) == naive.snapshot_counts(EDGES, 10, 20, "order")
