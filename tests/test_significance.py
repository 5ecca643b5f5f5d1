"""Null models are uniform shuffles, and their statistics are those of the replicates."""

from collections import Counter
from itertools import permutations

import naive
import numpy as np
import polars as pl
import pytest
import xarray
from scipy import stats
from support import TOY, cells, random_edges, run, write_edges

import tmpp_scale as ts
from tmpp_scale.counting.shuffled.null_models import Shuffler
from tmpp_scale.results.significance import STATISTICS


@pytest.fixture
def replicates(monkeypatch):
    """Collects the ends of every replicate that is made."""
    made, make = [], Shuffler.make

    def record(shuffler, job, numbers):
        shuffled = make(shuffler, job, numbers)
        made.extend(ends[:].tolist() for ends in shuffled)
        return shuffled

    monkeypatch.setattr(Shuffler, "make", record)
    return made


def loop_free(seed, edges, nodes, span):
    """Independent edges, which are a draw from both null models."""
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, nodes + 1)
    ends = random.choice(nodes, (3 * edges, 2), p=weights / weights.sum())
    source, target = ends[ends[:, 0] != ends[:, 1]][:edges].T
    return pl.DataFrame(
        {"source": source, "target": target, "time": random.integers(0, span, edges)}
    )


@pytest.mark.parametrize("null", ["local", "times", "targets"])
def test_statistics_equal_brute_force(tiny_pieces, monkeypatch, replicates, null):
    monkeypatch.setattr("tmpp_scale.counting.shuffled.null_models._CHUNK", 20)
    monkeypatch.setattr("tmpp_scale.counting.shuffled.plan._MOST_PER_ROUND", 3)
    edges = sorted((e for e in random_edges(0, nodes=7) if e[0] != e[1]), key=lambda e: e[2])
    result = ts.significance(edges, [3, 8], null=null, replicates=7).at(8)
    if null == "local":
        # Each round of three makes those for the first delta, and then those for the second.
        replicates = [replicates[at] for at in (3, 4, 5, 9, 10, 11, 13)]
    assert len(replicates) == 7

    def table(stream):
        found = naive.counts(stream, 8)
        return np.array([[found.get((n, column), 0) for column in ts.COLUMNS] for n in range(7)])

    def statistics(observed, shuffled):
        more, less = (((s * shuffled >= s * observed).sum(axis=0) + 1) / 8 for s in (1, -1))
        mean, sd = shuffled.mean(axis=0), shuffled.std(axis=0, ddof=1)
        z = (observed - mean) / np.where(sd > 0, sd, 7**-0.5)
        p, tested = np.minimum(1, 2 * np.minimum(more, less)), observed + mean > 0
        q = np.ones(p.shape)
        q[tested] = stats.false_discovery_control(p[tested])
        with np.errstate(all="ignore"):
            return observed, mean, sd, z, p, more, less, observed / mean, q

    streams = ([(*e, old[2]) for e, old in zip(ends, edges, strict=True)] for ends in replicates)
    observed, shuffled = table(edges), np.array([table(stream) for stream in streams])
    for name, expected in zip(STATISTICS, statistics(observed, shuffled), strict=True):
        found = result.select(name).to_polars().drop("node")
        np.testing.assert_allclose(found.to_numpy(), expected, atol=1e-9)
    firsts = [ts.COLUMNS.index(f"{motif}_1") for motif in ts.MOTIFS]
    totals = statistics(observed.sum(axis=0)[firsts], shuffled.sum(axis=1)[:, firsts])
    np.testing.assert_allclose(result.totals_table().drop("motif").to_numpy().T, totals, atol=1e-9)


@pytest.mark.parametrize(("null", "block"), [("times", 99), ("times", 2), ("targets", 99)])
def test_every_arrangement_is_as_likely(monkeypatch, replicates, null, block):
    monkeypatch.setattr("tmpp_scale.counting.shuffled.null_models._CHUNK", block)
    pairs = [(0, 1), (1, 2), (2, 3), (3, 0)]
    ts.significance([(*pair, n) for n, pair in enumerate(pairs)], 0, null=null, replicates=400)
    possible = set(permutations(pairs))
    if null == "targets":
        moved = (tuple(enumerate(targets)) for targets in permutations(range(4)))
        possible = {ends for ends in moved if all(u != v for u, v in ends)}
    found = Counter(tuple(map(tuple, ends)) for ends in replicates)
    assert set(found) == possible
    assert stats.chisquare(list(found.values())).pvalue > 0.001


@pytest.mark.parametrize("chunk", [2, 4, 6, 99])
def test_the_local_null_keeps_edges_in_their_block(monkeypatch, replicates, chunk):
    monkeypatch.setattr("tmpp_scale.counting.shuffled.null_models._CHUNK", chunk)
    times = [-7, 3, 4, 12, 13, 21, 50]
    edges = [(n, n + 1, time) for n, time in enumerate(times)]
    ts.significance(edges, 0, block=10, replicates=300)
    found = Counter(tuple(source for source, _ in ends) for ends in replicates)
    possible = {(0, *a, *b, 6) for a in permutations([1, 2, 3]) for b in permutations([4, 5])}
    assert set(found) == possible
    assert stats.chisquare(list(found.values())).pvalue > 0.001


def test_the_local_null_allows_for_rhythms_and_uneven_nodes():
    """Each node is busiest at an hour of its own, and no event depends on another."""
    rejected = {"local": [], "times": []}
    for seed in range(12):
        random, edges = np.random.default_rng(seed), loop_free(seed, 4000, 12, 10)
        peaks = random.uniform(0, 1440, 12)[edges["source"]]
        minutes = 1440 * pl.col("time") + random.normal(peaks, 150).astype(int) % 1440
        for null, found in rejected.items():
            test = ts.significance(edges.with_columns(time=minutes), 15, null=null, replicates=39)
            found += list(test.totals_table()["p"] <= 0.05)
    assert 0.015 < np.mean(rejected["local"]) < 0.08 and np.mean(rejected["times"]) > 0.4


def test_a_block_that_changes_nothing_is_pointed_out():
    edges = [(u, v, 10 * time) for u, v, time in random_edges(0)]
    assert "longer `block`" in repr(ts.significance(edges, 50, block=5, replicates=3))


def test_targets_are_shuffled_around_a_node_that_is_in_every_edge(replicates):
    edges = [(0, 1 + n % 9, n) if n % 2 else (1 + n % 9, 0, n) for n in range(3000)]
    ts.significance(edges, 3, null="targets", replicates=2)
    ends = np.array(replicates[0])
    assert (ends[:, 0] != ends[:, 1]).all()
    assert Counter(ends[:, 1].tolist()) == Counter(target for _, target, _ in edges)


@pytest.mark.parametrize("null", ["times", "targets"])
def test_p_values_are_uniform_on_data_from_the_null(null):
    results = [
        ts.significance(loop_free(seed, 600, 8, 2000), 60, null=null, replicates=19, seed=seed)
        for seed in range(40)
    ]
    totals = np.array([result.totals_table()["p_more"] for result in results])
    busiest = np.array([result.select("p_more").to_numpy()[0] for result in results])
    for p_values in (totals, busiest):
        # Motifs are correlated, so only one from each stream makes a sample.
        one_each = p_values[np.arange(40), np.arange(40) % 36]
        assert stats.kstest(one_each - 0.025, "uniform").pvalue > 0.01
        assert 0.02 < (p_values <= 0.05).mean() < 0.08


@pytest.mark.parametrize("null", ["times", "targets"])
def test_planted_reciprocity_is_found(null):
    edges = loop_free(0, 4000, 40, 100_000)
    answered = edges.filter(pl.col("target") == 5)
    replies = answered.select(source="target", target="source", time=pl.col("time") + 2)
    result = ts.significance(
        pl.concat([edges, replies, answered.with_columns(pl.col("time") + 4)]), 10, null=null
    )
    top = result.totals_table().sort("z").row(-1, named=True)
    assert (top["motif"], top["p_more"]) == ("M51", 0.01)
    assert result.to_polars().sort("M51_2")["node"][-1] == 5


def test_only_the_seed_changes_the_result(client, tmp_path, monkeypatch):
    edges = loop_free(1, 150, 30, 40)

    def table(**options):
        return ts.significance(edges, 15, replicates=3, **options).to_polars()

    usual = table()
    assert not table(seed=1).equals(usual)
    assert table(client=client, output=tmp_path / "out").equals(usual)
    monkeypatch.setattr("tmpp_scale.counting.three_edge.memory._MEMORY_PER_EDGE", 4_000_000)
    monkeypatch.setattr("tmpp_scale.counting.three_edge.colours._NODE_SAMPLE_STEP", 1)
    assert table(memory="750MB", workers=1).equals(usual)


def test_an_interrupted_test_resumes(tmp_path, monkeypatch):
    edges = write_edges(tmp_path / "edges.txt", random_edges(0))
    usual = ts.significance(edges, 9, replicates=8).to_polars()
    monkeypatch.setattr("tmpp_scale.edges.input._SCRATCH_PER_ROW", 10**12)
    monkeypatch.setattr("tmpp_scale.counting.shuffled.plan._MOST_PER_ROUND", 2)
    mixed, mix = [], Shuffler._mix

    def fail_once(shuffler, sent, item):
        mixed.append(item[0])
        if len(mixed) == 6:
            raise RuntimeError
        return mix(shuffler, sent, item)

    monkeypatch.setattr(Shuffler, "_mix", fail_once)
    with pytest.raises(RuntimeError):
        ts.significance(edges, 9, replicates=8, output=tmp_path / "out", workers=1)
    resumed = ts.significance(edges, 9, replicates=8, output=tmp_path / "out", workers=1)
    assert mixed == [1, 2, 3, 4, 5, 6, 6, 7, 8]
    assert resumed.to_polars().equals(usual)


@pytest.mark.parametrize("edges", [[(1, 1, 1)], [(1, 2, 3)], TOY])
@pytest.mark.parametrize("undirected", [False, True])
def test_tiny_inputs_give_finite_results_and_a_report(tmp_path, edges, undirected):
    result = ts.significance(edges, 10, replicates=5, undirected=undirected)
    assert cells(result.select("observed")) == cells(ts.count(edges, 10, undirected=undirected))
    assert np.isfinite(result.to_polars().drop("node").to_numpy()).all()
    assert "use 39 or more" in ts.report(result, tmp_path / "page.html").read_text()


def test_the_commands(tmp_path):
    named = [(f"<b>{u}$", f"<b>{v}$", time) for u, v, time in random_edges(0, edges=200, span=300)]
    edges, output = write_edges(tmp_path / "edges.txt", named), tmp_path / "out.zarr"
    made = run("significance", edges, "--delta", 9, "--delta", 4, "--replicates", 39, "-o", output)
    assert "by chance" in made.stderr

    def export(*flags):
        return pl.read_csv(run("export", output, "-", *flags).stdout.encode())

    assert export().columns == ["node", "delta", *ts.COLUMNS]
    assert export("--totals", "--delta", 4).columns == ["motif", *STATISTICS]
    assert export("--statistic", "p", "--delta", 9).drop("node").to_numpy().min() >= 0.05
    assert "does not apply" in run("export", output, "-", "--profiles", fails=True).stderr
    assert xarray.open_zarr(output, consolidated=False)["null_sd"].shape == (2, 6, 104)
    run("report", output, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;" in page and "<b>0$" not in page and "about delta 9" in page
    assert ts.plots.z_scores(ts.open(output).at(9), "<b>1$").axes


@pytest.mark.parametrize(
    "options",
    [
        {"null": "nodes"},
        {"replicates": 1},
        {"replicates": 10**6},
        {"seed": -1},
        {"null": "targets", "undirected": True},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ts.TmppError, match=f"`{next(iter(options))}"):
        ts.significance(TOY, 10, **options)
