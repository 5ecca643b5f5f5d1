"""Features and roles go on where a killed run stopped, and a task may run twice."""

from collections import Counter
from contextlib import suppress

import naive_roles as naive
import pytest
from polars.testing import assert_frame_equal
from support import random_edges, write_edges

import tmpp_scale as ts
from tmpp_scale.runtime.job import Job

ON_DISK = {"memory": "450MB", "workers": 1}


@pytest.fixture
def tasks(monkeypatch):
    """Counts the tasks of each stage. A stage whose count is -1 is killed as it begins."""
    counted, run = Counter(), Job._run

    def counting(self, label, task, items, record):
        if counted[label] < 0:
            raise KeyboardInterrupt
        counted[label] += len(items)
        run(self, label, task, items, record)

    monkeypatch.setattr(Job, "_run", counting)
    return counted


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    edges = write_edges(folder / "edges.txt", random_edges(0, 500, 12, 100))
    counts = ts.count(edges, 8, every=20, output=folder / "counts")
    ts.features(edges, 20).export(folder / "table.parquet")
    return {"edges": edges, "counts": counts.path, "table": folder / "table.parquet"}


@pytest.mark.parametrize(
    ("make", "source", "settings", "killed_at", "not_again"),
    [
        (ts.features, "edges", {"every": 20, "kind": "tmpp"}, "Normalising", "Counting"),
        (ts.features, "edges", {"every": 20, "kind": "tmpp"}, "Writing X", "Normalising"),
        (ts.features, "counts", {}, "Writing X", "Normalising"),
        (ts.features, "table", {"kind": "table"}, "Writing X", "Sorting rows"),
        (ts.regrole, "counts", {"rank": 2}, "Fitting roles, iteration 3", "Normalising"),
        (ts.regrole, "table", {"rank": 2}, "Writing U", "Fitting roles, iteration 1"),
        (
            ts.regrole,
            "table",
            {"method": "paper", "passes": 5},
            "Fitting roles, iteration 4",
            "Fitting roles, iteration 3",
        ),
        (ts.regrole, "table", {"method": "dynmf"}, "Fitting snapshot 3", "Fitting snapshot 2"),
    ],
)
def test_a_killed_run_goes_on(
    inputs, tasks, tmp_path, make, source, settings, killed_at, not_again
):
    expected = make(inputs[source], **settings).to_polars()
    assert tasks[killed_at] and tasks[not_again]
    tasks[killed_at] = -1
    with pytest.raises(KeyboardInterrupt):
        make(inputs[source], **settings, **ON_DISK, output=tmp_path / "out")
    tasks.clear()
    found = make(inputs[source], **settings, **ON_DISK, output=tmp_path / "out")
    assert_frame_equal(found.to_polars(), expected, check_exact=True)
    assert tasks[killed_at] and not tasks[not_again]
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize("options", [{}, ON_DISK], ids=["in memory", "on disk"])
@pytest.mark.parametrize("method", ["paper", "anchored", "dynmf"])
def test_tasks_that_run_again_late_do_no_harm(monkeypatch, method, options):
    features, run, earlier = ts.features(naive.drifting(0, snapshots=4)), Job._run, []
    expected = ts.regrole(features, 3, method=method, passes=6)

    def with_latecomers(self, label, task, items, record):
        run(self, label, task, items, record)
        earlier.extend((task, item) for item in items)
        for late_task, item in earlier[::-1]:
            # Its input may be gone by now, and nobody waits for its result.
            with suppress(FileNotFoundError):
                late_task(item)

    monkeypatch.setattr(Job, "_run", with_latecomers)
    found = ts.regrole(features, 3, method=method, passes=6, **options)
    assert_frame_equal(found.to_polars(), expected.to_polars(), check_exact=True)
    assert (found.V == expected.V).all()


def test_the_papers_method_keeps_only_its_last_weights(monkeypatch, tmp_path):
    features, run, objects = ts.features(naive.drifting(0)), Job._run, []

    def counting(self, label, task, items, record):
        objects.append(len(self.scratch.storage.list()))
        run(self, label, task, items, record)

    monkeypatch.setattr(Job, "_run", counting)
    ts.regrole(features, 3, method="paper", passes=20, **ON_DISK)
    assert objects[3:22] == [2] * 19
