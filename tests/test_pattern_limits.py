"""Patterns at the limits of 64 bits, of time and of memory, and their estimates."""

from math import comb

import numpy as np
import polars as pl
import pytest
from support import cells, run, stream

import tmpp_scale as ts

EIGHT = "eight=" + "a>b " * 8


def hub(leaves):
    return pl.DataFrame({"source": 0, "target": np.arange(leaves) + 1, "time": np.arange(leaves)})


def repeats(count):
    return [(1, 2, time) for time in range(count)]


def test_a_count_just_within_64_bits_is_exact():
    assert comb(887, 8) < 2**63 < comb(888, 8)
    counts = ts.count(repeats(887), 10**6, motifs=EIGHT)
    assert cells(counts) == {(1, "eight_1"): comb(887, 8), (2, "eight_2"): comb(887, 8)}


@pytest.mark.parametrize("count", [888, 1100, 6000])
def test_counts_that_do_not_fit_are_refused(count):
    with pytest.raises(ts.TmppError, match="64-bit"):
        ts.count(repeats(count), 10**6, motifs=EIGHT)


def test_the_fans_of_a_hub_are_counted_without_a_search():
    leaves = 200_000
    table = ts.count(hub(leaves), leaves, motifs="fans").to_polars()
    assert table["fan_out_1"][0] == comb(leaves, 3)
    before = np.arange(leaves)
    np.testing.assert_array_equal(table["fan_out_3"][1:], before * (leaves - 1 - before))


def test_a_costly_search_is_refused_with_its_cause_and_the_ways_out(tmp_path):
    hub(100_000).write_csv(tmp_path / "hub.csv")
    five = "five=a>b a>c a>d a>e a>f"
    arguments = "count", tmp_path / "hub.csv", "--delta", 10**6, "--motif", five
    message = run(*arguments, "-o", tmp_path / "out", fails=True).stderr
    for part in ("at the node 0,", "--sample", "--max-gap", "--delta", "--allow-slow"):
        assert part in message
    run(*arguments, "--max-gap", 2, "-o", tmp_path / "out")
    assert ts.open(tmp_path / "out").totals()[0] == 16 * (100_000 - 6)


def test_a_slow_search_can_be_allowed(monkeypatch):
    monkeypatch.setattr("tmpp_scale.counting.patterns.work.MOST_SECONDS", 1e-6)
    with pytest.raises(ts.TmppError, match="would take"):
        ts.count(hub(30), 99, motifs="x=a>b a>c a>d a>e")
    assert ts.count(hub(30), 99, motifs="x=a>b a>c a>d a>e", allow_slow=True).totals() == comb(
        30, 4
    )


def test_a_costly_stretch_that_the_estimate_missed_is_refused_when_it_is_reached(monkeypatch):
    monkeypatch.setattr(
        "tmpp_scale.counting.patterns.kernel.PatternKernel.balance", lambda *given: given[3]
    )
    with pytest.raises(ts.TmppError, match="at the node 0,"):
        ts.count(hub(100_000), 10**6, motifs="five=a>b a>c a>d a>e a>f")


def test_a_delta_that_does_not_fit_in_a_task_names_the_memory_that_it_needs():
    edges = stream(700_000, nodes=300_000)
    with pytest.raises(ts.TmppError, match="that needs `memory='") as raised:
        ts.count(edges, 10**6, motifs="cycle3", memory="460MB")
    memory = str(raised.value).split("'")[1]
    counts = ts.count(edges, 10**6, motifs="cycle3", memory=memory, workers=1)
    assert counts.totals() == ts.count(edges, 10**6).totals()[1, 3]


@pytest.fixture(scope="module")
def edges():
    return stream(40_000, nodes=60)


def test_estimates_are_near_the_counts_and_fans_stay_exact(edges):
    exact = ts.count(edges, 150, motifs="laundering")
    sampled = ts.count(edges, 150, motifs="laundering", sample=0.1)
    truth, estimates, errors = (t.to_numpy() for t in (exact, sampled, sampled.errors()))
    swept = np.array([name.startswith(("fan", "gather")) for name in exact.columns])
    np.testing.assert_array_equal(estimates[:, swept], truth[:, swept])
    assert not errors[:, swept].any() and errors[:, ~swept].all()
    chain = np.char.startswith(exact.columns, "chain")
    assert (abs(estimates - truth) < 1.96 * errors)[:, chain].mean() > 0.88
    assert (errors / truth)[:, chain].mean() < 0.3
    assert (abs(sampled.totals() - exact.totals()) <= 4 * sampled.errors().totals()).all()


def test_a_sample_does_not_depend_on_the_cuts(edges, monkeypatch):
    def estimate(**arguments):
        return ts.count(edges, 100, motifs="chain", sample=0.1, **arguments).overall().to_numpy()

    whole = estimate()
    assert not np.array_equal(estimate(seed=1), whole)
    monkeypatch.setattr("tmpp_scale.counting.patterns.kernel._SMALLEST_CORE", 3000)
    np.testing.assert_allclose(estimate(every=7000), whole)


def test_a_target_error_draws_more_edges_up_to_all(edges):
    loose, tight = (ts.count(edges, 60, motifs="chain", target_error=e) for e in (0.1, 0.03))
    assert 1.96 * tight.errors().totals() <= 0.03 * tight.totals()
    assert tight.errors().totals() < loose.errors().totals()
    whole = ts.count(edges[:9000], 300, motifs="chain", sample=0.5, target_error=1e-9)
    assert cells(whole) == cells(ts.count(edges[:9000], 300, motifs="chain"))
