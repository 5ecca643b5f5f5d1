"""A result that is one short table and a few sentences about it."""

from html import escape

import polars as pl
lazy import pandas as pd


class SmallTable:
    def __init__(self, table: pl.DataFrame, verdict: str) -> None:
        self._table, self.verdict = table, verdict

    def to_polars(self) -> pl.DataFrame:
        """The whole table."""
        return self._table

    def to_pandas(self) -> pd.DataFrame:
        """The table of `to_polars`, for pandas."""
        return self._table.to_pandas()

    def __repr__(self) -> str:
        with _short():
            return f"{self.verdict}\n{self._table}"

    def _repr_html_(self) -> str:
        with _short():
            return f"<p>{escape(self.verdict)}</p>{self._table._repr_html_()}"


def _short() -> pl.Config:
    return pl.Config(tbl_rows=30, float_precision=2, tbl_hide_dataframe_shape=True)
