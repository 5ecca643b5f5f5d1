"""What every result that lives in a store has in common."""

from html import escape
from pathlib import Path
from typing import Any

from tmpp_scale.io.stores import Store
from tmpp_scale.tables.summary import describe, summary_rows


class StoredResult:
    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def path(self) -> Path | None:
        """The store's folder, or None if it is in memory."""
        return self.store.path

    @property
    def info(self) -> dict[str, Any]:
        """The settings, the input and the format version, as `tmpp info --json` shows them."""
        return {key: value for key, value in self.store.attrs.items() if key != "files"}

    def __repr__(self) -> str:
        return describe(self.store.attrs)

    def _repr_html_(self) -> str:
        cell = '<{0} style="text-align:left">{1}</{0}>'.format
        rows = (
            f"<tr>{cell('th', escape(label))}{cell('td', escape(text))}</tr>"
            for label, text in summary_rows(self.store.attrs)
        )
        return f"<table>{''.join(rows)}</table>"
