"""A delimited text file, read in blocks of whole lines: in parallel, where the file allows it."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.table import HEAD_ROWS, ROW, Batch, IsHeader, Limits, Part, distinct_names
from tmpp_scale.io.text.dialect import BLANKS
from tmpp_scale.io.text.fields import Splitter
from tmpp_scale.io.text.file import TextFile
from tmpp_scale.io.text.layout import find_layout
from tmpp_scale.options import ReadOptions

_BLOCK_BYTES, _HEAD_BYTES = 8 << 20, 1 << 14
_MEMORY_PER_BYTE = 24
_BYTES_PER_ROW, _COMPRESSED_BYTES_PER_ROW = 16, 5


class TextTable:
    typed = False

    def __init__(self, path: Path, place: str, options: ReadOptions, is_header: IsHeader) -> None:
        self._file = file = TextFile.at(path, place, options.get("encoding"))
        self._skip_bad_rows, self._size = bool(options.get("skip_bad_rows")), path.stat().st_size
        top = _read_top(file, options.get("skip_rows") or 0)
        self._layout, data = find_layout(top, options, is_header, place)
        self.place, self.comments = place, "".join(re.findall(r"(?m)^[#%].*\n", top))
        self.rows = self._size // (_COMPRESSED_BYTES_PER_ROW if file.compressed else _BYTES_PER_ROW)
        self.names: Sequence[str] = self._layout.names
        width, blanks = len(self.names), self._layout.separator == BLANKS
        whole = [row for row in data if len(row.fields) == width or not blanks]
        rows = [row for row in whole if 0 < row.filled <= width and not row.marked] or whole
        cells = [(row.fields + [""] * width)[:width] for row in rows]
        schema = dict.fromkeys(distinct_names(self.names), pl.String)
        self.head = pl.DataFrame(cells, schema, orient="row")
        self.schema = self.head.schema

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        wanted = {name: self.head.get_column_index(name) for name in columns}
        file, start, size = (
            self._file,
            self._layout.skip,
            min(_BLOCK_BYTES, limits.memory // _MEMORY_PER_BYTE),
        )

        def holding(pattern: str, share: float) -> list[int]:
            found = {at: self.head[:, at].str.contains(pattern).sum() for at in wanted.values()}
            return [at for at, rows in found.items() if rows >= share * len(self.head)]

        integers, anchor = frozenset(holding(r"^\d{1,19}$", 1)), [None, *holding(r"\d", 0.5)][-1]
        splitter = Splitter(file, self._layout, wanted, integers, anchor, self._skip_bad_rows)
        if (
            limits.whole
            or file.compressed
            or file.encoding
            or b"\n" not in next(file.chunks(_HEAD_BYTES))
        ):
            return [partial(_batches, splitter, partial(file.line_blocks, size, start))]
        return [
            partial(
                _batches,
                splitter,
                partial(file.lines_between, start, at, min(at + size, self._size)),
            )
            for at in range(start, self._size, size)
        ]


def _batches(
    splitter: Splitter, blocks: Callable[[], Iterator[tuple[int, bytes]]]
) -> Iterator[Batch]:
    for offset, data in blocks():
        frame, locate = splitter.split(data, offset), partial(splitter.locate, data, offset)
        yield Batch(frame.lazy().with_row_index(ROW), len(frame), splitter.file.place, locate)


def _read_top(file: TextFile, above: int) -> str:
    """Read whole lines until enough of them are not comments."""
    if above < 0:
        raise TmppError("`skip_rows` must not be negative")
    if next(file.chunks(512), b"")[257:262] == b"ustar":
        raise TmppError(f"{file.place} is a tar archive; unpack it")
    lines, plain = [], -above
    for _, data in file.line_blocks(_HEAD_BYTES):
        for line in data.splitlines(keepends=True):
            lines.append(line)
            plain += len(lines) <= above or not (line.isspace() or line.startswith((b"# ", b"% ")))
            if plain == HEAD_ROWS:
                return file.decode(b"".join(lines), 0)
    return file.decode(b"".join(lines), 0)
