"""Fitted roles, and what can be asked of them."""

from functools import cached_property
from typing import Literal, Unpack

import numpy as np
import polars as pl

from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.io.export import check_table, write_table
from tmpp_scale.options import (
    NodeId,
    PathName,
    Resources,
    StorageOptions,
    resources,
)
from tmpp_scale.public import public
from tmpp_scale.results.features import Features
from tmpp_scale.tables.features import RoleTable
lazy from tmpp_scale.node_features.build import FeatureData
lazy from tmpp_scale.roles.fit import score
lazy from tmpp_scale.roles.forecasts.anomalies import anomalies
lazy from tmpp_scale.roles.forecasts.backtest import backtest
lazy from tmpp_scale.roles.forecasts.forecast import forecast

type ForecastMethod = Literal["smoothed", "transition"]


class Roles(RoleTable):
    """Roles V, their transitions M, and the weights U of each node in each snapshot.

    Get them from `regrole` or `open`. As a table they are U, as `role_1` and so on.

    Parameters
    ----------
    store : Store
        A store of roles.
    node_step : int, optional
        Keep one node in so many, at random.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.regrole(ts.features(ts.role_graph().edges, every=1), rank=4)
    >>> model.V.shape, model.M.shape
    ((4, 12), (4, 4))
    >>> model.forecast(steps=2)["snapshot"].unique().to_list()
    [20, 21]
    """

    @cached_property
    def features(self) -> Features:
        """The features that were fitted. The store keeps them, so it needs no other."""
        return Features(self.store)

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
        V = self.V**2 if self.definition["scale"] == "sqrt" else self.V
        return V / np.maximum(V.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    def transitions(self) -> pl.DataFrame:
        """M as a table, with a row for each role that is left."""
        return self._by_role(pl.DataFrame({"from": self.columns}), self.M)

    def shares(self) -> pl.DataFrame:
        """Each role's share of all weight, per snapshot. Empty snapshots have zeros."""
        totals = self.store["role_totals"][:] * np.linalg.norm(self.V, axis=1)
        sums = totals.sum(axis=1, keepdims=True)
        return self._by_role(self.snapshots(), totals / np.where(sums > 0, sums, 1))

    @with_shared_docs
    def node_path(self, node: NodeId) -> pl.DataFrame:
        """One node's weights in the snapshots in which it is active."""
        return self.frame(self.rows_of(node))

    @public
    def forecast(
        self, steps: int = 1, *, method: ForecastMethod = "smoothed", **options: Unpack[Resources]
    ) -> pl.DataFrame:
        """Forecast the weights of the next snapshots. Rows of zeros are left out.

        Parameters
        ----------
        steps : int
            How many snapshots ahead.
        method : {"smoothed", "transition"}
            Work from each node's fading average, or take U·M^h.
        """
        return pl.concat(list(forecast(self, steps, method, resources(**options))))

    @public
    def export_forecast(
        self,
        output: PathName | None,
        steps: int = 1,
        *,
        method: ForecastMethod = "smoothed",
        storage_options: StorageOptions | None = None,
        force: bool = False,
        **options: Unpack[Resources],
    ) -> None:
        """Write the table of `forecast`, without holding it in memory.

        Parameters
        ----------
        output : path or None
            A .parquet or .csv file. With None or "-", CSV goes to stdout.
        steps : int
            As for `forecast`.
        method : {"smoothed", "transition"}
            As for `forecast`.
        """
        path = check_table(output, force)
        frames = forecast(self, steps, method, resources(**options), path)
        write_table(frames, path, True, self.metadata)

    @public
    def backtest(
        self,
        steps: int | None = None,
        *,
        train: int | None = None,
        most_rows: int | None = None,
        **options: Unpack[Resources],
    ) -> pl.DataFrame:
        """Fit again to the first snapshots, and measure forecasts of the rest.

        Parameters
        ----------
        steps : int, optional
            The longest horizon; by default 3.
        train : int, optional
            The first snapshot that is held out. By default a quarter are.
        most_rows : int, optional
            Thin large data to a sample of its nodes, with about this many rows.

        Returns
        -------
        polars.DataFrame
            A row per horizon, and a column of errors per forecaster. Forecasting zero scores 1.
        """
        return backtest(self, steps, train, most_rows, resources(**options))

    @public
    def anomalies(
        self,
        n: int = 10,
        *,
        snapshot: int | None = None,
        by_snapshot: bool = False,
        **options: Unpack[Resources],
    ) -> pl.DataFrame:
        """The nodes and snapshots whose features are furthest from their forecast.

        Parameters
        ----------
        snapshot : int, optional
            Rank the nodes of this snapshot alone.
        by_snapshot : bool
            Rank whole snapshots.
        """
        return anomalies(self, n, snapshot, by_snapshot, resources(**options))

    @public
    def score(
        self,
        features: FeatureData,
        *,
        output: PathName | None = None,
        storage_options: StorageOptions | None = None,
        force: bool = False,
        **options: Unpack[Resources],
    ) -> Roles:
        """Find the weights of other features, such as later snapshots, under these V and M.

        Parameters
        ----------
        features : Features, path, table or array
            As for `regrole`. From edges, make them with ``features(edges, like=model)``.
        """
        return Roles(score(self, features, output, resources(force, **options)))

    def _by_role(self, keys: pl.DataFrame, values: np.ndarray) -> pl.DataFrame:
        return keys.hstack(pl.DataFrame(values, list(self.columns), orient="row"))
