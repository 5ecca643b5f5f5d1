import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import run

import tmpp_scale as ts

# Whether an event u→v excites the pair i→j, as the model defines it.
EXCITES = {
    "self": lambda u, v, i, j, block: (u, v) == (i, j),
    "reciprocal": lambda u, v, i, j, block: (u, v) == (j, i),
    "turn_continuation": lambda u, v, i, j, block: u == i and v != j and block[v] == block[j],
    "generalised_reciprocity": lambda u, v, i, j, block: v == i and u != j and block[u] == block[j],
    "allied_continuation": lambda u, v, i, j, block: v == j and u != i and block[u] == block[i],
    "allied_reciprocity": lambda u, v, i, j, block: u == j and v != i and block[v] == block[i],
}


def events_by_block_pair(model, edges):
    block, size = model.blocks()["block"].to_numpy(), len(model.sizes)
    pairs = block[edges["source"].to_numpy()] * size + block[edges["target"].to_numpy()]
    return np.bincount(pairs, minlength=size**2).reshape(size, size)


@pytest.mark.parametrize("names", [*([name] for name in EXCITES), list(EXCITES)], ids=str)
def test_events_follow_the_intensity_that_defines_the_model(names):
    """Between a pair's events, the integral of its true intensity is exponential with mean 1."""
    rng = np.random.default_rng(1)
    alpha = {name: rng.uniform(0, 0.3 / len(names), (3, 3)) for name in names}
    weights, beta = rng.dirichlet([1, 1], (3, 3)), np.array([0.5, 20])
    model = ts.Mulch([3, 4, 1], rng.uniform(0.001, 0.003, (3, 3)), alpha, beta, weights, 12_000)
    edges, block = model.simulate(3), model.blocks()["block"].to_list()
    events, time = edges.rows(), edges["time"].to_numpy()
    gaps = []
    for (i, j), own in edges.group_by("source", "target", maintain_order=True):
        a, b = block[i], block[j]
        jumps = [
            sum(alpha[name][a, b] for name in names if EXCITES[name](u, v, i, j, block))
            for u, v, _ in events
        ]
        at = own["time"].to_numpy()
        ages = np.maximum(at[:, None] - time, 0)[..., None]
        integral = model.mu[a, b] * at + (1 - np.exp(-beta * ages)) @ weights[a, b] @ jumps
        gaps += np.diff(integral, prepend=0).tolist()
    assert (edges["source"] != edges["target"]).all()
    assert stats.kstest(gaps, "expon").pvalue > 0.01
    assert len(edges) == pytest.approx(model.expected_events().sum(), rel=0.15)


@pytest.mark.parametrize(
    ("name", "events"),
    [("scenario1", [462, 503, 2520, 447]), ("scenario2", [89, 997, 1010, 91])],
)
def test_the_scenarios_make_as_many_events_as_the_authors_simulator(name, events):
    model = ts.Mulch.load(name)
    found = np.mean([events_by_block_pair(model, model.simulate(seed)) for seed in range(100)], 0)
    np.testing.assert_allclose(found.ravel(), events, rtol=0.05)


def test_a_seed_fixes_the_edges():
    edges = ts.simulate("scenario2", seed=4)
    assert edges.equals(ts.simulate("scenario2", seed=4))
    assert not edges.equals(ts.simulate("scenario2", seed=5))
    assert edges["time"].is_sorted()


def test_resizing_keeps_each_node_as_active():
    small, large = ts.Mulch.load("demo"), ts.Mulch.load("demo").resized(3000, 500)
    assert large.sizes.sum() == 3000
    assert len(large.simulate()) == pytest.approx(5 * small.expected_events().sum(), rel=0.06)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpha": {"self": 1}}, "unstable"),
        ({"alpha": {"self": 0.5, "reciprocal": [[0, 0.6], [0.6, 0]]}}, "block 0 to block 1"),
        ({"alpha": {"turn_continuation": 0.25}}, "unstable"),
        ({"alpha": {"selfish": 0.1}}, "allied_continuation"),
        ({"mu": [1, 2]}, "table of 2 x 2"),
        ({"mu": -1}, "not negative"),
        ({"mu": 1e9}, "the limit is"),
        ({"beta": 0}, "above 0"),
        ({"beta": [1, 2], "weights": [1, 1]}, "sum to 1"),
        ({"sizes": [2.5]}, "whole number"),
        ({"size": 3}, "no others"),
    ],
)
def test_bad_models_are_refused(tmp_path, changes, message):
    path = tmp_path / "model.json"
    path.write_text(json.dumps({"sizes": [5, 5], "mu": 0.01} | changes))
    assert message in run("simulate", path, fails=True).stderr


def test_the_command_writes_edges_and_blocks(tmp_path):
    edges, blocks = tmp_path / "edges.csv", tmp_path / "blocks.csv"
    run("simulate", "scenario1", "--seed", 2, "-o", edges, "--blocks", blocks)
    assert pl.read_csv(edges).equals(ts.simulate("scenario1", seed=2))
    assert pl.read_csv(blocks)["block"].to_list() == [0] * 10 + [1] * 10
    run("simulate", "roles", "--duration", 3, "-o", edges, "--force")
    assert pl.read_csv(edges).equals(ts.role_graph(snapshots=3).edges)
    assert "--force" in run("simulate", "-o", edges, fails=True).stderr
    assert "preset" in run("simulate", "scenario3", fails=True).stderr
