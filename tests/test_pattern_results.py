"""All that is made from counts works with other motifs than the 36."""

import io

import numpy as np
import polars as pl
import pytest
from support import cells, random_edges, run, write_edges

import tmpp_scale as ts

EDGES = random_edges(2, 500, 14, 400)
CHOSEN = ["laundering", "back=a>b b>a"]


def test_a_store_keeps_its_motifs_and_its_definition(tmp_path):
    path, store = write_edges(tmp_path / "edges.txt", EDGES), tmp_path / "counts"
    motifs = "--motif", "cycles", "--motif", "pair=x>y y>x"
    run("count", path, "--delta", 40, *motifs, "--max-gap", 15, "-o", store)
    counts = ts.open(store)
    assert counts.columns[-3:] == ("cycle6_6", "pair_1", "pair_2")
    assert counts.store["pattern"][:][-1] == "a>b b>a"
    assert "max gap" in run("info", store).stdout
    exported = pl.read_csv(io.StringIO(run("export", store, "-").stdout))
    assert cells(exported) == cells(counts)

    held = cells(counts)[3, "cycle4_2"]
    listed = run("explain", store, 3, "cycle4_2", "--limit", 0, "--events")
    assert listed.stderr.startswith(f"{held} instances")
    assert len(ts.explain(EDGES, 3, "cycle4_2", 40, max_gap=15, limit=None)) == held
    assert len(ts.explain(store, 3, "cycle4", limit=2)) == 2


def test_asking_for_the_usual_motifs_changes_nothing():
    assert ts.count(EDGES, 9, motifs="three-edge").settings == ts.count(EDGES, 9).settings


def test_a_cluster_gives_the_same_counts(client):
    for arguments in ({}, {"sample": 0.3}, {"nodes": [1, 2]}):
        local = ts.count(EDGES, 30, motifs=CHOSEN, **arguments)
        assert cells(ts.count(EDGES, 30, motifs=CHOSEN, client=client, **arguments)) == cells(local)


def test_a_planted_ring_is_significant():
    rings = [(100 + n, 100 + (n + 1) % 4, 40 * turn + n) for turn in range(10) for n in range(4)]
    test = ts.significance(EDGES + rings, 5, motifs="cycles", replicates=19)
    assert cells(test.select("observed")) == cells(ts.count(EDGES + rings, 5, motifs="cycles"))
    assert test.totals_table().filter(motif="cycle4")["p_more"][0] == 0.05


@pytest.mark.parametrize("motifs", [CHOSEN, "four-edge"])
def test_findings_and_reports(tmp_path, motifs):
    counts = ts.count(EDGES, 25, motifs=motifs, every=100)
    profiles = counts.overall().profiles()
    np.testing.assert_allclose(profiles.to_numpy().sum(axis=1), 1)
    main = profiles.cluster(2).describe()
    meanings = dict(ts.list_motifs(motifs).select("column", "meaning").rows())
    assert main["meaning"].to_list() == [meanings[name] for name in main["position"]]
    column = profiles.unusual(1)["position"][0]
    assert (
        profiles.top(column, 1, by="count")["count"][0]
        == counts.overall().to_polars()[column].max()
    )
    ts.report(counts, tmp_path / "page.html", k=2)
    assert column in (tmp_path / "page.html").read_text()


def test_features_keep_the_motifs_for_later_edges(tmp_path):
    features = ts.features(EDGES, 100, kind="tmpp", delta=25, motifs=CHOSEN, max_gap=12)
    counts = ts.count(EDGES, 25, every=100, motifs=CHOSEN, max_gap=12)
    assert features.columns == counts.columns
    for again in (ts.features(counts), ts.features(EDGES, like=features)):
        assert again.to_polars().equals(features.to_polars())
    with pytest.raises(ts.TmppError, match="differ in `motifs`"):
        ts.features(counts, like=ts.features(EDGES, 100, kind="tmpp", delta=25))
    ts.report(ts.regrole(features, 2), tmp_path / "roles.html")
    assert "chain_" in (tmp_path / "roles.html").read_text()


def test_motifs_are_listed_and_drawn(tmp_path):
    assert "four-edge,696,2560" in run("motifs").stdout
    listed = run("motifs", "laundering", "x=" + "a>b " * 8, "--plot", tmp_path / "key.svg").stdout
    meanings = dict(pl.read_csv(io.StringIO(listed)).select("column", "meaning").rows())
    assert meanings["cycle5_4"] == "is the third go-between in a cycle of five"
    assert meanings["x_2"] == "it receives from A eight times"
    assert meanings["gather_send_2"] == (
        "passes on: it receives from A, it receives from B, then it sends to C"
    )
    assert (tmp_path / "key.svg").stat().st_size
    assert (
        ts.list_motifs("M61=a>b b>c", undirected=True)["meaning"][0] == "it meets A, then A meets B"
    )


def payments():
    """Every large payment is from 1 to 2 or from 3 to 4, so no two ever form a chain."""
    rows = [(*edge, 10 + 9000 * (edge[:2] in [(1, 2), (3, 4)])) for edge in random_edges(0, 600, 5)]
    return pl.DataFrame(rows, ["source", "target", "time", "amount"], orient="row")


@pytest.mark.parametrize("null", ["local", "times"])
@pytest.mark.parametrize("chunk", [64, 1 << 21])
def test_an_edge_keeps_its_amount_when_times_are_shuffled(monkeypatch, null, chunk):
    monkeypatch.setattr("tmpp_scale.counting.shuffled.null_models._CHUNK", chunk)
    motifs = {"large": "a>b[amount > 9000] a>b[amount > 9000]", "again": "a>b a>b"}
    test = ts.significance(payments(), 9, motifs=motifs, null=null, replicates=3)
    means = cells(test.select("mean"))
    assert {key for key in means if "large" in key[1]} == {
        (node, f"large_{2 - node % 2}") for node in (1, 2, 3, 4)
    }


def test_conditions_work_from_files_and_prepared_rows_and_a_changed_amount_is_noticed(tmp_path):
    path, motif = tmp_path / "pay.csv", "on=a>b[amount > 9000] b>c"
    payments().write_csv(path)
    counts = ts.count(path, 9, motifs=motif)
    assert counts.totals() > 0
    prepared = ts.prepare(path, output=tmp_path / "prepared", keep="amount")
    assert cells(ts.count(prepared, 9, motifs=motif)) == cells(counts)
    assert len(ts.explain(counts, 2, "on_2", limit=None)) == cells(counts)[2, "on_2"]
    assert ts.features(path, 30, kind="tmpp", delta=9, motifs=motif).columns == counts.columns
    payments().with_columns(amount=9001).write_csv(path)
    with pytest.raises(ts.TmppError, match="has changed"):
        ts.explain(counts, 2, "on_2")
    with pytest.raises(ts.TmppError, match="amout"):
        ts.count(path, 9, motifs="on=a>b[amout > 1] b>c")
