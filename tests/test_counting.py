"""Counts equal brute force, however the work is cut."""

from math import comb

import naive
import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TOY, cells, random_edges

import tmpp_scale as ts


@st.composite
def graphs(draw):
    node = st.integers(0, draw(st.integers(1, 7)))
    time = st.integers(-3, draw(st.sampled_from([2, 20, 200])))
    size = draw(st.integers(1, 45))
    return draw(st.lists(st.tuples(node, node, time), min_size=size, max_size=size))


deltas = st.sampled_from([0, 1, 3, 10, 50, 10**30])
tie_rules = st.sampled_from(["strict", "order"])


@settings(max_examples=200)
@given(graphs(), deltas, tie_rules)
def test_equals_brute_force(edges, delta, ties):
    assert cells(ts.count(edges, delta, ties=ties)) == naive.counts(edges, delta, ties)


@given(graphs(), deltas, tie_rules, st.integers(1, 4))
def test_cuts_and_workers_change_nothing(tiny_pieces, edges, delta, ties, workers):
    counts = ts.count(edges, delta, ties=ties, workers=workers)
    assert cells(counts) == naive.counts(edges, delta, ties)


@pytest.mark.parametrize("ties", ["strict", "order"])
@pytest.mark.parametrize("delta", [15, 40, 1000])
@pytest.mark.parametrize("costs", [(4_000_000, 0), (1, 36_000_000)], ids=["edges", "nodes"])
@pytest.mark.parametrize("hub", [False, True])
def test_crowded_windows_change_nothing(tiny_pieces, monkeypatch, hub, costs, delta, ties):
    from tmpp_scale.counting.three_edge import colours, memory

    monkeypatch.setattr(memory, "_MEMORY_PER_EDGE", costs[0])
    monkeypatch.setattr(memory, "_MEMORY_PER_NODE", costs[1])
    monkeypatch.setattr(memory, "_FILTERED_PER_EDGE", 10**9)
    monkeypatch.setattr(colours, "_NODE_SAMPLE_STEP", 1)
    used = []
    colour_sets = colours.colour_sets
    monkeypatch.setattr(colours, "colour_sets", lambda c: used.append(c) or colour_sets(c))
    edges = random_edges(delta, edges=130, nodes=40, span=40)
    edges = [(0 if hub and n % 3 else u, v, time) for n, (u, v, time) in enumerate(edges)]
    counts = ts.count(edges, delta, ties=ties, every=13, memory="750MB", workers=1)
    assert used or delta < 1000
    assert cells(counts) == naive.snapshot_counts(edges, delta, 13, ties)
    assert counts.totals().sum() == sum(1 for _ in naive.instances(edges, delta, ties))


@given(graphs(), deltas, st.sampled_from([1, 2.5, 7, 1000]), tie_rules)
def test_snapshots_equal_brute_force(tiny_pieces, edges, delta, every, ties):
    counts = ts.count(edges, delta, every=every, ties=ties)
    assert cells(counts) == naive.snapshot_counts(edges, delta, every, ties)
    assert cells(counts.overall()) == naive.counts(edges, delta, ties)


def test_later_edges_leave_earlier_snapshots_alone():
    edges = [(0, 1, 0), *random_edges(1, edges=200, span=100)]
    early = cells(ts.count([edge for edge in edges if edge[2] < 60], 10, every=20))
    whole = cells(ts.count(edges, 10, every=20))
    assert early
    assert early == {key: value for key, value in whole.items() if key[1] < 3}


def test_empty_snapshots_stay_on_the_axis():
    edges = [("a", "b", start + step) for start in (-5, 0, 100) for step in range(3)]
    counts = ts.count(edges, 10, every=10)
    assert counts.snapshots()["snapshot_start"].to_list() == list(range(-5, 100, 10))
    assert counts.totals_table().filter(motif="M61")["instances"].to_list() == [20, *[0] * 9, 1]


def test_several_deltas():
    edges = random_edges(2)
    counts = ts.count(edges, [2, 9], every=20)
    for delta in (2, 9):
        assert cells(counts.at(delta)) == naive.snapshot_counts(edges, delta, 20)
    assert counts.to_polars().columns[:5] == [
        "node",
        "snapshot",
        "snapshot_start",
        "delta",
        "M11_1",
    ]
    with pytest.raises(ts.TmppError, match="choose one"):
        counts.totals()
    with pytest.raises(ts.TmppError, match="only at 2, 9"):
        counts.at(3)


@given(graphs(), deltas, st.randoms())
def test_undirected_ignores_how_ends_are_written(edges, delta, rng):
    flipped = [(u, v, t) if rng.random() < 0.5 else (v, u, t) for u, v, t in edges]
    counts = ts.count(flipped, delta, undirected=True)
    assert cells(counts) == naive.undirected_counts(edges, delta)
    assert counts.totals().sum() == sum(1 for _ in naive.instances(edges, delta))


@given(graphs())
def test_largest_component_matches_networkx(edges):
    graph = nx.DiGraph(edge[:2] for edge in edges)
    nodes = min(nx.strongly_connected_components(graph), key=lambda c: (-len(c), min(c)))
    inside = [edge for edge in edges if {*edge[:2]} <= nodes]
    assert cells(ts.count(edges, 20, largest_scc=True)) == naive.counts(inside, 20)


def test_toy_graph_of_the_paper():
    expected = {
        "A": "M33_1 M41_1 M42_1 M51_1",
        "B": "M33_3 M41_2 M42_2 M51_2",
        "C": "M33_2 M41_3 M42_3",
    }
    assert cells(ts.count(TOY, 10)) == {
        (node, column): 1 for node, columns in expected.items() for column in columns.split()
    }


def test_profiles_positionless_and_min_count():
    counts = ts.count([*TOY, ("D", "E", 1)], 10)
    assert counts.to_polars()["node"].to_list() == list("ABCDE")
    assert counts.select(min_count=4).to_polars()["node"].to_list() == list("AB")
    profiles = counts.profiles(positionless=True)
    assert profiles.to_polars().columns == ["node", *ts.MOTIFS]
    assert cells(profiles)["C", "M41"] == 1 / 3
    assert counts.profiles().to_polars().drop("node").sum_horizontal().to_list() == [1, 1, 1]


def test_every_position_sums_to_its_motifs_total():
    counts = ts.count(random_edges(3, edges=3000, nodes=30, span=2000), 50)
    totals = dict(zip(ts.MOTIFS, counts.totals().ravel(), strict=True))
    assert min(totals.values()) > 0
    for column in ts.COLUMNS:
        assert counts.to_polars()[column].sum() == totals[column[:3]]


@pytest.mark.parametrize(
    ("rows", "delta", "ties", "expected"),
    [
        ("a a 1;a b 2;a a 3;a b 4;a b 5", 10, "strict", {"M61": 1}),
        ("a b 1;a b 1;a b 2;a b 3", 10, "strict", {"M61": 2}),
        ("a b 1;a b 1;a b 2;a b 3", 10, "order", {"M61": 4}),
        ("a b 1;b c 1;c a 1", 10, "strict", {}),
        ("a b 1;b c 1;c a 1", 10, "order", {"M24": 1}),
        ("a b 0;a b 5;a b 10", 10, "strict", {"M61": 1}),
        ("a b 0;a b 5;a b 10", 9, "strict", {}),
        ("a b 0;a b 5;a b 10", 0, "strict", {}),
        ("a b 3;c a 1;b c 2", 10, "strict", {"M35": 1}),
        ("a a 1;b b 2", 10, "strict", {}),
        ("a b 0.1;a b 0.2;a b 0.4", 0.3, "strict", {"M61": 1}),
        (f"a b {-(2**63)};a b 0;a b {2**63 - 1}", 2**64 - 1, "strict", {"M61": 1}),
        (f"a b {-(2**63)};a b 0;a b {2**63 - 1}", 2**64 - 2, "strict", {}),
    ],
)
def test_small_cases(tmp_path, rows, delta, ties, expected):
    (tmp_path / "edges").write_text(rows.replace(";", "\n"))
    totals = dict(ts.count(tmp_path / "edges", delta, ties=ties).totals_table().rows())
    assert {motif: total for motif, total in totals.items() if total} == expected


def one_pair(edges):
    return pl.DataFrame({"time": np.arange(edges)}).with_columns(source=1, target=2)


@pytest.mark.parametrize("edges", [2346, 3000, 3_810_779])
def test_large_counts_are_exact(edges):
    expected = comb(edges, 3)
    assert cells(ts.count(one_pair(edges), 10**7)) == {
        (1, "M61_1"): expected,
        (2, "M61_2"): expected,
    }


def test_counts_past_int64_are_refused(tmp_path):
    with pytest.raises(ts.TmppError, match="more than a 64-bit count holds"):
        ts.count(one_pair(3_810_780), 10**7, output=tmp_path / "out.zarr")
    assert not list(tmp_path.iterdir())


def test_a_pair_that_cannot_fit_says_what_is_needed():
    with pytest.raises(ts.TmppError, match=r"needs `memory='\d"):
        ts.count(one_pair(2_000_000), 10**7, memory="500MB")


def spy(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or function(*a, **k))
    return calls


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("ties", ["strict", "order"])
@pytest.mark.parametrize("delta", [30, 1000])
def test_hubs_with_more_leaves_than_fit_need_no_colours(monkeypatch, delta, ties, workers):
    from tmpp_scale.counting.three_edge import colours, counter, memory

    monkeypatch.setattr(memory, "_MEMORY_PER_NODE", 50_000_000)
    monkeypatch.setattr(counter, "_SINKS", 2)
    monkeypatch.setattr("tmpp_scale.counting.by_snapshot._SMALL_WINDOW", 0)
    sweeps = spy(monkeypatch, counter.Counter, "_by_leaves")
    coloured = spy(monkeypatch, colours, "colour_sets")
    edges = [
        (n % 2, v, time) if u % 2 else (v, n % 2, time)
        for n, (u, v, time) in enumerate(random_edges(delta, edges=130, nodes=36, span=60))
    ]
    counts = ts.count(edges, delta, ties=ties, every=25, memory="1GB", workers=workers)
    assert sweeps and not coloured
    assert cells(counts) == naive.snapshot_counts(edges, delta, 25, ties)
    assert counts.totals().sum() == sum(1 for _ in naive.instances(edges, delta, ties))


@pytest.mark.parametrize("ties", ["strict", "order"])
@pytest.mark.parametrize("delta", [25, 1000])
@pytest.mark.parametrize("planted", [0, 3])
def test_sparse_crowded_windows_need_no_colours(tiny_pieces, monkeypatch, planted, delta, ties):
    from tmpp_scale.counting.three_edge import colours, crowded, memory

    monkeypatch.setattr(memory, "_MEMORY_PER_EDGE", 4_000_000)
    filtered, coloured = (
        spy(monkeypatch, crowded, "in_triangles"),
        spy(monkeypatch, colours, "colour_sets"),
    )
    two_sides = [(2 * u, 2 * v + 1, t) for u, v, t in random_edges(delta, 150, nodes=40, span=40)]
    edges = two_sides + [(u + 1, v + 1, t) for u, v, t in random_edges(1, 8 * planted, 4, 40)]
    counts = ts.count(edges, delta, ties=ties, every=13, memory="750MB", workers=1)
    assert filtered and not coloured
    assert cells(counts) == naive.snapshot_counts(edges, delta, 13, ties)


@pytest.mark.parametrize(("delta", "split"), [(1, False), (25, True), (1000, True)])
def test_long_halos_on_many_nodes_are_split_in_any_memory(monkeypatch, tiny_pieces, delta, split):
    from tmpp_scale.counting.three_edge import kernel

    monkeypatch.setattr(kernel, "_MANY_NODES", 5)
    monkeypatch.setattr(kernel, "_LONG_HALO", 40)
    crowded, edges = spy(monkeypatch, kernel, "split_by_colours"), random_edges(3, 150, 14, 40)
    assert cells(ts.count(edges, delta, memory="4GB")) == naive.counts(edges, delta)
    assert bool(crowded) == split


@pytest.mark.parametrize(("shape", "shared"), [("hub", False), ("clique", True)])
def test_threads_are_given_up_only_if_that_saves_as_many_colours(shape, shared):
    from benchmarks.workloads import hard_shape
    from tmpp_scale.counting.three_edge import colours, memory, shapes
    from tmpp_scale.runtime.budget import MB, Budget

    ends = hard_shape(shape, 2 * 10**6).drop("time").to_numpy(order="c").astype(np.uint32)
    counts, budget = colours.BucketCounts.take(ends, 0), Budget(700 * MB, 2, 123 * MB)
    _, size = memory.choose_colours(counts, shapes.Shapes.ALL, budget)
    assert (size <= budget.task) == shared
    assert size <= budget.alone().task


def test_idle_threads_help_with_a_large_window(monkeypatch):
    from tmpp_scale.counting.three_edge import counter

    monkeypatch.setattr(counter, "_FEWEST_SHARED", 0)
    pieces, edges = spy(monkeypatch, counter, "count_piece"), random_edges(0, 120, 12)
    assert cells(ts.count(edges, 1000, workers=3, memory="2GB")) == naive.counts(edges, 1000)
    assert pieces[0][-1] == 3


def test_small_replicates_are_counted_side_by_side(monkeypatch):
    from tmpp_scale.counting import partials

    reserved = spy(monkeypatch, partials, "run_growing")
    ts.significance(random_edges(0, 120, 12), 9, replicates=4, workers=2, memory="2GB")
    assert [needed <= budget.task for budget, _, needed, _ in reserved[1:]] == [True] * 4
