"""What every input becomes: a table that tasks read in parts, a batch of rows at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Protocol

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.storage.bucket import Bucket
from tmpp_scale.runtime.storage.files import is_full_disk

HEAD_ROWS = 120
UNKNOWN_ROWS = 1 << 40
"""Stands for the length of a stream, so that a job plans for any."""
ROW = "tmpp:row"
"""The column that numbers the rows of a batch, from 0."""

type Locate = Callable[[int], str]
"""Names the place of a batch's row, for a message. This may read the input again."""
type IsHeader = Callable[[Sequence[str]], bool]
"""Whether a row of text holds the names that the caller looks for."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows: the wanted columns, with their values as the input has them, and `ROW`."""

    frame: pl.LazyFrame
    rows: int
    place: str
    locate: Locate

    def collect(self) -> pl.DataFrame:
        with readable(self.place):
            return self.frame.collect()


@dataclass(frozen=True, eq=False)
class Limits:
    """What the batches of a table must keep to."""

    memory: int
    whole: bool = False
    """Whether a text file must be read from its top, by one task."""
    conditions: Sequence[pl.Expr] = ()
    """What a typed table's rows must meet. A scan skips what cannot; `Batch.rows` counts it."""
    numbered: bool = True
    """If not, `ROW` need only be what `Batch.locate` takes, so more filters reach a scan."""

    def filter(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return frame.filter(*self.conditions) if self.conditions else frame


type Part = Callable[[], Iterator[Batch]]
"""The share of a table that one task reads. It can be pickled."""


class Table(Protocol):
    """One file or frame."""

    place: str
    names: Sequence[str]
    """Each column's name as it is written, which may be empty or repeated."""
    schema: pl.Schema
    """The columns, under names that are distinct."""
    rows: int
    """About how many rows there are."""
    typed: bool
    """If not, it is a text file: a batch holds its text, or integers where that loses nothing."""
    comments: str

    @property
    def head(self) -> pl.DataFrame:
        """The first rows."""

    def parts(self, columns: Sequence[str], limits: Limits) -> Sequence[Part]: ...


class CutInsideQuotes(Exception):
    """A part may have begun inside a quoted field, so its file must be read `whole`."""


class BrokenRow(TmppError):
    """A line that cannot be split into fields. With `skip_bad_rows` it is a row of nulls."""


@contextmanager
def readable(place: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        # Polars gives its own errors no number.
        if isinstance(error, OSError) and (error.errno or is_full_disk(error)):
            raise
        remote = isinstance(error, OSError) or re.search("(?i)object.?store|https?://", str(error))
        if "://" in place and remote:
            raise Bucket(place, "").reworded(error) from None
        raise TmppError(f"{place} cannot be read: {str(error).splitlines()[0]}") from None


def require(package: str, extra: str, place: str) -> None:
    if find_spec(package) is None:
        raise TmppError(f"{place} needs the extra: pip install 'tmpp-scale[{extra}]'")


def distinct_names(names: Sequence[str]) -> list[str]:
    """Call a column without a name of its own by its number."""
    return [
        name if name and names.index(name) == at else f"column {at + 1}"
        for at, name in enumerate(names)
    ]
