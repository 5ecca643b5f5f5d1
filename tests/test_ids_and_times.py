"""Ids stay as written, and times are exact."""

import csv
from datetime import date, datetime, timedelta

import polars as pl
import pytest
from support import cells, run

import tmpp_scale as ts

ODD_IDS = [
    *("7", "007", "+7", "-7", "0", "-0", "7.0", "1e5", "100000", "2000000000"),
    *("12345678901234567890", "12345678901234567891", "xAB", "xab", "NA", "None"),
    *("#python", "%x", "Zoë", "北京", "a b", "a,b", 'say "hi"', "=1+1", "@me", "<b>"),
]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def test_ids_survive_to_the_export(tmp_path):
    rows = [(name, "hub", 100 * n + step) for n, name in enumerate(ODD_IDS) for step in range(3)]
    run("count", write_csv(tmp_path / "e.csv", rows), "--delta", 10, "-o", tmp_path / "out")
    run("export", tmp_path / "out", tmp_path / "out.parquet")
    expected = {(name, "M61_1"): 1 for name in ODD_IDS} | {("hub", "M61_2"): len(ODD_IDS)}
    assert cells(pl.read_parquet(tmp_path / "out.parquet")) == expected

    exported = {
        row[0] for row in csv.reader(run("export", tmp_path / "out", "-").stdout.split("\n")) if row
    }
    formulas = {"+7", "-7", "-0", "=1+1", "@me"}
    assert exported == {"node", "hub", *(f"'{x}" if x in formulas else x for x in ODD_IDS)}


@pytest.mark.parametrize("odd", ["007", "+7", "-0", "00", "7.0", "7e0", "9" * 20])
@pytest.mark.parametrize(
    "line", ["{} 7 5\n", "7 {} 5\n", " {}  7 5\n", "7,{},5\n", "7, {},5\n", "{},7,5\n"]
)
@pytest.mark.parametrize("rows_above", [0, 5000])
def test_one_odd_id_among_integers_stays_apart(tmp_path, odd, line, rows_above):
    path = tmp_path / "edges.txt"
    plain = "0,7,1\n" if "," in line else "0 7 1\n"
    path.write_text(plain * rows_above + line.format(odd) + plain * 2)
    assert set(ts.count(path, 1).to_polars()["node"]) == {"0", "7", odd}


def test_large_integer_ids_stay_integers(tiny_pieces):
    ids = [-(2**63), -1, 0, 2_000_000_000, 2**63 - 1]
    edges = [(u, v, 0) for u in ids for v in ids]
    assert ts.count(edges, 1).to_polars()["node"].to_list() == ids


def test_ids_that_look_the_same_are_one_node():
    edges = [("Zo\u00eb L", "x", 1), ("Zoe\u0308 L", "x", 2), ("Zo\u00eb\u00a0L", "x", 3)]
    assert cells(ts.count(edges, 10)) == {("Zo\u00eb L", "M61_1"): 1, ("x", "M61_2"): 1}


def test_ids_that_tools_have_damaged_are_refused(tmp_path):
    with pytest.raises(ts.TmppError, match="missing or damaged id"):
        ts.count(write_csv(tmp_path / "e.csv", [("a", "b", 1), ("1.23457E+19", "b", 2)]), 10)
    with pytest.raises(ts.TmppError, match="too large to be exact"):
        ts.count([(1.0, 2.0**60, 1)], 10)


# Three times, the delta that just holds them, and one that just does not.
NANO = 1_700_000_000_000_000_000
SPANS = {
    "nanosecond epochs": ([NANO + 1, NANO + 2, NANO + 3], 2, 1),
    "decimals": (["0.1", "0.2", "0.4"], "0.3", "0.29999"),
    "decimal commas": (["0,1", "0,25", "0,4"], "0.3", "0.29"),
    "exponents": (["1e-1", "2.0E-1", "0.04e1"], "0.3", "0.29"),
    "negative": (["-1.5", "-0.25", "1"], "2.5", "2.49"),
    "grouped digits": (["1,000,000", "1,000,001", "1,000,002.5"], "2.5", "2.4"),
    "epochs with nine decimals": ([f"1700000000.00000000{n}" for n in "123"], "2e-9", "1e-9"),
    "days": (["2024-02-28", "2024-02-29", "2024-03-01"], "2d", "47h59m"),
    "ISO": (["2024-01-01T00:00:00", "2024-01-01T00:00:01", "2024-01-01T01:00:00"], "1h", "3599s"),
    "ISO fractions": (
        [f"2024-01-01 00:00:00{x}" for x in ("", ".000000001", ".5")],
        "0.5s",
        "499ms",
    ),
    "offsets": (
        ["2024-01-01T05:30:00+05:30", "2024-01-01T00:30:00Z", "2023-12-31T20:00:00-0500"],
        "1h",
        "3599s",
    ),
    "day first": (["11/02/2024", "12/02/2024", "13/02/2024"], "2d", "1d"),
    "month first": (["2/12/24 11:00 PM", "2/13/24 12:00 AM", "2/13/24 12:00 PM"], "13h", "779m"),
    "month names": (["31 Jan 2024", "1 Feb 2024", "02-FEB-24"], "2d", "1d"),
}


def instances(tmp_path, times, delta, **options):
    path = write_csv(tmp_path / "edges.csv", [("a", "b", time) for time in times])
    return ts.count(path, delta, **options).totals().sum()


@pytest.mark.parametrize("kind", SPANS)
def test_written_times_are_exact(tmp_path, kind):
    times, enough, too_short = SPANS[kind]
    assert instances(tmp_path, times, enough) == 1
    assert instances(tmp_path, times, too_short) == 0


@pytest.mark.parametrize(
    "times",
    [
        pl.Series([date(2024, 1, day) for day in (1, 2, 3)]),
        pl.Series([datetime(2024, 1, day) for day in (1, 2, 3)]).dt.cast_time_unit("ns"),
        pl.Series([datetime(2024, 1, day) for day in (1, 2, 3)]).dt.replace_time_zone("Asia/Tokyo"),
        pl.Series([timedelta(days) for days in range(3)]),
    ],
)
def test_native_times(tmp_path, times):
    frame = pl.DataFrame({"source": ["a"] * 3, "target": ["b"] * 3, "time": times})
    frame.write_parquet(tmp_path / "edges.parquet")
    for edges in (tmp_path / "edges.parquet", frame.to_pandas()):
        assert ts.count(edges, timedelta(2)).totals()[5, 0] == 1
        assert ts.count(edges, "47h").totals().sum() == 0


@pytest.mark.parametrize(
    ("times", "delta", "flag", "settled"),
    [
        (["01/02/2024", "02/02/2024", "03/02/2024"], "2d", "--time-format", "%d/%m/%Y"),
        ([20240130, 20240131, 20240201], "2d", "--time-format", "%Y%m%d"),
        (["1,000", "1,500", "2,000"], "1", "--decimal", ","),
        ([1_700_000_000_000 + n * 500 for n in range(3)], "1s", "--time-unit", "ms"),
    ],
)
def test_nothing_is_guessed(tmp_path, times, delta, flag, settled):
    with pytest.raises(ts.TmppError, match=flag[2:].replace("-", "_")):
        instances(tmp_path, times, delta)
    assert instances(tmp_path, times, delta, **{flag[2:].replace("-", "_"): settled}) == 1


def test_a_late_row_proves_the_order_of_day_and_month(tmp_path):
    times = [*["01/01/2020"] * 500, "01/02/2024", "02/02/2024", "03/02/2024", "31/12/2025"]
    assert instances(tmp_path, times, "2d") == 1


@pytest.mark.parametrize(
    ("times", "delta", "message"),
    [
        (["2024-01-01"], 7, "needs a unit"),
        ([1], -1, "must not be negative"),
        ([1], "1M", "not a length of time"),
        (["2024-01-01", "2024-02-30"], "1d", "line 2: the time '2024-02-30'"),
        (["2024-01-01 00:00:00Z", "2024-01-01 00:00:00"], "1d", "some have none"),
        (["0.000001", "9e17"], 1, "leave room for"),
    ],
)
def test_times_and_deltas_that_are_refused(tmp_path, times, delta, message):
    with pytest.raises(ts.TmppError, match=message):
        instances(tmp_path, times, delta)
