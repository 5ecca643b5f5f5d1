"""Split whole lines of text into a source, a target and a time per row.

Polars does it where the lines are regular. It misreads irregular ones in silence, so its result
is checked, and any stretch in doubt is split by `dialect.split_rows`, which defines the meaning.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from tmpp_scale.io.ids import integers_are_plain
from tmpp_scale.io.text.dialect import BLANKS, COMMENT, LONGEST_LINE, Row, split_rows
from tmpp_scale.io.text.layout import Layout

_SMALLEST_STRETCH = 1 << 13
_QUOTE, _NEWLINE, _SPACE = b'"\n '


class BadLine(Exception):
    """A line that cannot be split, `line` lines after the byte `offset`."""

    def __init__(self, problem: str, offset: int, line: int = 0) -> None:
        self.problem, self.offset, self.line = problem, offset, line


def split_fields(
    data: bytes, layout: Layout, skip_bad_rows: bool, offset: int = 0
) -> tuple[pl.DataFrame, int]:
    """Return the columns `source`, `target` and `time`, and the number of rows skipped."""
    frame = _split_regular(data, layout)
    if frame is not None:
        return frame, 0
    middle = last_break(data[: len(data) // 2]) if len(data) > _SMALLEST_STRETCH else 0
    if not middle:
        return _split_exactly(data, layout, skip_bad_rows, offset)
    first, skipped = split_fields(data[:middle], layout, skip_bad_rows, offset)
    second, more = split_fields(data[middle:], layout, skip_bad_rows, offset + middle)
    return pl.concat([first, second], how="vertical_relaxed"), skipped + more


def line_of_row(data: bytes, layout: Layout, row: int) -> int:
    """Find on which line, from 0, a row that `split_fields` returned begins."""
    good = (found for found, problem in _rows(data.decode(), layout) if not problem)
    return next(islice(good, row, None)).line


def last_break(data: bytes) -> int:
    """The position after the last line end that lies outside quotes, or 0."""
    end = data.rfind(b"\n") + 1
    if not has_odd_quotes(data[:end] if b'"' in data else b""):
        return end
    text = np.frombuffer(data, np.uint8, end)
    breaks, quotes = np.flatnonzero(text == _NEWLINE), np.flatnonzero(text == _QUOTE)
    outside = breaks[np.searchsorted(quotes, breaks) % 2 == 0]
    last = int(outside[-1]) + 1 if len(outside) else 0
    # No field is that long, so the quote was a stray one.
    return end if end - last > LONGEST_LINE else last


def has_odd_quotes(data: bytes) -> bool:
    return b'"' in data and np.count_nonzero(np.frombuffer(data, np.uint8) == _QUOTE) % 2 == 1


def _split_regular(data: bytes, layout: Layout) -> pl.DataFrame | None:
    quoted, blanks = b'"' in data, layout.separator == BLANKS
    if b"\0" in data or (quoted and blanks and b"\t" in data):
        return None
    if blanks and b"\t" in data:
        data = data.replace(b"\t", b" ")
    top = data[: data.rfind(b"\n", 0, 4096) + 1]
    data = _tidy(data) if blanks and not quoted and _tidy(top) != top else data
    integers = layout.integers
    if layout.source in integers and (quoted or not integers_are_plain(data, layout.separator)):
        integers -= {layout.source, layout.target}
    frame = _parse(data, layout, integers)
    if frame is None and integers:
        frame = _parse(data, layout, frozenset())
    if frame is None or (quoted and not _quotes_are_plain(frame, data)):
        return None
    if any(column.has_nulls() for column in frame):
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        needed = frame if blanks else frame[:, [layout.source, layout.target, *layout.time]]
        if any(column.has_nulls() for column in needed):
            return None
    if (b"#" in data or b"%" in data) and _may_hold_comments(frame[:, 0], layout):
        return None
    time = frame[:, layout.time[0]]
    if time.dtype == pl.String:
        # A line of spaces, or the header again, is no bad row.
        unusual = time.filter((time < "0") | (time >= ":"))
        if not unusual.str.contains(r"[0-9]").all() or _repeats_header(unusual, layout):
            return None
        for index in layout.time[1:]:
            time = time + " " + frame[:, index]
    return pl.DataFrame(
        {"source": frame[:, layout.source], "target": frame[:, layout.target], "time": time}
    )


def _parse(data: bytes, layout: Layout, integers: frozenset[int]) -> pl.DataFrame | None:
    # Every field is read, because only then does Polars notice a row with too many.
    schema = {
        f"column_{index}": pl.Int64 if index in integers else pl.String
        for index in range(layout.width)
    }
    try:
        return pl.scan_csv(
            data,
            has_header=False,
            separator=layout.separator,
            quote_char='"' if b'"' in data else None,
            schema=schema,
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


def _may_hold_comments(first: pl.Series, layout: Layout) -> bool:
    pattern = f"^{COMMENT.pattern}" if layout.marked_ids else r"^\s*[#%]"
    return bool(first.cast(pl.String).str.contains(pattern).any())


def _repeats_header(time: pl.Series, layout: Layout) -> bool:
    return layout.time[0] < len(layout.names) and time.eq(layout.names[layout.time[0]]).any()


def _split_exactly(
    data: bytes, layout: Layout, skip_bad_rows: bool, offset: int
) -> tuple[pl.DataFrame, int]:
    rows, skipped = [], 0
    for row, problem in _rows(decode(data, offset), layout):
        if not problem:
            time = " ".join(row.fields[index] for index in layout.time)
            rows.append((row.fields[layout.source], row.fields[layout.target], time))
        elif skip_bad_rows:
            skipped += 1
        else:
            raise BadLine(f"{problem}; `skip_bad_rows=True` drops such rows", offset, row.line)
    schema = dict.fromkeys(("source", "target", "time"), pl.String)
    return pl.DataFrame(rows, schema, orient="row"), skipped


def decode(data: bytes, offset: int) -> str:
    advice = "name the file's encoding, as in `encoding='cp1252'` or `encoding='utf-16'`"
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise BadLine(f"this is not UTF-8 text; {advice}", offset + error.start) from None
    if "\0" in text:
        raise BadLine(
            f"this is not UTF-8 text, as it holds a zero; {advice}", offset + data.find(0)
        )
    return text


def _rows(text: str, layout: Layout) -> Iterator[tuple[Row, str | None]]:
    """Yield each row that is meant as an edge, and what is wrong with its fields."""
    needed = max(layout.source, layout.target, *layout.time) + 1
    # Between blanks, a missing value shifts the others, so it shows only in their number.
    fewest = layout.width if layout.separator == BLANKS else needed
    names = [name for name in layout.names if name][1:]
    for row in split_rows(text, layout.separator):
        if layout.could_be_data(row):
            yield row, "this starts like a comment but has the fields of an edge; quote its id"
        if row.comment or (names and [field for field in row.fields if field][1:] == names):
            continue
        problem = None
        if not row.fields:
            problem = "a quote is not closed where its field ends"
        elif len(row.fields) < fewest or row.filled > layout.width:
            found = f"{len(row.fields)} field{'s' * (len(row.fields) > 1)}"
            problem = f"{found}, where other rows have {layout.width}"
        remark = row.marked and not layout.marked_ids
        if not (remark and (problem or not row.fields[layout.time[0]][:1].isdigit())):
            yield row, problem
