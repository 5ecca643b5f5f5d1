"""Estimates are unbiased, their errors are honest, and no run option changes them."""

import shutil
from collections import Counter
from itertools import combinations, product

import naive
import numpy as np
import polars as pl
import pytest
import xarray
from support import TOY, cells, random_edges, run, shared, write_edges

import tmpp_scale as ts
from benchmarks.sampling import bursty_stream, busiest_errors, coverage, sessions
from tmpp_scale.counting.sampled import design
from tmpp_scale.counting.sampled.errors import Moments, strata_of


@pytest.fixture(scope="module")
def stream():
    return bursty_stream(0, bursts=6000, nodes=60, tail=2.0)


@pytest.fixture(scope="module")
def exact(stream):
    return ts.count(stream, 3600)


@pytest.fixture(scope="module")
def sampled(stream, tmp_path_factory):
    output = tmp_path_factory.mktemp("sampled") / "s.zarr"
    return ts.count(stream, 3600, sample=0.3, seed=1, every=3_000_000, output=output)


def matrix(table):
    return table.to_polars().drop("node", "^snapshot.*$", "delta", strict=False).to_numpy()


def all_orders(sizes, drawn):
    """Yield an order of the windows for each set that the strata can give."""
    choices = [
        [
            [*chosen, *(n for n in range(stop - size, stop) if n not in chosen)]
            for chosen in combinations(range(stop - size, stop), count)
        ]
        for size, stop, count in zip(sizes, np.cumsum(sizes), drawn, strict=True)
    ]
    return (np.concatenate(parts) for parts in product(*choices))


@pytest.mark.parametrize("ties", ["strict", "order"])
def test_the_mean_over_all_draws_is_the_exact_count(monkeypatch, ties):
    burst = [(n % 2, 1 + n % 3, 31) for n in range(4)] + [(0, 1, 32), (1, 0, 33), (2, 0, 33)] * 3
    edges = random_edges(3, edges=100, nodes=4, span=120) + burst
    monkeypatch.setattr(design, "FEWEST_DRAWS", 9)
    monkeypatch.setattr(design, "_CORE_PER_HALO", 0.5)
    monkeypatch.setattr(design, "_MOST_WORK", 9)
    seen, take = [], design.Draw.take
    monkeypatch.setattr(design.Draw, "take", lambda *given: seen.append(take(*given)) or seen[-1])
    ts.count(edges, 4, sample=0.01, ties=ties)
    first = seen[0]
    assert (first.weights > 1).sum() > 1 and (first.weights == 1).any()

    sums, draws = Counter(), 0
    for order in all_orders(first.sizes, first.drawn):
        monkeypatch.setattr(design, "_shuffle_within", lambda *_, order=order: order)
        sums.update(cells(ts.count(edges, 4, sample=0.01, ties=ties, every=40)))
        draws += 1
    assert 10 < draws < 400
    mean = {key: total / draws for key, total in sums.items()}
    assert mean == pytest.approx(naive.snapshot_counts(edges, 4, 40, ties), rel=1e-12)


def test_the_textbook_part_of_the_variance_is_unbiased():
    counts = np.random.default_rng(0).integers(0, 50, (12, 3))
    sizes, drawn = np.array([1, 5, 6]), np.array([1, 2, 3])
    found = []
    for order in all_orders(sizes, drawn):
        draw, moments = design.Draw(order, sizes, drawn), Moments.zeros(1, 3)
        moments.fill(counts[draw.windows], np.zeros(6, int), np.arange(6), strata_of(draw))
        found.append((moments.estimates[0], moments.variances[0]))
    estimates, variances = np.swapaxes(found, 0, 1)
    np.testing.assert_allclose(estimates.mean(axis=0), counts.sum(axis=0))
    np.testing.assert_allclose(variances.mean(axis=0), estimates.var(axis=0))


def check_intervals(edges, rate):
    exact = ts.count(edges, 3600)
    samples = [ts.count(edges, 3600, sample=rate, seed=seed) for seed in range(12)]
    held = coverage(exact, samples) | busiest_errors(exact, samples)
    assert 0.9 <= held["busiest"] <= 0.99 and held["ratio"] <= 2, held
    assert min(held["totals"], held["profiled"], held["others"]) >= 0.9, held


def test_intervals_hold_and_are_narrow_on_a_shape_that_no_constant_was_fitted_to():
    check_intervals(sessions(0, bursts=20_000, nodes=200, spread=1.0), rate=0.2)


def test_intervals_hold_and_are_narrow_on_a_file_that_no_constant_was_fitted_to():
    check_intervals(shared("data/call-Reality.txt"), rate=0.1)


def test_snapshots_and_positions_add_up_and_have_honest_errors(stream, sampled):
    by_node = sampled.to_polars().drop("^snapshot.*$").group_by("node").sum().sort("node")
    overall = sampled.overall().select(min_count=1)
    np.testing.assert_allclose(by_node.drop("node").to_numpy(), matrix(overall))
    firsts = overall.to_polars().select(pl.col(r"^.*_1$").sum()).to_numpy()
    np.testing.assert_allclose(firsts.reshape(6, 6), sampled.totals())

    exact = ts.count(stream, 3600, every=3_000_000)
    samples = [ts.count(stream, 3600, sample=0.3, seed=n, every=3_000_000) for n in range(8)]
    held = coverage(exact, samples)
    assert min(held["totals"], held["profiled"], held["others"]) > 0.9
    truth, *motifs = (t.overall().select(positionless=True) for t in (exact, *samples))
    assert coverage(truth, motifs)["others"] > 0.9


def test_a_burst_is_always_drawn():
    quiet = random_edges(0, edges=20_000, nodes=200, span=1_000_000)
    edges = quiet + [(500, 501, 400_000 + n) for n in range(300)]
    for seed in range(3):
        counts = ts.count(edges, 300, sample=0.1, seed=seed)
        assert cells(counts)[500, "M61_1"] == 300 * 299 * 298 // 6


def test_nodes_with_too_little_evidence_get_no_profile(sampled):
    counts = sampled.overall()
    evidence = counts.evidence().to_polars()
    enough = evidence.filter(pl.col("evidence") >= 10)["node"]
    assert 0 < len(enough) < len(evidence)
    assert counts.profiles().to_polars()["node"].equals(enough)
    assert f"for {len(enough)} nodes, and none for {len(evidence) - len(enough)}" in repr(counts)
    assert len(counts.profiles(min_evidence=0).to_polars()) > len(enough)
    assert len(sampled.profiles().to_polars()) < len(sampled.to_polars())


def test_a_rate_of_one_is_the_exact_count(stream, exact):
    counts = ts.count(stream, 3600, sample=1, seed=5)
    assert counts.to_polars().equals(exact.to_polars())
    assert not counts.estimated
    assert not matrix(counts.errors()).any()


@pytest.mark.parametrize("edges", [TOY, [(1, 1, 1)], [(1, 2, 3)], random_edges(0)])
def test_a_stream_too_short_to_sample_is_counted_whole(edges):
    counts = ts.count(edges, 10, sample=0.1, every=7)
    assert cells(counts) == naive.snapshot_counts(edges, 10, 7)
    assert not matrix(counts.errors()).any()
    assert len(counts.profiles().to_polars()) == len(counts.to_polars())
    assert "the counts are exact" in repr(counts)


def test_only_the_seed_changes_a_sample(stream, sampled, client, tmp_path, monkeypatch):
    def same(source=stream, seed=1, **options):
        other = ts.count(source, 3600, sample=0.3, seed=seed, every=3_000_000, **options)
        pairs = (other, sampled), (other.errors(), sampled.errors())
        return all(a.to_polars().equals(b.to_polars()) for a, b in pairs)

    assert not same(seed=2)
    assert same(workers=1)
    assert same(ts.prepare(stream, tmp_path / "edges"), client=client, output=tmp_path / "c.zarr")
    monkeypatch.setattr("tmpp_scale.counting.sums.ROW_CHUNK", 16)
    monkeypatch.setattr("tmpp_scale.counting.sampled.estimates._MEMORY_PER_KEY", 100_000)
    monkeypatch.setattr("tmpp_scale.counting.sampled.estimates._CACHED_LINES", 7)
    assert same(workers=3, memory="700MB")


def test_windows_that_are_split_by_colours_give_the_same(monkeypatch):
    edges = random_edges(0, edges=1500, nodes=30, span=1500)
    monkeypatch.setattr(design, "FEWEST_DRAWS", 4)
    whole = ts.count(edges, 30, sample=0.3)
    monkeypatch.setattr("tmpp_scale.counting.three_edge.memory._MEMORY_PER_EDGE", 3_000_000)
    monkeypatch.setattr("tmpp_scale.counting.three_edge.colours._NODE_SAMPLE_STEP", 1)
    split = ts.count(edges, 30, sample=0.3, memory="750MB", workers=1)
    assert split.to_polars().equals(whole.to_polars())
    assert split.errors().to_polars().equals(whole.errors().to_polars())


def test_each_delta_is_sampled_as_if_alone(stream):
    both = ts.count(stream, [600, 3600], sample=0.2, undirected=True)
    alone = ts.count(stream, 3600, sample=0.2, undirected=True)
    assert both.at(3600).to_polars().equals(alone.to_polars())
    assert both.at(3600).errors().to_polars().equals(alone.errors().to_polars())


def test_windows_that_are_not_drawn_are_not_read(stream, tmp_path, monkeypatch):
    from tmpp_scale.io.zarr_array import ZarrArray

    prepared = ts.prepare(stream, tmp_path / "edges")
    rows, read = [], ZarrArray._read_quickly
    monkeypatch.setattr(
        ZarrArray,
        "_read_quickly",
        lambda array, at: rows.append(at.stop - at.start) or read(array, at),
    )
    ts.count(prepared, 3600, sample=0.2)
    assert 0 < sum(rows) / 2 < 0.25 * len(stream)


def test_a_prepared_store_is_plain_zarr_and_notices_damage(stream, tmp_path):
    ts.prepare(stream, tmp_path / "edges")
    stored = xarray.open_zarr(tmp_path / "edges", consolidated=False)
    kept = stream.filter(pl.col("source") != pl.col("target")).sort("time", maintain_order=True)
    np.testing.assert_array_equal(stored["time"], kept["time"])
    np.testing.assert_array_equal(stored["node"].values[stored["ends"]], kept.drop("time"))
    shutil.copy(tmp_path / "edges/zarr.json", tmp_path / "edges/time/c.0")
    with pytest.raises(ts.TmppError, match="damaged"):
        ts.count(tmp_path / "edges", 3600)


def test_a_target_error_is_met_without_counting_a_window_twice(stream, exact, monkeypatch):
    from tmpp_scale.counting.kernel import Piece

    loaded, load = [], Piece.load
    monkeypatch.setattr(Piece, "load", lambda *given: loaded.append(given[0]) or load(*given))
    counts = ts.count(stream, 3600, target_error=0.02)
    (facts,) = counts.info["sampling"]
    assert design.FEWEST_DRAWS * 2 < facts["drawn"] < facts["windows"]
    assert len(loaded) == len(set(loaded)) == facts["drawn"]
    assert 1.96 * counts.errors().totals().sum() <= 0.02 * counts.totals().sum()
    assert abs(counts.totals() - exact.totals()).sum() <= 0.02 * exact.totals().sum()


def test_a_target_out_of_reach_ends_in_the_exact_counts():
    edges = random_edges(0, edges=2000, span=4000)
    assert cells(ts.count(edges, 5, target_error=1e-9)) == cells(ts.count(edges, 5))


def test_exports_say_that_counts_are_estimates(sampled, tmp_path):
    def export(*flags):
        result = run("export", sampled.path, "-", *flags)
        return pl.read_csv(result.stdout.encode()), result.stderr

    counts, notice = export()
    assert "estimates" in notice
    errors, _ = export("--errors")
    assert errors.columns == counts.columns
    assert errors.select("node", "snapshot").equals(counts.select("node", "snapshot"))
    assert errors.drop("node", "^snapshot.*$").to_numpy().min() > 0
    assert export("--evidence", "--overall")[0].columns == ["node", "evidence"]
    assert export("--errors", "--totals", "--overall")[0].shape == (36, 2)
    assert "evidence below 10" in export("--profiles")[1]
    assert len(export("--profiles", "--min-evidence", 0)[0]) == len(counts)
    sampled.profiles().export(tmp_path / "profiles.parquet")
    assert pl.read_parquet_metadata(tmp_path / "profiles.parquet")["tmpp_estimated"] == "true"
    assert "estimated totals" in run("info", sampled.path).stdout
    assert (
        "does not apply"
        in run("export", sampled.path, "-", "--errors", "--profiles", fails=True).stderr
    )
    stored = xarray.open_zarr(sampled.path, consolidated=False)
    assert stored["errors"].dims == stored["counts"].dims


@pytest.mark.parametrize(
    "flags",
    [
        ("--sample", 0),
        ("--sample", 1.5),
        ("--sample", -0.1),
        ("--sample", "nan"),
        ("--target-error", 0),
        ("--target-error", 5),
        ("--seed", 1),
        ("--seed", -1, "--sample", 0.5),
        ("--nodes", "list.txt", "--sample", 0.5),
    ],
)
def test_bad_settings_are_refused(tmp_path, flags):
    edges = write_edges(tmp_path / "edges.txt", TOY)
    result = run("count", edges, "--delta", 10, "-o", tmp_path / "out.zarr", *flags, fails=True)
    assert flags[0] in result.stderr
    assert not (tmp_path / "out.zarr").exists()
