import doctest
import pickle

import naive_events
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks
from support import python, random_edges

import tmpp_scale as ts

EDGES = sorted(random_edges(0, 150, 5, 60), key=lambda edge: edge[2])
EXPECTED = np.array(naive_events.rows(EDGES, 8))
TABLE = pd.DataFrame(EDGES, columns=["source", "target", "time"])
ON_TWO_COLUMNS = {
    "check_estimators_overwrite_params",
    "check_estimators_fit_returns_self",
    "check_readonly_memmap_input",
    "check_fit_idempotent",
    "check_fit_check_is_fitted",
    "check_n_features_in",
}
NOT_APPLYING = {
    "check_methods_subset_invariance": "a row's values rest on the rows before it",
    "check_fit_score_takes_y": "it gives partial_fit the rows that were fitted",
}


@estimator_checks.parametrize_with_checks(
    [ts.EventTransformer(1)], expected_failed_checks=lambda _: NOT_APPLYING, xfail_strict=True
)
def test_estimator_checks(estimator, check):
    if check.func.__name__ in ON_TWO_COLUMNS:
        pytest.skip("its data has no third column for the time")
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_checks_of_names_and_output(check):
    check("EventTransformer", ts.EventTransformer(1, columns=[1, 2, 3], bipartite=False))


@pytest.mark.parametrize("table", [EDGES, np.array(EDGES), TABLE, pl.from_pandas(TABLE)])
def test_later_rows_have_the_fitted_ones_as_history(table):
    assert EDGES[103][2] == EDGES[102][2]
    fitted = ts.EventTransformer(8)
    np.testing.assert_array_equal(fitted.fit_transform(table[:103]), EXPECTED[:103])
    for again in (fitted, fitted, pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(again.transform(table[103:]), EXPECTED[103:])
    np.testing.assert_array_equal(fitted.transform(table), EXPECTED)
    fitted.partial_fit(table[103:120])
    np.testing.assert_array_equal(fitted.transform(table[120:]), EXPECTED[120:])
    np.testing.assert_array_equal(fitted.stream_.push(*EDGES[120]), EXPECTED[120])


def test_in_a_pipeline_with_folds_in_time():
    table = TABLE.assign(amount=1.5, source=TABLE["source"].astype(str))
    steps = make_column_transformer(
        (ts.EventTransformer(8), ["source", "target", "time"]), remainder="passthrough"
    ).set_output(transform="pandas")
    model, label = make_pipeline(steps, DecisionTreeClassifier()), EXPECTED[:, 36] > 2
    scores = cross_val_score(model, table, label, cv=TimeSeriesSplit(2), error_score="raise")
    assert scores.tolist() == [1, 1]
    names = model.fit(table, label)[:-1].get_feature_names_out()
    assert names[[0, -1]].tolist() == ["eventtransformer__M11", "remainder__amount"]
    with pytest.raises(ts.TmppError, match="TimeSeriesSplit"):
        cross_val_score(model, table, label, cv=KFold(3), error_score="raise")


def test_the_example_runs():
    test = doctest.DocTestParser().get_doctest(ts.EventTransformer.__doc__, {}, "", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 4)


def test_scikit_learn_is_optional():
    code = "import sys; sys.modules['sklearn'] = None; from tmpp_scale import *; print(Stream(1))"
    result = python(code + "; from tmpp_scale import EventTransformer")
    assert "Stream" in result.stdout and "tmpp-scale[sklearn]" in result.stderr
