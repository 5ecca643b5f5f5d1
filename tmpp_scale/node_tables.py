"""A result that reads as a table with a column of nodes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale.edges.edges import NODE_CHUNK
from tmpp_scale.options import PathName
from tmpp_scale.runtime.results import StoredResult
from tmpp_scale.runtime.tables import write_table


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
        write_table(self.frames(), output, force)

    def node_ids(self, numbers: np.ndarray) -> pl.Series:
        """Turn sorted node numbers into the user's ids."""
        cuts = np.flatnonzero(np.diff(numbers // NODE_CHUNK)) + 1
        found = [
            self.store.labels("node", slice(near[0], near[-1] + 1)).gather(near - near[0])
            for near in np.split(numbers, cuts)
            if len(near)
        ]
        return pl.concat(found) if found else self.store.labels("node", slice(0))
