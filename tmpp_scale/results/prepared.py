"""Edges that have been read and sorted."""

from tmpp_scale.tables.stored import StoredResult


class PreparedEdges(StoredResult):
    """An edge store. Pass it, or its path, wherever edges are wanted.

    Get it from `prepare` or `open`.

    Parameters
    ----------
    store : Store
        A store of edges.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> prepared = ts.prepare([("a", "b", 2), ("b", "c", 1)], "edges.zarr")
    >>> prepared.info["input"]["nodes"]
    3
    """

    def __fspath__(self) -> str:
        return str(self.path)
