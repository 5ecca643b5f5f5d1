"""Let Zarr read and write through the storage seam."""

from asyncio import to_thread
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress

from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from tmpp_scale.runtime.storage.base import Storage


class ZarrStorage(Store):
    """The files of one array. Its chunks are read whole, and never listed."""

    supports_writes = supports_deletes = True
    supports_listing = False

    def __init__(self, storage: Storage, *below: Storage) -> None:
        super().__init__()
        self._storage, self._below = storage, below

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ZarrStorage) and other._storage == self._storage

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        for layer in (self._storage, *self._below):
            with suppress(FileNotFoundError):
                return prototype.buffer.from_bytes(await to_thread(layer.get, key))
        return None

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        raise NotImplementedError

    async def set(self, key: str, value: Buffer) -> None:
        await to_thread(self._storage.put, key, value.as_buffer_like())

    async def exists(self, key: str) -> bool:
        return self._storage.stamp(key) is not None

    async def delete(self, key: str) -> None:
        self._storage.delete([key])

    def list_prefix(self, prefix: str = "") -> AsyncIterator[str]:
        raise NotImplementedError

    list = list_dir = list_prefix
