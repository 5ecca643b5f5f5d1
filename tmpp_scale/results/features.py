"""Features of each node in each snapshot."""

from tmpp_scale.tables.features import FeatureTable


class Features(FeatureTable):
    """Features of each node in each snapshot in which it is active.

    Get them from `features` or `open`.

    Parameters
    ----------
    store : Store
        A store of features, or of roles.
    node_step : int, optional
        Keep one node in so many, at random.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> features = ts.features([("a", "b", 0), ("a", "c", 1), ("b", "c", 12)], 10, scale="none")
    >>> features.to_xarray().sel(node="a", column="out_degree").values.tolist()
    [2.0, 0.0]
    """
