"""A result that reads as a table with a column of nodes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale.edges.lookup import node_ids
from tmpp_scale.io.export import write_table
from tmpp_scale.options import PathName
from tmpp_scale.tables.stored import StoredResult


class NodeTable(StoredResult):
    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield the table in pieces, however large it is."""
        raise NotImplementedError

    def to_polars(self) -> pl.DataFrame:
        """The whole table."""
        return pl.concat(self.frames())

    def to_pandas(self) -> Any:
        return self.to_polars().to_pandas()

    def export(self, output: PathName | None, *, force: bool = False) -> None:
        """Write the table as .parquet or .csv, without holding it in memory."""
        write_table(self.frames(), output, force, self.metadata)

    def node_ids(self, numbers: np.ndarray) -> pl.Series:
        """Turn node numbers into the user's ids."""
        return node_ids(self.store["node"], numbers)
