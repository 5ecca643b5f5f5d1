"""A watch list's counts equal brute force, from a part of the edges."""

import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TOY, cells, random_edges, run, write_edges

import tmpp_scale as ts

NAMED = [(u.replace("A", "Smith, J"), v.replace("A", "Smith, J"), time) for u, v, time in TOY]


def only(counts, nodes):
    return {key: count for key, count in counts.items() if key[0] in nodes}


@given(
    st.integers(0, 1000),
    st.sets(st.integers(0, 11), max_size=3),
    st.sampled_from([0, 2, 6, 20, 10**30]),
    st.sampled_from(["strict", "order"]),
    st.sampled_from([1, 22]),
)
def test_equals_brute_force(tiny_pieces, monkeypatch, seed, nodes, delta, ties, slot_bits):
    monkeypatch.setattr("tmpp_scale.counting.three_edge.kernel._MOST_SLOT_BITS", slot_bits)
    edges = random_edges(seed, edges=50, nodes=4 + seed % 8, span=30)
    nodes |= {edges[0][0]}
    counts = ts.count(edges, delta, nodes=nodes, ties=ties, every=11)
    assert cells(counts) == only(naive.snapshot_counts(edges, delta, 11, ties), nodes)


def test_only_edges_near_the_list_reach_the_kernel(monkeypatch):
    from tmpp_scale.counting.three_edge.counter import Counter

    edges = random_edges(0, edges=5000, nodes=100, span=5000)
    expected = only(cells(ts.count(edges, 50)), {7})
    sizes, count = [], Counter.count
    monkeypatch.setattr(
        Counter, "count", lambda *given: sizes.append(len(given[1])) or count(*given)
    )
    assert cells(ts.count(edges, 50, nodes=[7])) == expected != {}
    assert sum(sizes) < 500


def test_a_prepared_store_on_a_cluster(client, tmp_path):
    edges = [(f"n{u}", f"n{v}", time) for u, v, time in random_edges(1, edges=80)]
    prepared = ts.prepare(edges, tmp_path / "edges")
    counts = ts.count(prepared, [3, 9], nodes=["n4", "n1"], client=client, output=tmp_path / "out")
    assert cells(counts.at(9)) == only(naive.counts(edges, 9), {"n1", "n4"})
    assert counts.at(9).profiles().to_polars()["node"].to_list() == ["n1", "n4"]


@pytest.mark.parametrize(
    "text",
    [
        "Smith, J\nC\n",
        "\ufeffnode\r\nC \r\n\r\nSmith, J\r\nC",
        '# suspects\n"Smith, J"\nC\n',
        'score,node\n1,"Smith, J"\n2,C\n,\n',
        "Suspects\nID;note\nSmith, J;x\nC;\n",
        "Smith, J;;\nC;;\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    counts = ts.count(NAMED, 10, nodes=tmp_path / "list.csv")
    assert cells(counts) == only(naive.counts(NAMED, 10), {"Smith, J", "C"})
    assert counts.info["absent"] == []


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_exported_table_is_a_watch_list(tmp_path, suffix):
    whole = ts.count([(f"@{u}", f"@{v}", time) for u, v, time in TOY], 10)
    whole.export(table := tmp_path / f"table{suffix}")
    again = ts.count([(f"@{u}", f"@{v}", time) for u, v, time in TOY], 10, nodes=table)
    assert again.to_polars().equals(whole.to_polars())
    assert again.info["absent"] == []


@pytest.mark.parametrize(
    "nodes", [[2], ["2"], np.array([2.0]), pl.Series([2, None]), range(2, 3), 2]
)
def test_ids_of_any_type(nodes):
    assert ts.count(random_edges(0), 10, nodes=nodes).to_polars()["node"].to_list() == [2]


def test_ids_that_no_node_has_are_named():
    counts = ts.count(random_edges(0), 10, nodes=["2", "003", "99"])
    assert counts.to_polars()["node"].to_list() == [2]
    assert "'003', '99'" in repr(counts)


def test_there_are_no_totals(tmp_path):
    edges, output = write_edges(tmp_path / "edges.txt", TOY), tmp_path / "out.zarr"
    (tmp_path / "list.txt").write_text("B\n")
    run("count", edges, "--delta", 10, "--nodes", tmp_path / "list.txt", "-o", output)
    assert "1 watched" in run("info", output).stdout
    assert "no totals" in run("export", output, "-", "--totals", fails=True).stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "no such file"),
        (b"\n", "has no ids"),
        (b"X\nY\n", "none of the ids"),
        (b"A,1\nB,2\n", "a column named node"),
        (b'A\n"B\n', "line 2"),
        ("A\nMüller\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_lists_are_refused(tmp_path, data, cause):
    if data is not None:
        (tmp_path / "list.txt").write_bytes(data)
    with pytest.raises(ts.TmppError, match=cause):
        ts.count(TOY, 10, nodes=tmp_path / "list.txt")


def test_windows_too_large_for_a_task(monkeypatch):
    edges = random_edges(2, edges=130, nodes=30, span=40)
    monkeypatch.setattr("tmpp_scale.counting.three_edge.memory._MEMORY_PER_EDGE", 4_000_000)
    monkeypatch.setattr("tmpp_scale.counting.three_edge.colours._NODE_SAMPLE_STEP", 1)
    counts = ts.count(edges, 30, nodes=[3, 4], memory="750MB", workers=1)
    assert cells(counts) == only(naive.counts(edges, 30), {3, 4})
