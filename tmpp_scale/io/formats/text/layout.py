"""Work out from its first lines how a text file is laid out."""

import io
import re
from dataclasses import dataclass
from itertools import product

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.text.dialect import (
    BLANKS,
    Row,
    choose_separator,
    split_rows,
    usual_width,
)
from tmpp_scale.io.ids import ALWAYS_MISSING, MISSING_AMONG_NUMBERS
from tmpp_scale.io.table import IsHeader
from tmpp_scale.options import ReadOptions


@dataclass(frozen=True)
class Layout:
    """The rows that follow the first `skip` bytes. Columns without a name have an empty one."""

    skip: int
    separator: str
    names: tuple[str, ...]


def find_layout(
    head: str, options: ReadOptions, is_header: IsHeader, place: str
) -> tuple[Layout, list[Row]]:
    """Study whole lines from the top of a file. Also return those of its rows that are data."""
    lines = list(io.StringIO(head.removeprefix("\ufeff"), newline=""))
    above = options.get("skip_rows") or 0
    declared = re.fullmatch(r'"?sep=([\t -~])"?\s*', "".join(lines[above : above + 1]))
    above += bool(declared)
    text = "\n" * above + "".join(lines[above:])
    separator = _check_separator(options.get("separator") or (declared and declared[1]))
    separator = separator or choose_separator(text, is_header)
    rows = list(split_rows(text, separator))
    data = [row for row in rows if not row.comment][text.startswith("%%MatrixMarket") :]
    if (has_header := options.get("header")) is None:
        header, data = _find_header(rows, data, is_header, place)
    else:
        header, data = (data[0], data[1:]) if has_header and data else (None, data)

    names, width = header.fields if header else [], usual_width(data)[0]
    if names and 2 * sum(len(row.fields) == len(names) for row in data) >= len(data):
        width = len(names)
    # R leaves out the name of its column of row numbers.
    numbered = all(row.fields[:1] == [str(at + 1)] for at, row in enumerate(data))
    if numbered and names and len(names) == width - 1 and data[0].filled == width:
        names = ["", *names]
    # A comment with a row's fields is left to be refused.
    alike = (row for row in rows if len(row.fields) == width and separator != BLANKS)
    starts = [row.line for row in (*data, *alike) if row.comment or row in data[:1]]
    first = min((at for at in starts if not header or at > header.line), default=len(lines))
    skip = len("".join(lines[:first]).encode()) + 3 * head.startswith("\ufeff")
    return Layout(skip, separator, (*names, *[""] * (width - len(names)))), data


def _find_header(
    rows: list[Row], data: list[Row], is_header: IsHeader, place: str
) -> tuple[Row | None, list[Row]]:
    """Return the header, if any, and the rows of data. Titles are dropped."""
    width = usual_width(data)[0]
    for slack, row in product((0, 2), rows):
        names = row.fields
        if row.marked:
            names = " ".join(names).lstrip("#%").replace(",", " ").split()
            names = (
                [row.fields[0].lstrip("#%"), *row.fields[1:]] if len(row.fields) == width else names
            )
        if abs(len(names) - width) <= (0 if row.marked else slack) and is_header(names):
            above = [other for other in data if other.line < row.line]
            below = [other for other in data if other.line > row.line]
            if not (edge := next((o for o in above if below and _alike(o, below[0])), None)):
                return row._replace(fields=names), below
            if not row.marked:
                raise TmppError(
                    f"{place}: line {edge.line + 1} looks like data, but stands above the header"
                    f" on line {row.line + 1}; move the header up, or give `skip_rows`"
                )
    titles = next((at for at, row in enumerate(data) if not _is_title(row, data[at + 1 :])), 0)
    last = data[titles - 1] if titles else None
    fits = last and not last.marked and last.filled > 2 and width - 2 <= last.filled <= width
    return last if fits else None, data[titles:]


def _digits(row: Row) -> list[bool]:
    return [field.lstrip("+-.")[:1].isdigit() for field in row.fields[: row.filled]]


def _alike(row: Row, other: Row) -> bool:
    return _digits(row) == _digits(other) and any(_digits(row)) and not row.marked


def _is_title(row: Row, below: list[Row]) -> bool:
    """Tell titles, counts and unusual headers from data. A row that lacks a value is still data."""
    if not below or not row.fields or _alike(row, below[0]):
        # pandas writes 0, 1, 2 above columns without names.
        return row.fields == ["0", "1", "2"] and any(len(o.fields[-1]) > 8 for o in below[:1])
    if row.marked or row.fields == ["", "0", "1", "2"]:
        return row.filled != below[-1].filled or not any(_digits(row)[1:]) or not row.marked
    known = {field for other in below for field in other.fields[:2]} - {""}
    if not known.isdisjoint(row.fields[:2]):
        return False
    if row.filled == 1:
        return below[-1].filled > 2
    words = {*ALWAYS_MISSING, *MISSING_AMONG_NUMBERS}.isdisjoint(row.fields)
    among_numbers = not _digits(row)[0] and all(_digits(other)[:1] == [True] for other in below)
    if among_numbers and row.filled != below[-1].filled and row.fields[0]:
        return words
    return words and row.filled > 2 and not any(_digits(row))


def _check_separator(separator: str | None) -> str | None:
    separator = {"\\t": "\t", "tab": "\t"}.get(separator or "", separator)
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise TmppError(f"`separator` must be one ASCII character, or tab, not {separator!r}")
    return separator
