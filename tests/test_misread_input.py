"""Input that invites a wrong guess gives the right edges, or a refusal that names the way out."""

import csv
import gzip
import json
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import naive
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cells, random_edges, run

import tmpp_scale as ts

H = "source,target,time / "
STRAY = 'source\ttarget\ttime\tnote / a\tb\t1\t"so it begins / b\tc\t2\tx / c\ta\t3\tthe end"'
MAIL = 'From,To,Date / a@x.org,"b@x.org, c@x.org",1 / a@x.org,b@x.org,2 / a@x.org,b@x.org,3'
RATINGS = "user_id,item_id,timestamp / 1,2,1 / 2,3,2 / 3,1,3 / 1,1,4"
UUID = "123e4567-e89b-12d3-a456-426614174000"


def save(folder, text, name="edges.csv"):
    (folder / name).write_text(text.replace(" / ", "\n") + "\n")
    return folder / name


def flags(options):
    for key, value in options.items():
        name = key.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{name}" if value else f"--no-{name}"
        else:
            yield from (f"--{name}", value)


def size(path, delta=10, **options):
    """The edges and nodes read, which Python and the command line must agree on."""
    output = path.with_name("out.zarr")
    run("count", path, "--delta", delta, "-o", output, "--force", *flags(options))
    counts = ts.count(path, delta, **options)
    assert counts.to_polars().equals(ts.open(output).to_polars())
    return counts.info["input"]["edges"], counts.info["input"]["nodes"]


def refused(path, keyword, delta=10):
    with pytest.raises(ts.TmppError, match=f"`{keyword}"):
        ts.count(path, delta)
    message = run("count", path, "--delta", delta, "-o", path.with_name("no"), fails=True).stderr
    assert "--" + keyword.replace("_", "-") in message


REFUSED = {
    "two id spaces": (RATINGS, {"bipartite": True}, (4, 6)),
    "two names for one id space": (RATINGS, {"bipartite": False}, (3, 3)),
    "KONECT's bipartite": ("% bip unweighted / 1 1 1 5 / 1 2 1 6", {"bipartite": True}, (2, 3)),
    "several addresses": (MAIL, {"split_targets": ","}, (4, 3)),
    "several names": (H + "ann,bo;cy;,1 / bo,cy,2", {"split_targets": ";"}, (3, 3)),
    "several numbers": (H + "1,2|3,1 / 2,3,2", {"split_targets": "|"}, (3, 3)),
    "one id with a comma": (H + 'Paris,"Paris, TX",1', {"split_targets": ""}, (1, 2)),
    "time first": (
        "20 1 2 / 20 2 3 / 20 1 3 / 20 3 4 / 40 1 2 / 40 2 3 / 40 2 4 / 40 3 1",
        {"columns": "2,3,1"},
        (8, 4),
    ),
    "time second": ("1 1700000000 2 / 2 1700000001 3", {"columns": "1,3,2"}, (2, 3)),
    "KONECT's weights": ("% sym positive / 1 2 7 / 2 3 2 / 3 1 5", {"columns": "1,2,3"}, (3, 3)),
    "a weight by a comment": (
        "# source, target, weight / 1,2,7 / 2,3,2 / 3,1,5",
        {"columns": "1,2,3"},
        (3, 3),
    ),
    "a weight by its name": ("a,b,weight / 1,2,7 / 2,3,2", {"columns": "a,b,weight"}, (2, 3)),
    "a comment or an id": (
        H + "# 1 fan,b,1 / b,c,2 / c,# 1 fan,3",
        {"skip_bad_rows": True},
        (2, 3),
    ),
    "the same at the top": ("# 1 fan,b,1 / b,c,2 / c,# 1 fan,3", {"skip_bad_rows": True}, (2, 3)),
    "stray quotes": (STRAY.replace("\t", ","), {"skip_bad_rows": True}, (2, 3)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_way_out(tmp_path, case):
    text, options, expected = REFUSED[case]
    refused(path := save(tmp_path, text), *options)
    assert size(path, **options) == expected


READ = {
    "stray quotes between tabs": (STRAY, {}, (3, 3)),
    "a quoted id like a comment": (H + '"# 1 fan",b,1 / b,c,2 / c,# 1 fan,3', {}, (3, 3)),
    "hexadecimal": (H + "0xab12,0xCD34,1 / 0xcd34,0xEF56,2 / 0xef56,0xAB12,3", {}, (3, 3)),
    "UUIDs": (H + f"{UUID},x,1 / x,{UUID.upper()},2", {}, (2, 2)),
    "addresses": (H + "Ann@X.org,x,1 / x,ann@x.org,2", {}, (2, 2)),
    "ids that have case": (H + "Ab,ab,1 / 1Fz,1fz,2", {}, (2, 4)),
    "names with commas": (H + 'x,"Smith, J",1 / x,"Smith, K",2', {}, (2, 3)),
    "one kind by its stem": ("rater,ratee,time / 1,2,1 / 2,1,2", {}, (2, 2)),
    "names on both sides": ("buyer,seller,time / ann,bo,1 / bo,ann,2", {}, (2, 2)),
    "a separator": ("a b c:d e:1 / d e:f:2", {"separator": ":"}, (2, 3)),
    "a tab": ("a,b,c\td\t1", {"separator": "\\t"}, (1, 2)),
    "a header of numbers": ("7,8,9 / 1,2,3", {"header": True, "columns": "7,8,9"}, (1, 2)),
    "no header": ("from,to,1 / to,x,2", {"header": False}, (2, 3)),
    "rows above": ("5,5,9 / " * 200 + "1,2,3 / 2,3,4", {"skip_rows": 200}, (2, 3)),
}


@pytest.mark.parametrize("case", READ)
def test_plain_input_is_read(tmp_path, case):
    text, options, expected = READ[case]
    assert size(save(tmp_path, text), **options) == expected


@pytest.mark.parametrize("case", ["two id spaces", "several addresses", "a weight by its name"])
def test_typed_tables_are_checked_like_text(tmp_path, case):
    text, options, expected = REFUSED[case]
    table = pl.read_csv(save(tmp_path, text))
    table.write_parquet(path := tmp_path / "edges.parquet")
    refused(path, *options)
    assert size(path, **options) == expected
    with pytest.raises(ts.TmppError, match=next(iter(options))):
        ts.count(table.to_pandas(), 10)


def test_a_list_of_targets():
    table = pl.DataFrame({"from": [1, 1], "to": [[2, 3], [2]], "time": [1, 2]})
    with pytest.raises(ts.TmppError, match="`split_targets"):
        ts.count(table, 10)
    for edges in (table, table.to_pandas()):
        counts = ts.count(edges, 10, split_targets=",", ties="order")
        assert cells(counts) == naive.counts([(1, 2, 1), (1, 3, 1), (1, 2, 2)], 10, "order")


def test_tables_tell_the_sides_apart(tmp_path):
    counts = ts.count(save(tmp_path, RATINGS), 10, bipartite=True)
    assert counts.totals().sum() == 0
    sides = [f"{side}:{node}" for side in ("source", "target") for node in (1, 2, 3)]
    assert counts.to_polars()["node"].to_list() == sides
    edges = random_edges(3)
    expected = naive.counts([(f"source:{u}", f"target:{v}", t) for u, v, t in edges], 10)
    assert cells(ts.count(edges, 10, bipartite=True)) == expected
    watched = ts.count(edges, 10, bipartite=True, nodes=["target:2"])
    assert cells(watched) == {key: n for key, n in expected.items() if key[0] == "target:2"}


def test_any_spelling_finds_a_node():
    edges = [("0xAB", "0xCd", 1), ("0xAb", "0xCd", 2), ("0xAB", "0xCd", 3)]
    assert cells(ts.count(edges, 10, nodes=["0XCD"])) == {("0xCd", "M61_2"): 1}
    assert len(ts.explain(edges, "0xab", "M61_1", 10)) == 1


@pytest.mark.parametrize(("last", "edges"), [("7", 40), ("seven", 42)])
def test_all_the_ids_decide_whether_na_is_one(tmp_path, tiny_pieces, last, edges):
    (folder := tmp_path / "in").mkdir()
    save(folder, H + "NA,1,1 / " + "1,2,2 / " * 38 + "2,1,3", "1.csv")
    save(folder, H + "NA,NaN,1", "2.csv")
    save(folder, H + f"1,{last},4", "3.csv")
    assert size(folder, skip_bad_rows=True)[0] == edges


@pytest.mark.parametrize("mark", "/.-")
def test_a_year_of_two_digits_is_not_guessed(tmp_path, mark):
    days = " / ".join(f"a,b,24{mark}03{mark}0{day}" for day in "456")
    refused(path := save(tmp_path, H + days), "time_format", "2d")
    read = ts.count(path, "2d", time_format=f"%y{mark}%m{mark}%d").info["input"]
    assert read["first_time"] == "2024-03-04 00:00:00"


@pytest.mark.parametrize(("kind", "start"), [(pl.Float32, 17 * 10**8), (pl.Float64, 17 * 10**17)])
def test_times_that_a_float_has_rounded(tmp_path, kind, start):
    table = pl.DataFrame({"source": 1, "target": 2, "time": [start + n for n in (10, 20, 30)]})
    table.cast({"time": kind}).write_parquet(path := tmp_path / "edges.parquet")
    with pytest.raises(ts.TmppError, match=f"rounded.*{kind}"):
        ts.count(path, 100)
    assert "rounded" in run("count", path, "--delta", 9, "-o", tmp_path / "o", fails=True).stderr


def test_times_that_a_spreadsheet_has_rounded(tmp_path):
    with pytest.raises(ts.TmppError, match=r"1\.70001E\+12"):
        ts.count(save(tmp_path, H + "a,b,1.70001E+12 / a,b,1.70001E+12"), 10)


def test_a_folder_gives_each_file_of_edges_once(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("math.example.csv", "meta.example.csv", "license.csv", "out.net"):
        save(folder, H + "a,b,1", name)
    for name in ("meta.net", "README.net", "LICENSE"):
        save(folder, "Some words.", name)
    assert size(folder) == (4, 2)
    (folder / "license.csv.gz").write_bytes(gzip.compress(b"a,b,1\n"))
    with pytest.raises(ts.TmppError, match="looks like a copy"):
        ts.count(folder, 10)


def test_the_files_of_a_delta_table_are_not_its_rows(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    for name in ("removed", "live"):
        pl.DataFrame({"source": 1, "target": 2, "time": 3}).write_parquet(tmp_path / f"{name}.pq")
    with pytest.raises(ts.TmppError, match="Delta Lake"):
        ts.count(tmp_path / "*.pq", 10)


@pytest.mark.parametrize(
    ("kind", "first"), [(pl.String, 10), (pl.Int32, 10), (pl.UInt64, 2**63 - 1), (pl.Int64, 10)]
)
def test_ids_keep_their_type(tmp_path, tiny_pieces, kind, first):
    rows = [(first + u, first + v, time) for u, v, time in random_edges(0)]
    schema = {"source": pl.UInt64, "target": pl.UInt64, "time": pl.Int64}
    table = pl.DataFrame(rows, schema, orient="row").cast({"source": kind, "target": kind})
    table.write_parquet(tmp_path / "edges.parquet")
    nodes = table["source"].unique().sort()
    for edges in (table.to_pandas(), tmp_path / "edges.parquet"):
        found = ts.count(edges, 10, largest_scc=True).to_polars()["node"]
        assert found.dtype == kind and found.to_list() == nodes.to_list()
    assert ts.count(table, 10, nodes=[nodes[1]]).to_polars()["node"].to_list() == [nodes[1]]
    assert ts.explain(table, nodes[1], "M41", 30)["source_1"].dtype == kind
    own = pl.DataFrame({"node": nodes, "snapshot": 0, "size": 1.0})
    assert ts.features(own, kind="table").to_polars()["node"].equals(nodes, check_dtypes=True)


@pytest.mark.parametrize(
    ("zone", "shown"),
    [("Asia/Tokyo", "Asia/Tokyo"), ("+05:30", "Asia/Kolkata"), ("-03:30", "UTC")],
)
def test_times_keep_their_zone(tmp_path, zone, shown):
    times = pd.date_range("2024-03-01", periods=3, freq="h", tz=zone)
    table = pd.DataFrame({"source": "a", "target": "b", "time": times})
    table.to_parquet(path := tmp_path / "edges.parquet")
    assert size(path, "1d") == (3, 2)
    for edges in (table, path):
        found = ts.explain(edges, "a", "M61_1", "1d", events=True)["time"]
        assert found.dtype.time_zone == shown and found.to_list() == list(times)


def test_offsets_in_text_come_back_in_utc(tmp_path):
    path = save(tmp_path, H + " / ".join(f"a,b,2024-03-01T0{n}:00:00+02:00" for n in "345"))
    first = ts.explain(path, "a", "M61_1", "1d")["time_1"][0]
    assert first == datetime(2024, 3, 1, 1, tzinfo=ZoneInfo("UTC"))


def test_our_csv_tables_read_back(tmp_path):
    names = ["+4477", "=1+1", "'=1+1", "''=1+1", "'tis", "# 1 fan", "@me"]
    edges = [(name, "hub", time) for name in names for time in range(3)]
    features = ts.features(edges, 10)
    features.export(table := tmp_path / "features.csv")
    written = [row[0] for row in csv.reader(table.read_text().splitlines())]
    assert len(set(written)) == len(written) and not any(text[0] in "=+@" for text in written)
    again = ts.features(table, kind="table").to_polars()
    assert again["node"].equals(features.to_polars()["node"])

    for name in names:
        ts.count(edges, 10, nodes=[name]).export(watch := tmp_path / "watch.csv", force=True)
        assert ts.count(edges, 10, nodes=watch).to_polars()["node"].to_list() == [name]

    pl.DataFrame(edges, ["source", "target", "time"], orient="row").write_parquet(tmp_path / "e.pq")
    listed = run("explain", tmp_path / "e.pq", "hub", "M61_2", "--delta", 10, "--events").stdout
    (tmp_path / "events.csv").write_text(listed)
    assert set(ts.count(tmp_path / "events.csv", 10).to_polars()["node"]) == {*names, "hub"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (H + "a,b,45352.5", "time_unit='d'"),
        (H + "a,b,Wed Oct 10 20:01:24 +0000 2018", "`time_format`"),
        (",start,end,days / 0,a,b,3 / 1,b,c,4", "its columns are '', 'start', 'end', 'days'"),
    ],
)
def test_messages_name_the_cause(tmp_path, text, message):
    with pytest.raises(ts.TmppError, match=message):
        ts.count(save(tmp_path, text), "1d")


def test_the_summary_says_that_ties_matter(tmp_path):
    path = save(tmp_path, H + "a,b,2024-03-01 / a,b,2024-03-01 / a,b,2024-03-02")
    summary = run("count", path, "--delta", "1d", "-o", tmp_path / "out").stderr
    assert "66.7% of edges" in summary and "--ties order" in summary


def test_explain_follows_the_guesses_of_an_earlier_version(tmp_path):
    path = save(tmp_path, "user,item,day / 1,2,24/03/04 / 1,2,24/03/05 / 1,2,24/03/06")
    options = {"columns": "1,2,3", "bipartite": False, "time_format": "day/month/year"}
    ts.count(path, "999d", output=tmp_path / "out", **options)
    group = json.loads((tmp_path / "out" / "zarr.json").read_text())
    group["attributes"]["input"]["options"] = {}
    del group["attributes"]["input"]["digest"]
    (tmp_path / "out" / "zarr.json").write_text(json.dumps(group))
    assert len(ts.explain(tmp_path / "out", 1, "M61_1")) == 1


IDS = (
    ["1", "2", "3", "40", "-5"],
    ["1", "2", "3", "40", "NA"],
    ["1", "2", "NA", "007", "NULL", "x y"],
    ["0xAB", "0xab", "0xAb", "0xCD", "Zo\u00eb", "Zoe\u0308", 'say "hi"', "a\nb"],
)
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "tsv": lambda table, path: table.write_csv(path, separator="\t"),
    "gz": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode())),
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc,
}


@settings(max_examples=30)
@given(
    st.integers(0, 1000),
    st.sampled_from(IDS),
    st.lists(st.tuples(st.integers(0, 50), st.sampled_from(list(WRITERS))), max_size=4),
    st.sampled_from([("450MB", 1), ("2GB", 1), ("2GB", 2)]),
)
def test_the_edges_do_not_depend_on_how_they_are_read(
    tmp_path_factory, tiny_pieces, seed, names, cuts, budget
):
    rows = [(names[u], names[v], t / 4) for u, v, t in random_edges(seed, 50, len(names))]
    table = pl.DataFrame(rows, ["source", "target", "time"], orient="row")
    folder, cuts = tmp_path_factory.mktemp("parts"), [(0, "csv"), *sorted(cuts), (50, "")]
    for number, ((start, suffix), (stop, _)) in enumerate(pairwise(cuts)):
        WRITERS[suffix](table[start:stop], folder / f"part-{number}.{suffix}")
    options = {"ties": "order", "skip_bad_rows": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tmpp_scale.io.formats.frames._FEWEST_ROWS", len(table))
        expected = ts.count(table, 3, **options)
    found = ts.count(folder, 3, memory=budget[0], workers=budget[1], **options)
    as_text = pl.col("node").cast(pl.String)
    assert cells(found.to_polars().with_columns(as_text)) == cells(expected)
    for key in ("rows", "edges", "nodes", "self_loops", "skipped_rows", "tied_edges"):
        assert found.info["input"][key] == expected.info["input"][key]
