"""Write edges to a store, so that later commands need not read and sort them again."""

from collections.abc import Sequence

from tmpp_scale.counting.prepared import write_prepared
from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.options import (
    DaskClient,
    EdgeData,
    PathName,
    StorageOptions,
    Time,
    Where,
    split_options,
)
from tmpp_scale.results.prepared import PreparedEdges
from tmpp_scale.runtime.storage.locations import with_storage_options


@with_storage_options
@with_shared_docs
def prepare(
    edges: EdgeData,
    output: PathName,
    *,
    keep: str | Sequence[str] | None = None,
    columns: str | Sequence[str | int] | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    bipartite: bool | None = None,
    split_targets: str | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    skip_bad_rows: bool = False,
    where: Where | None = None,
    since: Time | None = None,
    until: Time | None = None,
    largest_scc: bool = False,
    memory: str | int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: DaskClient | None = None,
    scratch: PathName | None = None,
    storage_options: StorageOptions | None = None,
    force: bool = False,
) -> PreparedEdges:
    """Read, number and sort edges once, into a store that serves any later job.

    Parameters
    ----------
    output : path
        The store to write.
    keep : str or sequence of str, optional
        Also store the input's rows, with these further columns, so that `where` and `keep` work on
        the store. An empty list stores the rows alone.

    Returns
    -------
    PreparedEdges

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> prepared = ts.prepare([("a", "b", 1), ("b", "c", 2), ("c", "a", 3)], "edges.zarr")
    >>> [int(ts.count(prepared, delta).totals().sum()) for delta in (1, 2)]
    [0, 1]
    """
    read_options, run_options = split_options(locals())
    source = EdgeInput(edges, read_options, keep=keep)
    with source.start_job(output, run_options, "prepare") as job:
        return PreparedEdges(write_prepared(job, source.read(job)))
