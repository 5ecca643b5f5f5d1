"""Write edges to a store, so that later commands need not read and sort them again."""

from collections.abc import Sequence
from typing import Unpack

from tmpp_scale.counting.prepared import write_prepared
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.options import (
    EdgeData,
    EdgeOptions,
    PathName,
    split_options,
)
from tmpp_scale.public import public
from tmpp_scale.results.prepared import PreparedEdges


@public
def prepare(
    edges: EdgeData,
    output: PathName,
    *,
    keep: str | Sequence[str] | None = None,
    force: bool = False,
    **options: Unpack[EdgeOptions],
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
    read_options, run_options = split_options(force, **options)
    source = EdgeInput(edges, read_options, keep=keep)
    with source.start_job(output, run_options, "prepare") as job:
        return PreparedEdges(write_prepared(job, source.read(job)))
