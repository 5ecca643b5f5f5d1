"""Join the shuffled values to the input's rows, a frame at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tmpp_scale.counting.per_event.kernels.pack import unpack_values
from tmpp_scale.edges.input_rows import InputRows
from tmpp_scale.runtime.arrays import stable_order
from tmpp_scale.runtime.shuffle import Segment, gather, join

_FRAME_CELLS, _GATHERED_FRAMES = 3 << 19, 6


@dataclass(frozen=True)
class EventTable:
    rows: InputRows
    segments: list[Segment]
    names: Sequence[str]

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({**self.rows.schema, **dict.fromkeys(self.names, pl.Int64())})

    @property
    def frame_rows(self) -> int:
        # Columns that lie a power of two apart would crowd the cache.
        return _FRAME_CELLS // len(self.names) | 8

    @property
    def gathers(self) -> int:
        """About how many ranges of rows are gathered."""
        return self.rows.partitions + len(self) // (_GATHERED_FRAMES * self.frame_rows)

    def __len__(self) -> int:
        return int(self.rows.lengths.sum())

    def frames(self) -> Iterator[pl.DataFrame]:
        """Yield at least one frame."""
        if not len(self):
            yield self.schema.to_frame()
        for number in np.flatnonzero(self.rows.lengths).tolist():
            rows = self.rows.partition(number)
            numbers = rows["row"].to_numpy()
            # A cut never parts the several targets of one row.
            cuts = np.unique([*numbers[:: _GATHERED_FRAMES * self.frame_rows], numbers[-1] + 1])
            for low, high in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
                start, stop = numbers.searchsorted([low, high])
                yield from self._with_values(rows[start:stop], low, high)

    def _with_values(self, rows: pl.DataFrame, low: int, high: int) -> Iterator[pl.DataFrame]:
        keys, (entries,), lengths = join(list(gather(self.segments, low, high)))
        assert lengths is not None and len(keys) == len(rows)
        starts = np.cumsum(lengths) - lengths
        if (order := stable_order(keys)) is not None:
            starts, lengths = starts.take(order), lengths.take(order)
        for first in range(0, len(rows), self.frame_rows):
            own = slice(first, first + self.frame_rows)
            table = np.zeros((len(self.names), len(starts[own])), np.int64)
            unpack_values(starts[own], lengths[own], entries, table)
            yield rows[own].hstack(list(map(pl.Series, self.names, table, strict=True)))
