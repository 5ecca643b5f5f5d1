"""Open any store as the kind of result that it holds."""

from typing import Any

import tmpp_scale
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import open_store
from tmpp_scale.options import PathName

_CLASS_OF_KIND = {
    "counts": "Counts",
    "edges": "PreparedEdges",
    "features": "Features",
    "roles": "Roles",
    "significance": "Significance",
}


def open(path: PathName, kind: str | None = None) -> Any:
    """Open a complete store. If `kind` is given, a store of another kind is refused."""
    store = open_store(path, kind)
    if store.attrs["tmpp_kind"] not in _CLASS_OF_KIND:
        raise TmppError(f"{path} holds {store.attrs['tmpp_kind']}; upgrade tmpp-scale to open it")
    return getattr(tmpp_scale, _CLASS_OF_KIND[store.attrs["tmpp_kind"]])(store)
