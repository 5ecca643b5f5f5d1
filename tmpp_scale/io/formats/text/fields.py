"""Split whole lines of text into fields.

Polars does it where the lines are regular. It misreads irregular ones in silence, so its result
is checked, and any stretch in doubt is split by `dialect.split_rows`, which defines the meaning.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from tmpp_scale.io.formats.text.dialect import BLANKS, COMMENT, Row, split_rows
from tmpp_scale.io.formats.text.file import TextFile, last_break
from tmpp_scale.io.formats.text.layout import Layout
from tmpp_scale.io.table import BrokenRow
from tmpp_scale.runtime.compiled.jit import kernel

_SMALLEST_STRETCH = 1 << 13
_NEWLINE, _SPACE = b"\n "


@dataclass(frozen=True)
class Splitter:
    """Takes the `wanted` fields, by name and place, from lines of a file."""

    file: TextFile
    layout: Layout
    wanted: dict[str, int]
    integers: frozenset[int]
    """The wanted fields that hold plain digits at the top of the file."""
    anchor: int | None
    """A field that has digits in every row, such as the time. It tells data from other lines."""
    skip_bad_rows: bool

    def split(self, data: bytes, offset: int) -> pl.DataFrame:
        if (frame := self._split_regular(data)) is not None:
            return pl.DataFrame({name: frame[:, at] for name, at in self.wanted.items()})
        if len(data) > _SMALLEST_STRETCH and (middle := last_break(data[: len(data) // 2])):
            halves = self.split(data[:middle], offset), self.split(data[middle:], offset + middle)
            return pl.concat(halves, how="vertical_relaxed")
        cells = []
        for row, problem in self._rows(data, offset):
            if problem and not self.skip_bad_rows:
                raise BrokenRow(f"{self.file.locate(offset, row.line)}: {problem}")
            fields = dict(enumerate([] if problem else row.fields))
            cells.append([fields.get(at) or None for at in self.wanted.values()])
        return pl.DataFrame(cells, dict.fromkeys(self.wanted, pl.String), orient="row")

    def locate(self, data: bytes, offset: int, number: int) -> str:
        """Name the line on which a row that `split` returned begins."""
        row, _ = next(islice(self._rows(data, offset), number, None))
        place, width = self.file.locate(offset, row.line), len(self.layout.names)
        return (
            place if len(row.fields) >= width else f"{place}: {len(row.fields)} fields of {width}"
        )

    def _rows(self, data: bytes, offset: int) -> Iterator[tuple[Row, str | None]]:
        """Yield each row that is meant as data, and what is wrong with its fields."""
        width, blanks = len(self.layout.names), self.layout.separator == BLANKS
        names = [name for name in self.layout.names if name][1:]
        for row in split_rows(self.file.decode(data, offset), self.layout.separator):
            # Between blanks, a missing value shifts the others, so it shows only in their number.
            fits = row.filled <= width and (not blanks or len(row.fields) == width)
            if row.marked:
                anchor = (
                    row.fields[self.anchor :][:1] if self.anchor else ["" if row.comment else "0"]
                )
                if not (fits and "".join(anchor)[:1].isdigit()) or (row.comment and blanks):
                    continue
            if row.comment:
                yield row, "this starts like a comment but has the fields of a row; quote its id"
            elif not row.fields:
                yield row, "a quote is not closed where its field ends"
            elif not names or [field for field in row.fields if field][1:] != names:
                yield row, None if fits else f"{len(row.fields)} fields, where rows have {width}"

    def _split_regular(self, data: bytes) -> pl.DataFrame | None:
        quoted, blanks = b'"' in data, self.layout.separator == BLANKS
        if self.anchor is None or b"\0" in data or (quoted and blanks and b"\t" in data):
            return None
        if blanks and b"\t" in data:
            data = data.replace(b"\t", b" ")
        top = data[: data.rfind(b"\n", 0, 4096) + 1]
        data = _tidy(data) if blanks and not quoted and _tidy(top) != top else data
        plain = self.integers and not quoted and _integers_are_plain(data, self.layout.separator)
        frame = self._parse(data, self.integers) if plain else None
        frame = self._parse(data, frozenset()) if frame is None else frame
        if frame is None or (quoted and not _quotes_are_plain(frame, data)):
            return None
        if any(column.has_nulls() for column in frame):
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
            if any(column.has_nulls() for column in (frame if blanks else frame[:, [self.anchor]])):
                return None
        anchor = frame[:, self.anchor]
        if anchor.dtype == pl.String:
            # A line of spaces, a remark, or the header again, is no bad row.
            unusual = anchor.filter((anchor < "0") | (anchor >= ":"))
            is_name = unusual.eq(self.layout.names[self.anchor])
            if (is_name | ~unusual.str.contains("[0-9]")).any():
                return None
        if (b"#" in data or b"%" in data) and frame.dtypes[0] == pl.String:
            return None if frame[:, 0].str.contains(f"^{COMMENT.pattern}").any() else frame
        return frame

    def _parse(self, data: bytes, integers: frozenset[int]) -> pl.DataFrame | None:
        # Every field is read, because only then does Polars notice a row with too many.
        fields = range(len(self.layout.names))
        try:
            return pl.scan_csv(
                data,
                has_header=False,
                separator=self.layout.separator,
                quote_char='"' if b'"' in data else None,
                schema={f"column_{at}": pl.Int64 if at in integers else pl.String for at in fields},
            ).collect(engine="in-memory")
        except pl.exceptions.PolarsError:
            return None


def _tidy(data: bytes) -> bytes:
    """Leave one space between fields, and none at either end of a line."""
    text = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    text = text[1:][(text[1:] != _SPACE) | (text[:-1] > _SPACE)]
    return text[:-1][(text[:-1] != _SPACE) | (text[1:] > _SPACE)].tobytes()


def _quotes_are_plain(frame: pl.DataFrame, data: bytes) -> bool:
    """Whether each line is one row, and no field starts with a quote that Polars left in."""
    lines = np.count_nonzero(np.frombuffer(data, np.uint8) == _NEWLINE) + (data[-1] != _NEWLINE)
    left_in = pl.any_horizontal(pl.col(pl.String).str.contains(r'^\s*"|"\s+$').any())
    return frame.height == lines and not frame.select(left_in).item()


def _integers_are_plain(text: bytes, separator: str) -> bool:
    """Whether parsing ids as integers loses nothing: no field starts like `007`, `+7` or `-0`."""
    fields = (np.frombuffer(part, np.uint8) for part in (b"\n" + text[:2], text))
    return not any(_has_padding(part, np.uint8(ord(separator))) for part in fields)


@kernel
def _has_padding(text: np.ndarray, separator: np.uint8) -> bool:
    """A field that starts with a blank counts too, as the padding could follow it."""
    tab, line_feed, carriage_return, space, plus, minus, zero, nine = 9, 10, 13, 32, 43, 45, 48, 57
    found = False
    for at in range(len(text) - 2):
        before, first, second = text[at], text[at + 1], text[at + 2]
        opens = (before == separator) | (before == line_feed) | (before == carriage_return)
        zeros = (first == zero) & (second >= zero) & (second <= nine)
        signed = (first == plus) | ((first == minus) & (second == zero))
        found |= opens & (zeros | signed | (first == space) | (first == tab))
    return found
