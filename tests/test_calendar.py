"""Snapshots by the calendar or from an origin, against Polars' calendar and brute force."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from support import cells, random_edges, run

import tmpp_scale as ts
from tmpp_scale.edges.snapshots import Snapshots

HOUR = 3600
# A year's end, a leap day, and changes of the clocks in Berlin, New York and on Lord Howe Island.
TURNS = [(2024, 1, 1), (2024, 3, 1), (2024, 3, 10), (2024, 3, 31), (2024, 4, 7), (2024, 10, 27)]
ZONES = [None, "UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"]


def seconds(*moment):
    return int(datetime(*moment, tzinfo=UTC).timestamp())


def dated(edges, zone=None):
    table = pl.DataFrame(edges, ["source", "target", "time"], orient="row")
    return table.with_columns(time=(pl.col("time") * 10**6).cast(pl.Datetime("us", zone)))


def around_the_turns(seed):
    return [
        (u, v, seconds(*turn) + 1800 * (step - 60))
        for number, turn in enumerate(TURNS)
        for u, v, step in random_edges(seed + number, 25, 4, 150)
        if u != v
    ]


@settings(max_examples=30)
@given(
    st.integers(0, 999), st.sampled_from(ZONES), st.sampled_from(["1mo", "1q", "1y", "1d", "1w"])
)
def test_snapshots_follow_the_local_calendar_and_sum_to_the_whole(seed, zone, every):
    edges = around_the_turns(seed)
    table, origin = dated(edges, zone), "2024-06-03" if every in ("1d", "1w") else None
    times = [time for *_, time in edges]
    start_of = dict(zip(times, table["time"].dt.truncate(every), strict=True))
    expected = Counter()
    for triple, motif, positions in naive.instances(edges, 9 * HOUR):
        for node, position in positions.items():
            expected[node, start_of[triple[-1][2]], f"{motif}_{position}"] += 1
    counts = ts.count(table, "9h", every=every, origin=origin)
    found = counts.to_polars()
    assert found["snapshot_start"].dtype == table["time"].dtype
    assert cells(found.with_columns(snapshot="snapshot_start")) == expected
    summed = found.drop("snapshot", "snapshot_start").group_by("node").sum()
    assert cells(summed) == cells(counts.overall()) == naive.counts(edges, 9 * HOUR)
    assert counts.snapshots()["snapshot_start"][0] == start_of[min(times)]


@pytest.mark.parametrize(
    ("every", "origin", "zone", "first", "starts"),
    [
        ("1mo", "2023-12-31", None, (2024, 2, 5), ["01-31 00", "02-29 00", "03-31 00"]),
        ("1mo", date(2030, 1, 15), None, (2024, 2, 5), ["01-15 00", "02-15 00", "03-15 00"]),
        ("2mo", None, None, (2024, 2, 5), ["02-01 00", "04-01 00", "06-01 00"]),
        ("2q", None, None, (2024, 2, 5), ["01-01 00", "07-01 00", "01-01 00"]),
        ("1d", "2020-01-01T05:00Z", "Europe/Berlin", (2024, 3, 30, 9), ["03-30 06", "03-31 06"]),
        ("24h", "2024-03-01 06:00", "Europe/Berlin", (2024, 3, 30, 9), ["03-30 06", "03-31 07"]),
        ("1d", None, "Europe/Berlin", (2024, 3, 30, 9), ["03-30 10", "03-31 11"]),
        # Here the clocks skipped midnight on the 4th.
        (
            "1d",
            "2018-11-04",
            "America/Sao_Paulo",
            (2018, 11, 3, 9),
            ["11-03 00", "11-04 01", "11-05 00"],
        ),
    ],
)
def test_known_grids(every, origin, zone, first, starts):
    edges = dated([(0, 1, seconds(*first)), (0, 1, seconds(*first) + 9000 * HOUR)], zone)
    found = ts.count(edges, "1h", every=every, origin=origin).snapshots()["snapshot_start"]
    assert found.dt.strftime("%m-%d %H").to_list()[: len(starts)] == starts


def test_numbers_stay_numbers():
    edges = [(0, 1, 23.5), (0, 1, 41.25)]
    assert ts.count(edges, 1, every=10, origin=-0.5).snapshots().rows() == [
        (0, 19.5),
        (1, 29.5),
        (2, 39.5),
    ]
    epochs = [(0, 1, 1000 * seconds(2024, 2, 29, 23)), (0, 1, 1000 * seconds(2024, 3, 1))]
    found = ts.features(epochs, "1mo", time_unit="ms").snapshots()["snapshot_start"]
    assert found.to_list() == [1000 * seconds(2024, month, 1) for month in (2, 3)]


@pytest.fixture(scope="module")
def year():
    edges = [(u, v, seconds(2024, 1, 9) + HOUR * at) for u, v, at in random_edges(0, 900, 8, 8000)]
    return dated(edges, "Europe/Berlin")


def test_every_table_with_snapshots_has_their_starts(year, tmp_path):
    counts = ts.count(year, "5d", every="1mo")
    features, profiles = ts.features(year, "1mo"), counts.profiles()
    model = ts.regrole(counts, 2)
    tables = [
        *(result.to_polars() for result in (counts, counts.errors(), profiles, features, model)),
        *(counts.totals_table(), counts.snapshots(), model.shares(), model.node_path(1)),
        *(profiles.top("M11"), profiles.unusual(), profiles.cluster(2).typical()),
        *(model.anomalies(), model.anomalies(by_snapshot=True), model.forecast(3)),
    ]
    berlin = ZoneInfo("Europe/Berlin")
    for table in tables:
        assert table.columns.index("snapshot_start") == table.columns.index("snapshot") + 1
        for number, start in table.select("snapshot", "snapshot_start").unique().rows():
            assert start == datetime(2024 + number // 12, number % 12 + 1, 1, tzinfo=berlin)
    assert tables[-1]["snapshot"].max() == 14
    for figure in (ts.plots.timeline(counts), ts.plots.role_shares(model)):
        days = [date(1970, 1, 1) + timedelta(day) for day in figure.axes[0].get_xlim()]
        assert days == [date(2024, 1, 1), date(2025, 1, 1)]
    features.export(tmp_path / "features.csv")
    again = ts.features(tmp_path / "features.csv", kind="table")
    np.testing.assert_array_equal(again.to_numpy(), features.to_numpy())


@pytest.mark.parametrize("kind", ["engineered", "tmpp"])
@pytest.mark.parametrize(("every", "origin"), [("2mo", None), ("3w", "2024-01-01"), ("20d", None)])
def test_like_and_score_keep_the_grid(year, kind, every, origin):
    whole = ts.features(year, every, origin=origin, kind=kind)
    model, late = ts.regrole(whole, 2), year.filter(pl.col("time").dt.month() > 5)
    scored = model.score(ts.features(late, like=model))
    starts = scored.snapshots()["snapshot_start"]
    assert starts.equals(whole.snapshots()["snapshot_start"].tail(len(starts)))
    assert_frame_equal(scored.forecast(2)[-2:, 2:3], model.forecast(2)[-2:, 2:3])
    if every != "20d":
        with pytest.raises(ts.TmppError, match="not the features"):
            model.score(ts.features(late, every, origin="2024-01-10", kind=kind))


def test_a_store_gives_its_snapshots_back_and_they_extend(year):
    early = ts.count(
        year.filter(pl.col("time").dt.month() < 4), "1d", every="1w", origin="2024-01-01"
    )
    whole = ts.count(year, "1d", every="1w", origin="2024-01-01")
    extended = Snapshots.of(early.info).extended(whole.info["input"]["last_tick"])
    np.testing.assert_array_equal(extended.starts(), whole.store["snapshot_start"][:])


def test_the_commands(year, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    year.write_parquet("edges.parquet")
    run(
        "count",
        "edges.parquet",
        "--delta",
        "5d",
        "--every",
        "1q",
        "--origin",
        "2024-02-01",
        "-o",
        "c",
    )
    assert run("export", "c", "-").stdout.splitlines()[1].startswith("0,0,2023-11-01T00:00:00")
    count = cells(ts.open("c"))[0, 2, "M11_1"]
    assert len(ts.explain("c", 0, "M11_1", snapshot=2, limit=None)) == count
    assert (
        "not of 1q from 2024-01-01"
        in run("features", "c", "--origin", "2024-01-01", "-o", "x", fails=True).stderr
    )


@pytest.mark.parametrize(
    ("dates", "options", "message"),
    [
        (False, {"every": "1mo"}, "time_unit"),
        (False, {"every": "1mo", "time_unit": "d"}, "follows the calendar"),
        (False, {"every": 5, "origin": "2024-01-01"}, "plain numbers, so `origin`"),
        (True, {"every": "1d", "origin": 5}, "dates, so `origin`"),
        (True, {"every": "1d", "origin": "01/02/2024"}, "neither a number nor a date"),
        (True, {"origin": "2024-01-01"}, "needs `every`"),
        (True, {"every": "0mo"}, "above 0"),
        (True, {"every": "1.5mo"}, "1mo, 1q or 1y"),
        (True, {"every": "1M"}, "1mo, 1q or 1y"),
    ],
)
def test_bad_grids_are_refused(dates, options, message):
    edges = random_edges(0)
    with pytest.raises(ts.TmppError, match=message):
        ts.count(dated(edges) if dates else edges, 0, **options)
