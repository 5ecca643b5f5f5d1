"""What every result that lives in a store has in common."""

from typing import Any, Unpack

from tmpp_scale.io.stores import Store
from tmpp_scale.options import Resources, resources
from tmpp_scale.public import public
from tmpp_scale.runtime.storage.locations import Location
from tmpp_scale.tables.summary import describe, summary_html

_ESTIMATED = "The counts are estimates from a sample; nodes with too little evidence are left out."
_WATCHED = "Only the nodes of a watch list were counted, and are compared."


class StoredResult:
    """A view of a store. Nothing is read until it is asked for."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def path(self) -> Location | None:
        """The store's folder or URL, or None if it is in memory."""
        return self.store.path

    @property
    def info(self) -> dict[str, Any]:
        """The settings, the input and the format version, as `tmpp info --json` shows them."""
        return dict(self.store.attrs)

    @property
    def estimated(self) -> bool:
        """Whether the values rest on counts from a sample."""
        settings = self.store.attrs.get("settings", {})
        sampled = settings.get("sample") or settings.get("target_error")
        return bool(sampled or self.store.attrs.get("estimated"))

    @property
    def watched(self) -> bool:
        """Whether the nodes are only those of a watch list."""
        return "absent" in self.store.attrs

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting what is found in the result."""
        return [_ESTIMATED] * self.estimated + [_WATCHED] * self.watched

    @property
    def metadata(self) -> dict[str, str]:
        """What a Parquet file of this result says of itself."""
        return {"tmpp_estimated": "true"} if self.estimated else {}

    @public
    def verify(self, **options: Unpack[Resources]) -> None:
        """Read the whole store, and raise an error that names the first damaged file."""
        self.store.verify(resources(**options))

    def __repr__(self) -> str:
        return describe(self.store.attrs)

    def _repr_html_(self) -> str:
        return summary_html(self.store.attrs)
