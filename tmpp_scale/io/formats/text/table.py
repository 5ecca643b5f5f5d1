"""A delimited text file, read in blocks of whole lines: in parallel, where the file allows it."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.text.dialect import BLANKS
from tmpp_scale.io.formats.text.fields import Splitter
from tmpp_scale.io.formats.text.file import Blocks, TextFile
from tmpp_scale.io.formats.text.layout import find_layout
from tmpp_scale.io.table import HEAD_ROWS, ROW, Batch, IsHeader, Limits, Part, distinct_names
from tmpp_scale.options import ReadOptions

_HEAD_BYTES, _BYTES_PER_ROW = 1 << 14, 16
_MOST_TOP_LINES = 100_000


class TextTable:
    typed = False

    def __init__(self, file: TextFile, options: ReadOptions, is_header: IsHeader) -> None:
        self._file, self._skip_bad_rows, place = (
            file,
            bool(options.get("skip_bad_rows")),
            file.place,
        )
        top = _read_top(file, options.get("skip_rows") or 0)
        self._layout, data = find_layout(top, options, is_header, place)
        self.place, self.comments = place, "".join(re.findall(r"(?m)^[#%].*\n", top))
        self.rows = file.estimate_size() // _BYTES_PER_ROW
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

        def holding(pattern: str, share: float) -> list[int]:
            found = {at: self.head[:, at].str.contains(pattern).sum() for at in wanted.values()}
            return [at for at, rows in found.items() if rows >= share * len(self.head)]

        integers, anchor = frozenset(holding(r"^\d{1,19}$", 1)), [None, *holding(r"\d", 0.5)][-1]
        splitter = Splitter(self._file, self._layout, wanted, integers, anchor, self._skip_bad_rows)
        shares = self._file.shares(self._layout.skip, limits)
        return [partial(_batches, splitter, blocks) for blocks in shares]


def _batches(splitter: Splitter, blocks: Blocks) -> Iterator[Batch]:
    for offset, data in blocks():
        frame, locate = splitter.split(data, offset), partial(splitter.locate, data, offset)
        yield Batch(frame.with_row_index(ROW).lazy(), len(frame), splitter.file.place, locate)


def _read_top(file: TextFile, above: int) -> str:
    """Read whole lines until enough of them are not comments."""
    if above < 0:
        raise TmppError("`skip_rows` must not be negative")
    lines, plain = [], -above
    for _, data in file.line_blocks(_HEAD_BYTES):
        for line in data.splitlines(keepends=True):
            lines.append(line)
            plain += len(lines) <= above or not (line.isspace() or line.startswith((b"# ", b"% ")))
            if len(lines) > above + _MOST_TOP_LINES:
                raise TmppError(
                    f"{file.place} begins with over {_MOST_TOP_LINES:,} lines that are not rows"
                )
            if plain == HEAD_ROWS:
                return file.decode(b"".join(lines), 0)
    return file.decode(b"".join(lines), 0)
