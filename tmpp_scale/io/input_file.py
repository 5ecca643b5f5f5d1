"""One file of the input, on disk or in a bucket, as it was when it was found."""

import io
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any

from tmpp_scale.errors import TmppError
from tmpp_scale.runtime.storage.bucket import Bucket
from tmpp_scale.runtime.storage.locations import Location

_FIRST_REQUEST, _LARGEST_REQUEST = 1 << 16, 8 << 20
_ENDS = 1 << 16


@dataclass(frozen=True)
class InputFile:
    """A table of Delta Lake counts as one file, whose `stamp` is that of its log."""

    location: Location
    place: str
    """What messages call it."""
    size: int
    stamp: str
    is_delta: bool = False

    @classmethod
    def on_disk(cls, path: Path, place: str, is_delta: bool = False) -> InputFile:
        stat = (path / "_delta_log" if is_delta else path).stat()
        stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        return cls(path.resolve(), place, stat.st_size, stamp, is_delta)

    def open(self) -> IO[bytes]:
        if isinstance(self.location, Path):
            return self.location.open("rb")
        return io.BufferedReader(_Ranges(self.location, self.size))

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)

    def name_line(self, line: int) -> str:
        return f"{self.place}, line {line:,}"

    def for_polars(self) -> dict[str, Any]:
        """The keywords with which Polars scans it."""
        if isinstance(self.location, Path):
            return {"source": self.location}
        options = dict(self.location.options) or None
        return {
            "source": str(self.location),
            "storage_options": options,
            "credential_provider": None,
        }

    def fingerprint(self, salt: str) -> str:
        """Tells a file by its content, under any name, without reading all of it."""
        digest = blake2b(salt.encode(), digest_size=12)
        if self.is_delta or isinstance(self.location, Bucket):
            digest.update(self.stamp.encode())
            return digest.hexdigest()
        with self.open() as file:
            digest.update(b"%d " % self.size + file.read(_ENDS))
            file.seek(max(self.size - _ENDS, 0))
            digest.update(file.read())
        return digest.hexdigest()

    def check_unchanged(self) -> None:
        """Parts of a file are read at different times, so a change would mix two versions."""
        if self.is_delta:
            return
        if isinstance(self.location, Bucket):
            same = self.location.parent.stamp(self.location.name) == self.stamp
        else:
            # A new link or permission changes the last part of the stamp, but not the rows.
            now = self.location.exists() and self.on_disk(self.location, self.place).stamp.split()
            same = bool(now and now[:2] == self.stamp.split()[:2])
        if not same:
            raise TmppError(f"{self.place} changed while it was read; repeat the command")


class _Ranges(io.RawIOBase):
    """Reads an object by requests that grow for as long as it is read in order."""

    def __init__(self, location: Bucket, size: int) -> None:
        self._location, self._size = location, size
        self._position, self._ahead, self._request = 0, memoryview(b""), _FIRST_REQUEST

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position != self._position:
            self._position, self._ahead, self._request = position, memoryview(b""), _FIRST_REQUEST
        return position

    def readinto(self, buffer: Any) -> int:
        if not self._ahead and self._position < self._size:
            stop = min(self._position + max(len(buffer), self._request), self._size)
            self._ahead = self._location.parent.get(self._location.name, self._position, stop)
            self._request = min(2 * self._request, _LARGEST_REQUEST)
        count = min(len(buffer), len(self._ahead))
        buffer[:count], self._ahead = self._ahead[:count], self._ahead[count:]
        self._position += count
        return count
