"""Work out from its first lines where a text file's edges begin and which fields hold them."""

import io
import re
from dataclasses import dataclass, replace

from tmpp_scale.errors import TmppError
from tmpp_scale.io.columns import (
    ASK,
    ASK_SIDES,
    Wanted,
    choose_columns,
    choose_time,
    is_number,
    match_usual,
    match_wanted,
    parse_columns,
)
from tmpp_scale.io.ids import ALWAYS_MISSING, MISSING_AMONG_NUMBERS
from tmpp_scale.io.text import shapes
from tmpp_scale.io.text.dialect import BLANKS, Row, choose_separator, split_rows, usual_width
from tmpp_scale.options import ReadOptions

SAMPLE_LINES = 120


@dataclass(frozen=True)
class Layout:
    """How the lines after the first `skip` bytes are laid out. Fields count from 0."""

    skip: int
    separator: str
    width: int
    source: int
    target: int
    time: tuple[int, ...]
    names: tuple[str, ...]
    """The header, or nothing."""
    marked_ids: bool
    """Whether some rows of data start with `#` or `%`."""
    time_sample: tuple[str, ...]
    id_sample: tuple[list[str], list[str]]
    integers: frozenset[int]
    """The fields in use that hold plain digits at the top of the file."""

    @property
    def columns(self) -> tuple[str, ...]:
        fields = (self.source, self.target, self.time[0])
        named = (self.names[field] if field < len(self.names) else "" for field in fields)
        return tuple(name or f"column {at + 1}" for name, at in zip(named, fields, strict=True))

    def could_be_data(self, row: Row) -> bool:
        """`# 1 fan,b,1` may be an edge, or one that was commented out."""
        return (
            row.comment
            and self.separator != BLANKS
            and len(row.fields) == self.width
            and row.fields[self.time[0]][:1].isdigit()
        )


def find_layout(head: str, options: ReadOptions, place: str) -> Layout | None:
    """Study whole lines from the top of a file. Returns None if it has no rows."""
    wanted = parse_columns(options.get("columns"))
    lines = _sample(head.removeprefix("\ufeff"), options.get("skip_rows") or 0)
    above = options.get("skip_rows") or 0
    declared = re.fullmatch(r'"?sep=([\t -~])"?\s*', "".join(lines[above : above + 1]))
    above += bool(declared)
    text = "".join(["\n"] * above + lines[above:])
    separator = check_separator(options.get("separator"))
    separator = separator or (declared[1] if declared else choose_separator(text))
    rows = list(split_rows(text, separator))
    if all(row.comment for row in rows):
        return None
    if text.startswith("% bip") and options.get("bipartite") is None:
        raise TmppError(f"{place} says that it is bipartite; {ASK_SIDES}")

    plain = [row for row in rows if not row.comment]
    if (has_header := options.get("header")) is None:
        header, data = _split_head(rows, wanted, place)
    else:
        header, data = (plain[0], plain[1:]) if has_header else (None, plain)
    if text.startswith("%%MatrixMarket"):
        data = data[1:]
    if not data:
        choose_columns(header.fields if header else [], wanted, place)
        return None
    width = usual_width(data)[0] if separator == BLANKS else _widest(data, header)
    regular = [row for row in data if _is_edge_like(row) and row.filled <= width] or data
    if separator == BLANKS:
        regular = [row for row in regular if len(row.fields) == width] or regular
    values = [[_field(row, index) for row in regular] for index in range(width)]

    names = _names(header, values)
    if header:
        (source,), (target,), candidates = choose_columns(names, wanted, place)
        time = choose_time(names, candidates, regular[0].fields, place)
        if wanted is None:
            _check_header_fits(names, time, values, place)
    else:
        percent_lines = any(line.startswith("%") for line in lines)
        source, target, time = _choose_bare(values, wanted, percent_lines, place)
        if wanted is None:
            _check_comments(rows, text, width, place)
    layout = Layout(
        skip=len("".join(lines[: data[0].line]).encode()) + 3 * head.startswith("\ufeff"),
        separator=separator,
        width=width,
        source=source,
        target=target,
        time=time,
        names=tuple(names),
        marked_ids=any(row.marked and _is_edge_like(row) for row in regular),
        time_sample=tuple(" ".join(_field(row, index) for index in time) for row in regular),
        id_sample=(values[source], values[target]),
        integers=frozenset(
            index
            for group in ((source, target), time)
            if all(value.isdecimal() and len(value) < 20 for at in group for value in values[at])
            for index in group
        ),
    )
    first = next((row for row in rows if layout.could_be_data(row)), data[0])
    if first.line < data[0].line and (header is None or first.line > header.line):
        skip = len("".join(lines[: first.line]).encode()) + 3 * head.startswith("\ufeff")
        layout = replace(layout, skip=skip)
    return layout


def _check_comments(rows: list[Row], text: str, width: int, place: str) -> None:
    """Refuse a bare file whose comments say that its last column is not the time."""
    if width == 3 and re.match(r"% ?(a?sym|bip) ", text):
        raise TmppError(f"{place}: in KONECT's layout the third column is a weight; {ASK}")
    for row in rows:
        names = re.split(r"[\s,;|]+", " ".join(_unmarked(row)).strip()) if row.marked else []
        found = match_usual(names)
        if len(names) == width and found[0] and found[1] and found[2] != [width - 1]:
            raise TmppError(f"{place}: line {row.line + 1} names the columns {names}; {ASK}")


def check_separator(separator: str | None) -> str | None:
    separator = {"\\t": "\t", "tab": "\t"}.get(separator or "", separator)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise TmppError(f"`separator` must be one ASCII character, or tab, not {separator!r}")
    return separator


def _sample(head: str, above: int) -> list[str]:
    lines, plain = [], -above
    for line in io.StringIO(head, newline=""):
        lines.append(line)
        plain += bool(line.strip()) and not line.startswith(("# ", "% "))
        if plain == SAMPLE_LINES:
            break
    return lines


def _field(row: Row, index: int) -> str:
    return row.fields[index] if index < len(row.fields) else ""


def _is_edge_like(row: Row) -> bool:
    return not row.comment and row.filled >= 3 and any(map(shapes.is_time_like, row.fields))


def _widest(data: list[Row], header: Row | None) -> int:
    return max(usual_width(data)[0], len(header.fields) if header else 0)


def _split_head(rows: list[Row], wanted: Wanted | None, place: str) -> tuple[Row | None, list[Row]]:
    """Return the header, if any, and the rows of data. Titles and comments are dropped."""
    plain = [row for row in rows if not row.comment]
    width = usual_width(plain)[0]
    header = next((row for row in rows if _names_the_columns(row, wanted, width)), None)
    if header and not header.marked:
        data = [row for row in plain if row.line > header.line]
        for row in plain[: plain.index(header)]:
            if data and _is_edge_like(row) and _kinds(row) == _kinds(data[0]):
                raise TmppError(
                    f"{place}: line {row.line + 1} looks like an edge, but stands above the"
                    f" header on line {header.line + 1}; remove it or move the header up"
                )
        return header, data

    edges = [row for row in plain if _is_edge_like(row)]
    if not edges:
        if width < 3:
            raise TmppError(
                f"{place}: line {plain[0].line + 1} has {plain[0].filled} of the three fields"
                " that an edge needs: source, target and time"
            )
        edges = plain[1:] if wanted or len(plain) > 1 else plain
        return (plain[0] if edges is not plain else None), edges
    usual_kinds = _kinds(edges[len(edges) // 2])
    ids = {field for row in edges[1:] for field in row.fields}
    above: list[Row] = []
    for row in plain:
        if not _is_above_the_data(row, usual_kinds, ids, edges):
            break
        above.append(row)
    data = plain[len(above) :]
    if header and data and header.line < data[0].line:
        return header._replace(fields=_unmarked(header)), data
    named = above and not above[-1].marked and above[-1].filled >= 3 and _is_header(above[-1])
    fits = named and width - 2 <= len(above[-1].fields) and above[-1].filled <= width
    return (above[-1] if fits or (named and wanted) else None), data


def _kinds(row: Row) -> list[str]:
    return [shapes.kind_of(field) for field in row.fields[: row.filled]]


def _unmarked(row: Row) -> list[str]:
    return [row.fields[0].lstrip("#%"), *row.fields[1:]] if row.fields else []


def _names_the_columns(row: Row, wanted: Wanted | None, width: int) -> bool:
    if row.filled < 3 or (row.marked and len(row.fields) != width):
        return False
    names = _unmarked(row)
    if by_name := tuple(column for column in wanted or () if not is_number(column)):
        return None not in match_wanted(by_name, names) or None not in match_wanted(
            by_name, row.fields
        )
    return not any(map(shapes.is_time_like, names[:3])) and all(match_usual(names))


def _is_header(row: Row) -> bool:
    missing = {*ALWAYS_MISSING, *MISSING_AMONG_NUMBERS} & {*row.fields}
    return _is_numbered(row) or not (missing or any(name[:1].isdigit() for name in row.fields))


def _is_numbered(row: Row) -> bool:
    """Whether a row is 0, 1, 2 and so on, which pandas writes above columns without names."""
    names = row.fields[1:] if row.fields[:1] == [""] else row.fields
    return len(names) >= 3 and names == [str(number) for number in range(len(names))]


def _is_above_the_data(row: Row, kinds: list[str], ids: set[str], edges: list[Row]) -> bool:
    """Tell titles, headers and counts from edges. An edge that lacks a value is still an edge."""
    if _is_numbered(row):
        return not row.fields[0] or shapes.is_calendar([edge.fields[-1] for edge in edges])
    own = _kinds(row)
    if row.marked:
        return own[1:] != kinds[1:]
    if not row.fields or {field for field in row.fields[:2] if field} & ids:
        return False
    if own[:1] == ["empty"] and set(own[1:]) == {"text"}:
        return True
    if own and set(own) == {"number"}:
        # A line of counts, such as nodes and edges, exceeds the ids that follow it.
        largest = max((int(e.fields[0]) for e in edges if e.fields[0].isdecimal()), default=0)
        counts = all(field.isdecimal() and int(field) > largest for field in row.fields[: len(own)])
        return counts and len(own) <= len(kinds) - 2
    if len(own) == 1:
        return True
    if own[:2] != kinds[:2]:
        return own[0] == "text" and (
            kinds[0] != "text" or len(own) != len(kinds) or _is_header(row)
        )
    return len(own) > len(kinds) or (len(own) >= 3 and _is_header(row))


def _names(header: Row | None, values: list[list[str]]) -> list[str]:
    if header is None:
        return []
    # R leaves out the name of its column of row numbers.
    numbered = len(header.fields) == len(values) - 1 and any(values[-1])
    counted = values[0] == [str(number + 1) for number in range(len(values[0]))]
    names = ["", *header.fields] if numbered and counted else header.fields
    while not names[-1] and not any(map(any, values[len(names) - 1 :])):
        names = names[:-1]
    return names


def _check_header_fits(
    names: list[str], time: tuple[int, ...], values: list[list[str]], place: str
) -> None:
    filled = [index for index, column in enumerate(values) if any(column)]
    if any(index >= len(names) and index not in time for index in filled):
        raise TmppError(
            f"{place}: its header has {len(names)} names, but its rows have {filled[-1] + 1}"
            f" fields; {ASK}"
        )
    if not match_usual(names)[2]:
        if not all(map(is_number, names)):
            shapes.check_named_time(names[time[0]], values[time[0]], place)
        shapes.check_time_is_last(values[0], values[1], values[2], place)


def _choose_bare(
    values: list[list[str]], wanted: Wanted | None, percent_lines: bool, place: str
) -> tuple[int, int, tuple[int, ...]]:
    first_row = [column[0] for column in values]
    if wanted is not None:
        if not all(map(is_number, wanted)):
            raise TmppError(f"{place} has no header, so give --columns as numbers from 1")
        numbers = [str(index + 1) for index in range(len(values))]
        (source,), (target,), candidates = choose_columns(numbers, wanted, place)
        return source, target, choose_time([], candidates, first_row, place)
    filled = [index for index, column in enumerate(values) if any(column)]
    if len(filled) < 3:
        return 0, 1, (2,)
    time = choose_time([], [filled[2]], first_row, place)
    if tuple(filled[2:]) == time:
        shapes.check_time_is_last(values[filled[0]], values[filled[1]], values[time[0]], place)
        return filled[0], filled[1], time
    if len(filled) == 4 and shapes.is_konect([values[index] for index in filled], percent_lines):
        return filled[0], filled[1], (filled[3],)
    raise TmppError(
        f"{place} has {len(filled)} columns and no header, and starts with"
        f" {' | '.join(first_row)[:200]}; {ASK}"
    )
