"""Read a delimited text file in blocks of whole lines, in parallel where the file allows it."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl
from xopen import xopen

from tmpp_scale.errors import TmppError
from tmpp_scale.io.blocks import Block, CutInsideQuotes
from tmpp_scale.io.text import fields
from tmpp_scale.io.text.dialect import LONGEST_LINE
from tmpp_scale.io.text.layout import SAMPLE_LINES, Layout, find_layout
from tmpp_scale.options import ReadOptions

_BLOCK_BYTES = 8 << 20
_MEMORY_PER_BYTE = 24
_HEAD_BYTES = 1 << 14
_COMPRESSED = (
    b"\x1f\x8b",
    *(b"BZh%d1AY" % level for level in range(1, 10)),
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
)
_OUR_HEADERS = (("source", "target", "time", "instances"),)


@dataclass(frozen=True)
class TextFile:
    """A file as a stream of UTF-8, in which all offsets are counted."""

    path: Path
    place: str
    encoding: str | None
    compressed: bool

    @classmethod
    def at(cls, path: Path, place: str, encoding: str | None) -> TextFile:
        with path.open("rb") as file:
            compressed = file.read(8).startswith(_COMPRESSED)
        return cls(path, place, _check_encoding(encoding), compressed)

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
            raise TmppError(f"{self.place} is not in --encoding {self.encoding}: {error}") from None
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
            if b"\n" not in data:
                # Old Macs end lines with a carriage return. The last may yet be half of CRLF.
                data = data[:-1].replace(b"\r", b"\n") + data[-1:]
            end = fields.last_break(data)
            rest = data[end:]
            if len(rest) > 2 * LONGEST_LINE:
                raise self.too_long(offset + end)
            if end:
                yield offset, data[:end]
            offset += end
        if rest:
            yield offset, rest

    def locate(self, offset: int, more_lines: int = 0) -> str:
        """Name the line that holds a byte, or one some lines further."""
        line, after_return = 1 + more_lines, False
        for chunk in self.chunks(_BLOCK_BYTES):
            chunk, offset = chunk[:offset], offset - len(chunk)
            line += chunk.count(b"\n") + chunk.count(b"\r") - chunk.count(b"\r\n")
            line -= after_return and chunk.startswith(b"\n")
            after_return = chunk.endswith(b"\r")
            if offset <= 0:
                break
        return f"{self.place}, line {line:,}"

    def refuse(self, bad: fields.BadLine) -> TmppError:
        return TmppError(f"{self.locate(bad.offset, bad.line)}: {bad.problem}")

    def too_long(self, offset: int) -> TmppError:
        return TmppError(f"{self.locate(offset)} is longer than the limit of 1 MiB")


@dataclass(frozen=True)
class TextPart:
    """The lines that begin in the bytes from `start` to `stop`, or all of them if that is None."""

    file: TextFile
    layout: Layout
    skip_bad_rows: bool
    block_bytes: int
    start: int
    stop: int | None

    def blocks(self) -> Iterator[Block]:
        whole = self.file.line_blocks(self.block_bytes, self.start)
        for offset, data in whole if self.stop is None else self._range(self.stop):
            self._check_line_lengths(data, offset)
            try:
                frame, skipped = fields.split_fields(data, self.layout, self.skip_bad_rows, offset)
            except fields.BadLine as bad:
                raise self.file.refuse(bad) from None
            source, target, time = frame
            locate = partial(self._locate, data, offset)
            yield Block(
                source, target, time, locate, skipped, True, self.layout.names in _OUR_HEADERS
            )

    def _check_line_lengths(self, data: bytes, offset: int) -> None:
        start = 0
        while start + LONGEST_LINE < len(data):
            if (end := data.rfind(b"\n", start, start + LONGEST_LINE + 1)) < 0:
                raise self.file.too_long(offset + start)
            start = end + 1

    def _locate(self, data: bytes, offset: int, row: int) -> str:
        return self.file.locate(offset, fields.line_of_row(data, self.layout, row))

    def _range(self, stop: int) -> Iterator[tuple[int, bytes]]:
        with self.file.path.open("rb") as file:
            bounds = []
            for position in (self.start, stop):
                file.seek(max(position - 1, 0))
                if position > self.layout.skip and len(file.readline(LONGEST_LINE)) == LONGEST_LINE:
                    raise self.file.too_long(position)
                bounds.append(file.tell() if position > self.layout.skip else position)
            file.seek(bounds[0])
            data = file.read(bounds[1] - bounds[0])
        if fields.has_odd_quotes(data):
            raise CutInsideQuotes(self.file.place)
        if data:
            yield bounds[0], data


class TextTable:
    def __init__(self, file: TextFile, layout: Layout, head: str, skip_bad_rows: bool) -> None:
        self.place, self.columns = file.place, layout.columns
        self.time_sample = pl.Series("time", layout.time_sample, pl.String)
        sources, targets = (pl.Series(values, dtype=pl.String) for values in layout.id_sample)
        self.id_sample = sources, targets
        self.id_types: tuple[pl.DataType, ...] = (pl.Null(),)
        self._part = partial(TextPart, file, layout, skip_bad_rows)
        self._start, self._size = layout.skip, file.path.stat().st_size
        self._seekable = not file.compressed and file.encoding is None and "\n" in head

    def parts(self, memory: int, whole: bool = False) -> list[TextPart]:
        size = min(_BLOCK_BYTES, memory // _MEMORY_PER_BYTE)
        if whole or not self._seekable:
            return [self._part(size, self._start, None)]
        return [
            self._part(size, start, min(start + size, self._size))
            for start in range(self._start, self._size, size)
        ]


def open_text(file: TextFile, options: ReadOptions) -> TextTable | None:
    """Study the top of a file. Returns None if it has no rows."""
    try:
        top = _read_head(file, options.get("skip_rows") or 0)
        if top[257:262] == b"ustar":
            raise TmppError(f"{file.place} is a tar archive; unpack it")
        head = fields.decode(top, 0)
    except fields.BadLine as bad:
        raise file.refuse(bad) from None
    layout = find_layout(head, options, file.place)
    return TextTable(file, layout, head, options.get("skip_bad_rows", False)) if layout else None


def _read_head(file: TextFile, above: int) -> bytes:
    """Read whole lines until enough of them are not comments."""
    lines: list[bytes] = []
    plain, rest = -above, b""
    for chunk in file.chunks(_HEAD_BYTES):
        *whole, rest = (rest + chunk).splitlines(keepends=True)
        lines += whole
        plain += sum(bool(line.strip()) and not line.startswith((b"# ", b"% ")) for line in whole)
        if plain >= SAMPLE_LINES:
            return b"".join(lines)
        if len(rest) > LONGEST_LINE:
            raise file.too_long(sum(map(len, lines)))
    return b"".join([*lines, rest])


def _check_encoding(encoding: str | None) -> str | None:
    """Return None for UTF-8, which needs no conversion."""
    try:
        name = codecs.lookup(encoding or "utf-8").name
        "".encode(name)
    except LookupError:
        raise TmppError(f"--encoding {encoding!r} is unknown; try cp1252 or utf-16") from None
    return None if name in ("utf-8", "utf-8-sig") else name
