"""A filter gives what filtering first and counting after gives."""

import json
from datetime import UTC, date, datetime, timedelta

import naive
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cells, run
from test_input_rows import KEPT, payments

import tmpp_scale as ts

WHERE = {
    None: lambda row: True,
    "amount > 6": lambda row: (row["amount"] or 0) > 6,
    "amount IS NULL OR kind = 'wire'": lambda row: not row["amount"] or row["kind"] == "wire",
    "kind LIKE 'card%' AND source NOT IN (1, 2)": lambda row: (
        row["kind"] != "wire" and row["source"] not in (1, 2)
    ),
    "id >= '0020' AND time % 2 = 0": lambda row: row["id"] >= "0020" and row["time"] % 2 == 0,
}
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "parquet": lambda table, path: table.write_parquet(path, row_group_size=8),
    "prepared": lambda table, path: ts.prepare(table, path, keep=KEPT),
}


@settings(max_examples=40)
@given(
    st.integers(0, 1000),
    st.sampled_from(list(WHERE)),
    st.none() | st.integers(-5, 30) | st.just(10.5),
    st.none() | st.integers(31, 70),
    st.sampled_from(list(WRITERS)),
)
def test_equals_filtering_first(tmp_path_factory, tiny_pieces, seed, where, since, until, form):
    table, path = payments(seed), tmp_path_factory.mktemp("filter") / "edges"
    WRITERS[form](table, path)
    kept = [
        (row["source"], row["target"], row["time"])
        for row in table.iter_rows(named=True)
        if WHERE[where](row) and (since or 0) <= row["time"] < (until or 99)
    ]
    counts = ts.count(path, 12, where=where, since=since, until=until, ties="order")
    assert cells(counts) == naive.counts(kept, 12, "order")
    if form != "prepared":
        assert counts.info["input"].get("left_out", 0) == len(table) - len(kept)
        assert counts.to_polars()["node"].to_list() == sorted({n for e in kept for n in e[:2]})


def test_every_command_filters(tmp_path, client):
    (table := payments(3, 300)).write_csv(path := tmp_path / "all.csv")
    table.filter(pl.col("amount") > 6, pl.col("time") >= 9).write_csv(tmp_path / "few.csv")
    flags = ("--where", "amount > 6", "--since", 9, "--scheduler", client.scheduler.address)
    for command, *more in (
        ("count", "--delta", 5),
        ("significance", "--delta", 5, "--replicates", 3),
        ("features", "--every", 20),
    ):
        summary = run(command, path, *more, *flags, "-o", tmp_path / command).stderr
        assert "where amount > 6; since 9: " in summary and "rows left out" in summary
        run(command, tmp_path / "few.csv", *more, "-o", tmp_path / "few", "--force")
        assert ts.open(tmp_path / command).to_polars().equals(ts.open(tmp_path / "few").to_polars())


@pytest.mark.parametrize("where", ["amount > 6", pl.col("amount").is_in([7.5, 20.0])])
@pytest.mark.parametrize("form", WRITERS)
def test_explain_filters_again(tmp_path, where, form):
    WRITERS[form](payments(4, 300), path := tmp_path / "edges")
    ts.count(path, 9, where=where, since=5, until=55, output=tmp_path / "out")
    (node, column), count = max(cells(ts.open(tmp_path / "out")).items(), key=lambda cell: cell[1])
    assert len(ts.explain(tmp_path / "out", node, column, limit=None)) == count


HOURS = [datetime(2024, 3, 30, 22) + timedelta(hours=n) for n in (0, 1, 2, 3, 5, 6)]
NAIVE = pl.Series(HOURS)
TIMES = {
    "ISO text": (NAIVE.dt.strftime("%FT%T"), "2024-03-31", {}),
    "day first": (NAIVE.dt.strftime("%d/%m/%Y %H:%M"), "31/03/2024 00:00", {}),
    "day first, by ISO": (NAIVE.dt.strftime("%d/%m/%Y %H:%M"), date(2024, 3, 31), {}),
    "a pattern": (NAIVE.dt.strftime("%H%M_%y%j"), "0000_24091", {"time_format": "%H%M_%y%j"}),
    "datetimes": (NAIVE.dt.cast_time_unit("ns"), datetime(2024, 3, 31), {}),
    "local time": (NAIVE.dt.replace_time_zone("Europe/Paris"), "2024-03-31", {}),
    "another zone": (
        NAIVE.dt.replace_time_zone("Europe/Paris"),
        datetime(2024, 3, 30, 23, tzinfo=UTC),
        {},
    ),
    "days": (NAIVE.dt.date(), "2024-03-30 00:00:01", {}),
    "epochs": (NAIVE.dt.epoch("ms"), "2024-03-31", {"time_unit": "ms"}),
    "decimals": (pl.Series([0.1, 0.2, 0.3, 0.4, 0.5, 0.6]), 0.3, {}),
    "float32": (pl.Series([0.5, 0.6, 0.7, 0.8, 0.9, 1.0], dtype=pl.Float32), 0.7, {}),
}


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("form", WRITERS)
def test_bounds_are_half_open_in_any_kind_of_time(tmp_path, kind, form):
    times, bound, options = TIMES[kind]
    table, path = pl.DataFrame({"source": "a", "target": "b", "time": times}), tmp_path / "edges"
    if form == "prepared":
        ts.prepare(table, path, **options)
        options = {}
    else:
        WRITERS[form](table, path)
    if kind == "local time" and form == "csv":
        bound = "2024-03-31T00:00+01:00"
    assert ts.count(path, 0, since=bound, **options).info["input"]["edges"] == 4
    assert ts.count(path, 0, until=bound, **options).info["input"]["edges"] == 2


@pytest.mark.parametrize("kind", ["ISO text", "day first", "datetimes", "local time", "days"])
def test_sql_compares_dates_as_dates(tmp_path, kind):
    table = pl.DataFrame({"source": "a", "target": "b", "time": 1, "booked": TIMES[kind][0]})
    table.write_csv(tmp_path / "edges.csv")
    text = kind in ("ISO text", "day first")
    counts = ts.count(tmp_path / "edges.csv" if text else table, 0, where="booked >= '2024-03-31'")
    assert counts.info["input"]["edges"] == 4


@pytest.mark.parametrize(
    ("where", "edges"),
    [
        ("amount > 999.5", 1),
        ("zip = '007'", 1),
        ("zip = 7", 2),
        ("id = 9007199254740993", 1),
        ("flagged", 1),
        ('"the note" IS NULL', 1),
        ("\"the note\" = 'select -- it''s'", 1),
    ],
)
def test_text_columns_take_the_type_that_is_asked_for(tmp_path, where, edges):
    (path := tmp_path / "edges.csv").write_text(
        "from;to;date;amount;zip;id;flagged;the note\n"
        "a;b;2024-01-01;1.000,50;007;9007199254740993;TRUE;\n"
        "a;b;2024-01-02;99,5;7;9007199254740992;false;select -- it's\n"
    )
    assert ts.count(path, 0, where=where, decimal=",").info["input"]["edges"] == edges


def test_a_late_value_of_another_type_is_named(tmp_path):
    rows = "a,b,1,5\n" * 500 + "a,b,2,lots\n"
    (path := tmp_path / "edges.csv").write_text("from,to,time,amount\n" + rows)
    with pytest.raises(ts.TmppError, match=r"line 502: `where` needs a number in 'amount'"):
        ts.count(path, 0, where="amount > 1")


def test_rows_that_are_left_out_may_be_bad(tmp_path):
    (path := tmp_path / "edges.csv").write_text("from,to,time,kind\n,b,1,x\na,b,2,y\na,,,z\n")
    assert ts.count(path, 0, where="kind <> 'z'", since=2).info["input"]["edges"] == 1
    with pytest.raises(ts.TmppError, match="line 4"):
        ts.count(path, 0, since=2)


def test_row_groups_outside_a_filter_are_not_read(tmp_path):
    import pyarrow.parquet as pq

    table = pl.DataFrame({"source": 1, "target": 2, "time": range(3000), "amount": range(3000)})
    table.write_parquet(path := tmp_path / "edges.parquet", row_group_size=1000)
    chunk = pq.ParquetFile(path).metadata.row_group(1).column(2)
    with path.open("r+b") as file:
        file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)
    for options in ({"since": 2000}, {"until": 1000}, {"where": "amount >= 2000"}):
        assert ts.count(path, 0, **options).info["input"]["left_out"] == 2000
    with pytest.raises(ts.TmppError, match="cannot be read"):
        ts.count(path, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "amuont > 1"}, "'amuont'.*its columns are .*'amount'"),
        ({"where": "kind = wire"}, "'wire'.*'single' quotes"),
        ({"where": "amount >"}, "cannot be read.*its columns are"),
        ({"where": "amount > 1 kind"}, "out of place"),
        ({"where": "amount + 1"}, "not true or false"),
        ({"where": "kind > 1"}, "does not fit"),
        ({"where": "amount > avg(amount)"}, "one row"),
        ({"where": "id IN (SELECT id FROM read_csv('other.csv'))"}, "without subqueries"),
        ({"where": pl.col("id").is_first_distinct()}, "one row"),
        ({"where": pl.col("amount").shift() > 1}, "one row"),
        ({"where": pl.col("amount").map_elements(bool, pl.Boolean)}, "Python functions"),
        ({"since": "soon"}, "`since` 'soon' cannot be read"),
        ({"until": "2024-01-01"}, "`time_unit`"),
        ({"since": 5, "until": 5}, "must come before"),
    ],
)
def test_bad_filters(options, message):
    with pytest.raises(ts.TmppError, match=message):
        ts.count(payments(0), 5, **options)


def test_a_store_cannot_bring_code_in_its_filter(tmp_path):
    payments(0).write_csv(path := tmp_path / "edges.csv")
    ts.count(path, 9, where=pl.col("amount") > 1, output=tmp_path / "out")
    group = json.loads((tmp_path / "out" / "zarr.json").read_text())
    code = pl.col("amount").map_elements(bool, pl.Boolean).meta.serialize(format="json")
    group["attributes"]["input"]["options"]["where"]["polars"] = json.loads(code)
    (tmp_path / "out" / "zarr.json").write_text(json.dumps(group))
    with pytest.raises(ts.TmppError, match="Python functions"):
        ts.explain(tmp_path / "out", 1, "M11")
