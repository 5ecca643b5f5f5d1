"""Features equal NetworkX's and plain versions, and the user's own are read or refused."""

import gzip

import naive_roles as naive
import networkx as nx
import numpy as np
import polars as pl
import pytest
import xarray
from polars.testing import assert_frame_equal
from support import random_edges, run, stream, write_edges

import tmpp_scale as ts

OWN = pl.DataFrame(
    {
        "node": ["b", "007", "7", "b"],
        "snapshot": [2, 1, 1, 1],
        "in": [1.5, 0, 3, 0],
        "$x": [0, 2, 1, 0],
    }
)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    sizes = {
        "row_sort._CELLS_PER_MERGE": 900,
        "from_edges._FEWEST_EDGES": 150,
        "graphs._BLOCK": 32,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"tmpp_scale.node_features.{name}", size)


def snapshots_of(edges, every):
    first = min(time for u, v, time in edges if u != v)
    numbers = [(time - first) // every for *_, time in edges]
    return [
        naive.digraph(edge for edge, own in zip(edges, numbers, strict=True) if own == number)
        for number in range(max(numbers) + 1)
    ]


def by_key(features):
    table = features.to_polars().drop("snapshot_start", strict=False)
    return {(node, snapshot): values for node, snapshot, *values in table.rows()}


@pytest.mark.parametrize(("seed", "nodes"), [(0, 8), (1, 30), (2, 150)])
def test_engineered_features_match_networkx(seed, nodes):
    edges = [edge for edge in random_edges(seed, 700, nodes, 60) if not 20 <= edge[2] < 30]
    graphs = snapshots_of(edges, 10)
    expected = {
        (node, number): values
        for number, graph in enumerate(graphs)
        for node, values in naive.engineered(
            graph, graphs[number - 1] if number else nx.DiGraph()
        ).items()
    }
    found = by_key(ts.features(edges, 10, scale="none"))
    assert list(found) == sorted(expected)
    np.testing.assert_allclose([*found.values()], [expected[key] for key in found], 1e-5, 1e-7)


def test_scaling_stays_within_a_snapshot():
    edges = random_edges(3, 400, 25)
    raw = ts.features(edges, 20, scale="none").to_numpy()
    np.testing.assert_allclose(
        ts.features(edges, 20, scale="max").to_numpy(), raw / raw.max(1, keepdims=True)
    )
    logs = np.log1p(raw[..., :8])
    found = ts.features(edges, 20, scale="log").to_numpy()[..., :8]
    np.testing.assert_allclose(found, logs / logs.max(1, keepdims=True), 1e-5)
    balanced, active = ts.features(edges, 20).to_numpy(), raw.any(axis=2).sum(axis=1)[:, None, None]
    spread = np.sqrt((logs**2).sum(axis=1, keepdims=True) / active)
    np.testing.assert_allclose(balanced[..., :8], logs / spread, 1e-5)
    np.testing.assert_allclose((balanced**2).sum(axis=(0, 1)), active.sum(), 1e-5)


def test_sampled_betweenness_is_seeded_and_near_the_exact_one():
    edges = random_edges(4, 1500, 400, 10)
    exact, one, again, other = (
        ts.features(edges, 10, scale="none", **options).to_polars()["betweenness"].to_numpy()
        for options in ({}, {"sources": 200}, {"sources": 200}, {"sources": 200, "seed": 1})
    )
    assert (one == again).all() and (one != other).any()
    assert np.corrcoef(exact, one)[0, 1] > 0.95
    assert one.sum() == pytest.approx(exact.sum(), rel=0.05)


@pytest.mark.parametrize(
    "graph", [nx.karate_club_graph(), nx.powerlaw_cluster_graph(150, 3, 0.4, 1)]
)
def test_refex_matches_a_plain_version(graph):
    expected = naive.refex(nx.Graph(list(graph.edges)))
    edges = [(u, v, 0) for u, v in graph.edges]
    raw, binned = (
        ts.features(edges, 1, kind="refex", scale=s).to_polars() for s in ("none", "bins")
    )
    assert set(raw.columns[3:]) == set(expected) and len(expected) > 5
    for name, values in expected.items():
        np.testing.assert_allclose(raw[name], [values[node] for node in raw["node"]], 1e-6)
        bins = naive.log_bins(values)
        assert binned[name].to_list() == [bins[node] + 1 for node in binned["node"]]


def test_linked_refex_is_that_of_the_graph_of_copies():
    edges = random_edges(5, 120, 20, 30)
    graphs, copies = snapshots_of(edges, 10), nx.Graph()
    for number, graph in enumerate(graphs):
        copies.add_edges_from(((u, number), (v, number)) for u, v in graph.edges)
    copies.add_edges_from(((node, t), (node, t + 1)) for node in range(20) for t in range(2))
    expected = naive.refex(copies)
    features = ts.features(edges, 10, kind="refex", scale="none", link_snapshots=True)
    found = by_key(features)
    assert set(found) == {(node, t) for t, graph in enumerate(graphs) for node in graph}
    assert set(features.columns) == set(expected)
    table = [[expected[name][key] for name in features.columns] for key in found]
    np.testing.assert_allclose([*found.values()], table, 1e-6)


@pytest.mark.parametrize("options", [{}, {"kind": "refex", "train": 2}, {"kind": "tmpp"}])
def test_later_edges_change_no_earlier_snapshot(options):
    edges = [(0, 1, 0), *random_edges(6, 600, 40, 40)]
    early = ts.features([edge for edge in edges if edge[2] < 30], 10, **options)
    for later in (ts.features(edges, 10, **options), ts.features(edges, like=early)):
        assert_frame_equal(later.to_polars().filter(pl.col("snapshot") < 3), early.to_polars())


def test_tmpp_features_are_the_profiles_of_the_snapshots(tmp_path):
    edges = random_edges(7, 300, 10)
    counts = ts.count(edges, [3, 5], every=20, output=tmp_path / "counts.zarr")
    expected = counts.at(5).profiles(min_count=4).to_polars()
    for source, every in ((edges, 20), (counts, None), (counts.path, None)):
        found = ts.features(source, every, kind="tmpp", delta=5, min_count=4).to_polars()
        assert_frame_equal(found, expected, check_dtypes=False)
    roots = ts.features(counts, delta=3, scale="sqrt", positionless=True).to_polars()
    np.testing.assert_allclose(np.linalg.norm(roots.drop("node", "^snapshot.*$"), axis=1), 1, 1e-6)
    assert roots.width == 3 + 36


@pytest.mark.parametrize("kind", ["engineered", "refex", "tmpp"])
def test_a_cluster_gives_the_features_of_threads(client, tmp_path, kind):
    path = write_edges(tmp_path / "e.txt", random_edges(8, 900, 30))
    flags = ("--every", 10, "--kind", kind, "--scheduler", client.scheduler.address)
    run("features", path, "-o", tmp_path / "x.zarr", *flags)
    expected = ts.features(path, 10, kind=kind).to_polars()
    assert_frame_equal(ts.open(tmp_path / "x.zarr").to_polars(), expected, check_exact=True)
    dataset = xarray.open_zarr(tmp_path / "x.zarr", consolidated=False)
    np.testing.assert_array_equal(dataset["X"], expected.drop("node", "^snapshot.*$"))


def saved_forms(folder):
    text = OWN.write_csv()
    texts = {
        "plain.csv": text,
        "excel.csv": "\ufeffMy features\r\n\r\n" + text.replace(",", ";").replace("\n", ";;\r\n"),
        "quoted.csv": OWN.write_csv(quote_style="always"),
        "spaced.txt": "# made by hand\n" + text.replace(",", "   "),
        "indexed.csv": OWN.to_pandas().to_csv(),
    }
    for name, content in texts.items():
        (folder / name).write_bytes(content.encode())
    (folder / "packed.gz").write_bytes(gzip.compress(text.encode()))
    OWN.write_parquet(folder / "own.parquet")
    return list(folder.iterdir())


def test_own_features_in_any_form(tmp_path):
    frames = [OWN, OWN.lazy(), OWN.to_pandas().set_index(["node", "snapshot"]), OWN.to_arrow()]
    for source in frames + saved_forms(tmp_path):
        features = ts.features(source, kind="table")
        assert by_key(features) == {("007", 1): [0, 2], ("7", 1): [3, 1], ("b", 2): [1.5, 0]}
        assert features.columns == ("in", "$x") and features.span == range(1, 3)


def test_an_array_survives_export_and_reading(tmp_path):
    X = naive.drifting(0)
    features = ts.features(X, output=tmp_path / "x.zarr")
    run("export", features.path, tmp_path / "x.csv")
    np.testing.assert_array_equal(ts.features(tmp_path / "x.csv", kind="table").to_numpy(), X)
    assert len(features.to_pandas()) == X.any(axis=2).sum()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,1,-2", "line 3: the feature 'f' is -2, which is negative"),
        ("b,1,inf", "line 3: the feature 'f' is inf, which is not a finite"),
        ("b,1,NaN", "line 3: the feature 'f' is nan, which is not a finite"),
        ("b,1,1e30", "line 3: .* scale it down"),
        ("b,1,", "line 3: 'f' is missing"),
        ('b,1,"1,5"', "line 3: 'f' is '1,5', which is not a number; `decimal`"),
        ("b,1,1,1", "line 3: 4 fields"),
        ("b,0.5,1", "line 3: the snapshot 0.5"),
        ("b,1700000000,1", "line 3: that makes 1,700,000,001 snapshots"),
        (",1,1", "line 3: the node '' is missing"),
        ("a,0,2", "node 'a' has several rows in snapshot 0"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "own.csv").write_text(f"node,snapshot,f\na,0,1\n{row}\n")
    with pytest.raises(ts.TmppError, match=message):
        ts.features(tmp_path / "own.csv", kind="table", output=tmp_path / "x.zarr")
    assert [path.name for path in tmp_path.iterdir()] == ["own.csv"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "give the length of a snapshot"),
        (("--every", "0.00001"), "would make 5,900,001 snapshots"),
        (("--every", "30d"), "--time-unit"),
        (("--every", 10, "--delta", 5), "--delta does not apply to --kind engineered"),
        (("--every", 10, "--scale", "bins"), "must be balanced or max or log or none"),
        (("--every", 10, "--kind", "tmpp", "--delta", 0), "raise --delta"),
        (("--kind", "table"), "no header with the columns node and snapshot"),
    ],
)
def test_bad_flags(tmp_path, flags, message):
    path = write_edges(tmp_path / "e.txt", [(0, 1, 0), (0, 1, 59), *random_edges(9)])
    assert message in run("features", path, "-o", tmp_path / "x", *flags, fails=True).stderr


def test_a_snapshot_beyond_the_budget_is_refused(monkeypatch):
    monkeypatch.undo()
    with pytest.raises(ts.TmppError, match=r"shorten `every`: that needs `memory='\d+MB"):
        ts.features(stream(900_000, nodes=50_000), 10**12, memory="455MB")


def test_only_self_loops():
    with pytest.raises(ts.TmppError, match="no edges between two different nodes"):
        ts.features([(1, 1, 0), (2, 2, 5)], 2)


def test_a_row_of_totals_is_refused_but_a_node_named_total_is_not(tmp_path):
    rows = "node,snapshot,sales\na,1,2\na,2,3\nb,2,4\n"
    (tmp_path / "summed.csv").write_text(rows + "Total,5,9\n")
    with pytest.raises(ts.TmppError, match="line 5 looks like a row of totals"):
        ts.features(tmp_path / "summed.csv", kind="table")
    (tmp_path / "named.csv").write_text(rows + "Total,2,9\n")
    assert "Total" in ts.features(tmp_path / "named.csv", kind="table").to_polars()["node"]
