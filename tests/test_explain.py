import re
from collections import Counter, defaultdict

import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TOY, cells, random_edges, run, shared, write_edges

import tmpp_scale as ts
from tmpp_scale.analysis.evidence.instances import Finder

small_edges = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(-6, 12)).filter(
        lambda edge: edge[0] != edge[1]
    ),
    min_size=10,
    max_size=30,
)


def frame(edges):
    return pl.DataFrame(edges, ["source", "target", "time"], orient="row")


def triples(table):
    return Counter((row[1:4], row[4:7], row[7:10]) for row in table.rows())


def by_cell(edges, delta, ties):
    found = defaultdict(Counter)
    for triple, motif, position in naive.instances(edges, delta, ties):
        for node, place in position.items():
            found[node, f"{motif}_{place}"][triple] += 1
    return found


@pytest.fixture
def tiny_stretches(monkeypatch):
    for name, size in {
        "search._BLOCK": 7,
        "search._FEWEST_SEARCHED": 3,
        "instances._BATCH": 4,
    }.items():
        monkeypatch.setattr(f"tmpp_scale.analysis.evidence.{name}", size)


@settings(max_examples=40)
@given(small_edges, st.integers(0, 20), st.sampled_from(["strict", "order"]))
def test_every_column_finds_what_brute_force_finds(edges, delta, ties):
    edges = sorted(edges, key=lambda edge: edge[2])
    array, expected = np.array(edges), by_cell(edges, delta, ties)
    finder = Finder(array[:, :2].astype(np.uint32), array[:, 2].copy(), delta, ties == "strict")
    for column in ts.COLUMNS:
        batches = finder.find(0, column, range(len(edges)))
        found = Counter(tuple(edges[at] for at in row) for batch in batches for row in batch)
        assert found == expected[0, column]


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(3, 30), st.sampled_from(["strict", "order"]), st.randoms())
def test_explain_lists_as_many_instances_as_the_count(tiny_stretches, seed, delta, ties, rng):
    edges = random_edges(seed, edges=50, nodes=4, span=40)
    counts, expected = cells(ts.count(frame(edges), delta, ties=ties)), by_cell(edges, delta, ties)
    for node, column in rng.sample(sorted(counts), min(6, len(counts))):
        table = ts.explain(frame(edges), node, column, delta, ties=ties, limit=None)
        assert len(table) == counts[node, column]
        assert triples(table) == expected[node, column]
        assert table["time_1"].is_sorted()


def test_undirected_columns_and_whole_motifs(tiny_stretches):
    edges = frame(random_edges(1, edges=50, nodes=4))
    for counts in (
        ts.count(edges, 15, undirected=True),
        ts.count(edges, 15).select(positionless=True),
    ):
        for column, count in counts.to_polars().drop("node").row(0, named=True).items():
            assert len(ts.explain(edges, 0, column, 15, limit=None)) == count


def test_counts_find_their_own_edges_and_snapshots(tmp_path, tiny_stretches):
    path = write_edges(tmp_path / "edges.txt", random_edges(2, edges=80, nodes=4))
    counts = ts.count(
        path, [9, 3], every=20, ties="order", columns="2,1,3", output=tmp_path / "c.zarr"
    )
    for (node, snapshot, column), count in list(cells(counts.at(9)).items())[::17]:
        assert len(ts.explain(counts.path, node, column, 9, snapshot=snapshot, limit=None)) == count
    write_edges(path, random_edges(3))
    assert "has changed" in run("explain", counts.path, 0, "M11", "--delta", 9, fails=True).stderr
    path.unlink()
    assert "is gone" in run("explain", counts.path, 0, "M11", "--delta", 9, fails=True).stderr


@pytest.mark.parametrize("settings", [{}, {"sample": 0.5}, {"nodes": [0, 2]}], ids=str)
def test_any_counts_of_a_prepared_store_are_explained_exactly(tmp_path, settings):
    edges = random_edges(4, edges=80, nodes=4)
    prepared = ts.prepare(write_edges(tmp_path / "edges.txt", edges), tmp_path / "edges.zarr")
    (tmp_path / "edges.txt").unlink()
    counts = ts.count(prepared, "9s", time_unit="s", **settings)
    assert (
        triples(ts.explain(counts, 0, "M43_1", limit=None))
        == by_cell(edges, 9, "strict")[0, "M43_1"]
    )


def test_real_counts_are_explained_in_full():
    counts = ts.count(shared("data/mid.csv"), "7d", time_unit="s", largest_scc=True)
    for position, count in counts.profiles().of("USA").select("position", "count").rows()[::12]:
        assert len(ts.explain(counts, "USA", position, limit=None)) == count


def test_a_limit_stops_a_search_among_trillions():
    edges = frame([("a", "b", time) for time in range(60_000)] + [("a", "c", 30_000)])
    for node, position in [("a", "M61_1"), ("a", "M63_1"), ("b", "M41_2"), ("c", "M43_2")]:
        assert len(triples(ts.explain(edges, node, position, 10**6, limit=50))) == 50
    assert ts.explain(edges, "a", "M43_1", 10**6).height == 100
    assert ts.explain(edges, "b", "M43_2", 10**6).is_empty()


def test_the_command(tmp_path):
    path = write_edges(tmp_path / "toy.txt", TOY)
    result = run("explain", path, "C", "m33_2", "--delta", 10)
    assert result.stdout.splitlines()[1:] == ["M33_2,A,C,2,B,A,3,A,B,4,1,2,3"]
    events = run("explain", path, "A", "M41", "--delta", 10, "--events").stdout
    assert events.split() == [
        "source,target,time,instances,row",
        "A,B,1,1,0",
        "A,C,2,1,1",
        "A,B,4,1,3",
    ]
    for arguments, message in [
        (["D", "M11_1", "--delta", 10], "no node 'D'"),
        (["A", "M61_3", "--delta", 10], "M61 has M61_1, M61_2"),
        (["A", "x", "--delta", 10], "from M11_1"),
        (["A", "M61_1"], "--delta"),
        (["A", "M61_1", "--delta", 10, "--snapshot", 1], "--every"),
    ]:
        assert message in run("explain", path, *arguments, fails=True).stderr


@pytest.mark.parametrize("digest", [True, False])
@pytest.mark.parametrize("settings", [{}, {"every": 2}, {"nodes": ["A"]}], ids=str)
@pytest.mark.parametrize("edit", [("A", "B", 3), ("B", "C", 3)])
def test_an_edit_that_keeps_the_summary_is_refused(tmp_path, settings, edit, digest):
    path = write_edges(tmp_path / "toy.txt", TOY)
    counts = ts.count(path, 10, **settings)
    if not digest:
        counts.store.attrs["input"].pop("digest", None)
    assert len(ts.explain(counts, "A", "M51_1")) == 1
    write_edges(path, [*TOY[:2], edit, TOY[3]])
    with pytest.raises(ts.TmppError, match="has changed"):
        ts.explain(counts, "A", "M51_1")


def test_a_renamed_node_is_refused(tmp_path):
    counts = ts.count(path := write_edges(tmp_path / "toy.txt", TOY), 10)
    path.write_text(path.read_text().replace("C", "D"))
    with pytest.raises(ts.TmppError, match="has changed"):
        ts.explain(counts, "A", "M41_1")


@pytest.mark.parametrize("form", ["csv", "parquet", "table", "prepared"])
def test_events_join_back_to_their_rows(tmp_path, tiny_pieces, form):
    edges = random_edges(5, edges=40, nodes=4, span=30)
    payments = frame(edges + edges[:20]).with_columns(
        id=pl.format("t{}", pl.int_range(60)), amount=pl.int_range(60) * 7 % 50 + 0.25
    )
    source, wanted = tmp_path / f"payments.{form}", payments.filter(pl.col("amount") > 9)
    if form == "table":
        source = payments
    elif form == "prepared":
        ts.prepare(payments, source, keep="id,amount")
    else:
        getattr(payments, f"write_{form}")(source)
    counts = ts.count(source, 12, where="amount > 9")
    position, count = counts.profiles().of(0).row(0)[:2]
    table = ts.explain(counts, 0, position, limit=None, keep="id,amount")
    assert len(table) == table.n_unique(["row_1", "row_2", "row_3"]) == count
    assert triples(table) == by_cell([row[:3] for row in wanted.rows()], 12, "strict")[0, position]
    assert table.n_unique(table.columns[1:10]) < count
    for slot in "123":
        found = table.select(f"{name}_{slot}" for name in payments.columns)
        assert found.rows() == payments[table[f"row_{slot}"]].rows()
    events = ts.explain(counts, 0, position, limit=None, keep=["amount", "id"], events=True)
    assert events["id"].is_unique().all() and events["instances"].sum() == 3 * count
    assert events.select(payments.columns).equals(payments[events["row"]])


def test_the_memory_that_is_advised_is_enough():
    edges = frame([("a", "b", time) for time in range(140)])
    with pytest.raises(ts.TmppError, match="447,580 instances") as refusal:
        ts.explain(edges, "a", "M61_1", 999, limit=None, memory="450MB")
    advised = re.search(r"memory='(\w+)'", str(refusal.value))[1]
    assert len(ts.explain(edges, "a", "M61_1", 999, limit=None, memory=advised)) == 447_580


@pytest.mark.parametrize("position", ["M41_1", "fan_out_1"])
def test_the_advice_covers_the_largest_stretch_and_not_the_first(position):
    """Two bursts of one sender, of which the first is already too large."""
    time = np.r_[np.arange(500_000), 10**7 + np.arange(1_000_000)]
    edges = pl.DataFrame({"source": 0, "target": 1 + np.arange(len(time)) % 5, "time": time})
    edges = edges.with_columns(target=pl.when(time < 10**7).then(1).otherwise("target"))
    with pytest.raises(ts.TmppError, match="explaining this count holds") as refusal:
        ts.explain(edges, 0, position, 10**6, memory="450MB")
    advised = re.search(r"memory='([\w.]+)'", str(refusal.value))[1]
    assert len(ts.explain(edges, 0, position, 10**6, memory=advised)) == 100
