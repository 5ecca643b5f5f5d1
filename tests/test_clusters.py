import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from support import TOY, run, shared

import tmpp_scale as ts
from tmpp_scale.analysis.clustering import trees
from tmpp_scale.analysis.clustering.ward import ward


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("clusters") / "counts.zarr"
    ts.count(ts.simulate("demo"), [5, 1], every=250, output=path)
    return path


@pytest.fixture
def profiles(store):
    return ts.open(store).at(5).overall().profiles(min_count=1, min_events=0)


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr("tmpp_scale.tables.node_table.BLOCK_ROWS", 37)


def values(profiles):
    return profiles.to_polars().select(profiles.columns).to_numpy()


def sum_of_squares(points, labels):
    return sum(
        ((points[labels == c] - points[labels == c].mean(0)) ** 2).sum() for c in set(labels)
    )


@pytest.mark.parametrize("count", [2, 3, 50, 2500])
def test_the_linkage_is_scipys(count):
    points = np.random.default_rng(count).dirichlet(np.full(30, 0.1), count)
    expected = hierarchy.linkage(points, "ward")
    np.testing.assert_allclose(ward(points, np.ones(count), threads=2), expected, rtol=1e-9)


def test_points_too_close_for_single_precision_are_told_apart():
    points = np.eye(20)[np.arange(200) % 2] + 1e-6 * np.random.default_rng(0).random((200, 20))
    expected = hierarchy.linkage(points, "ward")
    np.testing.assert_allclose(ward(points, np.ones(200)), expected, rtol=1e-6)


def test_a_size_counts_as_so_many_copies():
    rng = np.random.default_rng(0)
    points, sizes = rng.random((60, 5)), rng.integers(1, 9, 60)
    expected = hierarchy.linkage(points.repeat(sizes, axis=0), "ward")[-59:, 2]
    np.testing.assert_allclose(ward(points, sizes)[:, 2], expected)


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=25))
def test_among_ties_every_merge_is_a_cheapest_one(rows):
    points = np.array(rows) / 3
    linkage = ward(points, np.ones(len(points)))
    assert hierarchy.is_valid_linkage(linkage)

    def height(a, b):
        gap = np.linalg.norm(points[a].mean(0) - points[b].mean(0))
        return gap * np.sqrt(2 * len(a) * len(b) / (len(a) + len(b)))

    members = {leaf: [leaf] for leaf in range(len(points))}
    for number, (left, right, found, _) in enumerate(linkage, len(points)):
        least = min(height(members[a], members[b]) for a in members for b in members if a < b)
        assert [found, height(members[left], members[right])] == pytest.approx([least] * 2)
        members[number] = members.pop(left) + members.pop(right)


@pytest.mark.parametrize(
    ("metric", "place"), [("euclidean", abs), ("hellinger", lambda x: (x / 2) ** 0.5)]
)
def test_cuts_centroids_and_typical_members(profiles, tiny_blocks, metric, place):
    shares, clusters = values(profiles), profiles.cluster(7, metric=metric)
    points, labels = place(shares), clusters.labels
    expected = hierarchy.linkage(points, "ward")
    np.testing.assert_allclose(clusters.linkage, expected)
    np.testing.assert_allclose(clusters.tree_table().to_numpy(), expected)
    assert adjusted_rand_score(labels, hierarchy.fcluster(expected, 7, "maxclust")) == 1
    assert (np.diff(labels[hierarchy.leaves_list(expected)]) >= 0).all()
    typical = clusters.typical(1)
    for number in range(7):
        own = np.flatnonzero(labels == number)
        np.testing.assert_allclose(clusters.centroids[number], shares[own].mean(0))
        distance = np.linalg.norm(points[own] - points[own].mean(0), axis=1)
        assert typical["distance"][number] == pytest.approx(distance.min())
        assert typical["node"][number] in own


def test_the_suggested_cut_finds_the_demo_blocks(profiles):
    clusters = profiles.cluster()
    assert clusters.k == 5
    assert adjusted_rand_score(clusters.labels, ts.Mulch.load("demo").blocks()["block"]) > 0.95


@pytest.mark.parametrize("k", [1, 2, 3, 9])
def test_the_suggested_cut_counts_kinds_of_equal_points(k):
    assert trees.suggest_k(ward(np.eye(k).repeat(20, axis=0))) == k


@pytest.mark.parametrize(("column", "k"), [("positioned", 10), ("positionless", 7)])
def test_the_mid_clusters_are_the_papers(column, k):
    expected = pl.read_csv(shared("expected/mid-clusters.csv"))
    counts = ts.count(shared("data/mid.csv"), "7d", time_unit="s", largest_scc=True)
    clusters = counts.profiles(min_events=0, positionless=column == "positionless").cluster(
        k, metric="euclidean"
    )
    assert clusters.to_polars().rows() == expected.select("node", column).rows()


@pytest.mark.parametrize(
    ("scenario", "delta", "expected"),
    [("scenario1", 5, [0.899, 0.565]), ("scenario2", 3, [0.942, 0.722])],
)
def test_the_simulation_study_is_reproduced(scenario, delta, expected):
    blocks, scores = ts.Mulch.load(scenario).blocks()["block"].to_numpy(), []
    for seed in range(100):
        counts = ts.count(ts.simulate(scenario, seed=seed), delta)
        for positionless in (False, True):
            found = (
                counts.profiles(min_count=1, positionless=positionless)
                .cluster(2, metric="euclidean")
                .to_polars()
            )
            confusion = np.histogram2d(blocks[found["node"]], found["cluster"], 2)[0]
            scores.append(confusion[linear_sum_assignment(-confusion)].sum() / len(blocks))
    np.testing.assert_allclose(np.reshape(scores, (100, 2)).mean(0), expected, atol=0.03)


def test_a_summary_is_nearly_as_tight_as_exact_ward_on_real_profiles():
    profiles = ts.count(shared("data/13_slashdot_reply.txt"), 86_400).profiles(
        min_count=10, min_events=0
    )
    points = np.sqrt(values(profiles))
    exact, summary = profiles.cluster(10), profiles.cluster(10, method="summary")
    assert "summary of" in repr(summary) and "exact" in repr(exact)
    assert sum_of_squares(points, summary.labels) < 1.05 * sum_of_squares(points, exact.labels)


def test_a_summary_assigns_every_row_however_it_is_run(store, tiny_blocks, monkeypatch):
    for name, size in {"EXACT_BY_DEFAULT": 100, "GROUPS": 60, "_SAMPLE": 200}.items():
        monkeypatch.setattr(f"tmpp_scale.analysis.clustering.clusters.{name}", size)
    profiles = ts.open(store).at(5).profiles(min_count=100, min_events=0)
    clusters, shares = profiles.cluster(5, workers=1), values(profiles)
    table = clusters.to_polars()
    assert not clusters.exact
    assert table.equals(profiles.cluster(5, workers=2, memory="1GB").to_polars())
    assert table.drop("cluster").equals(profiles.to_polars().select("node", "^snapshot.*$"))
    assert clusters.tree_table()["size"][-1] == len(table) == clusters.sizes.sum()
    means = [shares[clusters.labels == number].mean(0) for number in range(5)]
    np.testing.assert_allclose(clusters.centroids, means)
    typical = clusters.typical(3).join(table, on=["node", "snapshot"])
    assert typical["cluster"].to_list() == typical["cluster_right"].to_list()


def test_a_dask_cluster_gives_the_same_findings(profiles, client):
    here, there = (profiles.cluster(5, method="summary", client=one) for one in (None, client))
    assert there.to_polars().equals(here.to_polars())
    assert there.typical(client=client).equals(here.typical())
    assert profiles.unusual(client=client).equals(profiles.unusual())


def test_the_command_writes_its_tables_and_picture(store, profiles, tmp_path):
    table, centroids, tree, plot = (tmp_path / n for n in ("a.csv", "b.parquet", "c.csv", "d.pdf"))
    flags = ["-o", table, "--centroids", centroids, "--tree", tree, "--plot", plot]
    result = run("cluster", store, "-k", 4, "--delta", 5, "--overall", *flags)
    expected = profiles.cluster(4)
    assert pl.read_csv(table).equals(expected.to_polars())
    assert pl.read_parquet(centroids).equals(expected.centroids_table())
    assert len(pl.read_csv(tree)) == 299
    assert plot.read_bytes().startswith(b"%PDF")
    assert "300 profiles" in result.stderr and not result.stdout
    assert "--force" in run("cluster", store, "--delta", 5, "-o", table, fails=True).stderr


@pytest.mark.parametrize(
    ("edges", "delta", "flags", "message"),
    [
        ([("a", "a", 1)], 10, [], "no motif instances"),
        (TOY, 0, [], "no motif instances at delta 0"),
        (TOY, 10, [], "lower --min-events"),
        (TOY, 10, ["--min-events", 0], "lower --min-count"),
        (TOY, 10, ["--min-count", 1, "--min-events", 0, "-k", 4], "more than the 3 nodes"),
        (TOY, 10, ["--min-count", 1, "--min-events", 0, "-k", 0], "at least 1"),
        (TOY, [5, 10], [], "--delta"),
        (TOY, 10, ["--tree", "-"], "a place of its own"),
    ],
)
def test_what_cannot_be_clustered_gets_a_clear_message(tmp_path, edges, delta, flags, message):
    frame = pl.DataFrame(edges, ["source", "target", "time"], orient="row")
    ts.count(frame, delta, output=tmp_path / "out.zarr")
    assert message in run("cluster", tmp_path / "out.zarr", *flags, fails=True).stderr
