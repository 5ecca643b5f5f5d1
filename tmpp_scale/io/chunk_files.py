"""The edges of a prepared store.

Its chunks are small and quick to unpack, so that a sampled window costs little more than itself.
Zarr spends a millisecond on each chunk, holding the GIL, so the chunk files are handled here.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.files import replacing

SURVEY_DIMS = {
    "activity": ("scale", "block"),
    "scale": ("scale",),
    "block_start": ("block",),
    "block_time": ("block",),
}
_CHUNK = 1 << 15
_PACKER: Final = "lz4"
_LEVEL = 5


@dataclass(frozen=True)
class ChunkFiles:
    """A Zarr array of numbers, in chunks of whole rows: Blosc, and then a CRC-32C."""

    folder: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    chunk: int
    keys: Any
    """Zarr's rule for naming the files."""

    @classmethod
    def create(cls, store: Store, name: str, dims: dict[str, int], dtype: Any) -> ChunkFiles:
        """Add an array to a store, or open it when resuming."""
        import zarr
        from zarr.codecs import BloscCodec, Crc32cCodec

        assert store.path is not None
        if name not in store:
            rows, *row_shape = dims.values()
            zarr.create_array(
                store.path / name,
                shape=(rows, *row_shape),
                dtype=dtype,
                chunks=(max(1, min(rows, _CHUNK)), *row_shape),
                dimension_names=tuple(dims),
                # Otherwise each chunk of a table gets a folder of its own.
                chunk_key_encoding={"name": "default", "separator": "."},
                compressors=[BloscCodec(cname=_PACKER, clevel=_LEVEL), Crc32cCodec()],
            )
        return cls.of(store, name)

    @classmethod
    def of(cls, store: Store, name: str) -> ChunkFiles:
        assert store.path is not None
        array = store[name]
        keys = array.metadata.chunk_key_encoding
        return cls(store.path / name, array.shape, array.dtype, array.chunks[0], keys)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        first, last = start // self.chunk, -(-stop // self.chunk)
        chunks = np.empty((max(last - first, 0), self.chunk, *self.shape[1:]), self.dtype)
        for number, chunk in enumerate(chunks, first):
            stored = self._file(number).read_bytes()
            if stored[-4:] != _checksum(packed := stored[:-4]) or not packed:
                raise TmppError(f"{self._file(number)} is damaged; make the store again")
            _codec().decode(packed, chunk)
        skipped = first * self.chunk
        return chunks.reshape(-1, *self.shape[1:])[start - skipped : stop - skipped]

    def write(self, first: int, values: np.ndarray) -> None:
        """Write whole chunks, from the row `first` on."""
        chunk = np.zeros((self.chunk, *self.shape[1:]), self.dtype)
        for start in range(0, len(values), self.chunk):
            part = values[start : start + self.chunk]
            chunk[: len(part)], chunk[len(part) :] = part, 0
            packed = _codec().encode(chunk)
            with replacing(self._file((first + start) // self.chunk)) as draft:
                draft.write_bytes(packed + _checksum(packed))

    def _file(self, number: int) -> Path:
        return self.folder / self.keys.encode_chunk_key((number, *[0] * (len(self.shape) - 1)))


def _codec() -> Any:
    from numcodecs import Blosc

    return Blosc(_PACKER, _LEVEL, Blosc.SHUFFLE)


def _checksum(data: bytes) -> bytes:
    import google_crc32c

    return google_crc32c.value(data).to_bytes(4, "little")
