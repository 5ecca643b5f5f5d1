"""Runs that are killed, interrupted, doubled or short of disk damage nothing, and resume."""

import signal
import subprocess
import sys

import pytest
from polars.testing import assert_frame_equal
from support import TOY, run, stream, write_edges

import tmpp_scale as ts
from tmpp_scale.runtime import job

# Runs `tmpp`, and does the deed in the first argument after a task of the stage in the second.
SABOTEUR = """
import os, resource, signal, sys, time
from tmpp_scale.cli import main
from tmpp_scale.runtime.job import Job

deed, stage = sys.argv.pop(1), sys.argv.pop(1)
run = Job._run
signal.signal(signal.SIGINT, signal.default_int_handler)

def sabotaged(self, label, task, items, record):
    def record_then_strike(number, result):
        record(number, result)
        if label == stage:
            exec(deed)
    run(self, label, task, items, record_then_strike)

Job._run = sabotaged
main()
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
FILL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))"
STAGES = ["Reading", "Merging ids", "Sorting by time", "Counting", "Summing", "Summing snapshots"]


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    """Too large for the budget below to hold in memory, so that work is kept on disk."""
    path = tmp_path_factory.mktemp("edges") / "edges.csv"
    stream(1_800_000, nodes=9000).write_csv(path)
    return path


@pytest.fixture(scope="module")
def expected(edges):
    return ts.count(edges, 2000, every=500_000).to_polars()


def arguments(edges, output, delta=2000):
    return ["count", edges, "--delta", delta, "--every", 500_000, "--memory", "460MB", "-o", output]


def sabotage(deed, stage, *words):
    command = [sys.executable, "-c", SABOTEUR, deed, stage, *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def stages_run(monkeypatch):
    labels, original = [], job.Job._run

    def noting(self, label, task, items, record):
        labels.extend([label] * len(items))
        original(self, label, task, items, record)

    monkeypatch.setattr(job.Job, "_run", noting)
    return labels


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_run_resumes(edges, expected, tmp_path, stages_run, stage):
    output = tmp_path / "out.zarr"
    assert sabotage(KILL, stage, *arguments(edges, output)).wait() == -signal.SIGKILL
    assert "incomplete" in run("info", output, fails=True).stderr
    run(*arguments(edges, output))
    assert_frame_equal(ts.open(output).to_polars(), expected)
    assert not {*stages_run} & {*STAGES[: STAGES.index(stage)]}
    assert list(tmp_path.iterdir()) == [output]


def test_changed_settings_or_input_start_afresh(edges, expected, tmp_path, stages_run):
    output = tmp_path / "out.zarr"
    sabotage(KILL, "Counting", *arguments(edges, output, delta=50)).wait()
    run(*arguments(edges, output))
    assert_frame_equal(ts.open(output).to_polars(), expected)

    sabotage(KILL, "Counting", *arguments(edges, output), "--force").wait()
    assert_frame_equal(ts.open(output).to_polars(), expected)
    edges.touch()
    stages_run.clear()
    run(*arguments(edges, output), "--force")
    assert "Reading" in stages_run


@pytest.mark.parametrize("stage", ["Reading", "Counting", "Summing"])
def test_a_full_disk(edges, expected, tmp_path, stage):
    output = tmp_path / "out.zarr"
    _, message = sabotage(FILL_DISK, stage, *arguments(edges, output)).communicate()
    assert message.startswith("Error: the disk is full")
    assert message.count("\n") == 1
    run(*arguments(edges, output))
    assert_frame_equal(ts.open(output).to_polars(), expected)


def test_a_second_run_is_refused_and_an_interrupt_stops_the_first(edges, expected, tmp_path):
    output = tmp_path / "out.zarr"
    first = sabotage("print(flush=True); time.sleep(600)", "Counting", *arguments(edges, output))
    try:
        first.stdout.readline()
        toy = write_edges(tmp_path / "toy.txt", TOY)
        assert "another run" in run("count", toy, "--delta", 1, "-o", output, fails=True).stderr
        first.send_signal(signal.SIGINT)
        assert first.communicate(timeout=60)[1].startswith("Interrupted")
    finally:
        first.kill()
    run(*arguments(edges, output))
    assert_frame_equal(ts.open(output).to_polars(), expected)


def test_scratch_files_go_where_asked_and_are_removed(edges, tmp_path):
    output, scratch = tmp_path / "out.zarr", tmp_path / "scratch"
    words = [*arguments(edges, output), "--scratch", scratch]
    sabotage(KILL, "Counting", *words).wait()
    large = [path for path in tmp_path.rglob("*") if path.stat().st_size > 10**5]
    assert {scratch in path.parents for path in large} == {True}
    run(*words)
    assert not list(scratch.iterdir())


def test_too_little_memory_says_what_is_needed():
    with pytest.raises(ts.TmppError, match=r"100MB is too little.*needs `memory='450MB'`"):
        ts.count(TOY, 10, memory="100MB")
