"""Files as people save them give the counts of the clean edges, or a message."""

import bz2
import gzip
import lzma

import naive
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import cells, random_edges, run, write_edges

import tmpp_scale as ts

START = 1_600_000_000
EDGES = [(u + 1, v + 1, START + time) for u, v, time in random_edges(0, edges=40)]
EXPECTED = naive.counts(EDGES, 10)
FRAME = pl.DataFrame(EDGES, ["source", "target", "time"], orient="row")


def lines(pattern, edges=EDGES):
    return "".join(pattern.format(u=u, v=v, t=t, n=n) for n, (u, v, t) in enumerate(edges, 1))


def count(tmp_path, content, delta=10, **options):
    path = tmp_path / "edges.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return ts.count(path, delta, **options)


CSV = lines("{u},{v},{t}\n")
LAYOUTS = {
    "spaces": lines("{u} {v} {t}\n"),
    "runs of blanks": lines("  {u} \t {v}   {t} \n"),
    "tabs": lines("{u}\t{v}\t{t}\n"),
    "semicolons": lines("{u};{v};{t}\n"),
    "bars": lines("{u}|{v}|{t}\n"),
    "spaces after commas": lines("{u}, {v}, {t}\n"),
    "quotes": '"from","to","time"\n' + lines('"{u}","{v}","{t}"\n'),
    "CRLF and a BOM": "\ufeffsource,target,time\r\n" + lines("{u},{v},{t}\r\n"),
    "CR alone": lines("{u},{v},{t}\r"),
    "no last line end": CSV.rstrip(),
    "empty rows": "\n\n" + lines("{u},{v},{t}\n\n,,\n"),
    "title rows": "Payments, 2020\n\nsource,target,time\n" + CSV,
    "Excel's separator line": "sep=;\nsource;target;time\n" + lines("{u};{v};{t}\n"),
    "SNAP's comments": "# A graph\n# FromNodeId\tToNodeId\tTime\n" + lines("{u}\t{v}\t{t}\n"),
    "comments between rows": lines("{u} {v} {t}\n# row {n}\n"),
    "KONECT": "% asym positive\n% 40 6 6\n" + lines("{u} {v} 1 {t}\n"),
    "KONECT with tabs and spaces": "% asym positive\n" + lines("{u} {v}\t1\t{t}\n"),
    "a title above bare rows": "Payments, 2020\n" + CSV,
    "a title like a header": "Payments from A to B\nfrom to time\n" + lines("{u} {v} {t}\n"),
    "R's default names": "V1,V2,V3\n" + CSV,
    "names in another order": "Timestamp,DST,amount,Src\n" + lines("{t},{v},9.50,{u}\n"),
    "pandas' index": ",u,i,ts\n" + lines("{n},{u},{v},{t}\n"),
    "R's row names": '"from" "to" "time"\n' + lines('"{n}" {u} {v} {t}\n'),
    "trailing separators": "source,target,time,,\n" + lines("{u},{v},{t},,\n"),
    "line ends in a note": "from,to,note,time\n" + lines('{u},{v},"a ""b"",\n1,2,x,3",{t}\n'),
    "files joined with cat": "source,target,time\n".join(
        ["", lines("{u},{v},{t}\n", EDGES[:20]), lines("{u},{v},{t}\n", EDGES[20:])]
    ),
    "gzip": gzip.compress(CSV.encode()),
    "gzip in two members": gzip.compress(CSV[:99].encode()) + gzip.compress(CSV[99:].encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("in_blocks", [False, True])
def test_layouts(request, tmp_path, layout, in_blocks):
    if in_blocks:
        request.getfixturevalue("tiny_pieces")
    assert cells(count(tmp_path, LAYOUTS[layout])) == EXPECTED


@given(st.lists(st.sampled_from([" ", "  ", "\t", " \t"]), min_size=40, max_size=40), st.booleans())
def test_irregular_lines_far_below_the_top(tmp_path, blanks, crlf):
    regular = [(7, 8, START - 100 * n) for n in range(1, 900)]
    text = lines("{u} {v} {t}\n", regular) + "".join(
        f"{blank[1:]}{u}{blank}{v} {t}{blank[1:]}\n"
        for blank, (u, v, t) in zip(blanks, EDGES, strict=True)
    )
    assert cells(count(tmp_path, text.replace("\n", "\r\n") if crlf else text)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message", "columns"),
    [
        (lines("{t} {u} {v}\n"), "the first column, not the third", "2,3,1"),
        (lines("{u} {v} {t} 3 4\n"), "5 columns and no header", "1,2,3"),
        (lines("{u} {v} {t} 60\n"), "4 columns and no header", [1, 2, 3]),
        ("a,b,c,d\n" + lines("{u},{v},1,{t}\n"), "cannot tell which column", "a,B,d"),
        ("from,to,time,date\n" + lines("{u},{v},{t},5\n"), "both 'time' and 'date'", "1,2,time"),
    ],
)
def test_ambiguous_columns_ask_for_the_flag(tmp_path, text, message, columns):
    with pytest.raises(ts.TmppError, match=f"{message}.*`columns`"):
        count(tmp_path, text)
    assert cells(count(tmp_path, text, columns=columns)) == EXPECTED


def test_a_misspelt_column_lists_the_real_ones(tmp_path):
    with pytest.raises(ts.TmppError, match=r"no column 'form'.*'from', 'to', 'time'"):
        count(tmp_path, "from,to,time\n" + CSV, columns="form,to,time")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (f"1,,{START}", "target is missing"),
        (f"NULL,2,{START}", "source 'NULL'"),
        (f"1,NaN,{START}", "target 'NaN'"),
        ("1,2,", "time is missing"),
        ("1,2,soon", "time 'soon'"),
        ("1,2,nan", "time 'nan'"),
        ("1,2,1e30", "time '1e30'"),
        ("1,2", "2 fields"),
        (f"1,2,{START},4", "4 fields"),
        (f'"1,2,{START}', "quote is not closed"),
    ],
)
@pytest.mark.parametrize("before", [3, 2000])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_bad_row_is_named_or_skipped(tmp_path, bad, message, before, pack):
    filler = lines("{u},{v},{t}\n", [(7, 8, START - 100 * n) for n in range(1, before)])
    content = pack(f"source,target,time\n{filler}{bad}\n{CSV}".encode())
    with pytest.raises(ts.TmppError, match=f"edges.txt, line {before + 1:,}: .*{message}"):
        count(tmp_path, content)
    counts = count(tmp_path, content, skip_bad_rows=True)
    assert cells(counts) == EXPECTED
    assert counts.info["input"]["skipped_rows"] == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_flag(tmp_path, encoding):
    content = "Müller,Möller,1\nMüller,Möller,2\nMüller,Möller,3\n".encode(encoding)
    with pytest.raises(ts.TmppError, match="`encoding="):
        count(tmp_path, content)
    expected = {("Müller", "M61_1"): 1, ("Möller", "M61_2"): 1}
    assert cells(count(tmp_path, content, encoding=encoding)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(CSV.encode())[:-20], "damaged or cut short"),
        (b"PK\x03\x04 and so on", "archive or a workbook"),
        (b"PAR1 and nothing else", "cannot be read"),
        ("1 2\n2 3\n", "2 of the three fields"),
        ('"a,b,1\n"a,b,2\n"a,b,3\n', "of the three fields|quote is not closed"),
        ("x" * (2 << 20), "longer than the limit"),
        (CSV * 9 + "x" * (3 << 20) + ",1,2\n" + CSV, "line 361 is longer than the limit"),
    ],
    ids=range(7),
)
def test_files_that_are_no_edge_lists(tmp_path, content, message):
    with pytest.raises(ts.TmppError, match=message):
        count(tmp_path, content)


@pytest.mark.parametrize("text", ["", "# nothing\n", "source,target,time\n", "a a 1\nb b 2\n"])
def test_no_edges_give_a_clean_empty_result(tmp_path, text):
    counts = count(tmp_path, text, every=5, output=tmp_path / "out.zarr")
    assert counts.totals().sum() == 0
    assert counts.profiles().to_polars().shape == (0, 107)
    run("export", tmp_path / "out.zarr", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").is_empty()


def test_files_globs_and_folders(tmp_path):
    folder = tmp_path / "in [2020]"
    folder.mkdir()
    write_edges(folder / "part-2.txt", EDGES[:10])
    FRAME[10:20].write_parquet(folder / "part-10.parquet")
    FRAME[20:30].write_ipc(folder / "part-11.arrow")
    FRAME[30:].write_ipc_stream(folder / "part-12.arrows")
    (folder / "_SUCCESS").touch()
    (folder / "README.md").write_text("Four parts.")
    in_row_order = naive.counts(EDGES, 10, "order")
    for given_as in (folder, tmp_path / "in*" / "part-*", [folder, folder / "part-2.txt"]):
        assert cells(ts.count(given_as, 10, ties="order")) == in_row_order
    with pytest.raises(ts.TmppError, match=r"other\.txt: no such file"):
        ts.count([folder, tmp_path / "other.txt"], 10)


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.lazy().filter(pl.col("time") > 0),
        FRAME.cast({"source": pl.UInt8, "target": pl.Float64, "time": pl.Float64}),
        FRAME.to_arrow(),
        pa.RecordBatch.from_pydict(FRAME.to_dict(as_series=False)),
        FRAME.to_pandas().assign(note=[object()] * len(FRAME)),
        FRAME.to_pandas().set_index("time"),
        FRAME.to_pandas().astype({"source": "category", "target": "Int64"}),
        pd.DataFrame(EDGES),
        FRAME.to_numpy(),
    ],
    ids=range(10),
)
def test_tables(tiny_pieces, table):
    assert cells(ts.count(table, 10)) == EXPECTED


def test_a_null_in_a_table_is_named():
    with pytest.raises(ts.TmppError, match="the table, row 2: the target is missing"):
        ts.count(pd.DataFrame({"source": [1, 2], "target": [2, None], "time": [1, 2]}), 10)


def test_the_summary_shows_what_was_understood(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("when,payer,payee\n1,a,a\n2,a,b\n3,a,a\n4,a,b\n4,b,c\n5,a,b\n")
    summary = " ".join(run("count", path, "--delta", 10, "-o", tmp_path / "o").stderr.split())
    assert "source: payer; target: payee; time: when" in summary
    assert "2 to 5 (numbers) edges 4 nodes 3 self-loops 2 dropped tied times 50.0%" in summary
