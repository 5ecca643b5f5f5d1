"""Every format gives the counts of the same edges, and one message if it is damaged."""

import bz2
import gzip
import io
import json
import os
import subprocess
import tarfile
import threading
import zipfile
from compression import zstd
from datetime import date, datetime, timedelta

import naive
import polars as pl
import pyarrow as pa
import pytest
from support import cells, command, run
from test_input_rows import payments, read

import tmpp_scale as ts

TABLE = payments(7)
EDGES = TABLE["source", "target", "time"].rows()
EXPECTED = naive.counts(EDGES, 10, "order")
WIRES = naive.counts(TABLE.filter(kind="wire")["source", "target", "time"].rows(), 10, "order")
CSV, JSON = TABLE.write_csv().encode(), TABLE.write_ndjson().encode()


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


MEMBERS = {
    "data/part-10.parquet": written(TABLE[40:].write_parquet),
    "data/part-2.csv.gz": gzip.compress(TABLE[:40].write_csv().encode()),
    "__MACOSX/data/._part-2.csv.gz": b"\0\5",
    "README.md": b"Two parts.",
}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, compression=""):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in members.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def workbook(table=TABLE, **options):
    return written(lambda file: table.write_excel(file, **options))


FILES = {
    "JSON lines": lambda: JSON,
    "JSON lines, compressed": lambda: gzip.compress(
        b"\xef\xbb\xbf" + JSON.replace(b"\n", b"\r\n\n")
    ),
    "zstd": lambda: zstd.compress(CSV),
    "bzip2 at level 1": lambda: bz2.compress(CSV, 1),
    "zip": lambda: zipped(MEMBERS),
    "tar": lambda: tarred(MEMBERS),
    "tar.gz": lambda: tarred(MEMBERS, "gz"),
    "tar.zst": lambda: tarred(MEMBERS, "zst"),
    "Excel": workbook,
    "Excel, below a gap": lambda: workbook(position="C4"),
    "Parquet": lambda: written(TABLE.write_parquet),
    "an Arrow stream": lambda: written(TABLE.write_ipc_stream),
    "Arrow": lambda: written(TABLE.write_ipc),
}


@pytest.fixture(autouse=True)
def streams_are_copied(monkeypatch):
    monkeypatch.setattr("tmpp_scale.io.sources._LARGEST_WHOLE_STREAM", 0)


def check(source, **options):
    assert cells(ts.count(source(), 10, ties="order", **options)) == EXPECTED
    assert cells(ts.count(source(), 10, ties="order", where="kind = 'wire'", **options)) == WIRES


@pytest.mark.parametrize("kind", FILES)
def test_files(tmp_path, tiny_pieces, kind):
    (path := tmp_path / "edges").write_bytes(FILES[kind]())
    check(lambda: path)
    run("count", path, "--delta", 10, "-o", tmp_path / "out")
    (node, column), count = max(cells(ts.open(tmp_path / "out")).items(), key=lambda cell: cell[1])
    assert len(ts.explain(tmp_path / "out", node, column, limit=None)) == count
    assert sorted(file.name for file in tmp_path.iterdir()) == ["edges", "out"]


@pytest.mark.parametrize("kind", FILES)
def test_a_file_that_is_cut_short(tmp_path, kind):
    content = FILES[kind]()
    (path := tmp_path / "edges").write_bytes(
        content[: 700 if kind == "tar" else len(content) // 2 + 3]
    )
    message = run("count", path, "--delta", 10, "-o", tmp_path / "out", fails=True).stderr
    assert str(path) in message and len(message.splitlines()) == 1


def test_a_tar_archive_that_is_cut_between_its_files(tmp_path):
    whole = tarred({"1.csv": CSV, "2.csv": CSV})
    (tmp_path / "edges.tar").write_bytes(whole[: whole.index(b"2.csv")])
    with pytest.raises(ts.TmppError, match="cut short"):
        ts.count(tmp_path / "edges.tar", 10)


def test_nothing_is_unpacked_outside_the_scratch_folder(tmp_path):
    (inside := tmp_path / "a" / "b").mkdir(parents=True)
    for pack in (zipped, tarred):
        (inside / "edges").write_bytes(pack({"../../../../escaped.csv": CSV}))
        check(lambda: inside / "edges", scratch=inside)
        assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["edges"]


def far_cell():
    import xlsxwriter

    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "source")
        sheet.write("XFD1048576", 1)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: zipped({"a.csv": bytes(70 << 20)}), "200 times its size"),
        (lambda: zipped({"inner.zip": zipped({"a.csv": CSV})}), "within an archive"),
        (lambda: zipped({"README": b"Nothing."}), "holds no files"),
        (lambda: zstd.compress(b"x" * (40 << 20)), "longer than the limit"),
        (lambda: zstd.compress(b"\n" * (40 << 20)), "not rows"),
        (lambda: JSON + b'{"source":' + b"[" * 10**5 + b"]" * 10**5 + b"}", "line 71 nests deeper"),
        (lambda: json.dumps(TABLE.to_dicts()).encode(), "one object on each line"),
        (far_cell, "spans over"),
    ],
    ids=range(8),
)
def test_absurd_files_are_refused(tmp_path, content, message):
    (tmp_path / "edges").write_bytes(content())
    with pytest.raises(ts.TmppError, match=message):
        ts.count(tmp_path / "edges", 10)


def test_json_values_may_change_their_type(tmp_path, tiny_pieces, monkeypatch):
    monkeypatch.setattr("tmpp_scale.io.formats.json_lines._SAMPLE_BYTES", 200)
    rows = [{"from": 1, "to": 2, "ts": n, "note": '"[{'} for n in range(20)]
    rows += [{"from": "007", "to": 2, "ts": 20.5, "note": float("nan")}, {"to": 2, "ts": 21}]
    (path := tmp_path / "edges.jsonl").write_text("\n".join(map(json.dumps, rows)) + "\n{oops\n")
    with pytest.raises(ts.TmppError, match=r"line 2[23]: .*`skip_bad_rows"):
        ts.count(path, 1)
    counts = ts.count(path, 1, skip_bad_rows=True)
    assert counts.to_polars()["node"].to_list() == ["007", "1", "2"]
    assert (counts.info["input"]["last_time"], counts.info["input"]["skipped_rows"]) == ("20.5", 2)


def test_a_workbook_with_titles_dates_and_other_sheets(tmp_path):
    import xlsxwriter

    start = datetime(2024, 1, 1)
    with xlsxwriter.Workbook(path := tmp_path / "payments.xlsx") as book:
        book.add_worksheet("Notes").write("A1", "Exported by hand")
        dated = TABLE.with_columns(time=start + pl.duration(minutes="time"))
        dated.write_excel(book, "Payments", position="A3")
        book.get_worksheet_by_name("Payments").write("A1", "Payments, 2024")
    assert cells(ts.count(path, "10m", ties="order")) == EXPECTED
    with xlsxwriter.Workbook(path) as book:
        for name in ("May", "June"):
            TABLE.write_excel(book, name)
    with pytest.raises(ts.TmppError, match="May, June"):
        ts.count(path, 10)


def test_a_missing_package_is_named_by_its_extra(tmp_path, monkeypatch):
    (tmp_path / "edges.xlsx").write_bytes(workbook())
    monkeypatch.setattr("tmpp_scale.io.table.find_spec", lambda name: None)
    with pytest.raises(ts.TmppError, match=r"tmpp-scale\[excel\]"):
        ts.count(tmp_path / "edges.xlsx", 10)


def test_standard_input_and_pipes(tmp_path):
    flags = ("--delta", 10, "--ties", "order", "-o", tmp_path / "out")
    subprocess.run(command("count", "-", *flags), input=gzip.compress(CSV), check=True)
    assert cells(ts.open(tmp_path / "out")) == EXPECTED
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[JSON], daemon=True).start()
    assert cells(ts.count(pipe, 10, ties="order")) == EXPECTED


def as_duckdb():
    import duckdb

    return duckdb.from_arrow(TABLE.to_arrow()).filter("time >= 0")


def as_dask():
    import dask.dataframe as dd

    return dd.from_pandas(TABLE.to_pandas(), npartitions=3)


OBJECTS = {
    "DuckDB": as_duckdb,
    "Dask": as_dask,
    "a stream": lambda: pa.RecordBatchReader.from_stream(TABLE.to_arrow()),
    "a query": lambda: TABLE.lazy().with_row_index().sort("index"),
}


@pytest.mark.parametrize("kind", OBJECTS)
def test_objects(tiny_pieces, kind):
    check(OBJECTS[kind])


def test_a_query_over_a_file_is_read_in_slices(tmp_path, tiny_pieces):
    TABLE.rename({"time": "at"}).write_parquet(path := tmp_path / "edges.parquet")
    query = pl.scan_parquet(path).with_columns(time=pl.col("at"))
    check(lambda: query)
    broken = query.with_columns(source=pl.when(pl.col("id") != "0050").then("source"))
    with pytest.raises(ts.TmppError, match="row 51: the source is missing"):
        ts.count(broken, 10, where="id > '0046'")


@pytest.mark.parametrize("kind", ["zip", "JSON lines", "Excel", "Dask", "DuckDB"])
def test_on_a_cluster(tmp_path, client, kind):
    if kind in FILES:
        (tmp_path / "edges").write_bytes(FILES[kind]())
    check(OBJECTS.get(kind, lambda: tmp_path / "edges"), client=client)


def test_features_and_watch_lists_take_the_same_formats(tmp_path):
    own = pl.DataFrame({"node": [1, 2], "snapshot": [0, 1], "size": [1.5, 2.0]})
    for name, content in {"xlsx": workbook(own), "jsonl": own.write_ndjson().encode()}.items():
        (path := tmp_path / f"own.{name}").write_bytes(content)
        assert ts.count(TABLE, 10, nodes=path).to_polars()["node"].to_list() == [1, 2]
        (tmp_path / "own.zip").write_bytes(zipped({path.name: content}))
        assert ts.features(tmp_path / "own.zip", kind="table").to_polars().rows() == own.rows()


DATED = TABLE.with_columns(day=date(2024, 2, 27) + pl.duration(days=pl.col("time") // 15)).sort(
    "day", "kind"
)


def hive(folder, suffix):
    for (day, kind), part in DATED.partition_by("day", "kind", as_dict=True).items():
        (place := folder / f"day={day}" / f"kind={kind.replace(' ', '%20')}").mkdir(parents=True)
        getattr(part.drop("day", "kind", "time"), f"write_{suffix}")(place / f"0.{suffix}")
    return folder


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_hive_folders(tmp_path, suffix):
    folder, options = hive(tmp_path / "in", suffix), {"columns": "source,target,day"}
    assert cells(ts.count(folder, "1d", **options)) == cells(ts.count(DATED, "1d", **options))

    options |= {"since": "2024-02-29", "where": "kind = 'card, debit' AND amount > 6"}
    chosen = (
        pl.col("kind").ne("wire") & (pl.col("day") >= date(2024, 2, 29)) & (pl.col("amount") > 6)
    )
    expected = DATED.with_row_index("row").filter(chosen)
    _, rows, _ = read(folder, options, keep="id,kind")
    assert rows["row", "id", "kind"].rows() == expected["row", "id", "kind"].rows()
    if suffix == "parquet":
        left_out = ts.count(folder, "1d", **options).info["input"]["left_out"]
        assert left_out == len(DATED) - len(expected)

    for file in [*folder.glob("*/kind=wire/*"), *folder.glob("day=2024-02-2[78]/*/*")]:
        file.write_bytes(b"PAR1 \xff never to be read")
    counts = ts.count(folder, timedelta(1), **options)
    assert cells(counts) == cells(ts.count(expected, "1d", columns="source,target,day"))
    assert "6 whole files left out" in repr(counts)


@pytest.mark.parametrize("header", ["", "source,target,time\n", "0,1,2\n"])
def test_many_small_files(tmp_path, tiny_pieces, header):
    for number in range(35):
        rows = [f"{u},{v},{t + 10**9}" for u, v, t in EDGES[2 * number : 2 * number + 2]]
        (tmp_path / f"{number}.csv").write_text(header + "\n".join(rows) + "\n" * (number % 3))
    (tmp_path / "20.csv").write_text(
        "time,to,from\n" + "".join(f"{t + 10**9},{v},{u}\n" for u, v, t in EDGES[40:42])
    )
    assert cells(ts.count(tmp_path, 10, ties="order")) == EXPECTED
    (tmp_path / "9.csv").write_text(header + f"1,2,{10**9}\n1,,{10**9}\n")
    with pytest.raises(ts.TmppError, match=rf"/9\.csv, line {2 + bool(header)}: the target"):
        ts.count(tmp_path, 10)


def test_a_files_own_time_comes_before_its_folders(tmp_path):
    (folder := tmp_path / "date=2024-01-01").mkdir()
    (folder / "edges.txt").write_text("".join(f"{u} {v} {t}\n" for u, v, t in EDGES))
    assert cells(ts.count(tmp_path, 10, ties="order")) == EXPECTED


def test_a_delta_table_is_read_by_its_log(tmp_path, client, request):
    from deltalake import DeltaTable

    for part in (TABLE[:30], TABLE[30:], TABLE.with_columns(kind=pl.lit("void"))):
        part.write_delta(tmp_path, mode="append", delta_write_options={"partition_by": ["kind"]})
    DeltaTable(tmp_path).delete("kind = 'void'")
    DeltaTable(tmp_path).optimize.compact()
    assert cells(ts.count(tmp_path, 10, client=client)) == naive.counts(EDGES, 10)
    # Only now, as the workers' processes keep the usual sizes.
    request.getfixturevalue("tiny_pieces")
    assert cells(ts.count(tmp_path, 10)) == naive.counts(EDGES, 10)
    _, rows, _ = read(tmp_path, {"where": "kind = 'wire'", "since": 20}, keep="id")
    expected = (
        pl.read_delta(tmp_path).with_row_index("row").filter(pl.col("time") >= 20, kind="wire")
    )
    assert rows["row", "id"].rows() == expected["row", "id"].rows()
    assert ts.count(tmp_path, 10, until=-1).info["input"]["left_out"] == len(TABLE)
    max((tmp_path / "_delta_log").glob("*.json")).write_text("{oops")
    with pytest.raises(ts.TmppError, match="cannot be read"):
        ts.count(tmp_path, 10)


def test_a_file_that_changes_while_it_is_read(tmp_path):
    from tmpp_scale.edges.input import EdgeInput

    (path := tmp_path / "edges.csv").write_bytes(CSV)
    source = EdgeInput(path, {})
    path.write_bytes(CSV[:-9])
    with pytest.raises(ts.TmppError, match="changed while"), source.start_job(None, {}) as job:
        source.read(job)


def test_long_ids_are_read_in_pieces_that_keep_their_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("tmpp_scale.io.formats.frames._LONG_ROW", 1 << 40)
    monkeypatch.setattr("tmpp_scale.io.formats.frames._MEMORY_FOR_LONG_TEXT", 1 << 25)
    ends = pl.col("source", "target").cast(pl.String).str.pad_start(400_000, "x")
    TABLE.with_columns(ends).write_parquet(path := tmp_path / "long.parquet")
    found = ts.events(path, 10, keep="id", memory="460MB").to_polars()
    assert found.drop("source", "target").equals(
        ts.events(TABLE, 10, keep="id").to_polars().drop("source", "target")
    )
