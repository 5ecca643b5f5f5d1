"""A job that is killed at any stage, and loses any part of its work, ends with the same arrays."""

import pickle
import random
import shutil

import pytest
import xarray
from support import random_edges, run, write_edges

import tmpp_scale as ts
from tmpp_scale.runtime import executors, job
from tmpp_scale.runtime.budget import Budget

JOBS = {
    "count": "count edges.txt --delta 9 --every 20 --largest-scc",
    "significance": "significance edges.txt --delta 9 --replicates 2",
    "features": "features edges.txt --every 10",
    "features of motifs": "features edges.txt --every 20 --kind tmpp",
    "roles": "roles features.zarr --rank 2 --passes 2",
    "the paper's roles": "roles features.zarr --rank 2 --passes 3 --method paper",
    "DyNMF": "roles features.zarr --rank 2 --passes 3 --method dynmf",
}


@pytest.fixture
def place(tmp_path, monkeypatch):
    """A folder with inputs, in which even tiny jobs keep their work on disk."""
    monkeypatch.chdir(tmp_path)
    ts.features(
        write_edges(tmp_path / "edges.txt", random_edges(0, 80)), 15, output="features.zarr"
    )
    monkeypatch.setattr(executors, "local_budget", lambda *_: Budget(10**9, 1))
    monkeypatch.setattr("tmpp_scale.runtime.journal._SECONDS_PER_PAGE", -1)
    (tmp_path / "run").mkdir()
    return tmp_path / "run"


def arrays(place):
    return xarray.open_zarr(place / "out.zarr", consolidated=False, chunks=None).load().drop_attrs()


def run_and_copy_each_stage(words, place, monkeypatch):
    """Return copies of what a kill would have left, after the first task of each stage."""
    copies, original = [], job.Job._run

    def copying(self, label, task, items, record):
        waiting = [label]

        def record_then_copy(number, result):
            record(number, result)
            if waiting and waiting.pop():
                copies.append(shutil.copytree(place, place.with_name(f"{len(copies)} {label}")))

        original(self, label, task, items, record_then_copy)

    with monkeypatch.context() as patch:
        patch.setattr(job.Job, "_run", copying)
        run(*words)
    return copies


@pytest.mark.parametrize("name", JOBS)
def test_any_lost_work_is_done_again(place, monkeypatch, name):
    words = [*JOBS[name].split(), "-o", place / "out.zarr", "--scratch", place / "scratch"]
    copies = run_and_copy_each_stage(words, place, monkeypatch)
    expected, rng = arrays(place), random.Random(0)
    assert len(copies) > 5
    for copy in copies:
        work = sorted(path.relative_to(copy) for path in copy.rglob("*"))
        files, folders = ([p for p in work if (copy / p).is_dir() == kind] for kind in (0, 1))
        for lost in (None, rng.choice(files), rng.choice(folders)):
            shutil.rmtree(place)
            shutil.copytree(copy, place)
            if lost:
                (shutil.rmtree if lost in folders else type(lost).unlink)(place / lost)
            run(*words)
            assert arrays(place).identical(expected), f"{copy.name}, without {lost}"


def test_only_the_work_after_a_loss_is_done_again(place, monkeypatch):
    words = ["count", "edges.txt", "--delta", 9, "-o", place / "out.zarr"]
    copies = run_and_copy_each_stage(words, place, monkeypatch)
    stages = [copy.name.partition(" ")[2] for copy in copies]
    summing = stages.index("Summing")
    shutil.rmtree(place)
    shutil.copytree(copies[summing], place)
    shutil.rmtree(next(place.glob("*/*/store/counts")))
    for copy in copies:
        shutil.rmtree(copy)
    repeated = run_and_copy_each_stage(words, place, monkeypatch)
    assert [copy.name.partition(" ")[2] for copy in repeated] == stages[summing:]


def test_a_journal_runs_no_code(place, monkeypatch):
    class Trap:
        def __reduce__(self):
            return open, (str(place / "sprung"), "w")

    words = ["count", "edges.txt", "--delta", 9, "-o", place / "out.zarr"]
    *_, last = run_and_copy_each_stage(words, place, monkeypatch)
    expected = arrays(place)
    shutil.rmtree(place)
    shutil.copytree(last, place)
    next(place.glob("*/*/journal/0")).write_bytes(pickle.dumps(Trap()))
    run(*words)
    assert not (place / "sprung").exists()
    assert arrays(place).identical(expected)
