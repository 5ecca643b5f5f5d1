"""`Events`: a row of values for each row of the input."""

from collections.abc import Iterator

import numpy as np
import polars as pl
lazy import pandas as pd
lazy import xarray

from tmpp_scale.io.export import write_table
from tmpp_scale.options import PathName, StorageOptions
from tmpp_scale.public import public
from tmpp_scale.runtime.storage.manifest import Manifest
from tmpp_scale.tables.summary import describe, summary_html


class Events:
    """A table in the input's order, of which nothing is read until it is asked for.

    Get it from `events`.

    Parameters
    ----------
    table : polars.LazyFrame
        The rows.
    columns : tuple of str
        The names of the values, which follow ``row``, the ids, the time and the kept columns.
    info : dict
        The settings, and what was read.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> events = ts.events([("a", "b", 1), ("b", "c", 2), ("c", "a", 3)], delta=10)
    >>> events.lazy().filter(M24=1).select("row", "source", "target").collect().rows()
    [(2, 'c', 'a')]
    """

    def __init__(self, table: pl.LazyFrame, columns: tuple[str, ...], info: Manifest) -> None:
        self._table, self.columns, self.info = table, columns, info

    def __len__(self) -> int:
        return self.info["summary"]["rows"]

    def lazy(self) -> pl.LazyFrame:
        """The table as a Polars query, to filter or join without holding it in memory."""
        return self._table

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield the table in pieces, however large it is."""
        return iter(self._table.collect_batches() if len(self) else [self.to_polars()])

    def to_polars(self) -> pl.DataFrame:
        """The whole table."""
        return self._table.collect()

    def to_pandas(self) -> pd.DataFrame:
        """The table of `to_polars`, for pandas."""
        return self.to_polars().to_pandas()

    def to_numpy(self) -> np.ndarray:
        """The values alone, as an int64 array [row, column]."""
        return self._table.select(pl.selectors.by_name(self.columns)).collect().to_numpy()

    def to_xarray(self) -> xarray.DataArray:
        """The array of `to_numpy`, labelled by `row` and `column`."""
        axes = {"row": self._table.select("row").collect()["row"], "column": [*self.columns]}
        return xarray.DataArray(self.to_numpy(), axes, [*axes])

    @public
    def export(
        self,
        output: PathName | None,
        *,
        storage_options: StorageOptions | None = None,
        force: bool = False,
    ) -> None:
        """Write the table, without holding it in memory.

        Parameters
        ----------
        output : path or None
            A .parquet or .csv file. With None or "-", CSV goes to stdout.
        """
        write_table(self.frames(), output, force, rows=len(self))

    def __repr__(self) -> str:
        return describe(self.info)

    def _repr_html_(self) -> str:
        with pl.Config(tbl_cols=10, tbl_hide_dataframe_shape=True):
            return summary_html(self.info) + self._table.head().collect()._repr_html_()
