import copy
import pickle
import random
import threading
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import naive_events
import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import TOY, random_edges, stream

import tmpp_scale as ts


def in_order(seed, edges=120, nodes=6, span=100):
    """Random events, many of them on one pair."""
    rng = random.Random(seed)
    rows = random_edges(seed, edges, nodes, span)
    rows = [(*rng.sample([0, 1], 2), row[2]) if rng.random() < 0.4 else row for row in rows]
    return sorted(rows, key=lambda row: row[2])


def pushed(live, edges):
    return [live.push(*edge).tolist() for edge in edges]


def extended(live, table):
    return live.extend(table).select(live.columns).to_numpy().tolist()


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("ties", ["strict", "order"])
@pytest.mark.parametrize("seed", range(4))
def test_values_equal_brute_force_however_calls_are_split(seed, ties, undirected, tmp_path):
    rng = random.Random(seed)
    edges = in_order(seed, 280, rng.choice([3, 6, 14]), span := rng.choice([12, 100, 2000]))
    delta = span // rng.choice([4, 6, 12])
    live, found = ts.Stream(delta, ties=ties, undirected=undirected), []
    while rest := edges[len(found) : len(found) + rng.randrange(1, 40)]:
        found += rng.choice([pushed, extended])(live, rest)
        live.save(tmp_path / "stream.parquet", force=True)
        again = ts.Stream.load(tmp_path / "stream.parquet"), pickle.loads(pickle.dumps(live))
        live = rng.choice([live, live, live, copy.copy(live), *again])
    assert found == naive_events.rows(edges, delta, ties, undirected)


def book(seed):
    """Two hubs that share their leaves. Their pair is busy in spells, and is tracked in those."""
    rng, edges = random.Random(seed), []
    for number in range(260):
        ends = [rng.randrange(2), rng.randrange(2, 18)]
        if rng.random() < (0.7 if number % 80 > 45 else 0.03):
            ends = [0, 1]
        edges.append((*rng.sample(ends, 2), (number + rng.randrange(2)) // 2))
    return sorted(edges, key=lambda edge: edge[2])


@pytest.mark.parametrize("ties", ["strict", "order"])
@pytest.mark.parametrize("seed", range(4))
def test_a_peek_at_any_later_time_is_right_and_changes_nothing(seed, ties):
    rng, edges = random.Random(seed), book(seed) if seed else in_order(seed, 100, 5, 150)
    live, tracked = ts.Stream(45, ties=ties), ""
    for done, edge in enumerate(edges):
        assert live.push(*edge).tolist() == naive_events.values(edges[:done], edge, 45, ties)
        tracked += str(live._scorer._histories[0]._tables.nodes["tracked"].max())
        while rng.random() < 0.3:
            ends = rng.choices([0, 1, 0, 1, 2, 3, "new", "other"], k=2)
            peeked = (*ends, edge[2] + rng.choice([0, 0, 1, 1, 2, 2, 5, 44.5, 45, 46, 10**6]))
            expected = naive_events.values(edges[: done + 1], peeked, 45, ties)
            assert live.peek(*peeked).tolist() == expected
    assert not seed or ("1111" in tracked and "10" in tracked)


def test_several_deltas_are_side_by_side():
    edges, live = in_order(0), ts.Stream([30, 0, 5])
    expected = np.hstack([naive_events.rows(edges, delta) for delta in (30, 0, 5)])
    assert pushed(live, edges[:50]) + extended(live, edges[50:]) == expected.tolist()
    assert live.columns[::44] == ("M11_30", "M11_0", "M11_5")
    assert live.columns[-1] == "target_received_distinct_5"


def test_a_table_may_be_out_of_order_and_its_rows_are_numbered_on():
    edges, live = random_edges(1), ts.Stream(20, ties="order")
    live.push("x", "y", -100)
    table = live.extend(edges)
    assert table.columns[:5] == ["row", "source", "target", "time", "M11"]
    assert table[:, :4].rows() == [(row, *edge) for row, edge in enumerate(edges, 1)]
    assert table[:, 4:].to_numpy().tolist() == naive_events.rows(edges, 20, "order")
    assert live.extend([]).columns == table.columns


START = datetime(2024, 3, 1)
INDIA = timezone(timedelta(hours=5, minutes=30))
TIMES = {
    "floats": (lambda t: t / 10, 2),
    "floats since 1970": (lambda t: 1_700_000_000 + t / 8, 2.5),
    "tiny floats": (lambda t: float(f"{t}e-7"), 2e-6),
    "negative decimals": (lambda t: Decimal(t - 50) / 4, 5),
    "numbers as text": (lambda t: str(t / 4), 5),
    "numpy integers": (np.uint8, 20),
    "the largest integers": (lambda t: 2**63 - 100 + t, 20),
    "the whole range": (lambda t: (t - 50) * 2**57, 20 * 2**57),
    "datetimes": (lambda t: START + timedelta(milliseconds=t), "20ms"),
    "zoned": (lambda t: (START + timedelta(hours=t)).replace(tzinfo=UTC), "20h"),
    "dates": (lambda t: date(1969, 12, 1) + timedelta(t), "20d"),
    "durations": (lambda t: timedelta(minutes=t), timedelta(minutes=20)),
    "pandas": (lambda t: pd.Timestamp(START) + pd.Timedelta(t, "ns"), "20ns"),
    "numpy": (lambda t: np.datetime64(START, "ns") + np.timedelta64(t, "ns"), "20ns"),
    "iso": (lambda t: (START + timedelta(seconds=t / 2)).isoformat(), "10s"),
    "iso with offsets": (
        lambda t: (
            (START.replace(tzinfo=UTC) + timedelta(hours=t))
            .astimezone([UTC, INDIA][t % 2])
            .isoformat()
        ),
        "20h",
    ),
    "iso nanoseconds": (lambda t: f"2024-03-01 00:00:00.{t:09}", "20ns"),
}


@pytest.mark.parametrize("kind", TIMES)
def test_every_kind_of_time(kind):
    (convert, delta), edges = TIMES[kind], in_order(2, 60)
    rows, live = [(u, v, convert(time)) for u, v, time in edges], ts.Stream(delta)
    found = pushed(live, rows[:20]) + extended(live, pd.DataFrame(rows[20:40], columns=[*"uvt"]))
    assert found + pushed(copy.deepcopy(live), rows[40:]) == naive_events.rows(edges, 20)


def test_options_for_times():
    live = ts.Stream("1d", time_format="%d/%m/%Y")
    assert [live.push(1, 2, f"{day}/02/2024")[36] for day in ("01", "02", "04")] == [0, 1, 0]
    live = ts.Stream("1s", time_unit="ms")
    assert [live.push(1, 2, time)[36] for time in (0, 1000, 2001)] == [0, 1, 0]


def test_floats_lose_their_last_digits_as_they_grow_as_in_a_batch():
    edges = [(u, v, 1.01**time / 3000) for u, v, time in in_order(0, 150, 4, 2000)]
    assert pushed(ts.Stream(5), edges) == naive_events.rows(edges, 5)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (7, "7", True),
        (np.uint64(2**64 - 1), 2**64 - 1, True),
        (7.0, np.float32(7), True),
        ("7", "007", False),
        ("Jos\u00e9", "Jose\u0301", True),
        ("Ann", "ann", False),
        ("Ann@Example.org", "ann@example.org", True),
        ("0xAB", "0xab", True),
        (UUID(int=255), str(UUID(int=255)).upper(), True),
        (b"\x01", "01", True),
    ],
)
def test_ids_are_one_node_where_they_are_in_a_batch(one, other, same):
    live = ts.Stream(10)
    live.push(one, "x", 0)
    assert live.peek(other, "y", 1)[36] == same
    assert live.extend(pd.DataFrame({"u": [other], "v": "y", "t": 1}))["source_sent"].item() == same


def test_the_sides_of_a_bipartite_stream_stay_apart():
    edges, live = in_order(0), ts.Stream(20, bipartite=True)
    expected = naive_events.rows([(u, -1 - v, time) for u, v, time in edges], 20)
    assert pushed(live, edges[:50]) + extended(live, edges[50:]) == expected


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (("A", "new", 3), "at 3 is earlier than the stream's last, at 4"),
        (("A", "B", 3.999), "at 3.999 is earlier"),
        ((None, "B", 9), "source.* missing"),
        (("A", float("nan"), 9), "target.* missing"),
        (("A", "NULL", 9), "target 'NULL'"),
        (([1], "A", 9), "List"),
        (("A", "B", None), "time"),
        (("A", "B", float("nan")), "time"),
        (("A", "B", float("inf")), "time"),
        (("A", "B", 2**63), "9.2e18"),
        (("A", "B", 1e18), "rounded"),
        (("A", "B", "soon"), "time"),
        (("A", "B", START), "times are numbers, but these are dates"),
    ],
)
def test_a_refusal_changes_nothing(event, message):
    live = ts.Stream(10)
    live.extend(TOY)
    before = pickle.dumps(live)
    for call in (live.push, live.peek, lambda *row: live.extend([row])):
        with pytest.raises(ts.TmppError, match=message):
            call(*event)
    with pytest.raises(ts.TmppError, match="earlier"):
        live.extend([("A", "B", 50), ("A", "B", 3)])
    assert pickle.dumps(live) == before
    assert live.push("C", "B", 5).tolist() == naive_events.values(TOY, ("C", "B", 5), 10)


def test_the_first_event_settles_the_kind_of_time_but_a_peek_does_not():
    live = ts.Stream("1h")
    with pytest.raises(ts.TmppError, match="time_unit"):
        live.push(1, 2, 5)
    assert not live.peek(1, 2, START.replace(tzinfo=UTC)).any()
    live.push(1, 2, START)
    with pytest.raises(ts.TmppError, match="without a time zone"):
        live.push(1, 2, START.replace(tzinfo=UTC))
    with pytest.raises(ts.TmppError, match="time_format"):
        ts.Stream(1).push(1, 2, 20240131)


def test_quiet_nodes_are_forgotten_and_their_numbers_used_again():
    live, sizes = ts.Stream([3, 50]), []
    for start in range(0, 400_000, 10_000):
        time = np.arange(start, start + 9_900)
        table = live.extend({"source": time, "target": time + 1, "time": time})
        assert table["source_received_50"][1:].eq(1).all()
        assert table["target_sent_50"].sum() == 0
        pushed(live, [(f"a{n}", f"b{n}", n) for n in range(start + 9_900, start + 9_940)])
        tables = live._scorer._histories[1]._tables
        sizes.append(sum(array.nbytes for array in tables) + len(live._scorer.nodes.names))
    assert sizes[-1] == sizes[4]
    assert live.held == 51


def test_a_large_stream_sums_to_the_totals_and_survives_its_tables_being_rebuilt():
    table = stream(30_000, nodes=40).sort("time")
    values = ts.Stream(3000).extend(table)
    totals = values.select(ts.MOTIFS).sum().to_numpy().reshape(6, 6)
    np.testing.assert_array_equal(totals, ts.count(table, 3000).totals())
    # As when the events' numbers run out: the tables say that they are full.
    live, parts = ts.Stream(3000), []
    for part in table.iter_slices(7000):
        parts.append(live.extend(part))
        tables = live._scorer._histories[0]._tables
        tables.state["words_used"] = len(tables.arena)
    assert pl.concat(parts).equals(values)


def test_threads_may_share_a_stream():
    live = ts.Stream(1, ties="order")
    edges = [(n % 5, 5 + n, 0) for n in range(3000)]
    threads = [threading.Thread(target=pushed, args=(live, edges)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert live.peek(0, 1, 0)[36::4].tolist() == [1800, 600]


def test_a_file_of_the_first_format_opens():
    live = ts.Stream.load(Path(__file__).parent / "stores/stream-1.parquet")
    assert live.push("C", "B", 5).tolist() == naive_events.values(TOY, ("C", "B", 5), 10)


def test_saving_replaces_nothing_unasked_and_other_files_are_refused(tmp_path):
    live, path = ts.Stream(10), tmp_path / "stream.parquet"
    live.save(path)
    assert ts.Stream.load(path).held == 0
    live.extend(TOY)
    with pytest.raises(ts.TmppError, match="exists"):
        live.save(path)
    live.save(path, force=True)
    events, header = pl.read_parquet(path), pl.read_parquet_metadata(path)["tmpp_stream"]
    for frame, text, message in [
        (events.reverse(), header, "damaged"),
        (events, header.replace('"format": 1', '"format": 2'), "later version"),
        (events, None, "not a saved stream"),
    ]:
        frame.write_parquet(path, metadata=text and {"tmpp_stream": text})
        with pytest.raises(ts.TmppError, match=message):
            ts.Stream.load(path)
    path.write_bytes(pickle.dumps(live)[:200])
    with pytest.raises(ts.TmppError, match="cannot be read"):
        ts.Stream.load(path)
