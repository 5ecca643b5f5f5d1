import gc
import io
import random
import re
from datetime import UTC, datetime, timedelta

import naive_events
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TOY, random_edges, run, shared, stream, write_edges

import tmpp_scale as ts
from tmpp_scale.counting.per_event import plan, table

NODE = st.integers(0, 4)
EDGES = st.lists(st.tuples(NODE, NODE, st.integers(-5, 20)), min_size=1, max_size=40)
TIES = st.sampled_from(["strict", "order"])
quickly = settings(max_examples=30)


def live(frame, delta, **options):
    return ts.Stream(delta, **options).extend(frame)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(plan, "_SMALLEST_CORE", 1500)
    monkeypatch.setattr(plan, "_SEGMENT_MEMORY", 100_000)
    monkeypatch.setattr(table, "_FRAME_CELLS", 44 * 700)


@quickly
@given(EDGES, st.integers(0, 12), TIES, st.booleans())
def test_rows_equal_brute_force_and_sum_to_the_totals(edges, delta, ties, undirected):
    events = ts.events(edges, delta, ties=ties, undirected=undirected)
    values = events.to_numpy()
    assert values.tolist() == naive_events.rows(edges, delta, ties, undirected)
    assert events.to_polars()[:, :4].rows() == [(row, *edge) for row, edge in enumerate(edges)]
    totals = ts.count(edges, delta, ties=ties, undirected=undirected).totals()
    assert values[:, :-8].sum(axis=0).tolist() == totals.ravel().tolist()


@quickly
@given(EDGES, EDGES, TIES)
def test_later_events_change_no_earlier_row(edges, others, ties):
    later = [(u, v, max(time for *_, time in edges) + abs(time)) for u, v, time in others]
    before, after = (ts.events(rows, 8, ties=ties).to_numpy() for rows in (edges, edges + later))
    np.testing.assert_array_equal(after[: len(edges)], before)


@pytest.mark.parametrize("ties", ["strict", "order"])
@pytest.mark.parametrize("deltas", [[3], [0, 25], [10**6]])
def test_many_windows_of_unsorted_files_equal_a_stream(small_pieces, tmp_path, ties, deltas):
    edges = stream(20_000, nodes=120).with_columns(pl.col("time") // 50)
    for number, part in enumerate(edges.iter_slices(6000)):
        part.write_csv(tmp_path / f"{number}.csv")
    found = ts.events(tmp_path, deltas, ties=ties)
    assert found.to_polars().equals(live(edges, deltas, ties=ties))
    assert pl.concat(found.frames()).equals(found.to_polars()) and len(found) == len(edges)
    assert (
        found.lazy()
        .head(900)
        .filter(source=3)
        .select("target")
        .collect()
        .equals(edges.head(900).filter(source=3).select("target"))
    )


def test_real_data_sums_to_the_known_totals():
    path = shared("data/email-Eu-core-temporal.txt.gz")
    sums = ts.events(path, 86_400).lazy().select(pl.col(*ts.MOTIFS).sum()).collect()
    np.testing.assert_array_equal(sums.to_numpy().reshape(6, 6), ts.count(path, 86_400).totals())


def test_counts_past_32_bits_are_exact():
    time = np.arange(100_000)
    events = ts.events(pl.DataFrame({"source": 1, "target": 2, "time": time}), 10**6)
    np.testing.assert_array_equal(events.to_polars()["M61"], time * (time - 1) // 2)


def test_the_command_keeps_columns_and_row_numbers(tmp_path):
    path = tmp_path / "in.csv"
    rows = [
        "=x,b,2024-01-01 10:00,007,1.5",
        "b,c,,008,2",
        "b,c,2024-01-01 10:30,009,",
        "c,c,2024-01-01 10:40,010,4",
    ]
    path.write_text("\n".join(["payer,payee,time,id,amount", *rows, "c,=x,2024-01-01 10:50,011,5"]))
    flags = [
        "events",
        path,
        "--delta",
        "1h",
        "--delta",
        "30m",
        "--keep",
        "id,amount",
        "--skip-bad-rows",
    ]
    assert "dropped" not in run(*flags, "-o", tmp_path / "out.parquet").stderr
    found = pl.read_parquet(tmp_path / "out.parquet")
    assert found.columns[:7] == ["row", "source", "target", "time", "id", "amount", "M11_1h"]
    assert found.select(
        "row", "id", "amount", "M24_1h", "M24_30m", "source_received_1h"
    ).rows() == [
        (0, "007", 1.5, 0, 0, 0),
        (2, "009", None, 0, 0, 1),
        (3, "010", 4, 0, 0, 1),
        (4, "011", 5, 1, 0, 1),
    ]
    printed = pl.read_csv(io.StringIO(run(*flags).stdout))
    assert printed["source"][0] == "'=x" and printed[:, 6:].equals(found[:, 6:])
    assert "exists" in run(*flags, "-o", tmp_path / "out.parquet", fails=True).stderr
    run(*flags, "-o", tmp_path / "out.parquet", "--force", "--undirected")
    assert "triangle_1h" in pl.read_parquet_schema(tmp_path / "out.parquet")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in.csv", "out.parquet"]


@pytest.mark.parametrize("name", ["out[1].parquet", "out.csv"])
def test_a_result_with_an_output_reads_that_file(tmp_path, name):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    edges = pl.DataFrame(
        [
            (f"={u}", f"={v}", start + timedelta(hours=time), u / 2)
            for u, v, time in random_edges(0)
        ],
        ["source", "target", "time", "=amount"],
        orient="row",
    )
    events = ts.events(edges, "9h", keep=["=amount"], output=tmp_path / name)
    assert events.to_polars().equals(ts.events(edges, "9h", keep="=amount").to_polars())
    assert events.to_polars().drop("=amount").equals(live(edges, "9h"))
    assert events.to_pandas().shape == (60, 49)
    assert "rows" in repr(events) and "<table" in events._repr_html_()


def test_each_of_several_targets_has_its_own_row(small_pieces):
    rng = random.Random(0)
    mails = [
        (str(rng.randrange(30)), rng.sample(range(30), rng.randint(1, 9)), rng.randrange(300))
        for _ in range(2000)
    ]
    lists = [(u, ";".join(map(str, targets)), time) for u, targets, time in mails]
    found = ts.events(lists, 2, split_targets=";", ties="order").to_polars()
    pairs = [(u, str(v), time) for u, targets, time in mails for v in targets]
    assert found.drop("row").equals(live(pairs, 2, ties="order").drop("row"))
    assert found["row"].to_list() == [row for row, mail in enumerate(mails) for _ in mail[1]]


def test_prepared_edges_serve_if_they_kept_their_rows(tmp_path):
    edges = random_edges(0)
    prepared = ts.prepare(edges, tmp_path / "with", keep="")
    assert ts.events(prepared, 9).to_polars().equals(live(edges, 9))
    with pytest.raises(ts.TmppError, match="prepare it again"):
        ts.events(ts.prepare(edges, tmp_path / "without"), 9)


def test_no_rows_give_an_empty_table(tmp_path):
    for output in (None, tmp_path / "out.parquet", tmp_path / "out.csv"):
        events = ts.events(TOY, 5, where="time > 9", output=output)
        assert next(events.frames()).shape == (0, 48) and events.to_numpy().shape == (0, 44)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"largest_scc": True}, "later events"),
        ({"keep": "M11"}, "a value of that name"),
        ({"keep": "amount"}, "no column"),
        ({"output": "events.zarr"}, ".csv or .parquet"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ts.TmppError, match=message):
        ts.events(TOY, 5, **options)


def test_a_temporary_result_lasts_as_long_as_a_query_of_it(tmp_path):
    edges = stream(5000)
    query = ts.events(edges, 50, memory="450MB", scratch=tmp_path).lazy()
    gc.collect()
    assert query.collect().equals(live(edges, 50))
    del query
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_delta_that_does_not_fit_is_refused_with_a_size_that_does():
    leaves = np.arange(1, 400_000)
    hub = pl.DataFrame({"source": 0, "target": leaves, "time": leaves})
    with pytest.raises(ts.TmppError, match="events lie within one `delta`") as refusal:
        ts.events(hub, 10**6, memory="450MB")
    (memory,) = re.findall(r"memory='(\w+)'", str(refusal.value))
    found = ts.events(hub, 10**6, memory=memory, workers=8).lazy().select("source_sent_distinct")
    np.testing.assert_array_equal(found.collect().to_series(), leaves - 1)


@quickly
@given(EDGES, st.integers(0, 40), TIES, st.sampled_from(["count", "watch", "prepare"]))
def test_rows_after_a_store_equal_those_of_all_edges(tmp_path_factory, edges, cut, ties, kind):
    edges, path = sorted(edges, key=lambda edge: edge[2]), tmp_path_factory.mktemp("after") / "s"
    old, new = [(0, 1, -9), *edges[:cut]], [*edges[cut:], (7, 0, 20.5)]
    if kind == "prepare":
        ts.prepare(old, path)
    else:
        ts.count(old, [2, 8], nodes=[0] if kind == "watch" else None, output=path)
    found = ts.events(new, 8, ties=ties, after=path)
    assert found.to_numpy().tolist() == naive_events.rows(old + new, 8, ties)[len(old) :]
    assert found.to_polars()[:, :4].rows() == [(row, *edge) for row, edge in enumerate(new)]


def test_after_a_store_that_cannot_give_the_past(tmp_path):
    edges = sorted(random_edges(0, 200, span=100), key=lambda edge: edge[2])
    old, new = edges[:150], write_edges(tmp_path / "new.txt", edges[150:])
    counts = ts.count(old, 10, output=tmp_path / "counts")
    features = ts.features(old, 20, output=tmp_path / "features")
    printed = run("events", new, "--delta", 5, "--after", features.path).stdout
    assert pl.read_csv(io.StringIO(printed))[:, 4:].equals(live(edges, 5)[150:, 4:])
    for store, rows, delta, message in [
        (counts, new, 15, "reaches back past"),
        (features, new, 60, "reaches back past"),
        (counts, edges[140:], 10, "before the store's end"),
        (ts.count(old, 10), new, 5, "temporary"),
    ]:
        with pytest.raises(ts.TmppError, match=message):
            ts.events(rows, delta, after=store)
    with pytest.raises(ts.TmppError, match="counts of the same `motifs`"):
        ts.events(new, 5, after=counts, motifs="x=a>b[time > 1] b>c")


def test_on_a_cluster(client, tmp_path):
    edges = stream(150_000).with_columns(label=pl.col("time") % 2)
    edges.write_parquet(path := tmp_path / "in.parquet")
    for output in (None, tmp_path / "out.parquet"):
        found = ts.events(path, 500, keep="label", output=output, client=client).to_polars()
        assert found.drop("label").equals(live(edges, 500))
        assert found["label"].equals(edges["label"])


def test_in_a_bucket_with_rounds_of_the_shuffle(s3, small_pieces, monkeypatch):
    monkeypatch.setattr("tmpp_scale.runtime.rounds._REMOTE_FAN_IN", 2)
    edges = stream(9000)
    found = ts.events(edges, 50, output=f"{s3}/out.parquet")
    assert found.to_polars().equals(live(edges, 50))


def test_a_killed_run_does_not_score_again(small_pieces, tmp_path, monkeypatch):
    edges, calls, score = stream(9000), [], plan._WindowScorer._score
    edges.write_parquet(path := tmp_path / "in.parquet")

    def dying(self, piece, memory):
        calls.append(piece.window)
        if len(calls) == 4:
            raise OSError("killed")
        return score(self, piece, memory)

    monkeypatch.setattr(plan._WindowScorer, "_score", dying)
    monkeypatch.setattr("tmpp_scale.api.events._SCRATCH_PER_VALUE", 10**6)
    options = {"output": tmp_path / "out.parquet", "workers": 1}
    with pytest.raises(OSError, match="killed"):
        ts.events(path, 50, **options)
    assert not options["output"].exists()
    assert ts.events(path, 50, **options).to_polars().equals(live(edges, 50))
    assert len(calls) == len(set(calls)) + 1
