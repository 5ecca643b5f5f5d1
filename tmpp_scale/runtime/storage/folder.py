"""Storage in a file system."""

import mmap
import os
import shutil
import stat
from collections.abc import Buffer, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

lazy from filelock import FileLock, Timeout

from tmpp_scale.runtime.storage.base import PARTIAL, Busy, note_written

_SMALLEST_MAPPED = 1 << 18


@dataclass(frozen=True)
class Folder:
    """Nothing can be put once `root` is removed, so a task that outlives its job leaves nothing."""

    root: Path
    prefix: str = ""
    remote = False

    @property
    def path(self) -> Path:
        return self.root / self.prefix

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> Folder:
        return Folder(self.path.parent)

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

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

    def children(self) -> set[str]:
        return {path.name for path in self.path.iterdir()} if self.path.is_dir() else set()

    def exists(self) -> bool:
        return self.path.exists()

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
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
        return None if stat.S_ISDIR(status.st_mode) else stamp

    def copy_to(self, target: Folder, keys: Iterable[str]) -> None:
        for key in keys:
            with target._replacing(key) as draft:
                try:
                    draft.hardlink_to(self.path / key)
                except OSError:
                    (self.path / key).copy(draft)

    def remove(self) -> None:
        # A task may still be writing.
        for _ in range(3):
            shutil.rmtree(self.path, ignore_errors=True)

    def make(self, private: bool = False) -> Folder:
        self.path.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        return Folder(self.path)

    def lock(self) -> _FolderLock:
        return _FolderLock(self.path / "lock")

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


class _FolderLock:
    """The system releases it when its process dies."""

    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path, blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise Busy from None

    def check(self) -> None:
        pass

    def release(self) -> None:
        self._lock.release()
