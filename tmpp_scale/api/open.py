"""Open any store as the kind of result that it holds."""

from typing import Literal, overload

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store, open_store
from tmpp_scale.options import PathName, StorageOptions
from tmpp_scale.public import public
from tmpp_scale.results.counts import Counts
from tmpp_scale.results.features import Features
from tmpp_scale.results.model import ProfileModel
from tmpp_scale.results.prepared import PreparedEdges
from tmpp_scale.results.roles import Roles
from tmpp_scale.results.significance import Significance

type Result = Counts | PreparedEdges | ProfileModel | Features | Roles | Significance

_CLASS_OF_KIND: dict[str, type[Result]] = {
    "counts": Counts,
    "edges": PreparedEdges,
    "features": Features,
    "model": ProfileModel,
    "roles": Roles,
    "significance": Significance,
}


@overload
def open(
    path: PathName, kind: Literal["counts"], *, storage_options: StorageOptions | None = None
) -> Counts: ...
@overload
def open(
    path: PathName, kind: Literal["model"], *, storage_options: StorageOptions | None = None
) -> ProfileModel: ...
@overload
def open(
    path: PathName, kind: Literal["roles"], *, storage_options: StorageOptions | None = None
) -> Roles: ...
@overload
def open(
    path: PathName, kind: str | None = None, *, storage_options: StorageOptions | None = None
) -> Result: ...
@public
def open(
    path: PathName, kind: str | None = None, *, storage_options: StorageOptions | None = None
) -> Result:
    """Open a complete store.

    Parameters
    ----------
    path : path
        The store's folder or URL.
    kind : str, optional
        What it must hold, as "counts" or "roles". A store of another kind is refused.

    Returns
    -------
    Counts, PreparedEdges, Features, ProfileModel, Roles or Significance

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> _ = ts.count([("a", "b", 1), ("b", "c", 2), ("c", "a", 3)], 10, output="counts.zarr")
    >>> ts.open("counts.zarr").deltas
    ('10',)
    """
    return as_result(open_store(path, kind))


def as_result(store: Store) -> Result:
    if (kind := store.attrs["tmpp_kind"]) not in _CLASS_OF_KIND:
        raise TmppError(f"{store.path} holds {kind}; upgrade tmpp-scale to open it")
    return _CLASS_OF_KIND[kind](store)
