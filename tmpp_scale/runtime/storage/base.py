"""The storage seam: whole objects under keys. Stores, scratch arrays and journals all use it."""

from collections.abc import Buffer, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, Self

PARTIAL = ".tmpp-partial"
"""Ends the name of a file that is still being written."""

_written: ContextVar[dict[str, int]] = ContextVar("written")


class Busy(Exception):
    """A live process holds the lock."""


class Lock(Protocol):
    """Held until it is released or its process dies."""

    def check(self) -> None:
        """Raise `Busy` if this process was taken for dead, and another has the lock now."""

    def release(self) -> None: ...


class Storage(Protocol):
    """Objects under a prefix, which `str` names. An object appears whole or not at all."""

    @property
    def remote(self) -> bool:
        """Whether each request takes milliseconds."""

    @property
    def name(self) -> str: ...

    @property
    def parent(self) -> Self: ...

    def __fspath__(self) -> str: ...

    def __truediv__(self, name: str) -> Self:
        """The objects under a longer prefix."""

    def put(self, key: str, *parts: Buffer) -> None:
        """Write the parts as one object, in place of any that is there."""

    def get(self, key: str, start: int = 0, stop: int | None = None) -> memoryview:
        """Read a range of bytes into memory of the caller's own, or raise FileNotFoundError."""

    def list(self) -> dict[str, int]:
        """The key and the size of every object."""

    def children(self) -> set[str]:
        """The first part of every key."""

    def exists(self) -> bool: ...

    def stamp(self, key: str) -> str | None:
        """Something that changes whenever the object is replaced, or None if there is none."""

    def delete(self, keys: Iterable[str]) -> None:
        """Remove those of the objects that are there."""

    def remove(self) -> None:
        """Remove everything."""

    def copy_to(self, target: Self, keys: Iterable[str]) -> None:
        """Put these objects under the same keys in `target`."""

    def make(self, private: bool = False) -> Self:
        """Get ready to be written to."""

    def lock(self) -> Lock:
        """Take the lock, whose keys begin with `lock`, or raise `Busy`."""


@contextmanager
def noting_writes() -> Iterator[dict[str, int]]:
    """Collect the name and size of each object that the running task puts."""
    written: dict[str, int] = {}
    with _written.set(written):
        yield written


def note_written(name: str, size: int) -> None:
    _written.get({})[name] = size
