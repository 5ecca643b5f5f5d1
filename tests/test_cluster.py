"""Real schedulers and worker processes on loopback give the results of threads."""

import operator
import os
import signal

import naive
import pytest
from distributed import Client, SchedulerPlugin
from polars.testing import assert_frame_equal
from support import cells, random_edges, run, stream, write_edges

import tmpp_scale as ts
from benchmarks.harness import local_cluster
from tmpp_scale.runtime.job import start_job


def test_several_files_with_snapshots_and_deltas(client, tmp_path):
    edges = random_edges(1, edges=90)
    files = [write_edges(tmp_path / f"{n}.txt", edges[n::3]) for n in range(3)]
    counts = ts.count(files, [5, 20], every=25, output=tmp_path / "out.zarr", client=client)
    for delta in (5, 20):
        assert cells(counts.at(delta)) == naive.snapshot_counts(edges, delta, 25)
    assert {path.name for path in tmp_path.iterdir()} == {"0.txt", "1.txt", "2.txt", "out.zarr"}


def test_a_large_stage_goes_in_bundles(client, monkeypatch):
    monkeypatch.setattr("tmpp_scale.runtime.cluster._MOST_FUTURES", 4)
    with start_job(None, {"client": client}) as job:
        assert job.stage("Negating", operator.neg, range(23)) == [-n for n in range(23)]


def test_a_frame_without_an_output(client):
    edges = [(f"n{u}", f"n{v}", time) for u, v, time in random_edges(2)]
    assert cells(ts.count(edges, 10, client=client, largest_scc=True)) == naive.counts(edges, 10)


def test_the_scheduler_flag_and_a_prepared_store(client, tmp_path):
    edges = random_edges(3)
    cluster = ("--scheduler", client.scheduler.address)
    run("prepare", write_edges(tmp_path / "e.txt", edges), "-o", tmp_path / "edges", *cluster)
    run("count", tmp_path / "edges", "--delta", 10, "-o", tmp_path / "out.zarr", *cluster)
    assert cells(ts.open(tmp_path / "out.zarr")) == naive.counts(edges, 10)


def test_a_bad_row_is_named_as_on_threads(client, tmp_path):
    path = write_edges(tmp_path / "e.txt", [*random_edges(4, edges=300), (1, 2, "soon")])
    with pytest.raises(ts.TmppError, match="line 301"):
        ts.count(path, 10, client=client)


def test_colours_on_a_cluster(client, tmp_path):
    stream(1_000_000, nodes=5000).write_parquet(path := tmp_path / "e.parquet")
    expected = ts.count(path, 10**9).to_polars()
    assert_frame_equal(ts.count(path, 10**9, client=client, memory="460MB").to_polars(), expected)


class KillWorker(SchedulerPlugin):
    """Kill the worker that finishes the n-th task."""

    name = "kill-worker"

    def __init__(self, pids, after):
        self.pids, self.left = pids, after

    def transition(self, key, start, finish, *args, worker=None, **kwargs):
        if (start, finish) == ("processing", "memory"):
            self.left -= 1
            if self.left == 0:
                os.kill(self.pids[worker], signal.SIGKILL)


def test_a_cold_cache_and_a_killed_worker(tmp_path):
    edges = stream(600_000)
    for number, part in enumerate(edges.iter_slices(200_000)):
        part.write_csv(tmp_path / f"part-{number}.csv")
    expected = ts.count(edges, 500).to_polars()
    cache = tmp_path / "cache"
    with (
        local_cluster(env={"NUMBA_CACHE_DIR": str(cache)}) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        pids = client.run(os.getpid)
        client.register_plugin(KillWorker(pids, after=22))
        counts = ts.count(tmp_path / "part-*.csv", 500, client=client)
        assert_frame_equal(counts.to_polars(), expected)
        assert set(client.run(os.getpid).values()) != set(pids.values())
    assert list(cache.rglob("*.nbc"))
