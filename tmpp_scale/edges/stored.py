"""The arrays of a prepared store.

Its chunks are small, so that a sampled window reads little more than itself. Zarr spends a
millisecond on each chunk, holding the GIL, so the chunk files are read and written here.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.files import replacing
from tmpp_scale.runtime.stores import Store

SURVEY_DIMS = {
    "activity": ("scale", "block"),
    "scale": ("scale",),
    "block_start": ("block",),
    "block_time": ("block",),
}


@dataclass(frozen=True)
class ChunkFiles:
    """An array of numbers that `Store.create` made, in chunks of whole rows."""

    folder: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    chunk: int

    @classmethod
    def of(cls, store: Store, name: str) -> "ChunkFiles":
        assert store.path is not None
        array = store[name]
        return cls(store.path / name, array.shape, array.dtype, array.chunks[0])

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        first, last = start // self.chunk, -(-stop // self.chunk)
        chunks = np.empty((max(last - first, 0), self.chunk, *self.shape[1:]), self.dtype)
        for number, chunk in enumerate(chunks, first):
            try:
                _codec().decode(self._file(number).read_bytes(), chunk)
            except (RuntimeError, ValueError):
                raise TmppError(
                    f"{self._file(number)} is damaged; prepare the edges again"
                ) from None
        skipped = first * self.chunk
        return chunks.reshape(-1, *self.shape[1:])[start - skipped : stop - skipped]

    def write(self, first: int, values: np.ndarray) -> None:
        """Write whole chunks, from the row `first` on."""
        chunk = np.zeros((self.chunk, *self.shape[1:]), self.dtype)
        for start in range(0, len(values), self.chunk):
            part = values[start : start + self.chunk]
            chunk[: len(part)], chunk[len(part) :] = part, 0
            file = self._file((first + start) // self.chunk)
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as draft:
                draft.write_bytes(_codec().encode(chunk))

    def _file(self, number: int) -> Path:
        return self.folder.joinpath("c", str(number), *"0" * (len(self.shape) - 1))


def _codec() -> Any:
    from numcodecs import Zstd

    return Zstd(level=1, checksum=True)
