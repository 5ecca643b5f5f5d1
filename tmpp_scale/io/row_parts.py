"""Read rows that were appended in parts as if they were sorted by node and snapshot.

An update appends its rows as a part, which is sorted in itself, and rows of one node and snapshot
add up. `row_blocks` says where each block of the sorted rows begins, there and in each part.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tmpp_scale.io.zarr_array import Region

PARTED = ("row_node", "row_snapshot", "snapshot_counts")


@dataclass
class RowParts:
    stored: Callable[[str], Any]
    """Gives an array as it is stored."""
    blocks: np.ndarray
    _latest: tuple[Any, ...] = field(default=(None,), repr=False)

    def __getstate__(self) -> dict[str, object]:
        return {"stored": self.stored, "blocks": self.blocks}

    def read(self, name: str, before: tuple[Any, ...], rows: slice) -> np.ndarray:
        """`before` indexes the axes that come before the rows."""
        start, stop, _ = rows.indices(int(self.blocks[-1, 0]))
        first = int(self.blocks[:-1, 0].searchsorted(start, "right")) - 1
        last = max(int(self.blocks[:, 0].searchsorted(stop)), first + 1)
        stretches, keys, places = self._index(first, last)
        wanted = slice(start - self.blocks[first, 0], max(start, stop) - self.blocks[first, 0])
        if name.startswith("row_"):
            return keys[wanted] >> 32 if name == "row_node" else keys[wanted] & 0xFFFFFFFF
        array = self.stored(name)
        table = np.zeros((len(keys), *array.shape[len(before) + 1 :]), array.dtype)
        for stretch, own in zip(stretches, places, strict=True):
            table[own] += array[(*before, stretch)]
        return table[wanted]

    def _index(self, first: int, last: int) -> tuple[list[slice], np.ndarray, list[np.ndarray]]:
        """The stretches of some blocks, their distinct keys, and the place of each stored row."""
        if (latest := self._latest)[0] != (first, last):
            bounds = zip(*self.blocks[[first, last], 1:].tolist(), strict=True)
            stretches = [slice(start, stop) for start, stop in bounds if start < stop]
            nodes, snapshots = self.stored("row_node"), self.stored("row_snapshot")
            parts = [nodes[rows] << 32 | snapshots[rows] for rows in stretches]
            keys = np.unique(np.concatenate(parts))
            places = [keys.searchsorted(part) for part in parts]
            latest = self._latest = (first, last), stretches, keys, places
        return latest[1:]


@dataclass(frozen=True)
class PartedArray:
    parts: RowParts
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        stored = self.parts.stored(self.name).shape
        rows = int(self.parts.blocks[-1, 0])
        return (rows,) if len(stored) == 1 else (stored[0], rows, *stored[2:])

    @property
    def dtype(self) -> np.dtype:
        return self.parts.stored(self.name).dtype

    def __getitem__(self, region: Region) -> np.ndarray:
        """Take a slice of rows, after one delta if the array has that axis."""
        *before, rows = region if isinstance(region, tuple) else [region]
        return self.parts.read(self.name, tuple(before), rows)
