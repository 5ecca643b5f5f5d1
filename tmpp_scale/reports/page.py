"""The parts of a report, and the page that they make. Every string in them is only ever text."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

import jinja2
import polars as pl
from matplotlib.figure import Figure

from tmpp_scale.plots.style import render
from tmpp_scale.runtime.storage.locations import Location
from tmpp_scale.version import __version__


@dataclass(frozen=True)
class Note:
    """A paragraph that stands out, for what limits the findings."""

    text: str


@dataclass(frozen=True)
class Command:
    """A line for the shell. Quote what goes into it with `shlex`."""

    text: str


@dataclass(frozen=True)
class Facts:
    """Labels and their values."""

    rows: Sequence[tuple[str, object]]


@dataclass(frozen=True)
class Table:
    """A short frame. Numbers are set to the right and rounded, but for the column `node`."""

    frame: pl.DataFrame
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    """A figure. Its caption is also what a screen reader says."""

    figure: Figure
    caption: str

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(render(self.figure, "svg")).decode()


@dataclass(frozen=True)
class Row:
    """Blocks side by side, where there is room."""

    blocks: Sequence[Block]


Block = str | Note | Command | Facts | Table | Picture | Row
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """A heading and what follows it. A section with a `colour` is a card for one of a series."""

    title: str
    blocks: Sequence[Block]
    colour: str | None = None


def page(title: str, sections: Sequence[Section]) -> str:
    """Return HTML that runs nothing and loads nothing."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "cell": _cell}
    template = environment.get_template("page.html")
    return template.render(title=title, sections=sections, version=__version__)


def shown_path(store: Location) -> str:
    """Name a store in a command, and tell nothing of the folders above the working one."""
    here = Path.cwd().resolve()
    if isinstance(store, Path) and here != here.parent and store.is_relative_to(here):
        return str(store.relative_to(here))
    return store.name


def _cell(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None else str(value)
    if value != value:
        return ""
    if isinstance(value, Integral) or abs(float(value)) >= 100:
        return f"{value:,}" if isinstance(value, Integral) else f"{value:,.0f}"
    return f"{value:.3g}"
