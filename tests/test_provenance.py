"""What was chosen for counts holds for all that is made from them."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import random_edges, run

import tmpp_scale as ts

EDGES = random_edges(0, 400, 8, 80)


@pytest.mark.parametrize(
    "settings", [{"ties": "order"}, {"undirected": True}, {"nodes": [1, 2, 5, 99]}], ids=str
)
def test_like_counts_as_the_first_features_were_counted(settings):
    later = [*EDGES, *[(99, 1, 85), (1, 99, 86), (99, 1, 87)]]
    model = ts.regrole(ts.count(EDGES, 4, every=20, **settings), 2)
    expected = ts.features(ts.count(later, 4, every=20, **settings))
    found = ts.features(later, like=model)
    assert_frame_equal(found.to_polars(), expected.to_polars())
    assert model.score(found).caveats == ts.count(EDGES, 4, **settings).caveats


def test_features_that_were_counted_otherwise_are_refused():
    ordered = ts.features(EDGES, 20, kind="tmpp", delta=4, ties="order")
    strict = ts.count(EDGES, 4, every=20)
    with pytest.raises(ts.TmppError, match="differ in `ties`"):
        ts.features(strict, like=ordered)
    with pytest.raises(ts.TmppError, match="not the features"):
        ts.regrole(ordered, 2).score(strict)


def test_all_that_rests_on_a_sample_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edges = ts.simulate("scenario2")
    sample = ts.count(edges, 3, every=300, sample=0.9, output="sample")
    features = ts.features(sample, output="features")
    model = ts.regrole(features, 2, output="roles")
    exact = ts.features(edges, like=model)
    assert not exact.estimated and "estimated" not in repr(exact)
    for result in (features, model, ts.features(sample, like=exact), model.score(exact)):
        assert result.estimated and "estimated" in repr(result)
    for command in (
        "export features",
        "export roles",
        "forecast roles -o",
        "forecast roles --backtest -o",
        "anomalies roles -o",
        "cluster sample -o",
        "unusual sample -o",
    ):
        assert "estimates" in run(*command.split(), "table.parquet", "--force").stderr
        assert pl.read_parquet_metadata("table.parquet")["tmpp_estimated"] == "true"
    assert "estimates" in ts.report(model, "page.html").read_text("utf-8")


def test_a_selection_keeps_the_one_before():
    counts = ts.count(EDGES, 4)
    least = int(counts.to_polars().drop("node").sum_horizontal().median())
    both = counts.select(min_count=least, positionless=True).to_polars()
    assert 0 < len(both) < 8 and both.width == 1 + 36
    for view in (
        counts.select(min_count=least).select(positionless=True),
        counts.select(positionless=True).select(min_count=least).select(),
    ):
        assert_frame_equal(view.to_polars(), both)
        for other in (view.profiles(), view.errors()):
            assert other.to_polars()["node"].equals(both["node"]) and len(other.columns) == 36
    test = ts.significance(EDGES, 4, replicates=3)
    expected = test.select("mean", min_count=least).to_polars()
    assert_frame_equal(test.select("mean").select(min_count=least).to_polars(), expected)
    assert_frame_equal(test.select(min_count=least).select("mean").to_polars(), expected)
