"""`EventTransformer`: a `Stream` as a step of a scikit-learn pipeline."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import Ties
from tmpp_scale.results.stream import Stream

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils import Tags
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "EventTransformer needs scikit-learn: pip install 'tmpp-scale[sklearn]'"
    ) from error


class EventTransformer(TransformerMixin, BaseEstimator):
    """Turn rows of source, target and time into the values of `events`.

    `fit` keeps the last `delta` of its rows, so that later rows have their history. `transform`
    changes nothing; `partial_fit` moves the history on. Split by time, as with
    ``TimeSeriesSplit``: rows that begin in the midst of the fitted ones are refused.

    Parameters
    ----------
    delta : number, str, timedelta or a list of them
        How far back an event sees, such as ``3600`` or ``"7d"``.
    ties, undirected, columns, bipartite, time_unit, time_format, decimal, missing
        As in `Stream`. The first three columns of an array are taken, unless `columns` says
        otherwise.

    Attributes
    ----------
    stream_ : Stream
        The stream after the fitted rows, from which to score live events.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> fitted = ts.EventTransformer(delta=10).fit([("a", "b", 1), ("b", "c", 2)])
    >>> values = fitted.transform([("c", "a", 3)])
    >>> fitted.get_feature_names_out()[values[0].argmax()]
    'M24'
    """

    def __init__(
        self,
        delta: Length | Sequence[Length],
        *,
        ties: Ties = "strict",
        undirected: bool = False,
        columns: str | Sequence[str | int] | None = None,
        bipartite: bool | None = None,
        time_unit: str | None = None,
        time_format: str | None = None,
        decimal: str | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        self.delta, self.ties, self.undirected = delta, ties, undirected
        self.columns, self.bipartite, self.missing = columns, bipartite, missing
        self.time_unit, self.time_format, self.decimal = time_unit, time_format, decimal

    def fit(self, X: object, y: object = None) -> Self:
        """Keep the last `delta` of the rows `X`. `y` is ignored."""
        table, stream = self._table(X, reset=True), Stream(**self.get_params())
        stream._extend(stream._read(table), score=False)
        self.stream_ = stream
        return self

    def partial_fit(self, X: object, y: object = None) -> Self:
        """Add later rows to the history."""
        if not hasattr(self, "stream_"):
            return self.fit(X)
        self.stream_._extend(self.stream_._read(self._table(X, reset=False)), score=False)
        return self

    def transform(self, X: object) -> np.ndarray:
        """Return each row's values, from the fitted rows and the earlier rows of `X`.

        Rows that begin where the fitted ones did, or before, are their own history.
        """
        check_is_fitted(self)
        batch = self.stream_._read(self._table(X, reset=False))
        first, last = self.stream_._scorer.compare(batch.events)
        if first > 0 > last:
            raise TmppError(
                "these rows begin in the midst of the fitted ones, so their history is not known;"
                " split by time, as with TimeSeriesSplit, or transform all rows and split those"
            )
        stream = copy(self.stream_) if first > 0 else Stream(**self.get_params())
        return stream._extend(batch)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Return the names of the values, which do not depend on the input's."""
        check_is_fitted(self)
        if input_features is not None:
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}"
                )
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise ValueError("input_features is not equal to feature_names_in_")
        return np.array(self.stream_.columns, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _table(self, X: object, reset: bool) -> object:
        if not hasattr(X, "columns"):
            # As objects, rows keep their integers and their text apart.
            listed = np.array(X, object) if isinstance(X, list | tuple) else X
            X = array = check_array(listed, dtype=None, ensure_min_features=3 if reset else 1)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if hasattr(X, "columns"):
            return X
        frame = pl.DataFrame(array.T.tolist() if array.dtype == object else array.T, orient="col")
        return (
            frame
            if self.columns
            else frame.select(source=pl.nth(0), target=pl.nth(1), time=pl.nth(2))
        )
