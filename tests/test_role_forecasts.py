"""Forecasts, backtests and rankings equal dense versions, on threads and on a cluster."""

import io
import re

import naive_roles as naive
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import random_edges, run, shared, write_edges

import tmpp_scale as ts
from benchmarks.roles_data import SIX
from tmpp_scale.plots.style import render
from tmpp_scale.roles.forecasts.smoother import ALPHAS

X = naive.drifting(0, snapshots=12)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("tmpp_scale.tables.scan._FEWEST_ROWS", 120)


def dense(table, snapshots):
    array = np.zeros((snapshots.stop, X.shape[1], table.width - 2))
    array[table["snapshot"].to_numpy(), table["node"].to_numpy()] = table[:, 2:]
    return array[snapshots.start :]


@pytest.mark.parametrize("inactive", ["pinned", "zeros"])
def test_forecasts_equal_dense_ones(small_chunks, inactive):
    model = ts.regrole(X, 3, inactive=inactive)
    powers = [model.to_numpy()[-1] @ np.linalg.matrix_power(model.M, h) for h in (1, 2, 3)]
    found = model.forecast(3, method="transition")
    np.testing.assert_allclose(dense(found, range(12, 15)), powers, 1e-5)
    U, found = naive.weights_alone(X, model.V), dense(model.forecast(8), range(12, 20))
    for horizon in range(1, 7):
        alpha, matrix = naive.smoother(U, horizon, ALPHAS)
        expected = naive.fading_means(U, alpha)[-1] @ matrix
        np.testing.assert_allclose(found[horizon - 1], expected, atol=1e-4)
    np.testing.assert_allclose(found[7], found[5] @ model.M @ model.M, 1e-5)


@pytest.mark.parametrize("inactive", ["pinned", "masked", "zeros"])
def test_the_backtest_equals_a_dense_one_that_sees_no_future(small_chunks, inactive):
    trained = ts.regrole(X[:9], 3, 0.5, inactive=inactive)
    V, M = trained.V, trained.M
    U, expected = naive.weights_alone(X, V), []
    for horizon in (1, 2, 3):
        origins, actual = range(8, 12 - horizon), X[8 + horizon :]
        alpha, matrix = naive.smoother(U[:9], horizon, ALPHAS)
        known = [naive.best_weights(X[: t + 1][-10:], V, M, 0.5, inactive)[-1] for t in origins]
        forecasts = (
            naive.fading_means(U, alpha)[origins] @ matrix,
            known @ np.linalg.matrix_power(M, horizon),
            U[origins],
            np.array([U[: t + 1].mean(axis=0) for t in origins]),
        )
        errors = [np.linalg.norm(actual - own @ V) / np.linalg.norm(actual) for own in forecasts]
        expected.append([horizon, len(origins), *errors])
    found = ts.regrole(X, 3, 0.5, inactive=inactive).backtest()
    assert found.columns[2:] == ["smoothed", "transition", "persistence", "running_mean"]
    np.testing.assert_allclose(found, expected, atol=3e-4)


def test_the_backtest_of_dynmf_uses_the_mean_transition_so_far(small_chunks):
    model = ts.regrole(X, 3, method="dynmf")
    U, V, M = model.to_numpy(), model.store["snapshot_V"], model.store["snapshot_M"]
    forecasts = [U[t] @ M[1 : t + 1].mean(axis=0) @ V[t] for t in (8, 9, 10)]
    error = np.linalg.norm(X[9:] - forecasts) / np.linalg.norm(X[9:])
    assert model.backtest(1)["transition"].item() == pytest.approx(error)


def test_an_empty_snapshot_is_not_scored():
    gap = X.copy()
    gap[10] = 0
    model = ts.regrole(gap[:8], 3)
    U, found = naive.weights_alone(gap, model.V), ts.regrole(gap, 3).backtest(1, train=8)
    error = np.linalg.norm(gap[[8, 9, 11]] - U[[7, 8, 10]] @ model.V) / np.linalg.norm(gap[8:])
    assert found["origins"].item() == 3
    assert found["persistence"].item() == pytest.approx(error, abs=1e-3)


def test_snapshots_before_the_first_row_change_nothing():
    late, usual = ts.regrole(np.concatenate([0 * X[:3], X]), 3), ts.regrole(X, 3)
    assert_frame_equal(late.backtest(), usual.backtest())
    shifted = late.forecast(2).with_columns(pl.col("snapshot") - 3)
    assert_frame_equal(shifted, usual.forecast(2))


def test_a_last_snapshot_that_has_only_begun_is_not_taken_for_silence():
    edges = [(0, 1, 0), *random_edges(1, 2000, 30, 80), (0, 1, 80)]
    model = ts.regrole(ts.features(edges, 10), 3)
    forecast = model.forecast(1)
    assert forecast["snapshot"].to_list() == [9] * 30
    assert forecast[:, 3:].to_numpy().sum() > 0.9 * model.to_numpy()[7].sum()
    assert "vanished" not in model.anomalies(100)["event"]


def test_rankings_equal_dense_ones(small_chunks):
    changed = X.copy()
    changed[7, 21] = 5
    model = ts.regrole(changed, 3)
    U = naive.weights_alone(changed, model.V)
    alpha, matrix = naive.smoother(U, 1, ALPHAS)
    forecasts = naive.fading_means(U, alpha)[:-1] @ matrix @ model.V
    distances, active = np.linalg.norm(changed[1:] - forecasts, axis=2), changed.any(axis=2)
    judged = (active[1:] | active[:-1]) & active.cumsum(axis=0)[:-1].astype(bool)

    rows = model.anomalies(1000)
    when, nodes = rows["snapshot"].to_numpy(), rows["node"].to_numpy()
    assert (nodes[0], when[0]) == (21, 7) and len(rows) == judged.sum()
    np.testing.assert_allclose(rows["distance"], distances[when - 1, nodes], atol=1e-4)
    assert ((rows["event"] == "vanished") == ~active[when, nodes]).all()
    assert ((rows["event"] == "returned") == ~active[when - 1, nodes]).all()
    assert_frame_equal(model.anomalies(4, snapshot=3), rows.filter(snapshot=3).head(4))

    sizes = np.sum(changed[1:] ** 2 + forecasts**2, axis=(1, 2))
    snapshots = model.anomalies(20, by_snapshot=True).sort("snapshot")
    np.testing.assert_allclose(snapshots["distance"], np.sqrt((distances**2).sum(1) / sizes), 1e-4)


def test_new_snapshots_are_scored_against_fitted_roles(tmp_path):
    edges = [(0, 1, 0), *random_edges(2, 700, 40, 60)]
    early = write_edges(tmp_path / "early.txt", [edge for edge in edges if edge[2] < 40])
    roles, new, scored = (tmp_path / f"{name}.zarr" for name in ("roles", "new", "scored"))
    model = ts.regrole(ts.features(early, 10, kind="refex"), 2, output=roles)
    run("features", write_edges(tmp_path / "all.txt", edges), "--like", roles, "-o", new)
    run("score", roles, new, "-o", scored)
    expected = naive.best_weights(ts.open(new).to_numpy(), model.V, model.M, 0.1, "pinned")
    np.testing.assert_allclose(ts.open(scored).to_numpy(), expected, atol=2e-3)
    with pytest.raises(ts.TmppError, match="make them with `like`"):
        model.score(ts.features(edges, 10, kind="refex", train=1))


def test_a_forecast_of_roles_on_a_cluster(client, tmp_path, small_chunks):
    path = write_edges(tmp_path / "e.txt", random_edges(3, 900, 50, 80))
    cluster = ("--scheduler", client.scheduler.address)
    features, roles = tmp_path / "x.zarr", tmp_path / "r.zarr"
    run("features", path, "--every", 10, "-o", features, *cluster)
    run("roles", features, "--rank", 3, "-o", roles, *cluster)
    run("forecast", roles, "--steps", 3, "-o", tmp_path / "next.parquet", *cluster)
    local = ts.regrole(ts.features(path, 10), 3)
    assert_frame_equal(pl.read_parquet(tmp_path / "next.parquet"), local.forecast(3))
    for command, expected in (
        ("forecast --backtest", local.backtest()),
        ("anomalies", local.anomalies()),
    ):
        printed = run(*command.split(), roles, *cluster).stdout
        assert_frame_equal(pl.read_csv(io.StringIO(printed)), expected)
    assert {own.name for own in tmp_path.iterdir()} == {"e.txt", "x.zarr", "r.zarr", "next.parquet"}
    # A model that lives in this process's memory serves as well.
    for method in ("smoothed", "transition"):
        assert_frame_equal(
            local.forecast(method=method, client=client), local.forecast(method=method)
        )


def test_a_cluster_needs_no_shared_temporary_folder(client, tmp_path, monkeypatch):
    model = ts.regrole(X, 3, output=tmp_path / "r.zarr")
    expected = model.forecast(2)
    monkeypatch.setattr("tempfile.tempdir", str(model.path / "zarr.json"))
    assert_frame_equal(model.forecast(2, client=client), expected)
    assert [own.name for own in tmp_path.iterdir()] == ["r.zarr"]


@pytest.mark.parametrize("method", ["anchored", "dynmf"])
def test_a_backtest_of_a_sample_of_the_nodes_is_near_the_whole(method):
    model = ts.regrole(naive.drifting(1, nodes=3000), 3, method=method, passes=50)
    sampled, whole = model.backtest(most_rows=8000), model.backtest()
    np.testing.assert_allclose(sampled, whole, atol=0.04)
    assert not sampled.equals(whole)


def test_a_forecast_replaces_no_table_unasked(tmp_path):
    model = ts.regrole(X, 3, output=tmp_path / "r.zarr")
    (table := tmp_path / "next.csv").write_text("mine")
    for command in ("forecast", "anomalies"):
        assert "--force" in run(command, model.path, "-o", table, fails=True).stderr
    assert "from 1 to 1,000" in run("forecast", model.path, "--steps", 0, fails=True).stderr
    assert table.read_text() == "mine"
    run("forecast", model.path, "-o", table, "--force")
    assert table.read_text().startswith("node,snapshot,role_1,role_2,role_3\n0,12,")


def test_the_default_forecast_beats_both_baselines_on_real_data():
    wins = 0
    for network in SIX:
        features = network.features(shared(f"data/{network.file}").parents[1], sources=256)
        errors = ts.regrole(features).backtest(1).row(0, named=True)
        wins += errors["smoothed"] < min(errors["persistence"], errors["running_mean"])
    assert wins >= 5


def test_three_commands_lead_to_a_report_of_motif_roles(tmp_path):
    features, roles, page = tmp_path / "x.zarr", tmp_path / "r.zarr", tmp_path / "r.html"
    edges = write_edges(tmp_path / "e.txt", random_edges(4, 600, 12))
    run("features", edges, "--every", 10, "--kind", "tmpp", "-o", features)
    run("roles", features, "--rank", 2, "-o", roles)
    run("report", roles, "-o", page)
    text = page.read_text()
    assert "motifs and positions that make up role 2" in text
    assert f"scores {ts.open(roles).backtest()['smoothed'][0]:.3f}" in text


def test_names_stay_text_in_pictures_and_pages(tmp_path):
    name = "<script>$\\frac{$"
    table = ts.features(X[:2]).to_polars().rename({"feature_1": name})
    model = ts.regrole(table.with_columns(node=name + pl.col("node").cast(str)), 2)
    text = ts.report(model, tmp_path / "r.html").read_text()
    assert "<script" not in text and "too few snapshots" in text
    assert_frame_equal(model.node_path(f"{name}7"), model.to_polars().filter(node=f"{name}7"))
    for figure in (ts.plots.role_features(model), ts.plots.role_path(model, f"{name}7")):
        assert re.search(r"&lt;script&gt;\$\\frac\{\$", render(figure, "svg").decode())
