"""What all pictures share: the type, the colours, and figures that need no pyplot."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from io import BytesIO
from typing import Any, ParamSpec

import matplotlib
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from tmpp_scale.runtime.summaries import printable

Arguments = ParamSpec("Arguments")

INK, MUTED, FAINT = "#1f2328", "#656d76", "#d8dee4"
# Both palettes stay apart under the common kinds of colour blindness: Okabe and Ito's, then Tol's.
POSITION_COLOURS = ("#009e73", "#d55e00", "#0072b2")
GROUP_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#44aa99"),
)
SHADES = LinearSegmentedColormap.from_list("tmpp", ["#f6f8fa", "#a6d3dd", "#2b7fb0", "#10224f"])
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
    "svg.fonttype": "none",
    "svg.hashsalt": "tmpp",
}
_LONGEST_LABEL = 28


class Plot(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Run a drawing function in the house style, in which `$` does not start a formula."""

    @wraps(draw)
    def draw_in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        with _style():
            return draw(*arguments, **keywords)

    return draw_in_style


def new_figure(width: float, height: float, layout: Any = "constrained") -> Figure:
    """Begin a figure of so many inches. Placing axes by hand, with no `layout`, draws faster."""
    return Plot(figsize=(width, height), dpi=110, layout=layout, facecolor="white")


def group_colour(number: int) -> str:
    """The colour of a cluster or a role, counted from 0."""
    return GROUP_COLOURS[number % len(GROUP_COLOURS)]


def label(name: Any) -> str:
    """Write a node's id so that it fits in a picture."""
    text = printable(str(name))
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def render(figure: Figure, kind: str) -> bytes:
    """Return a figure as "svg" or "png". The same figure always gives the same bytes."""
    with _style(), BytesIO() as file:
        blank: Any = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file, format=kind, metadata=blank if kind == "svg" else None)
        return file.getvalue()


@contextmanager
def _style() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        # In a page the browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield
