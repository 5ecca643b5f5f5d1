"""Counts of patterns equal brute force, the three-edge kernel and the known totals."""

from collections import Counter

import naive_patterns as naive
import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import cells, random_edges, shared

import tmpp_scale as ts
from tmpp_scale.analysis.evidence import pattern_search
from tmpp_scale.counting.patterns import work
from tmpp_scale.counting.per_event import plan as events_plan
from tmpp_scale.motifs.families import choose, family

TESTS = {None: None, "amount > 2": lambda row: row[3] > 2, "amount < 7": lambda row: row[3] < 7}
DENSE = random_edges(1, 400, 12, 300)


@st.composite
def patterns(draw):
    """Connected edges in any order, often with a fan among them."""
    edges, nodes = [(0, 1)], 2
    for _ in range(draw(st.integers(1, 5))):
        near = draw(st.just(0) | st.integers(0, nodes - 1))
        far = draw(st.just(nodes) | st.integers(0, nodes).filter(lambda far: far != near))  # noqa: B023
        edges.append((far, near) if draw(st.integers(0, 3)) == 0 else (near, far))
        nodes = max(nodes, far + 1)
    conditions = st.sampled_from([None, None, None, *TESTS])
    return " ".join(
        f"n{u}>n{v}" + (f"[{condition}]" if (condition := draw(conditions)) else "")
        for u, v in draw(st.permutations(edges))
    )


@st.composite
def cases(draw):
    """Edges, and the arguments of a count."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    nodes, span = draw(st.integers(3, 8)), draw(st.sampled_from([12, 40, 200]))
    ends = (nodes * rng.random((2, 34)) ** 1.5).astype(int)
    rows = np.array([*ends, rng.integers(0, span, 34), rng.integers(0, 10, 34)]).T.tolist()
    return rows, {
        "delta": span // draw(st.integers(2, 4)),
        "motifs": {f"p{n}": draw(patterns()) for n in range(draw(st.integers(1, 3)))},
        "ties": draw(st.sampled_from(["strict", "order"])),
        "undirected": draw(st.booleans()),
        "max_gap": draw(st.sampled_from([None, None, span // 8])),
        "consecutive": draw(st.integers(0, 3)) == 3,
    }


def table(rows):
    return pl.DataFrame(rows, ["source", "target", "time", "amount"], orient="row")


def for_naive(pattern):
    return [(*edge, TESTS[c]) for edge, c in zip(pattern.edges, pattern.conditions, strict=True)]


def rules(ties="strict", undirected=False, max_gap=None, consecutive=False):
    return {
        "ties": ties,
        "directed": not undirected,
        "max_gap": max_gap,
        "consecutive": consecutive,
    }


def brute_force(rows, delta, motifs, group=None, **arguments):
    expected = Counter()
    for pattern in choose(motifs, not arguments.get("undirected")):
        own = for_naive(pattern)
        expected += naive.count(rows, pattern.name, own, delta, group, **rules(**arguments))
    return dict(expected)


@pytest.fixture
def tiny_searches(monkeypatch, tiny_pieces):
    sizes = {
        "kernel._SMALLEST_CORE": 9,
        "counter._CACHED_EDGES": 3,
        "counter._STEP": 1,
        "work._PROBE_CORE": 8,
        "work._SECONDS_PER_STEP": 0.002,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"tmpp_scale.counting.patterns.{name}", size)
    # These are imported above, or they would take the shrunk step for the true one.
    for module in (work, pattern_search, events_plan):
        monkeypatch.setattr(module, "INDEX_STEP", 2)
    monkeypatch.setattr(pattern_search, "_CORE", 5)
    monkeypatch.setattr(events_plan, "_SMALLEST_CORE", 11)


@settings(max_examples=80)
@given(cases())
def test_counts_equal_brute_force(tiny_searches, case):
    rows, arguments = case
    assert cells(ts.count(table(rows), **arguments)) == brute_force(rows, **arguments)


@settings(max_examples=15)
@given(cases())
def test_an_instance_belongs_to_the_snapshot_of_its_last_edge(tiny_searches, case):
    rows, arguments = case
    counts = ts.count(table(rows), every=7, **arguments)
    first = min(time for source, target, time, _ in rows if source != target)
    expected = brute_force(rows, group=lambda last: (rows[last][2] - first) // 7, **arguments)
    assert cells(counts) == expected


@settings(max_examples=25)
@given(cases(), st.integers(0, 33))
def test_a_watch_list_and_explain_agree_with_brute_force(tiny_searches, case, row):
    rows, arguments = case
    assume(rows[row][0] != rows[row][1])
    node = rows[row][0]
    expected = {key: n for key, n in brute_force(rows, **arguments).items() if key[0] == node}
    assert cells(ts.count(table(rows), nodes=[node], **arguments)) == expected

    pattern = choose(arguments["motifs"])[0]
    own = {key: value for key, value in arguments.items() if key not in ("delta", "motifs")}
    found = naive.instances(rows, for_naive(pattern), arguments["delta"], **rules(**own))
    wanted = [
        tuple(field for edge in chosen for field in rows[edge][:3])
        for chosen, nodes in found
        if node in nodes.values()
    ]
    listed = ts.explain(table(rows), node, "p0", limit=None, **arguments)
    assert sorted(listed.select(r"^(source|target|time)_\d$").rows()) == sorted(wanted)


@settings(max_examples=25)
@given(cases())
def test_each_event_gets_the_instances_that_end_with_it(tiny_searches, monkeypatch, case):
    for name in ("kernel.CHUNK", "patterns.CHUNK", "patterns._MOST_CELLS"):
        monkeypatch.setattr(f"tmpp_scale.counting.per_event.{name}", 4)
    rows, arguments = case
    events = ts.events(table(rows), **arguments).to_polars()
    own = {key: value for key, value in arguments.items() if key not in ("delta", "motifs")}
    for pattern in choose(arguments["motifs"]):
        found = naive.instances(rows, for_naive(pattern), arguments["delta"], **rules(**own))
        lasts = Counter(chosen[-1] for chosen, _ in found)
        assert events[pattern.name].to_list() == [lasts[row] for row in range(len(rows))]
    usual = ts.events(
        table(rows), arguments["delta"], ties=own["ties"], undirected=own["undirected"]
    )
    assert events.select("^.*_distinct$").equals(usual.to_polars().select("^.*_distinct$"))


@settings(max_examples=10)
@given(cases(), st.integers(8, 28))
def test_an_update_equals_brute_force(tmp_path_factory, case, cut):
    rows, arguments = case
    rows.sort(key=lambda row: row[2])
    store = tmp_path_factory.mktemp("update") / "counts"
    ts.count(table(rows[:cut]), output=store, **arguments)
    assert cells(ts.update(store, table(rows[cut:]))) == brute_force(rows, **arguments)


@pytest.mark.parametrize("ties", ["strict", "order"])
@pytest.mark.parametrize("undirected", [False, True])
def test_the_three_edge_motifs_as_patterns_give_the_usual_columns(ties, undirected):
    usual = ts.count(DENSE, 60, ties=ties, undirected=undirected)
    searched = ts.count(DENSE, 60, ties=ties, undirected=undirected, max_gap=60)
    assert searched.to_polars().equals(usual.to_polars())
    assert searched.totals_table().equals(usual.totals_table())

    both = ts.count(DENSE, 60, ties=ties, undirected=undirected, motifs=["cycles", "three-edge"])
    cycles = ts.count(DENSE, 60, ties=ties, undirected=undirected, motifs="cycles")
    assert cells(both) == cells(usual) | cells(cycles)
    assert both.totals_table().equals(pl.concat([cycles.totals_table(), usual.totals_table()]))


@pytest.mark.parametrize("undirected", [False, True])
def test_the_families_equal_brute_force(undirected):
    rows, motifs = random_edges(3, 26, 6, 40), ["four-edge", "butterflies", "laundering"]
    counts = ts.count(rows, 20, motifs=motifs, undirected=undirected)
    assert cells(counts) == brute_force(rows, 20, motifs, undirected=undirected)


def test_long_lists_equal_brute_force():
    """Hubs take other paths: leaves are credited by ranges, and the shorter list is searched."""
    rng = np.random.default_rng(0)
    hubs = [(0, int(rng.integers(1, 9)))[:: rng.choice([1, -1])] for _ in range(75)]
    rows = [(*ends, int(rng.integers(60))) for ends in hubs] + random_edges(0, 15, 9, 60)
    motifs = ["chain", "cycle3", "gather_send", "x=a>b a>c", "y=a>b c>b b>a", "z=a>b c>a c>b"]
    for max_gap in (None, 35):
        counts = ts.count(rows, 55, motifs=motifs, max_gap=max_gap)
        assert cells(counts) == brute_force(rows, 55, motifs, max_gap=max_gap)


@pytest.mark.parametrize("name", ["CollegeMsg", "email-Eu-core-temporal", "sx-mathoverflow"])
def test_the_known_totals(name):
    known = pl.read_csv(shared("expected/pattern-totals.csv")).filter(file=f"{name}.txt.gz")
    texts = known["pattern"].unique(maintain_order=True)
    motifs = {f"p{number}": text for number, text in enumerate(texts)}
    counts = ts.count(shared(f"data/{name}.txt.gz"), [3600, 86400], motifs=motifs)
    assert counts.totals_table()["instances"].to_list() == known["instances"].to_list()


def test_two_sided_data_has_butterflies():
    rows = [(1, 1, 0), (2, 1, 1), (1, 2, 2), (2, 2, 3)]
    counts = ts.count(rows, 5, motifs="butterflies", bipartite=True)
    nodes = ["source:1", "target:1", "source:2", "target:2"]
    assert cells(counts) == {(node, f"butterfly1_{n}"): 1 for n, node in enumerate(nodes, 1)}


def test_small_tables_give_the_same_counts(monkeypatch):
    """Patterns are then counted a few at a time, and a core in halves."""
    motifs = [pattern.name for pattern in family("four-edge")[::29]]
    expected = cells(ts.count(DENSE, 20, motifs=motifs))
    for name, size in (("_MEMORY_PER_CELL", 500_000), ("_MEMORY_PER_STEP", 600_000)):
        with monkeypatch.context() as patch:
            patch.setattr(f"tmpp_scale.counting.patterns.counter.{name}", size)
            assert cells(ts.count(DENSE, 20, motifs=motifs, memory="460MB")) == expected
