"""The storage seam: whole objects under keys. Stores, scratch arrays and journals all use it."""

import mmap
import os
import re
import shutil
from collections.abc import Buffer, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self
from uuid import uuid4

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName

PARTIAL = ".tmpp-partial"
"""Ends the name of a file that is still being written."""
_SMALLEST_MAPPED = 1 << 18

_written: ContextVar[dict[str, int]] = ContextVar("written")


class Storage(Protocol):
    """Objects under a prefix, which `str` names. An object appears whole or not at all."""

    def __truediv__(self, name: str) -> Self:
        """The objects under a longer prefix."""

    def put(self, key: str, *parts: Buffer) -> None:
        """Write the parts as one object, in place of any that is there."""

    def get(self, key: str, start: int = 0, stop: int | None = None) -> memoryview:
        """Read a range of bytes into memory of the caller's own, or raise FileNotFoundError."""

    def list(self) -> dict[str, int]:
        """The key and the size of every object."""

    def delete(self, keys: Iterable[str]) -> None:
        """Remove those of the objects that are there."""

    def stamp(self, key: str) -> str | None:
        """Something that changes whenever the object is replaced, or None if there is none."""

    def copy_to(self, target: Self, keys: Iterable[str]) -> None:
        """Put these objects under the same keys in `target`."""


@dataclass(frozen=True)
class Folder:
    """Storage in a file system.

    Nothing can be put once `root` is removed, so a task that outlives its job leaves nothing.
    """

    root: Path
    prefix: str = ""

    @property
    def path(self) -> Path:
        return self.root / self.prefix

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.root, f"{self.prefix}{name}/")

    def put(self, key: str, *parts: Buffer) -> None:
        with self._replacing(key) as draft, draft.open("wb") as file:
            size = sum(map(file.write, parts))
        note_written(f"{self}/{key}", size)

    def get(self, key: str, start: int = 0, stop: int | None = None) -> memoryview:
        with open(f"{self.root}/{self.prefix}{key}", "rb", buffering=0) as file:  # noqa: PTH123
            size = os.fstat(file.fileno()).st_size
            if (stop := size if stop is None else stop) > size:
                raise FileNotFoundError(f"{file.name} is cut short")
            if stop - start < _SMALLEST_MAPPED or os.name == "nt":
                file.seek(start)
                file.readinto(data := bytearray(stop - start))
                return memoryview(data)
            first = start - start % mmap.ALLOCATIONGRANULARITY
            mapped = mmap.mmap(
                file.fileno(), stop - first, access=mmap.ACCESS_COPY, offset=first, trackfd=False
            )
            return memoryview(mapped)[start - first :]

    def list(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        with suppress(FileNotFoundError, NotADirectoryError):
            for entry in list(os.scandir(self.path)):
                if entry.is_dir():
                    inside = (self / entry.name).list()
                    sizes |= {f"{entry.name}/{key}": size for key, size in inside.items()}
                else:
                    with suppress(FileNotFoundError):
                        sizes[entry.name] = entry.stat().st_size
        return sizes

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.path / key).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in Path(key).parents[:-1]:
                    (self.path / folder).rmdir()

    def stamp(self, key: str) -> str | None:
        try:
            status = (self.path / key).stat()
        except FileNotFoundError, NotADirectoryError:
            return None
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"

    def copy_to(self, target: Folder, keys: Iterable[str]) -> None:
        for key in keys:
            with target._replacing(key) as draft:
                try:
                    draft.hardlink_to(self.path / key)
                except OSError:
                    (self.path / key).copy(draft)

    def remove(self) -> None:
        """Delete everything, though a task may still be writing."""
        for _ in range(3):
            shutil.rmtree(self.path, ignore_errors=True)

    @contextmanager
    def _replacing(self, key: str) -> Iterator[Path]:
        path = self.path / key
        if not path.parent.exists():
            for folder in reversed(Path(self.prefix, key).parents[:-1]):
                (self.root / folder).mkdir(exist_ok=True)
        draft = path.with_name(f".{uuid4().hex[:12]}{PARTIAL}")
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def local_path(name: PathName) -> Path:
    """Refuse a URL, of which Path would make a folder named `s3:`."""
    if scheme := re.match(r"([a-zA-Z][\w+.-]+):/", os.fspath(name)):
        raise TmppError(f"{scheme[1]}:// addresses are not supported; give a local path")
    return Path(name).expanduser()


@contextmanager
def noting_writes() -> Iterator[dict[str, int]]:
    """Collect the name and size of each object that the running task puts."""
    written: dict[str, int] = {}
    with _written.set(written):
        yield written


def note_written(name: str, size: int) -> None:
    _written.get({})[name] = size
