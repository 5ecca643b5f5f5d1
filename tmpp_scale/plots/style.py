"""What all pictures share: the type, the colours, and figures that need no pyplot."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.storage.files import check_output_file, replacing
from tmpp_scale.runtime.storage.locations import Location
from tmpp_scale.tables.summary import printable

INK, MUTED, FAINT = "#1f2328", "#656d76", "#d8dee4"
# Both palettes stay apart under the common kinds of colour blindness: Okabe and Ito's, then Tol's.
POSITION_COLOURS = (
    *("#009e73", "#d55e00", "#0072b2", "#cc79a7", "#e69f00"),
    *("#332288", "#999933", "#882255", "#44aa99"),
)
GROUP_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99"),
)
COLOUR_MAP = LinearSegmentedColormap.from_list("tmpp", ["#f6f8fa", "#a6d3dd", "#2b7fb0", "#10224f"])
"""From nothing to the most. It darkens all the way, so it survives a print in grey."""

_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=GROUP_COLOURS),
    "legend.frameon": False,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "tmpp",
}
_LONGEST_LABEL = 28


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Run a drawing function in the house style, in which `$` does not start a formula."""

    @wraps(draw)
    def draw_in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        with _style():
            return draw(*arguments, **keywords)

    return draw_in_style


def new_figure(
    width: float, height: float, layout: Literal["constrained"] | None = "constrained"
) -> Figure:
    """Begin a figure of so many inches. Placing axes by hand, with no `layout`, draws faster."""
    return Plot(figsize=(width, height), dpi=110, layout=layout, facecolor="white")


def canvas(width: float, height: float, inches: float) -> tuple[Figure, Axes]:
    """Begin a figure that is one bare axes, with y running down and units of so many `inches`."""
    # Ticks and layout would take most of the time.
    figure = new_figure(width * inches, height * inches, layout=None)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def group_colour(number: int) -> str:
    """The colour of a cluster or a role, counted from 0."""
    return GROUP_COLOURS[number % len(GROUP_COLOURS)]


def label(name: object) -> str:
    """Write a node's id so that it fits in a picture."""
    text = printable(str(name))
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def save(figure: Figure, path: Location) -> None:
    """Write a figure whole or not at all, in the format that `check_picture` accepted."""
    with replacing(path) as draft:
        draft.write_bytes(render(figure, path.suffix.lower()[1:], dpi=200))


def check_picture(output: PathName, force: bool) -> Location:
    if Path(output).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise TmppError(f"{output}: a picture's name must end in .png, .svg or .pdf")
    return check_output_file(output, force)


def render(figure: Figure, kind: str, dpi: int = 110) -> bytes:
    """Return a figure as "svg", "png" or "pdf". The first two never vary from run to run."""
    with _style(), BytesIO() as file:
        blank: Any = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file, format=kind, dpi=dpi, metadata=blank if kind == "svg" else None)
        return file.getvalue()


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # In a page the browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield
