"""Edges lead back to the input's rows, whatever was dropped, filtered or sorted on the way."""

import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import cells, random_edges, run

import tmpp_scale as ts
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.edges.lookup import node_ids

KEPT = ["id", "amount", "kind"]


def payments(seed, rows=70):
    rng = random.Random(seed)
    edges = pl.DataFrame(random_edges(seed, rows, 9), ["source", "target", "time"], orient="row")
    return edges.with_columns(
        id=pl.Series([f"{number:04}" for number in range(rows)]),
        amount=pl.Series([rng.choice([None, 5.0, 20.0, 7.5]) for _ in range(rows)]),
        kind=pl.Series(rng.choices(["wire", "card, debit"], k=rows)),
    )


def read(source, options=None, run_options=None, **extras):
    """Return the edges as a table, and the input's rows."""
    opened = EdgeInput(source, options or {}, **extras)
    with opened.start_job(None, run_options or {}) as job:
        edges = opened.read(job)
        ends, rows = edges.ends[:], edges.input_rows
        table = pl.DataFrame({name: array[:] for name, array in edges.carried.items()})
        table = table.with_columns(
            source=node_ids(edges.labels, ends[:, 0]),
            target=node_ids(edges.labels, ends[:, 1]),
            time=edges.clock.times(edges.time[:]),
        )
        partitions = [rows.partition(number) for number in range(rows.partitions)]
        for number, part in enumerate(partitions):
            assert part["row"].is_between(*rows.bounds[number : number + 2], "left").all()
        return table, pl.concat(partitions), rows.fetch(edges.row[:])


def forms(table, folder):
    table.write_csv(folder / "all.csv")
    table[:30].write_parquet(folder / "1.part")
    table[30:].write_csv(folder / "2.part")
    yield from (table, table.to_pandas(), folder / "all.csv", folder / "*.part")
    yield table.lazy().filter(pl.col("time") >= 0)
    yield ts.prepare(folder / "all.csv", folder / "prepared", keep=",".join(KEPT))


@pytest.mark.parametrize("self_loops", [False, True])
def test_rows_columns_and_flags(tmp_path, tiny_pieces, self_loops):
    table = payments(0)
    rows = table.with_row_index("row").cast({"row": pl.Int64}).filter(pl.col("time") < 50)
    flags = (pl.col("amount") > 6).fill_null(False) + 2 * (pl.col("kind") == "wire")
    edges = rows.filter(self_loops | (pl.col("source") != pl.col("target"))).sort("time", "row")
    expected = edges.select("row", flags.cast(pl.UInt8).alias("flags"), "source", "target", "time")
    conditions = ["amount > 6", pl.col("kind") == "wire"]
    for source in forms(table, tmp_path):
        found = read(source, {"until": 50}, keep=KEPT, conditions=conditions, self_loops=self_loops)
        for got, wanted in zip(found, (expected, rows, edges), strict=True):
            assert_frame_equal(got, wanted)


def test_numbers_skip_nothing_that_was_dropped(tmp_path, tiny_pieces, client):
    lines = ["a,b,1", "# note", "b,a,", "b,a,2,9,9", "c,c,3", "", "b,a,4", "a,d,5", "a,b;b,0"]
    (path := tmp_path / "edges.csv").write_text("source,target,time\n" + "\n".join(lines))
    options = {"skip_bad_rows": True, "largest_scc": True, "split_targets": ";"}
    edges, rows, _ = read(path, options, {"client": client}, rows=True)
    assert edges["row"].to_list() == [6, 6, 0, 4]
    assert rows["row"].to_list() == [0, 3, 4, 5, 6, 6]


def test_kept_text_takes_the_type_that_loses_nothing(tmp_path, tiny_pieces):
    lines = [f"a,b,{n},{n},{n},{n},{n}," for n in range(40)] + ["a,b,40,NA,0.5,007,1e5x,"]
    (path := tmp_path / "edges.csv").write_text(
        "from,to,time,i,f,code,text,none\n" + "\n".join(lines)
    )
    _, rows, _ = read(path, keep="i,f,code,text,none,time")
    assert rows.row(-1) == (40, "a", "b", 40, None, 0.5, "007", "1e5x", None)
    assert rows.row(1) == (1, "a", "b", 1, 1, 1.0, "1", "1", None)


def test_rows_keep_the_inputs_own_values():
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 1, 3), eager=True)
    table = pl.DataFrame({"source": [1, 2, 1], "target": [1, 1, 2], "time": days})
    _, rows, _ = read(table, {"bipartite": True}, rows=True)
    assert_frame_equal(rows.drop("row"), table)


def test_a_prepared_store_keeps_exact_times(tmp_path):
    lines = [f"a,b,1700000000.00000000{n},{n}\n" for n in range(1, 6)]
    (tmp_path / "edges.csv").write_text("payer,payee,ts,amount\n" + "".join(lines))
    run("prepare", tmp_path / "edges.csv", "--keep", "amount", "-o", tmp_path / "edges")
    counts = ts.count(tmp_path / "edges", "2e-9", where="amount < 5 AND payer = 'a'")
    assert cells(counts) == {("a", "M61_1"): 2, ("b", "M61_2"): 2}
    _, rows, fetched = read(tmp_path / "edges", {"since": "1700000000.000000004"}, keep="amount")
    assert fetched["amount"].to_list() == [4, 5] and rows["time"].dtype == pl.Float64


def test_what_cannot_be_kept(tmp_path):
    table = payments(1).with_columns(row=1)
    with pytest.raises(ts.TmppError, match=r"'amuont'.*'amount'"):
        EdgeInput(table, {}, keep="amuont")
    with pytest.raises(ts.TmppError, match="'row'"):
        EdgeInput(table, {}, keep="row")
    with pytest.raises(ts.TmppError, match="prepare it again with `keep`"):
        ts.count(ts.prepare(table, tmp_path / "bare"), 5, where="amount > 1")
    with pytest.raises(ts.TmppError, match=r"'kind'.*'id'"):
        ts.count(ts.prepare(table, tmp_path / "ids", keep=["id"]), 5, where="kind = 'wire'")


def test_no_rows(tmp_path):
    prepared = ts.prepare(payments(2), tmp_path / "none", keep=KEPT, where="amount < 0")
    assert not np.any(ts.count(prepared, 5, where="amount > 1").totals())
