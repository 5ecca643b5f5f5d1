"""Own events, stability, the choice of delta, and what stands out."""

from collections import Counter

import naive
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score
from support import random_edges, run, shared, stream

import tmpp_scale as ts
from benchmarks.findings_data import SCHEMES, amlsim, bitcoin, planted
from tmpp_scale.analysis.scales import suggest

DAY = 86_400


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    ts.simulate().write_parquet(folder / "edges.parquet")
    return ts.count(folder / "edges.parquet", 5, output=folder / "counts.zarr")


@pytest.mark.parametrize("settings", [{}, {"every": 20}, {"nodes": [1, 4]}], ids=str)
def test_stores_record_each_nodes_own_events(tiny_pieces, monkeypatch, settings):
    monkeypatch.setattr("tmpp_scale.counting.own_events._BLOCK", 4)
    edges = random_edges(0, 90)
    own = Counter(end for u, v, _ in edges if u != v for end in (u, v))
    counts = ts.count(edges, 9, **settings)
    assert counts.events().rows() == [(node, own[node]) for node in settings.get("nodes", range(6))]
    for node, events in counts.profiles().top("M11").select("node", "events").rows():
        assert events == own[node]
    least = counts.events()["events"].max()
    assert set(counts.select(min_events=least).nodes()) == set(
        counts.events().filter(events=least)["node"]
    )


def test_bystanders_are_left_out_and_counted(tmp_path):
    burst = [("a", "bcd"[n % 3], n) for n in range(90)] + [("x", "a", 45)]
    counts = ts.count(burst, 100, output=tmp_path / "counts")
    assert counts.profiles().of("x")["count"].sum() > 1000
    assert "Left out: 1 with" in (clusters := counts.profiles().cluster(2)).method()
    assert clusters.nodes().to_list() == [*"abcd"]
    result = run("similar", counts.path, "x")
    assert "1 nodes have fewer events" in result.stderr and len(result.stdout.splitlines()) == 5
    assert "x" in counts.profiles(min_events=0).cluster(2).nodes()


@pytest.mark.parametrize("every", [None, 150])
def test_stability_equals_counting_and_clustering_each_half(monkeypatch, every):
    monkeypatch.setattr("tmpp_scale.counting.halves._block_size", lambda *_: 25)
    edges = sorted((e for e in random_edges(1, 400, 9, 300) if e[0] != e[1]), key=lambda e: e[2])
    clusters = ts.count(edges, 12, every=every).profiles(min_events=0).cluster(3)
    keys = clusters.to_polars().select("node", "^snapshot$").rows()
    labels = []
    for half in range(2):
        own = [edge for place, edge in enumerate(edges) if place // 25 % 2 == half]
        cells = Counter()
        for triple, motif, positions in naive.instances(own, 12):
            snapshot = [(triple[-1][2] - edges[0][2]) // every] if every else []
            cells.update((node, *snapshot, f"{motif}_{at}") for node, at in positions.items())
        table = np.array([[cells[*key, column] for column in ts.COLUMNS] for key in keys])
        tree = hierarchy.linkage(np.sqrt(table / table.sum(axis=1, keepdims=True)), "ward")
        labels.append(hierarchy.fcluster(tree, 3, "maxclust"))
    assert clusters.stability().overall == pytest.approx(adjusted_rand_score(*labels))


def test_the_demos_kinds_replicate(demo, client):
    clusters = demo.profiles().cluster()
    stability = clusters.stability()
    assert clusters.k == 5 and stability.overall > 0.6 and stability.replicates
    assert stability.to_polars()["stability"].min() > 0.6
    assert "do not replicate" in clusters.cut(19).verdict
    assert demo.profiles().cluster(5).stability(client=client).overall == stability.overall
    assert run("cluster", demo.path, "-k", 5).stderr.startswith("These 5 clusters replicate")
    assert "not measured" in run("cluster", demo.path, "--no-stability").stderr


@pytest.mark.parametrize("seed", range(3))
def test_random_edges_have_no_kinds(tmp_path, seed):
    counts = ts.count(stream(30_000, seed=seed), 900)
    clusters = counts.profiles().cluster()
    assert clusters.k == 1 and clusters.stability().overall < 0.1
    assert repr(clusters).startswith("No division into clusters replicates")
    assert clusters.stability().axes.is_empty()
    assert clusters.stability().to_polars()["stability"].to_list() == [None]


def test_a_gradient_is_shown_as_an_axis_and_not_as_kinds(tmp_path):
    random = np.random.default_rng(0)
    sends = np.sort(random.lognormal(0, 0.4, 400))
    ends = {"source": sends, "target": sends[::-1]}
    edges = {name: random.choice(400, 40_000, p=rate / rate.sum()) for name, rate in ends.items()}
    counts = ts.count(pl.DataFrame(edges).with_row_index("time"), 3000)
    stability = counts.profiles().cluster().stability()
    assert not stability.replicates and stability.axes["reliability"][0] > 0.4
    page = ts.report(counts, tmp_path / "page.html").read_text("utf-8")
    assert page.index("No division") < page.index("main axes") and "Cluster 0" not in page


@pytest.mark.parametrize(("scenario", "papers"), [("scenario1", 5), ("scenario2", 3)])
def test_scales_lands_near_the_papers_deltas(scenario, papers):
    for seed in (11, 12):
        assert (
            papers / 4 <= float(ts.scales(ts.simulate(scenario, seed=seed)).suggested) <= papers * 4
        )


def test_scales_counts_a_bounded_stretch(monkeypatch):
    monkeypatch.setattr("tmpp_scale.analysis.scales._FEWEST_EDGES", 1000)
    edges = ts.simulate("scenario1")
    tried = ts.scales(edges, [30, 1])
    assert "1,000 edges from the middle" in tried.verdict
    stretch = edges.slice((len(edges) - 1000) // 2, 1000)
    assert_frame_equal(tried.to_polars(), ts.scales(stretch, [1, 30]).to_polars())


@pytest.mark.parametrize(
    ("own", "shuffled", "delta", "why"),
    [
        ([0.1, 0.3, 0.2, 0.5], [0, 0, 0, 0], "3", "(0.20) than at the delta before (0.30)"),
        ([0.1, 0.2, 0.3, 0.4], [0, 0, 0.35, 0.5], "3", "(0.30) than with shuffled times (0.35)"),
        ([0.1, 0.2, 0.3, 0.25], [0, 0, 0, 0], "4", "(0.25) than at the delta before (0.30)"),
        ([0.1, 0.2, 0.3, 0.4], [0, 0, 0, 0], "4", "grew more reliable up to it"),
    ],
)
def test_the_reason_for_a_delta_agrees_with_the_table(own, shuffled, delta, why):
    table = {"delta": [*"1234"], "nodes": [5, 95, 100, 100], "own": own, "shuffled": shuffled}
    suggested, reason = suggest(pl.DataFrame(table, strict=False))
    assert suggested == delta and "from 2 on" in reason and reason.endswith(why)


def test_a_page_says_what_its_findings_rest_on(tmp_path):
    ring = [(900 + at, 900 + (at + 1) % 3, at) for at in range(3)]
    edges = [(0, 1 + n % 9, n // 2) for n in range(400)] + ring + [(5, 5, 7)]
    page = ts.report(edges, tmp_path / "page.html", delta=5).read_text("utf-8")
    assert "403 events among 13 nodes, not counting 1 from a node to itself; 100% of them" in page
    assert "For 3 of these 10, the profile rests on under 20 events" in page
    busy = ts.report(edges, tmp_path / "busy.html", delta=5, min_events=20).read_text("utf-8")
    assert "Unusual nodes" in busy and "rests on under" not in busy


def test_one_command_leads_from_edges_to_a_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ts.simulate("scenario2").write_csv("edges.csv")
    result = run("scales", "edges.csv", "--time-unit", "m", "--plot", "scales.svg")
    assert result.stdout.startswith("delta,nodes,excess,reliability")
    run("report", "edges.csv", "--time-unit", "m", "-o", "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert result.stderr.strip().splitlines()[-1] in page and "clusters replicate" in page
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "edges.csv",
        "page.html",
        "scales.svg",
    ]
    assert "too little time" in run("scales", "edges.csv", "--until", 0, fails=True).stderr


def test_a_model_is_saved_and_applied(demo, tmp_path):
    model, table = tmp_path / "model.zarr", tmp_path / "table.parquet"
    run("cluster", demo.path, "-k", 5, "--no-stability", "--save", model, "-o", table)
    again = ts.open(model).apply(demo)
    assert_frame_equal(again.select("node", "cluster"), pl.read_parquet(table))
    ring = [(900 + at, 900 + (at + 1) % 3, 30.0 * lap + at) for lap in range(5) for at in range(3)]
    edges = ts.simulate(seed=1)
    later = ts.count(
        edges.vstack(pl.DataFrame(ring, edges.schema, orient="row")),
        [1, 5],
        output=tmp_path / "later",
    )
    run("apply", model, later.path, "-o", table, "--force")
    found = pl.read_parquet(table)
    assert (found["cluster"][:300] == again["cluster"]).mean() > 0.9
    assert found.top_k(3, by="score").sort("node").select("node", "cluster").rows() == [
        (900 + at, None) for at in range(3)
    ]
    assert (
        "differ in --ties"
        in run(
            "apply", model, ts.count(edges, 5, ties="order", output=tmp_path / "o").path, fails=True
        ).stderr
    )
    alone = demo.profiles().save(tmp_path / "unusual.zarr")
    assert_frame_equal(alone.apply(later), found.drop("cluster"))


def test_every_node_gets_a_score(demo, monkeypatch):
    monkeypatch.setattr("tmpp_scale.tables.node_table.BLOCK_ROWS", 41)
    scored = demo.profiles().unusual(None)
    assert sorted(scored["node"]) == list(range(300))
    assert_frame_equal(scored.head(10), demo.profiles().unusual())


@pytest.mark.parametrize("scheme", SCHEMES)
def test_copies_of_a_scheme_do_not_hide_each_other(scheme):
    edges, actors = planted(bitcoin(shared("data").parent)[0], scheme, laps=3, seed=7)
    top = ts.count(edges, DAY, motifs=["three-edge", "laundering"]).profiles().unusual(100)["node"]
    assert sum(bool(set(top) & set(own)) for own in actors) >= 4


@pytest.mark.parametrize(("load", "delta", "least"), [(bitcoin, DAY, 60), (amlsim, 30, 85)])
def test_bad_accounts_are_unusual(load, delta, least):
    edges, bad = load(shared("data").parent)
    assert len(bad & set(ts.count(edges, delta).profiles().unusual(100)["node"])) >= least


def test_scales_asks_for_weeks_of_slow_payments():
    assert int(ts.scales(amlsim(shared("data").parent)[0]).suggested) >= 14


@pytest.mark.parametrize("groups", [1, 3, 200])
def test_the_nearest_leafs_cluster_is_exact(monkeypatch, groups):
    from scipy.spatial.distance import cdist

    from tmpp_scale.analysis import distances

    monkeypatch.setattr(distances, "_TILE", 32)
    rng = np.random.default_rng(groups)
    leaves, points = rng.dirichlet(np.ones(9), 150), rng.dirichlet(np.ones(9), 500)
    # Single precision cannot tell these twins apart.
    leaves = np.vstack([leaves, leaves[:50] + rng.normal(0, 1e-9, (50, 9))])
    group = 2 * rng.integers(0, groups, len(leaves))
    found = distances.Groups(leaves, group)
    assert found.nearest(points).tolist() == group[cdist(points, leaves).argmin(axis=1)].tolist()
    assert not len(found.nearest(points[:0]))
