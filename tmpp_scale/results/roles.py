"""Fitted roles, and what can be asked of them."""

from functools import cached_property
from typing import Any, Unpack

import numpy as np
import polars as pl

from tmpp_scale.io.export import check_table, write_table
from tmpp_scale.options import PathName, RunOptions
from tmpp_scale.tables.features import Features, RowTable


class Roles(RowTable):
    """Roles V, their transitions M, and the weights U of each node in each snapshot.

    As a table it is U: `node`, `snapshot`, `role_1` and so on. Methods that pass over the data
    take the options of `tmpp_scale.options.RunOptions`, such as `memory` and `client`.
    """

    _values, _columns = "U", "role"

    @property
    def settings(self) -> dict[str, Any]:
        return self.store.attrs["settings"]

    @cached_property
    def features(self) -> Features:
        """The features that were fitted. The store keeps them, so it needs no other."""
        return Features(self.store)

    @property
    def V(self) -> np.ndarray:
        """[role, feature]: what each role looks like. For DyNMF, in the last snapshot."""
        return np.array(self.store["V"][:])

    @property
    def M(self) -> np.ndarray:
        """[role, next role]: U_{t+1} ≈ U_t M. For DyNMF, the mean over the snapshots."""
        return np.array(self.store["M"][:])

    @property
    def U(self) -> np.ndarray:
        """[row, role]: the stacked weights, in the order of the table's rows."""
        return np.array(self.store["U"][:])

    @property
    def objective(self) -> np.ndarray:
        """The objective after each pass. Its penalty joins in at the second stage."""
        return self.store["objective"][:]

    @property
    def explained(self) -> float:
        """1 - Σ‖X - UV‖² / Σ‖X‖²"""
        return self.store.attrs["explained"]

    def candidates(self) -> pl.DataFrame:
        """The held-out error of each rank and beta that was tried, if there were several."""
        schema = {"rank": pl.Int64, "beta": pl.Float64, "error": pl.Float64}
        return pl.DataFrame(self.store.attrs.get("candidates"), schema)

    def role_features(self) -> pl.DataFrame:
        """V as a table, with a row per feature and a column per role."""
        return self._by_role(pl.DataFrame({"feature": self.features.columns}), self.V.T)

    def make_up(self) -> np.ndarray:
        """[role, feature]: V with rows that sum to 1. For roles of TMPPs, each is a profile."""
        V = self.V**2 if self.features.definition["scale"] == "sqrt" else self.V
        return V / np.maximum(V.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    def transitions(self) -> pl.DataFrame:
        """M as a table, with a row for each role that is left."""
        return self._by_role(pl.DataFrame({"from": self.columns}), self.M)

    def shares(self) -> pl.DataFrame:
        """Each role's share of all weight, per snapshot. Empty snapshots have zeros."""
        totals = self.store["role_totals"][:] * np.linalg.norm(self.V, axis=1)
        sums = totals.sum(axis=1, keepdims=True)
        return self._by_role(self.snapshots(), totals / np.where(sums > 0, sums, 1))

    def node_path(self, node: Any) -> pl.DataFrame:
        """One node's weights in the snapshots in which it is active."""
        from tmpp_scale.edges.lookup import find_node

        number, arrays = find_node(self.store["node"], node), self.arrays
        return self.frame(arrays.read(slice(*arrays.first_rows(np.array([number, number + 1])))))

    def forecast(
        self, steps: int = 1, *, method: str = "smoothed", **options: Unpack[RunOptions]
    ) -> pl.DataFrame:
        """Forecast the weights of the next `steps` snapshots. Rows of zeros are left out.

        The method "smoothed" works from each node's fading average; "transition" is U·M^h.
        """
        from tmpp_scale.roles.forecast import forecast

        return pl.concat(list(forecast(self, steps, method, options)))

    def export_forecast(
        self,
        output: PathName | None,
        steps: int = 1,
        *,
        method: str = "smoothed",
        **options: Unpack[RunOptions],
    ) -> None:
        """Write `forecast` as .parquet or .csv, without holding it in memory."""
        from tmpp_scale.roles.forecast import forecast

        path = check_table(output, options.get("force", False))
        write_table(forecast(self, steps, method, options, path), path, True, self.metadata)

    def backtest(
        self,
        steps: int | None = None,
        *,
        train: int | None = None,
        most_rows: int | None = None,
        **options: Unpack[RunOptions],
    ) -> pl.DataFrame:
        """Fit again to the first snapshots, and measure forecasts of the rest.

        There is a row for each horizon up to `steps` (by default 3), and a column of errors for
        each forecaster. Forecasting zero scores 1. `train` is the first snapshot that is held out;
        by default a quarter are. With `most_rows`, large data is thinned to a sample of its nodes.
        """
        from tmpp_scale.roles.backtest import backtest

        return backtest(self, steps, train, most_rows, options)

    def anomalies(
        self,
        top: int = 20,
        *,
        snapshot: int | None = None,
        by_snapshot: bool = False,
        **options: Unpack[RunOptions],
    ) -> pl.DataFrame:
        """The nodes and snapshots whose features are furthest from their forecast.

        `snapshot` keeps to one snapshot, and `by_snapshot` ranks whole snapshots.
        """
        from tmpp_scale.roles.anomalies import anomalies

        return anomalies(self, top, snapshot, by_snapshot, options)

    def score(
        self, features: Any, *, output: PathName | None = None, **options: Unpack[RunOptions]
    ) -> Roles:
        """Find the weights of other features, such as later snapshots, under these V and M."""
        from tmpp_scale.roles.fit import score

        return score(self, features, output, options)

    def _by_role(self, keys: pl.DataFrame, values: np.ndarray) -> pl.DataFrame:
        return keys.hstack(pl.DataFrame(values, list(self.columns), orient="row"))
