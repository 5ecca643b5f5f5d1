"""Describe a store in a few lines, from its attributes alone."""

from collections.abc import Iterator, Mapping
from typing import Any


def describe(attrs: Mapping[str, Any]) -> str:
    rows = list(summary_rows(attrs))
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:<{width}}  {printable(text)}" for label, text in rows)


def summary_rows(attrs: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield labels and texts. A store adds rows of its own under the attribute `summary`."""
    yield "store", f"{attrs['tmpp_kind']}, format {attrs['format_version']}"
    if read := attrs.get("input"):
        yield from _input_rows(read)
    for name, value in attrs.get("settings", {}).items():
        if value is not None and value is not False:
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            yield name.replace("_", " "), "yes" if value is True else text
    for label, value in attrs.get("summary", {}).items():
        yield label, f"{value:,}" if isinstance(value, int) else str(value)


def _input_rows(read: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if files := read.get("files"):
        yield "input", files[0] + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
    if read.get("columns"):
        yield "columns", "source: {}; target: {}; time: {}".format(*read["columns"])
    if read.get("edges"):
        yield "time span", f"{read['first_time']} to {read['last_time']} ({read['times']})"
    for key, label in (("edges", "edges"), ("nodes", "nodes"), ("self_loops", "self-loops")):
        if key in read:
            yield label, f"{read[key]:,}" + (" dropped" if key == "self_loops" else "")
    if read.get("skipped_rows"):
        yield "bad rows", f"{read['skipped_rows']:,} skipped"
    if "outside_component" in read:
        yield "largest SCC", f"{read['outside_component']:,} edges outside it dropped"
    if read.get("edges"):
        yield "tied times", f"{read['tied_edges'] / read['edges']:.1%} of edges"


def printable(text: str) -> str:
    """Names come from the user's file, and must not act on a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
