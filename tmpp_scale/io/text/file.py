"""A text file as a stream of UTF-8, however it is compressed and encoded."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from xopen import xopen

from tmpp_scale.errors import TmppError
from tmpp_scale.io.table import CutInsideQuotes
from tmpp_scale.io.text.dialect import LONGEST_LINE

_COMPRESSED = (
    b"\x1f\x8b",
    *(b"BZh%d1AY" % level for level in range(1, 10)),
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
)
_QUOTE, _NEWLINE = b'"\n'


@dataclass(frozen=True)
class TextFile:
    """A file as a stream of UTF-8, in which all offsets are counted."""

    path: Path
    place: str
    encoding: str | None
    compressed: bool

    @classmethod
    def at(cls, path: Path, place: str, encoding: str | None) -> TextFile:
        try:
            is_utf8 = "\xe9".encode(encoding or "utf-8", "replace").endswith(b"\xc3\xa9")
        except LookupError:
            raise TmppError(f"the `encoding` {encoding!r} is unknown; try cp1252") from None
        with path.open("rb") as file:
            return cls(
                path, place, None if is_utf8 else encoding, file.read(8).startswith(_COMPRESSED)
            )

    def chunks(self, size: int) -> Iterator[bytes]:
        try:
            with (
                xopen(self.path, "rb", threads=0)
                if self.compressed
                else self.path.open("rb") as raw
            ):
                if self.encoding is None:
                    yield from iter(partial(raw.read, size), b"")
                else:
                    text = io.TextIOWrapper(raw, self.encoding, newline="")
                    yield from map(str.encode, iter(partial(text.read, size), ""))
        except UnicodeError as error:
            raise TmppError(
                f"{self.place} is not in the `encoding` {self.encoding}: {error}"
            ) from None
        except Exception as error:
            # Each decompressor has errors of its own, and only the system's carry a number.
            if not self.compressed or getattr(error, "errno", None):
                raise
            raise TmppError(f"{self.place} is damaged or cut short: {error}") from None

    def line_blocks(self, size: int, start: int = 0) -> Iterator[tuple[int, bytes]]:
        """Yield whole lines from the byte `start` on, about `size` bytes with their offset."""
        offset, rest = 0, b""
        for chunk in self.chunks(size):
            data = rest + chunk
            if offset < start:
                skipped = min(start - offset, len(data))
                offset, data = offset + skipped, data[skipped:]
            if b"\n" not in chunk:
                # Old Macs end lines with a carriage return. The last may yet be half of CRLF.
                data = data[:-1].replace(b"\r", b"\n") + data[-1:]
            end = last_break(data)
            rest = data[end:]
            self._check_lines(data, offset)
            if end:
                yield offset, data[:end]
            offset += end
        if rest:
            yield offset, rest

    def lines_between(self, first: int, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """Yield the lines that begin in a range of bytes, of plain UTF-8 with a line at `first`."""
        with self.path.open("rb") as file:
            file.seek(start if start == first else start - 1)
            file.readline(0 if start == first else LONGEST_LINE)
            if (start := file.tell()) >= stop:
                return
            data = file.read(stop - start - 1) + file.readline(LONGEST_LINE + 1)
        self._check_lines(data, start)
        if _has_odd_quotes(data):
            raise CutInsideQuotes(self.place)
        yield start, data

    def decode(self, data: bytes, offset: int) -> str:
        try:
            # UTF-16 is valid UTF-8, but for its zeros.
            return data.replace(b"\0", b"\xff").decode()
        except UnicodeDecodeError as error:
            raise TmppError(
                f"{self.locate(offset + error.start)}: this is not UTF-8 text; name the file's"
                " encoding, as in `encoding='cp1252'` or `encoding='utf-16'`"
            ) from None

    def locate(self, offset: int, more_lines: int = 0) -> str:
        """Name the line that holds a byte, or one some lines further."""
        line, after_return = 1 + more_lines, False
        for chunk in self.chunks(LONGEST_LINE):
            chunk, offset = chunk[:offset], offset - len(chunk)
            line += chunk.count(b"\n") + chunk.count(b"\r") - chunk.count(b"\r\n")
            line -= after_return and chunk.startswith(b"\n")
            after_return = chunk.endswith(b"\r")
            if offset <= 0:
                break
        return f"{self.place}, line {line:,}"

    def _check_lines(self, data: bytes, offset: int) -> None:
        start = 0
        while start + LONGEST_LINE < len(data):
            if (end := data.rfind(b"\n", start, start + LONGEST_LINE + 1)) < 0:
                raise TmppError(f"{self.locate(offset + start)} is longer than the limit of 1 MiB")
            start = end + 1


def last_break(data: bytes) -> int:
    """The position after the last line end that lies outside quotes, or 0."""
    end = data.rfind(b"\n") + 1
    if not _has_odd_quotes(data, end):
        return end
    text = np.frombuffer(data, np.uint8, end)
    breaks, quotes = np.flatnonzero(text == _NEWLINE), np.flatnonzero(text == _QUOTE)
    last = int(breaks[np.searchsorted(quotes, breaks) % 2 == 0].max(initial=-1)) + 1
    # No field is that long, so the quote was a stray one.
    return end if end - last > LONGEST_LINE else last


def _has_odd_quotes(data: bytes, end: int = -1) -> bool:
    return b'"' in data and np.count_nonzero(np.frombuffer(data, np.uint8, end) == _QUOTE) % 2 == 1
