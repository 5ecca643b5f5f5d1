"""Describe a store in a few lines, from its attributes alone."""

from collections.abc import Iterator, Mapping
from html import escape
from pathlib import PureWindowsPath
from typing import Any


def describe(attrs: Mapping[str, Any]) -> str:
    rows = list(summary_rows(attrs))
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:<{width}}  {printable(text)}" for label, text in rows)


def summary_html(attrs: Mapping[str, Any]) -> str:
    cell = '<{0} style="text-align:left">{1}</{0}>'.format
    rows = (
        f"<tr>{cell('th', escape(label))}{cell('td', escape(text))}</tr>"
        for label, text in summary_rows(attrs, folders=False)
    )
    return f"<table>{''.join(rows)}</table>"


def summary_rows(attrs: Mapping[str, Any], folders: bool = True) -> Iterator[tuple[str, str]]:
    """Yield labels and texts. A store adds rows of its own under the attribute `summary`.

    A page gets passed around, so it asks for the names of files without their `folders`.
    """
    if "tmpp_kind" in attrs:
        yield "store", f"{attrs['tmpp_kind']}, format {attrs['format_version']}"
    if read := attrs.get("input"):
        yield from _input_rows(read, folders)
        strict = attrs.get("settings", {}).get("ties") == "strict"
        if strict and 10 * read.get("tied_edges", 0) > read.get("edges", 0):
            yield "", "edges at one time never share an instance; `ties='order'` takes them by row"
    for name, value in attrs.get("settings", {}).items():
        if value is not None and value is not False:
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            if name == "nodes" and not folders:
                watched, _, place = text.partition(", from ")
                text = f"{watched}, from {_file_name(place)}"
            yield name.replace("_", " "), "yes" if value is True else text
    if attrs.get("estimated"):
        yield "estimated", "from the counts of a sample"
    if "absent" in attrs and "features" in attrs:
        yield "watch list", "only its nodes were counted"
    for label, value in attrs.get("summary", {}).items():
        yield label, f"{value:,}" if isinstance(value, int) else str(value)


def _input_rows(read: Mapping[str, Any], folders: bool) -> Iterator[tuple[str, str]]:
    if files := read.get("files"):
        first = files[0] if folders else _file_name(files[0])
        yield "input", first + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
    if read.get("columns"):
        yield "columns", "source: {}; target: {}; time: {}".format(*read["columns"])
    if read.get("edges"):
        yield "time span", f"{read['first_time']} to {read['last_time']} ({read['times']})"
    for key, label in (("edges", "edges"), ("nodes", "nodes"), ("self_loops", "self-loops")):
        if key in read:
            yield label, f"{read[key]:,}" + (" dropped" if key == "self_loops" else "")
    if "left_out" in read:
        files = f" and {read['files_left_out']:,} whole files" if "files_left_out" in read else ""
        yield "filter", f"{'; '.join(read['filters'])}: {read['left_out']:,} rows{files} left out"
    if read.get("skipped_rows"):
        yield "bad rows", f"{read['skipped_rows']:,} skipped"
    if "outside_component" in read:
        yield "largest SCC", f"{read['outside_component']:,} edges outside it dropped"
    if read.get("edges"):
        yield "tied times", f"{read['tied_edges'] / read['edges']:.1%} of edges"


def _file_name(path: str) -> str:
    # A store may have been written on any system, and this class knows both separators.
    return PureWindowsPath(path).name


def printable(text: str) -> str:
    """Names come from the user's file, and must not act on a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
