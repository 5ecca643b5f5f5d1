"""Dask clusters as they are deployed: empty at first, wide, mismatched, or on Kubernetes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import naive
import pytest
from distributed import Client
from polars.testing import assert_frame_equal
from support import cells, python, random_edges, stream, write_edges

import tmpp_scale as ts
from benchmarks import buckets
from benchmarks.harness import local_cluster
from tmpp_scale.runtime import budget
from tmpp_scale.runtime.job import start_job
from tmpp_scale.runtime.storage.locations import storage_at

EDGES = random_edges(1)
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def process(words, **options):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options["env"] = os.environ | {"PATH": path} | options.get("env", {})
    with subprocess.Popen(words, stderr=subprocess.DEVNULL, **options) as started:
        try:
            yield started
        finally:
            started.terminate()


@contextmanager
def scheduler(words, folder, **options):
    file = folder / "scheduler.json"
    with (
        process([*words, *LOOPBACK, "--port", "0", "--scheduler-file", file], **options),
        Client(scheduler_file=file, set_as_default=False, timeout=60) as client,
    ):
        yield client


def test_an_adaptive_cluster_starts_from_no_workers():
    with local_cluster(0) as cluster, Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        assert cells(ts.count(EDGES, 10, client=client)) == naive.counts(EDGES, 10)


@pytest.mark.parametrize(("workers", "most"), [(None, 8), (2, 2)])
def test_a_wide_worker_runs_no_more_tasks_than_fit_or_were_asked_for(workers, most):
    def stay(_):
        start = time.monotonic()
        time.sleep(0.1)
        return start, time.monotonic()

    wide = {"threads_per_worker": 16, "memory_limit": "2GB"}
    with (
        local_cluster(1, **wide) as cluster,
        Client(cluster, set_as_default=False) as client,
        start_job(None, {"client": client, "workers": workers}) as job,
    ):
        stays = job.stage("Staying", stay, range(16))
    assert job.budget.threads == most
    assert max(sum(start <= at < stop for start, stop in stays) for at, _ in stays) <= most


def test_no_task_runs_on_after_an_error(client, tmp_path):
    def fail_or_linger(mark, number):
        time.sleep(0.3 + number)
        if not number:
            raise ts.TmppError("bad row")
        mark.touch()

    with pytest.raises(ts.TmppError), start_job(tmp_path / "out", {"client": client}) as job:
        job.stage("Failing", partial(fail_or_linger, tmp_path / "ended"), range(2))
    assert [path.name for path in tmp_path.iterdir()] == ["ended"]


@pytest.mark.parametrize(
    ("package", "message"),
    [("raise ModuleNotFoundError", "lacks tmpp-scale"), ("__version__ = '0'", "has tmpp-scale 0")],
)
def test_a_scheduler_without_this_version_gets_one_message(tmp_path, package, message):
    (tmp_path / "tmpp_scale.py").write_text(package)
    words = [sys.executable, "-m", "dask", "scheduler"]
    with (
        scheduler(words, tmp_path, cwd=tmp_path) as client,
        pytest.raises(ts.TmppError, match=f"the scheduler {message}; install"),
    ):
        ts.count(EDGES, 10, client=client)


def test_the_commands_of_the_kubernetes_recipe(s3, tmp_path):
    page = (Path(__file__).parents[1] / "docs/cluster.md").read_text()
    recipe = re.search(r"(from dask_kubernetes.*?)\nwith KubeCluster", page, re.DOTALL)[1]
    spec = json.loads(python(f"{recipe}\nimport json; print(json.dumps(spec))").stdout)["spec"]
    first, second = (
        spec[role]["spec"]["containers"][0]["args"] for role in ("scheduler", "worker")
    )
    prepared = ts.prepare(write_edges(tmp_path / "edges.txt", EDGES), f"{s3}/edges")
    with ExitStack() as stack:
        # Of a flag that is given twice the later counts, so nothing listens beyond loopback.
        client = stack.enter_context(scheduler(first, tmp_path))
        address = {"DASK_SCHEDULER_ADDRESS": client.scheduler.address}
        stack.enter_context(process([*second, *LOOPBACK], env=address))
        counts = ts.count(prepared, 10, output=f"{s3}/out", client=client)
    assert cells(counts) == naive.counts(EDGES, 10)


ISOLATED = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


def test_workers_with_no_shared_disk_go_from_bucket_to_bucket(s3, s3_server, tmp_path, monkeypatch):
    """One of them is killed, and one request in twenty fails."""
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs Linux mount namespaces, to hide the workers' folders")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    edges = stream(30_000, nodes=40)
    for number, part in enumerate(edges.iter_slices(10_000)):
        storage_at(s3).put(f"edges/{number}.csv", part.write_csv().encode())

    def run_all(edges, out=lambda name: None, **options):
        counts = ts.count(edges, 30, output=out("counts"), **options)
        features = ts.features(edges, 5000, output=out("features"), **options)
        roles = ts.regrole(features, 2, passes=2, output=out("roles"), **options)
        events = ts.events(edges, 30, output=out("events.parquet"), **options)
        return [result.to_polars() for result in (counts, features, roles, events)]

    with ExitStack() as stack:
        proxy = stack.enter_context(buckets.Proxy(s3_server.port, share=0.05))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        client = stack.enter_context(scheduler(["dask", "scheduler"], tmp_path))
        worker = [
            "dask",
            "worker",
            client.scheduler.address,
            *LOOPBACK,
            "--no-nanny",
            "--nthreads=1",
        ]
        # Each has an empty disk of its own in the place of the client's folder.
        own_disk = [*ISOLATED, 'mount -t tmpfs none "$TMPDIR" && cd "$TMPDIR" && exec "$@"', "sh"]
        workers = [
            stack.enter_context(process([*own_disk, *worker], env={"TMPDIR": str(tmp_path)}))
            for _ in range(3)
        ]
        client.wait_for_workers(3)
        assert not any(client.run(Path.exists, tmp_path / "scheduler.json").values())
        proxy.on_request = lambda *_: proxy.seen["PUT"] == 15 and workers[0].kill()
        found = run_all(f"{s3}/edges", lambda name: f"{s3}/{name}", client=client)
        assert workers[0].poll() == -signal.SIGKILL
    assert proxy.seen["faults"] > 30
    for one, other in zip(found, run_all(edges), strict=True):
        assert_frame_equal(one, other)


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("3:cpu:/x\n4:memory:/slurm/job_7", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_the_default_memory_heeds_a_batch_jobs_cgroup(tmp_path, monkeypatch, own, file):
    (tmp_path / "cgroup").write_text(own)
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("1500000000\n")
    monkeypatch.setattr(budget, "_OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(budget, "_GROUPS", tmp_path)
    assert budget.local_budget(None, 1, 0).total == 750_000_000


def test_the_default_memory_heeds_the_resident_limit():
    code = """
from resource import *
from tmpp_scale.runtime.budget import local_budget
setrlimit(RLIMIT_RSS, (1_200_000_000, RLIM_INFINITY))
print(local_budget(None, 1, 0).total)
"""
    assert python(code).stdout == "600000000\n"
