"""Add later edges to a store."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Unpack

from tmpp_scale.counting.engine import Settings
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store, find_store, open_store
from tmpp_scale.options import EdgeData, EdgeOptions, PathName, split_options
from tmpp_scale.public import public
from tmpp_scale.results.counts import Counts
from tmpp_scale.results.features import Features
from tmpp_scale.results.prepared import PreparedEdges
from tmpp_scale.runtime.job import Job
from tmpp_scale.tables.stored import StoredResult
from tmpp_scale.updates.history import follow_store, later_input
from tmpp_scale.updates.join import Joined
lazy from tmpp_scale.node_features.build import counted_by
lazy from tmpp_scale.updates.counts import update_counts
lazy from tmpp_scale.updates.features import check_features, update_features
lazy from tmpp_scale.updates.prepared import kept_columns, update_prepared

_RESULTS = {"counts": Counts, "edges": PreparedEdges, "features": Features}


@public
def update(
    store: PathName | Counts | PreparedEdges | Features,
    edges: EdgeData,
    *,
    allow_slow: bool = False,
    **options: Unpack[EdgeOptions],
) -> Counts | PreparedEdges | Features:
    """Add later edges to a store, which then equals one that was made from all of them.

    The edges are read as the store's own were, but for the options that are given here.

    Parameters
    ----------
    store : path, Counts, PreparedEdges or Features
        Exact counts, prepared edges or features on disk. It is changed in place.
    edges : paths or a table
        None may be earlier than the store's last.
    allow_slow : bool
        Go on even if the store's motifs would take very long on these edges.

    Returns
    -------
    Counts, PreparedEdges or Features

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> _ = ts.count([("a", "b", 1), ("b", "c", 2)], 10, output="counts.zarr")
    >>> int(ts.update("counts.zarr", [("c", "a", 3)]).totals().sum())
    1
    """
    read_options, run_options = split_options(**options)
    found = find_store(store) or open_store(str(store))
    if found.path is None or found.temporary:
        raise TmppError("this result is temporary; make it with an `output` to update it")
    old = open_store(found.path)
    if (kind := old.attrs["tmpp_kind"]) not in _RESULTS or StoredResult(old).estimated:
        held = "estimates" if kind in _RESULTS else kind
        raise TmppError(
            f"{old.path} holds {held}; updates need exact counts, prepared edges or features"
        )
    write: Callable[[Job, Store, Joined], Store]
    settings, keep = None, None
    if kind == "counts":
        settings = Settings.from_json(old.attrs["settings"], allow_slow)
        write = partial(update_counts, settings=settings)
    elif kind == "features":
        check_features(old)
        settings = counted_by(old.attrs["features"], allow_slow)
        write = partial(update_features, settings=settings)
    else:
        keep, write = kept_columns(old), update_prepared
    durations, conditions = (settings.durations, settings.conditions) if settings else ((), ())
    source = later_input(old, edges, read_options, durations, keep=keep, conditions=conditions)
    with source.start_job(old.path, run_options | {"force": True}, "update", old.version) as job:
        joined = follow_store(job, old, source.read(job))
        joined = joined._replace(edges=replace(joined.edges, keeps_tail=True))
        return _RESULTS[kind](write(job, old, joined))
