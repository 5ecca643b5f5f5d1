"""Public data gives the published sizes and the known counts."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import shared

import tmpp_scale as ts


def test_mid_matches_the_authors_counter():
    counts = ts.count(shared("data/mid.csv"), "7d", time_unit="s", largest_scc=True)
    assert counts.info["input"]["edges"] == 4983
    assert_frame_equal(
        counts.to_polars(), pl.read_csv(shared("expected/mid-counts.csv")).sort("node")
    )


@pytest.mark.parametrize(
    ("name", "known_as"),
    [
        ("CollegeMsg.txt.gz", None),
        ("email-Eu-core-temporal.txt.gz", None),
        ("sx-mathoverflow.txt.gz", None),
        ("ml_uci.csv", "CollegeMsg.txt.gz"),
    ],
)
def test_totals(name, known_as):
    expected = pl.read_csv(shared("expected/totals.csv")).filter(file=known_as or name)
    counts = ts.count(shared(f"data/{name}"), expected["delta"].to_list())
    totals = counts.totals_table().pivot("motif", index="delta")
    assert_frame_equal(totals.drop("delta"), expected.drop("file", "delta"))


@pytest.mark.parametrize(
    ("name", "rows", "nodes", "self_loops"),
    [
        ("mid.csv", 5136, 156, 0),
        ("CollegeMsg.txt.gz", 59835, 1899, 0),
        ("email-Eu-core-temporal.txt.gz", 332334, 986, 0),
        ("sx-mathoverflow.txt.gz", 506550, 24818, 116109),
        ("sx-askubuntu-a2q.txt.gz", 280102, 137517, 22797),
        ("soc-sign-bitcoinotc.csv.gz", 35592, 5881, 0),
        ("out.radoslaw_email_email", 82927, 167, 51),
        ("out.munmun_digg_reply", 87627, 30398, 1424),
        ("ia-enron-employees.txt", 50572, 151, 3484),
        ("ia-reality-call.txt", 52050, 6809, 803),
        ("13_slashdot_reply.txt", 140778, 51083, 989),
        ("facebook-wall.csv.gz", 137170, 3582, None),
        ("call-Reality.txt", 103607, 9018, 1236),
        ("ml_uci.csv", 59835, 1899, 0),
        ("college-dates.csv.gz", 59835, 1899, 0),
    ],
)
def test_reads_the_published_size(name, rows, nodes, self_loops):
    path, options = shared(f"data/{name}"), {}
    if name == "ia-reality-call.txt":
        with pytest.raises(ts.TmppError, match="`columns`"):
            ts.count(path, 0)
        options = {"columns": "1,2,3"}
    read = ts.count(path, 0, **options).info["input"]
    assert (read["rows"], read["nodes"]) == (rows, nodes)
    assert self_loops in (None, read["self_loops"])
