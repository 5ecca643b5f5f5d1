"""Split delimited text into rows of fields, and tell which separator it uses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tmpp_scale.io.table import IsHeader

BLANKS = " "
"""The separator that stands for any run of spaces and tabs."""
SEPARATORS = ("\t", ";", ",", "|", BLANKS)
LONGEST_LINE = 1 << 20
_TITLE_ROWS = 20

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# `# note` and `####` are comments, but `#python` may be an id.
COMMENT = re.compile(r"[ \t]*[#%]+(\s|$|[-=*]{2})")
_BLANK_FIELD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\r\n]+)')


class Row(NamedTuple):
    """One record. `line` counts from 0. `fields` is empty if the quoting is broken."""

    line: int
    fields: list[str]
    comment: bool = False

    @property
    def marked(self) -> bool:
        """Whether it starts like a comment, even if it may be data."""
        return self.comment or "".join(self.fields[:1]).startswith(("#", "%"))

    @property
    def filled(self) -> int:
        """The number of fields, not counting empty ones at the end."""
        return max((at + 1 for at, field in enumerate(self.fields) if field), default=0)


def split_rows(text: str, separator: str) -> Iterator[Row]:
    """Yield each row that is not empty, with spaces stripped from its fields."""
    lines = io.StringIO(text, newline="")
    number = 0
    for line in lines:
        start, number = number, number + 1
        comment = COMMENT.match(line)
        if comment:
            line = line[comment.end() :].replace('"', "")
        if separator == BLANKS:
            fields = [
                bare or quoted.replace('""', '"') for quoted, bare in _BLANK_FIELD.findall(line)
            ]
        elif '"' in line:
            fields, more = _split_quoted(line, lines, separator)
            number += more
        else:
            fields = line.split(separator)
        fields = [field.strip() for field in fields]
        if any(fields) or comment or (not fields and line.strip()):
            yield Row(start, fields, bool(comment))


def _split_quoted(line: str, rest: io.StringIO, separator: str) -> tuple[list[str], int]:
    """Split a record that may go on in later lines; also return how many of those it took."""
    position = rest.tell()
    # The csv module is strict about spaces after a closing quote, so they go first.
    padding = re.compile(rf'" +(?={re.escape(separator)}|\s*$)')
    lines = (
        padding.sub('"', text) for source in ([line], iter(rest.readline, "")) for text in source
    )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        fields = next(reader)
        if reader.line_num == 1 or not _hides_rows(separator.join(fields), separator, len(fields)):
            return fields, reader.line_num - 1
    except csv.Error:
        pass
    rest.seek(position)
    # Tab-separated text is usually written without quoting.
    return line.split(separator) if separator == "\t" else [], 0


def _hides_rows(record: str, separator: str, width: int) -> bool:
    """Whether each line of a record is a row by itself, so that its quotes are stray ones."""
    lines = [line.split(separator) for line in record.splitlines() if line]
    return all(len(fields) == width for fields in lines) and any(
        all(field.strip()[:1].isdigit() for field in column) for column in zip(*lines, strict=True)
    )


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """Return the commonest number of fields, and the share of rows that have it."""
    widths = Counter(len(row.fields) or 1 for row in rows if not row.comment)
    if not widths:
        return 0, 0.0
    width = max(widths, key=lambda width: (width >= 3, widths[width], width))
    return width, widths[width] / widths.total()


def choose_separator(text: str, is_header: IsHeader) -> str:
    """Pick the separator that shows the header, and splits most rows into the same fields."""

    def score(separator: str) -> tuple[bool, float, bool]:
        rows = list(split_rows(text, separator))
        width, share = usual_width(rows)
        headed = width > 1 and any(is_header(row.fields) for row in rows[:_TITLE_ROWS])
        last = [field for row in rows[1:][-9:] for field in row.fields]
        numbers = all(NUMBER.fullmatch(word) for field in last for word in field.split())
        # Names and dates hold spaces, so among those, blanks must do clearly better. Among
        # numbers, tabs and spaces may be mixed, as in KONECT's files.
        mixed = separator == "\t" and numbers and any(" " in field for field in last)
        doubtful = mixed or (separator == BLANKS and not numbers)
        return headed, (width >= 3) * share * (0.6 if doubtful else 1), width > 1

    return max((mark for mark in SEPARATORS if mark == BLANKS or mark in text), key=score)
