"""The six experiments of the RegRole paper, on its synthetic graph and four of its data sets.

The paper leaves out the snapshots' lengths and the noise, so its figures cannot be reproduced.
Unless a column says otherwise, fits are rescaled to roles of length 1 before they are compared.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import NMF

import tmpp_scale as ts
from benchmarks import harness
from benchmarks.roles_data import ENRON, FACEBOOK, REALITY, SLASHDOT

RANK, UPDATES, BETAS = 6, 300, (0.025, 0.1, 0.5)
METHODS = {
    "paper": {"method": "paper", "passes": UPDATES},
    "anchored": {},
    "DyNMF, random": {"method": "dynmf", "random_starts": True},
    "DyNMF, warm": {"method": "dynmf"},
}
# Slashdot's replies begin in earnest in December 2005.
NETWORKS = {
    "synthetic": None,
    "Enron": ENRON,
    "Facebook": FACEBOOK,
    "Reality": REALITY,
    "Slashdot": replace(SLASHDOT, times=(1_133_395_200, float("inf"))),
}
KINDS = {"engineered": {"scale": "max"}, "ReFeX": {"kind": "refex", "link_snapshots": True}}


class Factors(NamedTuple):
    """U, V and M for each snapshot. M[t] leads to t, and `lengths` are those of V's rows before."""

    U: np.ndarray
    V: np.ndarray
    M: np.ndarray
    lengths: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, **options) -> Factors:
        model = ts.regrole(X, RANK, **options)
        U, lengths = model.to_numpy(), np.linalg.norm(model.V, axis=1)
        if "snapshot_V" in model.store:
            return cls(U, model.store["snapshot_V"][:], model.store["snapshot_M"][:], lengths)
        V, M = model.V / lengths[:, None], model.M * lengths / lengths[:, None]
        return cls(U * lengths, np.array([V] * len(U)), np.array([M] * len(U)), lengths)

    def ahead(self, steps: int) -> np.ndarray:
        M = self.M[1:].mean(axis=0)
        return np.array([self.U[-1] @ np.linalg.matrix_power(M, h + 1) for h in range(steps)])


def matching(V: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The order of `others` that is nearest to V."""
    return linear_sum_assignment(V @ others.T, maximize=True)[1]


def relative(found: np.ndarray, truth: np.ndarray) -> float:
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)


def distances(found: np.ndarray, truth: np.ndarray) -> str:
    """The relative Frobenius error, and the mean KL divergence of the rows as distributions."""
    p, q = ((U + 1e-12) / (U + 1e-12).sum(axis=2, keepdims=True) for U in (truth, found))
    return f"{relative(found, truth):.2f} / {np.sum(p * np.log(p / q), axis=2).mean():.2f}"


def roles_against_beta(X: np.ndarray) -> dict[str, str]:
    plain, cells = ts.regrole(X, RANK, 0).V, {}
    for beta in BETAS:
        V = ts.regrole(X, RANK, beta, method="joint").V
        kept = np.sum(plain * V[matching(plain, V)], axis=1).min()
        cells[f"beta {beta}"] = f"{kept:.2f} / {np.triu(V @ V.T, 1).max():.2f}"
    return cells


def in_sample_errors(fits: dict[str, Factors]) -> dict[str, str]:
    def cell(fit: Factors, transition, scale=1) -> str:
        misses = ((fit.U[t] - fit.U[t - 1] @ transition(t)) / scale for t in range(2, len(fit.U)))
        errors = [np.linalg.norm(miss) for miss in misses]
        return f"{np.mean(errors):.1f} ({min(errors):.1f} to {max(errors):.1f})"

    paper = fits["paper"]
    cells = {"paper, not rescaled": cell(paper, paper.M.__getitem__, paper.lengths)}
    for name, fit in fits.items():
        cells[name] = cell(fit, lambda t, M=fit.M: M[1:t].mean(axis=0))
        if name.startswith("DyNMF"):
            cells[f"{name}, last M"] = cell(fit, lambda t, M=fit.M: M[t - 1])
    return cells


def trace(fit: Factors) -> str:
    stochastic = fit.M[1:] / np.maximum(fit.M[1:].sum(axis=1, keepdims=True), 1e-300)
    return f"{np.trace(stochastic, axis1=1, axis2=2).mean():.2f}"


def planted(fit: Factors, steady: bool) -> tuple[dict[str, str], dict[str, str]]:
    """Recover and forecast weights that follow a fitted M, under noise of a fifth of X's spread."""
    V, M, first = fit.V[0], fit.M[0], fit.U[0][fit.U[0].any(axis=1)]
    M = M / np.abs(np.linalg.eigvals(M)).max() if steady else M
    truth = np.array([first @ np.linalg.matrix_power(M, t + 1) for t in range(20)])
    X = truth @ V
    X = np.maximum(0, X + np.random.default_rng(0).normal(0, 0.2 * X.std(), X.shape))
    recovered, forecast = {}, {}
    for name, options in METHODS.items():
        whole, early = Factors.fit(X, **options), Factors.fit(X[:15], **options)
        found = np.array([U[:, matching(V, own)] for U, own in zip(*whole[:2], strict=True)])
        recovered[name] = distances(found, truth)
        forecast[name] = distances(early.ahead(5)[..., matching(V, early.V[-1])], truth[15:])
    return recovered, forecast


def real_forecasts(X: np.ndarray) -> dict[str, str]:
    trained, targets, cells = 3 * len(X) // 4, [], {}
    for snapshot in X[trained:]:
        nmf, active = NMF(RANK, init="random", random_state=0), snapshot.any(axis=1)
        U = np.zeros((len(snapshot), RANK))
        U[active] = nmf.fit_transform(snapshot[active])
        lengths = np.maximum(np.linalg.norm(nmf.components_, axis=1), 1e-30)
        targets.append((U * lengths, nmf.components_ / lengths[:, None]))
    for name, options in METHODS.items():
        fit = Factors.fit(X[:trained], **options)
        ahead = fit.ahead(len(targets))
        truth = np.array([U[:, matching(fit.V[-1], V)] for U, V in targets])
        cells[name] = (
            f"{relative(ahead, truth):.2f} / {relative(ahead @ fit.V[-1], X[trained:]):.2f}"
        )
    return cells


def experiments(X: np.ndarray) -> dict[str, dict[str, str]]:
    fits = {name: Factors.fit(X, **options) for name, options in METHODS.items()}
    tables = {
        "1. Least cosine with the roles at beta 0 / most between two roles": roles_against_beta(X),
        "2. In-sample error of the transition: mean (least to most)": in_sample_errors(fits),
        "3. Trace of M with columns that sum to 1": {n: trace(fit) for n, fit in fits.items()},
        "6. Real forecast: against a separate NMF / against the features": real_forecasts(X),
    }
    for steady, how in ((False, "fitted M"), (True, "M scaled not to decay")):
        recovered, forecast = planted(fits["anchored"], steady)
        tables[f"4. Planted weights, {how}: Frobenius / KL"] = recovered
        tables[f"5. Planted forecast, {how}: Frobenius / KL"] = forecast
    return tables


def main(flags: argparse.Namespace) -> None:
    tables = defaultdict(dict)
    for name in getattr(flags, "networks", NETWORKS):
        network = NETWORKS[name]
        edges, every = (
            (network.edges(flags.shared), network.every) if network else (ts.role_graph().edges, 1)
        )
        for kind, options in KINDS.items():
            features = ts.features(edges, every, **options)
            with warnings.catch_warnings(action="ignore"):
                for title, cells in experiments(features.to_numpy()[features.whole_span]).items():
                    tables[title][f"{name}, {kind}"] = cells
    for title, rows in sorted(tables.items()):
        table = harness.Table(title, ("data", *next(iter(rows.values()))))
        for name, cells in rows.items():
            table.row(name, *cells.values())


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    main(parser.parse_args())
