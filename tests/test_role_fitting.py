"""The solvers against known answers, SciPy and dense versions."""

import naive_roles as naive
import numpy as np
import polars as pl
import pytest
import xarray
from polars.testing import assert_frame_equal
from scipy.optimize import linear_sum_assignment, minimize
from sklearn.metrics import normalized_mutual_info_score
from support import random_edges, run

import tmpp_scale as ts
from tmpp_scale.roles import paper, regularised, starts
from tmpp_scale.roles.simd_layout import FINE, Factors, Scope, SimdRows
from tmpp_scale.roles.solver import Sums
from tmpp_scale.tables.rows import Rows

X3 = np.array([[[1, 0, 2], [0, 3, 1]], [[2, 1, 0], [0, 0, 0]], [[1, 1, 1], [0, 2, 2]]], float)
U3 = np.array([[[1, 0.5], [0.5, 1]]] * 3)
V3, M3 = np.array([[1, 0.5, 1], [0.5, 1, 0.5]]), np.array([[0.8, 0.2], [0.1, 0.9]])
METHODS = [
    {},
    {"inactive": "masked"},
    {"inactive": "zeros"},
    {"method": "joint"},
    {"method": "paper", "passes": 8},
    {"method": "dynmf", "passes": 20},
]


def active_rows(X):
    nodes, snapshots = np.nonzero(X.any(axis=2).T)
    return Rows(nodes, snapshots, X[snapshots, nodes])


def use_small_chunks(monkeypatch, rows=60):
    monkeypatch.setattr("tmpp_scale.tables.scan._FEWEST_ROWS", rows)


def test_one_multiplicative_update_of_the_known_example():
    assert naive.objective(X3, U3, V3, M3, 0.5) == pytest.approx(14.1075)
    _, packed = paper.update_weights(U3, active_rows(X3), V3, M3, 0.5)
    sums = Sums.unpack(packed, 2)
    V, M = paper.update_factors(sums, V3, M3)
    assert sums.misfit(V, np.sum(X3**2)) + 0.5 * sums.penalty(M) == pytest.approx(7.73529008, 1e-9)
    expected = [[0.828826, 0.521484, 1.035884], [0.180929, 1.383205, 0.540640]]
    np.testing.assert_allclose(V, expected, atol=1e-6)
    np.testing.assert_allclose(M, [[0.769644, 0.130118], [0.068354, 0.416337]], atol=1e-6)


@pytest.mark.parametrize(
    ("inactive", "least"), [("zeros", 8.93891183), ("pinned", 9.80720879), ("masked", 6.90030853)]
)
def test_the_least_objective_of_the_known_example(inactive, least):
    scope = Scope(range(3), inactive)
    packed, _ = SimdRows.of_runs(scope.rows(active_rows(X3), range(2)), scope)
    sums = Sums.unpack(packed.products(packed.solve(Factors(V3, M3, 0.5), FINE), True), 2)
    assert sums.misfit(V3, packed.squared_norm()) + 0.5 * sums.penalty(M3) == pytest.approx(least)


@pytest.mark.parametrize("beta", [0, 0.5, 20])
def test_the_chunked_paper_method_equals_the_dense_one(monkeypatch, beta):
    use_small_chunks(monkeypatch)
    X = naive.drifting(1)
    X[:, 5] = 0
    model = ts.regrole(X, 3, beta, method="paper", passes=40, seed=7)
    random = np.random.default_rng(7)
    U, V, M = (
        random.random((40, 10, 3)).swapaxes(0, 1),
        random.random((3, 7)),
        random.random((3, 3)),
    )
    objectives = []
    for _ in range(40):
        U, V, M = naive.multiplicative_update(X, U, V, M, beta)
        objectives.append(naive.objective(X, U, V, M, beta))
    np.testing.assert_allclose(model.objective, objectives, 1e-10)
    assert (np.diff(model.objective) <= 0).all()
    np.testing.assert_allclose(model.V, V, 1e-9)
    np.testing.assert_allclose(model.M, M, 1e-9)
    np.testing.assert_allclose(model.to_numpy(), U, 1e-6, 1e-30)


@pytest.mark.parametrize("inactive", ["pinned", "masked", "zeros"])
@pytest.mark.parametrize("beta", [0, 0.3, 5])
def test_the_weights_and_transitions_are_the_best(monkeypatch, inactive, beta):
    use_small_chunks(monkeypatch, 500)
    X = naive.drifting(2, nodes=90)
    model = ts.regrole(X, 3, beta, inactive=inactive)
    U, V, M = model.to_numpy().astype(float), model.V, model.M
    np.testing.assert_allclose(U, naive.best_weights(X, V, M, beta, inactive), atol=3e-4)
    assert model.objective[-1] == pytest.approx(naive.objective(X, U, V, M, beta, inactive), 2e-3)
    assert model.explained == pytest.approx(1 - np.sum((X - U @ V) ** 2) / np.sum(X**2))
    np.testing.assert_allclose(np.linalg.norm(V, axis=1), 1)
    np.testing.assert_allclose(model.shares()[:, 2:], U.sum(1) / U.sum((1, 2))[:, None], 1e-5)

    def cost(entries):
        return naive.objective(X, U, V, entries.reshape(3, 3), 1, inactive)

    bounded = {"type": "ineq", "fun": lambda entries: 1 - entries.reshape(3, 3).sum(axis=1)}
    best = minimize(cost, np.zeros(9), bounds=[(0, 1)] * 9, constraints=bounded)
    assert M.min() >= 0 and M.sum(axis=1).max() <= 1 + 1e-12
    assert cost(M) <= best.fun * (1 + 1e-3)


@pytest.mark.parametrize("method", ["anchored", "joint"])
def test_planted_roles_and_transitions_are_recovered(method):
    random = np.random.default_rng(3)
    V = np.hstack([np.eye(4), random.random((4, 6)) ** 2])
    V /= np.linalg.norm(V, axis=1, keepdims=True)
    M = 0.8 * np.eye(4) + 0.15 * np.roll(np.eye(4), 1, axis=1)
    first = random.exponential(size=(600, 4)) * (random.random((600, 4)) < 0.4)
    X = np.array([first @ np.linalg.matrix_power(M, t) @ V for t in range(8)])
    X = np.maximum(0, X + random.normal(0, 0.003, X.shape)) * X.any(axis=2, keepdims=True)
    model = ts.regrole(X, 4, method=method)
    order = linear_sum_assignment(V @ model.V.T, maximize=True)[1]
    np.testing.assert_allclose(model.V[order], V, atol=0.03)
    np.testing.assert_allclose(model.M[np.ix_(order, order)], M, atol=0.02)


def test_a_wide_table_starts_from_its_singular_vectors():
    random = np.random.default_rng(0)
    values = random.random((900, 4)) ** 4 @ random.random((4, 700)) ** 4
    values = (values + 0.01 * random.random(values.shape)).astype(np.float32)
    found = starts._eigenvectors(values)[:, :-5:-1]
    np.testing.assert_allclose(abs(np.linalg.svd(values).Vh[:4] @ found), np.eye(4), atol=1e-3)


def test_the_roles_of_the_synthetic_graph_are_found():
    edges, truth = ts.role_graph(seed=1)
    weights = ts.regrole(ts.features(edges, 1), 4).to_polars()
    assert_frame_equal(weights[:, :2], truth.sort("node", "snapshot")[:, :2])
    strongest = weights[:, 3:].to_numpy().argmax(axis=1)
    assert normalized_mutual_info_score(truth.sort("node", "snapshot")["role"], strongest) > 0.7


def test_the_synthetic_graph_has_the_roles_that_it_names():
    edges, truth = ts.role_graph(nodes=300, change=0.1, seed=2)
    assert_frame_equal(edges, ts.role_graph(nodes=300, change=0.1, seed=2).edges)
    named = edges.rename({"time": "snapshot"})
    for end in ("source", "target"):
        named = named.join(truth.rename({"node": end, "role": f"{end}_role"}), [end, "snapshot"])
    around = named.group_by("source", "snapshot", "source_role").agg(pl.col("target_role").sort())
    for *_, role, others in around.rows():
        assert {
            "leaf": others == ["centre"],
            "bridge": others == ["centre", "clique"],
            "centre": others.count("leaf") >= 2 and {*others} <= {"leaf", "bridge"},
            "clique": others.count("clique") >= 2 and {*others} <= {"clique", "bridge"},
        }[role]
    changed = truth.select((pl.col("role") != pl.col("role").shift().over("node")).mean()).item()
    assert len(around) == len(truth) and 0.08 < changed < 0.15


def test_dynmf_fits_each_snapshot_without_looking_ahead():
    X = naive.drifting(4)
    X[6] = 0
    model, shorter = (ts.regrole(part, 3, method="dynmf") for part in (X, X[:5]))
    U, V, M = model.to_numpy(), model.store["snapshot_V"], model.store["snapshot_M"]
    np.testing.assert_array_equal(U[:5], shorter.to_numpy())
    assert model.explained == pytest.approx(1 - np.sum((X - U @ V) ** 2) / np.sum(X**2))
    assert model.explained > 0.99 and not M[[0, 6, 7]].any()
    # At a minimum, no entry of M that is in use has a gradient.
    gradient = U[2].T @ (U[2] @ M[3] @ V[3] - X[3]) @ V[3].T
    assert np.abs(gradient * M[3]).max() < 1e-3 * np.sum(X[3] ** 2)
    assert (V[1:] @ V[0].T).argmax(axis=2).tolist() == [[0, 1, 2]] * 9


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_a_seed_fixes_the_roles_whatever_the_workers_and_chunks(monkeypatch, client, options):
    features = ts.features(naive.drifting(5, snapshots=5, nodes=60))
    whole = ts.regrole(features, 3, **options)
    use_small_chunks(monkeypatch, 80)
    places = {"workers": 1}, {"workers": 4}, {"client": client}
    one, *others = (ts.regrole(features, 3, **options, **place) for place in places)
    for other in others:
        np.testing.assert_array_equal(other.V, one.V)
        assert_frame_equal(other.to_polars(), one.to_polars(), check_exact=True)
    np.testing.assert_allclose(one.V, whole.V, atol=5e-3)
    np.testing.assert_allclose(one.U, whole.U, atol=1e-2)


@pytest.mark.parametrize("method", ["anchored", "joint", "paper", "dynmf"])
def test_empty_snapshots_stay_on_the_axis_and_make_no_nan(method):
    times = [-5, -4, -3, 0, 1, 2, 100, 101, 102]
    edges = [(u, v, time) for time in times for u, v in ((time % 3, 3), (3, 4))]
    model = ts.regrole(ts.features(edges, 10), 2, method=method)
    assert model.snapshots()["active"].to_list() == [5, *[0] * 9, 5]
    tables = model.shares(), model.forecast(2), model.to_polars(), model.anomalies(by_snapshot=True)
    assert all(np.isfinite(array).all() for array in (model.V, model.M, *map(np.array, tables)))


def test_an_interrupted_fit_goes_on_where_it_stopped(monkeypatch, tmp_path):
    features = ts.features(naive.drifting(6), output=tmp_path / "x.zarr")
    monkeypatch.setattr("tmpp_scale.runtime.budget.SMALLEST_TASK", 1)
    options = {"rank": 3, "memory": 330_010_000, "workers": 1}
    real, passes = regularised._sum, []

    def counted(*arguments):
        passes.append(None)
        if len(passes) == 5:
            raise KeyboardInterrupt
        return real(*arguments)

    expected = ts.regrole(features, 3)
    monkeypatch.setattr(regularised, "_sum", counted)
    with pytest.raises(KeyboardInterrupt):
        ts.regrole(features, output=tmp_path / "r.zarr", **options)
    model = ts.regrole(features, output=tmp_path / "r.zarr", **options)
    # One pass was cut short, and one between the stages has no objective.
    assert len(passes) == len(expected.objective) + 2
    assert_frame_equal(model.to_polars(), expected.to_polars(), check_exact=True)


def test_rank_and_beta_are_chosen_on_held_out_error():
    X = naive.drifting(7, nodes=200, active=1)
    model = ts.regrole(X, "auto", [0, 1])
    errors = {(rank, beta): error for rank, beta, error in model.candidates().rows()}
    assert (model.settings["rank"], model.settings["beta"]) == (3, 1)
    assert errors[3, 1] == pytest.approx(model.backtest(1)["transition"][0])
    assert errors[3, 1] < errors[3, 0] < errors[2, 0]


def test_joint_warns_of_roles_that_split_in_two():
    with pytest.warns(UserWarning, match="nearly the same"):
        ts.regrole(naive.drifting(8), 6, 3, method="joint")


@pytest.mark.parametrize("inactive", ["pinned", "zeros"])
def test_the_store_stands_alone_and_opens_in_xarray(tmp_path, inactive):
    edges = [(f"n{u}", f"n{v}", time) for u, v, time in random_edges(9, 200, 30)]
    features = ts.features(edges, 10)
    model = ts.regrole(features, 3, inactive=inactive, output=tmp_path / "r.zarr")
    assert_frame_equal(ts.open(model.path).features.to_polars(), features.to_polars())
    dataset = xarray.open_zarr(model.path, consolidated=False)
    assert dataset["U"].dims == ("row", "role") and dataset["V"].dims == ("role", "feature")
    run("export", model.path, tmp_path / "r.parquet")
    table = pl.read_parquet(tmp_path / "r.parquet")
    assert table["node"].to_list() == dataset["node"].values[dataset["row_node"].values].tolist()
    np.testing.assert_array_equal(table[:, 3:], dataset["U"])
    assert "explained" in run("info", model.path).stdout


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (X3, {"rank": 4}, "`rank=4` is above the number of features, which is 3"),
        (X3, {"rank": 0}, "`rank` must be a whole number from 1"),
        (X3, {"rank": "many"}, "`rank` takes a number"),
        (X3, {"beta": float("nan")}, "`beta` must be from 0"),
        (X3, {"method": "paper", "inactive": "masked"}, "only with `inactive='zeros'`"),
        (X3, {"method": "dynmf", "beta": 1}, "takes no `beta`"),
        (X3[:1], {}, "a single snapshot"),
        (X3[:2], {"beta": "auto"}, "needs at least 3"),
        (X3[0], {}, r"the shape \[snapshot, node, feature\]"),
        (-X3, {}, "at snapshot 0 and node 0: the feature 'feature_1' is -1, which is negative"),
        (X3 * np.nan, {}, "not a finite number"),
        (X3 * 0, {}, "every row is zero"),
        (X3 * 1e-20, {}, "all but zero"),
        ("absent.zarr", {}, "does not exist"),
    ],
)
def test_bad_input_gets_a_message(features, options, message):
    with pytest.raises(ts.TmppError, match=message):
        ts.regrole(features, **options)
