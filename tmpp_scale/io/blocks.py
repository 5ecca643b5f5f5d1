"""What every kind of input is turned into: a table that is read in parts, a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl


@dataclass(frozen=True)
class Block:
    """Consecutive rows, with their values as the input has them."""

    source: pl.Series
    target: pl.Series
    time: pl.Series
    locate: Callable[[int], str]
    """Name a row's place for a message. This may read the input again."""
    skipped: int = 0
    """Rows that were dropped because they could not be split into fields."""
    padded: bool = False
    """Whether spaces around an id are layout, as in a text file."""
    escaped: bool = False
    """Whether it is a CSV table of ours, which puts an apostrophe before formulas."""


class Part(Protocol):
    """The share of a table that one task reads."""

    def blocks(self) -> Iterator[Block]: ...


class Table(Protocol):
    """One file or frame whose source, target and time columns have been found."""

    place: str
    columns: tuple[str, ...]
    time_sample: pl.Series
    id_sample: tuple[pl.Series, pl.Series]
    id_types: tuple[pl.DataType, ...]
    """The types of the source and the target, of which a text file says nothing."""

    def parts(self, memory: int, whole: bool = False) -> Sequence[Part]:
        """Split the table so that a block needs at most `memory` bytes; if `whole`, in one part."""


class CutInsideQuotes(Exception):
    """A part may have begun inside a quoted field, so its file must be read from the top."""
