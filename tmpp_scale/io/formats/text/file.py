"""A text file as a stream of UTF-8, however it is compressed and encoded."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np
from xopen import xopen

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.text.dialect import LONGEST_LINE
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.table import CutInsideQuotes, Limits

_BLOCK_BYTES, _FIRST_LINE = 8 << 20, 1 << 16
_MEMORY_PER_BYTE, _USUAL_RATIO = 24, 3
_COMPRESSIONS = {
    b"\x1f\x8b": "gz",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zst",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
}
_QUOTE, _NEWLINE = b'"\n'

type Blocks = Callable[[], Iterator[tuple[int, bytes]]]
"""Yields whole lines, with their offset."""


@dataclass(frozen=True)
class TextFile:
    """A file as a stream of UTF-8, in which all offsets are counted."""

    source: InputFile
    encoding: str | None
    compressed: str | None
    quoted: bool = True
    """Whether a line end may lie within quotes."""

    @classmethod
    def at(cls, source: InputFile, encoding: str | None) -> TextFile:
        try:
            is_utf8 = "\xe9".encode(encoding or "utf-8", "replace").endswith(b"\xc3\xa9")
        except LookupError:
            raise TmppError(f"the `encoding` {encoding!r} is unknown; try cp1252") from None
        return cls(source, None if is_utf8 else encoding, _compression(source.start(8)))

    @property
    def place(self) -> str:
        return self.source.place

    def estimate_size(self) -> int:
        return self.source.size * (_USUAL_RATIO if self.compressed else 1)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.source.open() as file:
            yield xopen(file, "rb", threads=0, format=self.compressed) if self.compressed else file

    def shares(self, start: int, limits: Limits) -> list[Blocks]:
        """Split the lines from the byte `start` on among tasks, if the file allows that."""
        size, end = min(_BLOCK_BYTES, limits.memory // _MEMORY_PER_BYTE), self.source.size
        in_order = (limits.whole and self.quoted) or self.compressed or self.encoding
        if in_order or b"\n" not in self.source.start(_FIRST_LINE):
            return [partial(self.line_blocks, size, start)]
        return [
            partial(self.lines_between, start, at, min(at + size, end))
            for at in range(start, end, size)
        ]

    def chunks(self, size: int) -> Iterator[bytes]:
        try:
            with self.open() as raw:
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
            if (
                not self.compressed
                or getattr(error, "errno", None)
                or isinstance(error, ConnectionError)
            ):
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
            end = last_break(data) if self.quoted else data.rfind(b"\n") + 1
            rest = data[end:]
            self._check_lines(data, offset)
            if end:
                yield offset, data[:end]
            offset += end
        if rest:
            yield offset, rest

    def lines_between(self, first: int, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """Yield the lines that begin in a range of bytes, of plain UTF-8 with a line at `first`."""
        with self.source.open() as file:
            file.seek(start if start == first else start - 1)
            file.readline(0 if start == first else LONGEST_LINE)
            if (start := file.tell()) >= stop:
                return
            # The block's end is found first, as joining two reads would copy it.
            stop = file.seek(stop - 1) + len(file.readline(LONGEST_LINE + 1))
            file.seek(start)
            data = file.read(stop - start)
        self._check_lines(data, start)
        if self.quoted and _has_odd_quotes(data):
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
        return self.source.name_line(line)

    def _check_lines(self, data: bytes, offset: int) -> None:
        start = 0
        while start + LONGEST_LINE < len(data):
            if (end := data.rfind(b"\n", start, start + LONGEST_LINE + 1)) < 0:
                raise TmppError(f"{self.locate(offset + start)} is longer than the limit of 1 MiB")
            start = end + 1


def _compression(start: bytes) -> str | None:
    return next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)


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
