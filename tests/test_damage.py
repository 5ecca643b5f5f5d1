"""Stores that are damaged, replaced or shared with a user's files."""

import os
import random
import shutil
import signal
import subprocess
import sys

import naive
import pytest
from support import TOY, cells, command, python, random_edges, run, write_edges

import tmpp_scale as ts
from tmpp_scale.runtime.storage.folder import Folder

EDGES = random_edges(5)
MAKERS = {
    "counts": ("count", "--delta", 10, "--every", 25),
    "edges": ("prepare",),
    "features": ("features", "--every", 10),
}
DAMAGE = {
    "lost": lambda path: path.rename(path.with_name(f".{path.name}.Xy12Ab")),
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-5]),
    "overwritten": lambda path: path.write_bytes(random.Random(0).randbytes(path.stat().st_size)),
}


def make(tmp_path, kind="counts"):
    name, *flags = MAKERS[kind]
    run(name, write_edges(tmp_path / "edges.txt", EDGES), *flags, "-o", tmp_path / "out.zarr")
    return tmp_path / "out.zarr"


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("damage", DAMAGE)
def test_any_damage_gets_one_message_that_names_the_file(tmp_path, kind, damage):
    store = make(tmp_path, kind)
    for file in files_in(store):
        whole = file.read_bytes()
        DAMAGE[damage](file)
        message = run("info", store, fails=True).stderr
        assert str(file) in message
        assert message.count("\n") == 1
        file.write_bytes(whole)
    run("info", store)


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_chunk_that_is_damaged_after_opening_is_never_read_as_zeros(tmp_path, damage):
    counts = ts.open(store := make(tmp_path)).overall()
    DAMAGE[damage](store / "counts/c/0/0/0")
    with pytest.raises(ts.TmppError, match="counts/c/0/0/0"):
        counts.to_polars()


def test_force_keeps_the_users_files_and_the_runs_own_input(tmp_path):
    store = make(tmp_path)
    (store / "notes").mkdir()
    own = [store / name for name in ("notes/a.md", "counts/plot.png", "snapshot_counts/c/x")]
    for path in own:
        path.write_text("mine")
    toy = write_edges(store / "toy.txt", TOY)
    run("count", toy, "--delta", 10, "-o", store, "--force")
    assert cells(ts.open(store)) == naive.counts(TOY, 10)
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert files_in(store / "snapshot_counts") == own[-1:]
    assert toy.exists()
    assert not (store / "row_node").exists()


def test_force_refuses_to_write_over_a_users_array(tmp_path):
    store = make(tmp_path, "edges")
    shutil.copytree(store / "time", store / "totals")
    message = run("count", tmp_path / "edges.txt", "--delta", 1, "-o", store, "--force", fails=True)
    assert "totals" in message.stderr
    assert ts.open(store).info["tmpp_kind"] == "edges"


def test_a_reader_never_sees_a_mix_of_two_results(tmp_path):
    old = ts.open(store := make(tmp_path))
    ts.count(TOY, 10, every=25, output=store, force=True)
    with pytest.raises(ts.TmppError, match="replaced"):
        old.to_polars()


def test_a_kill_during_the_swap_leaves_the_old_result_or_the_new(tmp_path, monkeypatch):
    (place := tmp_path / "place").mkdir()
    store, moments = make(place), []
    results = [naive.snapshot_counts(EDGES, 10, 25), naive.counts(TOY, 10)]
    replacing = Folder._replacing

    def copy_the_state(folder, key):
        if folder.root == store:
            moments.append(shutil.copytree(place, tmp_path / str(len(moments))))
        return replacing(folder, key)

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "_replacing", copy_the_state)
        ts.count(TOY, 10, output=store, force=True)
    seen = [results.index(cells(ts.open(moment / store.name))) for moment in moments]
    assert seen == [0] + [1] * (len(moments) - 1)

    reader = ts.open(killed := moments[3] / store.name)
    bad = write_edges(place / "bad.txt", [*EDGES * 9, (1, 2, "x")])
    with pytest.raises(ts.TmppError, match="line 541"):
        ts.count(bad, 1, output=killed, force=True)
    assert cells(reader) == results[1]
    assert not list(moments[3].glob("*.tmpp-work"))


# Runs `tmpp`, and signals itself as the first file of some kind is about to be renamed.
SIGNALLER = """
import os, pathlib, sys, time
from tmpp_scale.cli import main

number, rename = int(sys.argv.pop(1)), pathlib.Path.replace

def signal_first(draft, target):
    os.kill(os.getpid(), number)
    time.sleep(0.5)
    return rename(draft, target)

pathlib.Path.replace = signal_first
main()
"""


@pytest.mark.parametrize(
    "words",
    [
        ("count", "edges.txt", "--delta", 5, "-o", "new.zarr"),
        ("export", "out.zarr", "table.parquet"),
    ],
    ids=lambda words: words[0],
)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
def test_signals_leave_nothing_that_stays(tmp_path, words, number):
    make(tmp_path)
    before = set(tmp_path.iterdir())
    line = [sys.executable, "-c", SIGNALLER, *map(str, (int(number), *words))]
    assert subprocess.run(line, cwd=tmp_path).returncode == -number
    assert (set(tmp_path.iterdir()) == before) == (number == signal.SIGTERM)
    subprocess.run(command(*words), cwd=tmp_path, check=True, capture_output=True)
    assert set(tmp_path.iterdir()) - before == {tmp_path / words[-1]}


def test_the_folder_of_a_killed_temporary_job_goes_with_the_next(tmp_path):
    python(f"""
import os, tmpp_scale.runtime.job as job
with job.start_job(None, {{"scratch": {str(tmp_path)!r}}}):
    os._exit(1)
""")
    assert list(tmp_path.iterdir())
    ts.count(TOY, 10, scratch=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["table.parquet", "table.csv"])
def test_a_full_disk_during_an_export(tmp_path, name):
    store = make(tmp_path)
    result = python(f"""
import resource, sys
from tmpp_scale.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
sys.argv[1:] = ["export", {str(store)!r}, {str(tmp_path / name)!r}]
main()
""")
    assert result.stderr == f"Error: the disk is full, so {tmp_path / name} was not written\n"
    assert {path.name for path in tmp_path.iterdir()} == {"edges.txt", "out.zarr"}


KERNEL = """
from tmpp_scale.runtime.compiled.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


def test_a_cache_of_kernels_that_fails_costs_only_a_compile(tmp_path):
    (tmp_path / "own.py").write_text(KERNEL)
    (tmp_path / "file").touch()

    def call(first="", **variables):
        code = f"{first}\nimport own; print(own.double(2), len(own.double.stats.cache_hits))"
        clean = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
        return python(code, cwd=tmp_path, env=clean | variables).stdout

    (tmp_path / "__pycache__").touch()
    assert call(XDG_CACHE_HOME=str(tmp_path / "file")) == "4 0\n"
    (tmp_path / "__pycache__").unlink()
    assert call("from resource import *; setrlimit(RLIMIT_FSIZE, (9, 9))") == "4 0\n"
    assert call() == "4 0\n"
    # This fails if Numba changes the private parts through which kernels are loaded.
    assert call() == "4 1\n"
    next(tmp_path.glob("__pycache__/*.nbi")).write_bytes(b"")
    assert call() == "4 0\n"
