"""One array of a store on disk. Any damage to it gets a message that names the file."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
lazy import google_crc32c
lazy import zarr
lazy from numcodecs import Blosc
lazy from zarr.codecs import BloscCodec, Crc32cCodec, ZstdCodec

from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.storage.base import Storage
from tmpp_scale.runtime.storage.manifest import MANIFEST
lazy from tmpp_scale.io.zarr_storage import ZarrStorage

# Every chunk is written, so that a lost one cannot pass for zeros.
_CONFIG: Any = {"write_empty_chunks": True, "read_missing_chunks": False}

type Region = Any
"""Whatever NumPy takes between brackets."""


class ZarrArray:
    """Tasks that write at the same time must each write whole chunks of their own."""

    def __init__(self, storage: Storage, below: Storage | None = None) -> None:
        """The chunks that `storage` lacks are `below`, if it extends an array there."""
        self.storage, self._layers = storage, [storage, *filter(None, [below])]
        try:
            self._metadata = json.loads(bytes(storage.get(MANIFEST)))
            self.shape = tuple(self._metadata["shape"])
            self.chunks = tuple(self._metadata["chunk_grid"]["configuration"]["chunk_shape"])
            self._separator = self._metadata["chunk_key_encoding"]["configuration"]["separator"]
            kind = self._metadata["data_type"]
            self.dtype = np.dtypes.StringDType() if kind == "string" else np.dtype(kind)
        except FileNotFoundError, ValueError, KeyError, TypeError:
            raise self._damaged(MANIFEST) from None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_zarr"}

    @staticmethod
    def create(
        storage: Storage,
        dims: Mapping[str, int],
        dtype: Any,
        chunks: Sequence[int],
        quick: bool,
        extended: Storage | None,
    ) -> None:
        """Write the metadata. A resumed job does so again, and keeps the chunks.

        An array that takes over the chunks of an `extended` one must be packed as those are.
        """
        codecs: Any = [BloscCodec(cname="lz4", clevel=5), Crc32cCodec()]
        if extended is not None:
            codecs = ZarrArray(extended)._zarr.compressors
        elif dtype == np.dtypes.StringDType():
            codecs = ZstdCodec(level=1, checksum=True)
        # Otherwise each small chunk of a table gets a folder of its own.
        keys = {"name": "default", "separator": "." if quick else "/"}
        layout: dict[str, Any] = {"compressors": codecs, "chunk_key_encoding": keys}
        shape = tuple(dims.values())
        chunks = tuple(max(1, min(pair)) for pair in zip(chunks, shape, strict=True))
        array = zarr.create_array(
            {}, shape=shape, dtype=dtype, chunks=chunks, dimension_names=tuple(dims), **layout
        )
        storage.put(MANIFEST, json.dumps(array.metadata.to_dict(), indent=2).encode())

    def __getitem__(self, region: Region) -> np.ndarray:
        if self._is_quick and isinstance(region, slice):
            return self._read_quickly(region)
        return self._naming_damage(lambda: self._zarr[region], region)

    def __setitem__(self, region: Region, values: np.ndarray) -> None:
        if self._is_quick:
            self._write_quickly(region.start, values)
        else:
            self._zarr[region] = values

    def chunk_places(self, region: Region = ()) -> Iterator[tuple[int, ...]]:
        """The numbers, along each axis, of the chunks that a region may touch."""
        parts = [*(region if isinstance(region, tuple) else [region]), *[None] * len(self.shape)]
        ranges = []
        for part, size, chunk in zip(parts, self.shape, self.chunks, strict=False):
            start, stop, _ = part.indices(size) if isinstance(part, slice) else (0, size, 1)
            ranges.append(range(start // chunk, -(-stop // chunk)))
        return product(*ranges)

    def check_complete(self) -> int:
        """Refuse an array that lacks a file, and return how many it has."""
        sizes = {**layer.list() for layer in reversed(self._layers)}
        keys = [*map(self._key, self.chunk_places())]
        for key in keys:
            if not sizes.get(key):
                raise self._damaged(key)
        return len(keys) + 1

    def check_chunk(self, place: tuple[int, ...]) -> None:
        try:
            self._zarr.blocks[place]
        except OSError, MemoryError:
            raise
        # Each codec has errors of its own.
        except Exception:
            raise self._damaged(self._key(place)) from None

    @cached_property
    def _zarr(self) -> zarr.Array:
        store = zarr.storage.StorePath(ZarrStorage(*self._layers))
        try:
            return zarr.Array(zarr.AsyncArray(self._metadata, store, _CONFIG))
        except ValueError, KeyError, TypeError:
            raise self._damaged(MANIFEST) from None

    def _naming_damage(self, read: Callable[[], Any], region: Region) -> np.ndarray:
        try:
            return read()
        except Exception:
            for place in self.chunk_places(region):
                self.check_chunk(place)
            raise

    def _key(self, place: Sequence[int]) -> str:
        return self._separator.join(["c", *map(str, place)])

    def _damaged(self, key: str) -> TmppError:
        problem = "is missing" if self.storage.stamp(key) is None else "cannot be read"
        return TmppError(
            f"the store is damaged: {self.storage}/{key} {problem}; copy it or make it again"
        )

    # Edges lie in small chunks, so that a sampled window costs little more than itself. Zarr spends
    # more on each than unpacking takes, holding the GIL, so those chunks alone are handled here.

    @property
    def _is_quick(self) -> bool:
        return self._separator == "."

    def _quick_key(self, number: int) -> str:
        return self._key((number, *[0] * (len(self.shape) - 1)))

    def _read_quickly(self, rows: slice) -> np.ndarray:
        (start, stop, _), size = rows.indices(self.shape[0]), self.chunks[0]
        first, last = start // size, -(-stop // size)
        chunks = np.empty((max(last - first, 0), *self.chunks), self.dtype)
        for number, chunk in enumerate(chunks, first):
            try:
                stored = self.storage.get(self._quick_key(number))
            except FileNotFoundError:
                stored = memoryview(b"")
            if stored[-4:] != _checksum(packed := bytes(stored[:-4])) or not packed:
                raise self._damaged(self._quick_key(number))
            Blosc().decode(packed, chunk)
        return chunks.reshape(-1, *self.shape[1:])[start - first * size : stop - first * size]

    def _write_quickly(self, first: int, values: np.ndarray) -> None:
        chunk = np.zeros(self.chunks, self.dtype)
        for start in range(0, len(values), len(chunk)):
            part = values[start : start + len(chunk)]
            chunk[: len(part)], chunk[len(part) :] = part, 0
            packed = Blosc("lz4", 5, Blosc.SHUFFLE).encode(chunk)
            key = self._quick_key((first + start) // len(chunk))
            self.storage.put(key, packed, _checksum(packed))


def _checksum(data: bytes) -> bytes:
    return google_crc32c.value(data).to_bytes(4, "little")
