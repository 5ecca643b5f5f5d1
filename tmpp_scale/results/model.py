"""Clusters and unusual scores that are kept, to be applied to later counts."""

from typing import Unpack

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName, Resources, resources
from tmpp_scale.public import public
from tmpp_scale.tables.counts import CountTable, as_counts
from tmpp_scale.tables.stored import StoredResult
lazy from tmpp_scale.analysis.model import apply_model


class ProfileModel(StoredResult):
    """What is usual among some profiles, and their clusters if it was saved from those.

    Get it from `Clusters.save`, `Profiles.save` or `open`. It names no node.

    Parameters
    ----------
    store : Store
        The store of a model.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> counts = ts.count(ts.simulate("scenario2"), 3)
    >>> _ = counts.profiles().cluster(2).save("model.zarr")
    >>> later = ts.count(ts.simulate("scenario2", seed=1), 3)
    >>> ts.open("model.zarr").apply(later)["cluster"].value_counts()["count"].to_list()
    [10, 10]
    """

    def centroids_table(self) -> pl.DataFrame:
        """A row per cluster: `cluster`, then its mean profile."""
        if "centroids" not in self.store:
            raise TmppError("this model has no clusters; save one from clusters")
        table = pl.DataFrame(
            self.store["centroids"][:], self.store["column"][:].tolist(), orient="row"
        )
        return table.select(pl.int_range(pl.len()).alias("cluster"), pl.all())

    @public
    def apply(self, counts: CountTable | PathName, **options: Unpack[Resources]) -> pl.DataFrame:
        """Give each row of other counts its unusual score and its cluster.

        Parameters
        ----------
        counts : Counts or path
            Counts of the same motifs, at the model's delta.

        Returns
        -------
        polars.DataFrame
            The columns of `Profiles.unusual`, in order of node, and `cluster`. That is null for a
            row with fewer instances or events than the clustered ones needed.
        """
        if (table := as_counts(counts)) is None:
            raise TmppError(f"a model applies to counts, and {counts} holds none")
        return apply_model(self.store, table, resources(**options))
