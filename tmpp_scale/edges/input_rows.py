"""The input's own rows, in their order: what joins a result back to the user's table."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tmpp_scale.io.formats.text.values import as_number
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.io.times.numbers import rescale
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.scratch import ScratchArray

OWN_COLUMNS = ("row", "source", "target", "time")
TICK = "tmpp:tick"


@dataclass(frozen=True)
class PackedRows:
    """One batch's rows as an Arrow stream, and the types that they could take as another."""

    data: ScratchArray
    types: bytes
    count: int


@dataclass(frozen=True)
class InputRows:
    """The rows that became edges or self-loops, in partitions that a task can hold.

    A row is here once for each of its targets. Rows that were filtered out or skipped are not,
    but their numbers stay unused, so that `row` is always the place among the input's rows.
    """

    data: LazyArray
    """(bytes,) uint8: the partitions, one after another."""
    index: np.ndarray
    """(partitions + 1, 4): each one's first byte, first row number, length and decimals."""
    types: bytes
    """An empty table of `row`, `source`, `target`, `time` and the kept columns.

    The time is Null unless the input's own times serve, which they do if all have one type.
    """
    clock: Clock
    decimal: str | None = None

    @classmethod
    def join(
        cls,
        batches: Sequence[tuple[PackedRows, int, int]],
        keep: Sequence[str],
        id_type: pl.DataType | None,
        clock: Clock,
        decimal: str | None,
    ) -> InputRows:
        """Each batch comes with the number of the input's rows that it spans, and its decimals."""
        index = np.zeros((len(batches) + 1, 4), np.int64)
        frames = [pl.DataFrame(schema=dict.fromkeys((*OWN_COLUMNS, *keep), pl.Null))]
        for at, (packed, rows, decimals) in enumerate(batches):
            index[at + 1, :2] = index[at, :2] + [len(packed.data), rows]
            index[at, 2:] = packed.count, decimals
            frames.append(unpack_frame(packed.types))
        types = dict(pl.concat(frames, how="diagonal_relaxed").schema)
        texts = pl.String in (types["source"], types["target"])
        id_type = id_type or (pl.String() if texts else pl.Int64())
        if len({frame["time"].dtype for frame in frames[1:]}) > 1:
            types["time"] = pl.Null()
        types |= {"row": pl.Int64(), "source": id_type, "target": id_type}
        types |= {name: pl.String() for name in keep if types[name] == pl.Null}
        data = Concatenated([packed.data for packed, _, _ in batches], np.empty(0, np.uint8))
        return cls(data, index, pack_frame(pl.DataFrame(schema=types)), clock, decimal)

    @property
    def partitions(self) -> int:
        return len(self.index) - 1

    @property
    def schema(self) -> pl.Schema:
        schema = unpack_frame(self.types).schema
        if not self.has_own_times:
            schema["time"] = self.clock.times([]).dtype
        return schema

    @property
    def has_own_times(self) -> bool:
        return unpack_frame(self.types)["time"].dtype != pl.Null

    @property
    def bounds(self) -> np.ndarray:
        """Partition n has the row numbers from `bounds[n]` up to, not including, the next."""
        return self.index[:, 1]

    @property
    def lengths(self) -> np.ndarray:
        return self.index[:-1, 2]

    def keeping(self, columns: Sequence[str]) -> InputRows:
        chosen = unpack_frame(self.types)[[*OWN_COLUMNS, *columns]]
        return replace(self, types=pack_frame(chosen))

    def partition(self, number: int, ticks: bool = False) -> pl.DataFrame:
        """The columns of `schema`, and if asked for, each row's `TICK` on the edges' clock."""
        (start, first, _, decimals), stop = self.index[number], self.index[number + 1, 0]
        frame = unpack_frame(self.data[int(start) : int(stop)].tobytes())
        shift = self.clock.decimals - int(decimals)
        tick = pl.Series(TICK, rescale(shift, frame[TICK].to_numpy()))
        time = frame["time"] if self.has_own_times else self.clock.times(tick)
        frame = frame.with_columns(time, row=pl.col("row").cast(pl.Int64) + first)
        columns = [
            as_number(kind, self.decimal, frame[name])
            if kind.is_numeric()
            else frame[name].cast(kind)
            for name, kind in self.schema.items()
        ]
        return pl.DataFrame([*columns, tick] if ticks else columns)

    def fetch(self, rows: np.ndarray) -> pl.DataFrame:
        """The rows of these numbers, in the order given. Of several targets, the first stands."""
        wanted = pl.DataFrame({"row": rows}, {"row": pl.Int64})
        found = [self.schema.to_frame()]
        for number in np.unique(np.searchsorted(self.bounds, rows, "right") - 1):
            found.append(self.partition(number).join(wanted, "row", "semi", maintain_order="left"))
        distinct = pl.concat(found).filter(pl.col("row").is_first_distinct())
        return wanted.join(distinct, "row", "left", maintain_order="left")


def pack_frame(frame: pl.DataFrame) -> bytes:
    # The oldest layout copies text, so it does not drag along the block that it came from.
    frame.write_ipc_stream(buffer := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def unpack_frame(packed: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(packed)
