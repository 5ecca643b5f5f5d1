import io

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from support import TOY, run

import tmpp_scale as ts
from tmpp_scale.edges.lookup import find_node, node_ids
from tmpp_scale.motifs.grid import DIRECTED
from tmpp_scale.motifs.wording import phrase


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    """The demo network, and a ring of three nodes that pass something round."""
    ring = [(900 + at, 900 + (at + 1) % 3, 30.0 * lap + at) for lap in range(30) for at in range(3)]
    edges = ts.simulate("demo")
    edges = pl.concat([edges, pl.DataFrame(ring, edges.schema, orient="row")])
    return ts.count(edges, 5, output=tmp_path_factory.mktemp("rankings") / "counts.zarr")


@pytest.fixture(autouse=True)
def tiny_blocks(monkeypatch):
    monkeypatch.setattr("tmpp_scale.tables.node_table.BLOCK_ROWS", 41)


def table(*arguments):
    return pl.read_csv(io.StringIO(run(*arguments).stdout))


@pytest.mark.parametrize("metric", ["euclidean", "hellinger"])
def test_similar_nodes_are_the_nearest(counts, metric):
    shares = counts.profiles().to_polars().drop("node").to_numpy()
    points = np.sqrt(shares / 2) if metric == "hellinger" else shares
    distance = cdist(points[[125]], points)[0]
    found = table("similar", counts.path, 125, "-n", 7, "--metric", metric)
    assert found["node"].to_list() == np.argsort(distance)[1:8].tolist()
    np.testing.assert_allclose(found["distance"], np.sort(distance)[1:8])


def test_top_nodes_by_count_and_by_share(counts):
    rows = counts.to_polars().with_columns(all=pl.sum_horizontal(ts.COLUMNS))
    found = table("top", counts.path, "M66_2", "-n", 5)
    assert found.select("node", "count").rows() == (
        rows.sort("M66_2", descending=True).select("node", "M66_2").head(5).rows()
    )
    share = (rows["M61_1"] + rows["M61_2"]) / rows["all"]
    found = table("top", counts.path, "M61", "--by", "share")
    np.testing.assert_allclose(found["share"], share.sort(descending=True)[:10])
    assert len(counts.profiles().top("M24_1", 1000)) == (rows["M24_1"] > 0).sum()


def test_the_ring_is_the_most_unusual(counts):
    found = table("unusual", counts.path, "-n", 3).sort("node")
    assert found.select("node", "position").rows() == [(900 + n, f"M24_{n + 1}") for n in range(3)]
    shares = counts.profiles().to_polars().drop("node").to_numpy()
    nearest = np.sort(cdist(np.sqrt(shares[-3:] / 2), np.sqrt(shares / 2)))[:, 1:31]
    usual = shares.mean(axis=0) + 0.5 / len(shares)
    evidence = 30 * (1 + shares[-3:] @ (usual @ usual / 3 / usual) ** 1.5)
    np.testing.assert_allclose(
        found["score"], nearest.mean(axis=1) * evidence / (evidence + 20), rtol=1e-5
    )


def test_one_nodes_positions(counts, tmp_path):
    found = table("profile", counts.path, 902, "--plot", tmp_path / "node.png")
    assert found.rows() == [("M24_3", 30, 1.0, phrase("M24_3", DIRECTED))]
    assert (tmp_path / "node.png").read_bytes().startswith(b"\x89PNG")


def test_nodes_without_a_profile_get_a_clear_message(counts):
    for node in ("nobody", "0125", 10**30):
        assert f"no node '{node}'" in run("similar", counts.path, node, fails=True).stderr
    edges = pl.DataFrame([*TOY, ("X", "Y", 99)], ["source", "target", "time"], orient="row")
    with pytest.raises(ts.TmppError, match="'X' is in no motif instance"):
        ts.count(edges, 10).profiles().similar("X")


def test_ids_are_found_across_chunks(monkeypatch):
    monkeypatch.setattr("tmpp_scale.edges.lookup.NODE_CHUNK", 3)
    names = sorted(["+44", "007", "7", "a", "b b", "é", "z", "東京", "=1", "'x"])
    labels = np.array(names, np.dtypes.StringDType())
    assert [find_node(labels, name) for name in names] == list(range(len(names)))
    assert [names[find_node(labels, typed)] for typed in ("'+44", "e\u0301", 7)] == [
        "+44",
        "é",
        "7",
    ]
    assert node_ids(labels, np.array([9, 0, 4, 0])).to_list() == [names[at] for at in (9, 0, 4, 0)]


def test_each_position_has_words_of_its_own():
    assert len({phrase(name, DIRECTED) for name in (*ts.COLUMNS, *ts.MOTIFS)}) == 104 + 36
    assert phrase("M61_1", DIRECTED) == "sends to the same node again and again"
    assert (
        phrase("M66_2", DIRECTED) == "collects: it receives from A twice, then it receives from B"
    )
