"""Motifs drawn as small graphs."""

import re
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.motifs.families import choose_set
from tmpp_scale.motifs.grid import UNDIRECTED
from tmpp_scale.motifs.patterns import Edge, Pattern
from tmpp_scale.motifs.wording import letters_of_others
from tmpp_scale.options import Motifs
from tmpp_scale.plots.style import (
    FAINT,
    INK,
    MUTED,
    POSITION_COLOURS,
    canvas,
    group_colour,
    label,
    styled,
)
from tmpp_scale.results.clusters import Clusters
from tmpp_scale.tables.summary import printable

# Points in a cell of side 1 are complex numbers, with the imaginary axis pointing down.
_CORNERS = {1: 0.16 + 0.76j, 2: 0.84 + 0.76j, 3: 0.5 + 0.22j}
_PAIR = {1: 0.14 + 0.56j, 2: 0.86 + 0.56j}
_CENTRE = 0.5 + 0.55j
_RADIUS, _HEAD, _BEND = 0.085, 0.07, 0.2
_OTHERS = "#b6bec7"
_MOST_IN_OVERVIEW, _PER_ROW, _MOST_LINES = 30, 5, 9
_KEY_CELL, _LARGE_KEY_CELL = 1.15, 1.5


@with_shared_docs
def key(undirected: bool = False, motifs: Motifs | None = None) -> Figure:
    """Draw every motif. Circles carry the positions, and edges their order in time.

    An edge with a condition is dashed.

    Parameters
    ----------
    undirected : bool
        Draw them without direction.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.plots.key(undirected=True).savefig("key.svg")
    """
    return motif_key(choose_set(motifs, undirected).patterns)


@styled
def motif_key(patterns: Sequence[Pattern]) -> Figure:
    across = min(len(patterns), max(6, round(len(patterns) ** 0.5)))
    down = -(-len(patterns) // across)
    crowded = any(pattern.nodes > 3 or len(pattern.edges) > 3 for pattern in patterns)
    inches = _LARGE_KEY_CELL if crowded else _KEY_CELL
    figure, axes = canvas(across, down, inches)
    axes.vlines(range(1, across), 0, down, color=FAINT, linewidth=0.6)
    axes.hlines(range(1, down), 0, across, color=FAINT, linewidth=0.6)
    corners = [complex(at % across, at // across) for at in range(len(patterns))]
    for pattern, corner in zip(patterns, corners, strict=True):
        name, place = (
            label(pattern.name),
            (corner.real + 0.05, corner.imag + 0.1 / (1 + crowded / 2)),
        )
        axes.text(*place, name, size=min(8.5, 100 * inches / len(name)), weight="bold", va="center")
    _draw(axes, [(own, None, at) for own, at in zip(patterns, corners, strict=True)], inches)
    return figure


@styled
def overview(clusters: Clusters) -> Figure:
    """Draw each cluster's main position, for up to 30 clusters. The member is the coloured node.

    Parameters
    ----------
    clusters : Clusters
        What `Profiles.cluster` returned.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> clusters = ts.count(ts.simulate("scenario2"), 3).profiles().cluster(2)
    >>> ts.plots.overview(clusters).savefig("overview.svg")
    """
    main = clusters.describe().head(_MOST_IN_OVERVIEW)
    lines = max(_wrapped(meaning).count("\n") + 1 for meaning in main["meaning"])
    width, height, inches = 1.4, 1.48 + 0.11 * max(lines, 4), 1.35
    figure, axes = canvas(
        min(len(main), _PER_ROW) * width, -(-len(main) // _PER_ROW) * height, inches
    )
    drawings, colours = [], []
    for number, _, position, share, meaning in main.rows():
        x, y = (number % _PER_ROW + 0.5) * width, number // _PER_ROW * height
        centred: dict[str, Any] = {"ha": "center", "va": "top"}
        name, size = clusters.title(number).split(": ")
        axes.text(x, y + 0.06, name, size=9.5, weight="bold", **centred)
        axes.text(x, y + 0.19, size, size=8.5, **centred)
        axes.text(x, y + 1.28, f"{position}, {share:.0%}", size=9.5, **centred)
        axes.text(x, y + 1.43, _wrapped(meaning), size=8.5, color=MUTED, **centred)
        drawings.append((*clusters.motif_set.locate(position), complex(x - 0.5, y + 0.26)))
        colours.append(group_colour(number))
    _draw(axes, drawings, inches, colours)
    return figure


def _draw(
    axes: Axes,
    drawings: Sequence[tuple[Pattern, int | None, complex]],
    inches: float,
    colours: Sequence[str] = (),
) -> None:
    """Draw patterns from their top left corners. With `colours`, one position stands out."""
    lines, dashes, heads, nodes, fills, radii = [], [], [], [], [], []
    centred: dict[str, Any] = {"ha": "center", "va": "center_baseline"}
    for number, (pattern, own, corner) in enumerate(drawings):
        spots, scale = _spots(pattern.nodes), 1 if pattern.nodes < 4 else 0.72
        for order, (curve, place) in enumerate(_curves(pattern.edges, spots, scale)):
            curve, place = corner + curve, corner + place
            if pattern.directed:
                back = scale * _HEAD * np.sign(curve[-3] - curve[-1])
                heads.append(_xy(curve[-1] + back * np.array([0, 1 + 0.42j, 1 - 0.42j])))
            lines.append(_xy(curve[: -1 if pattern.directed else None]))
            dashes.append("dashed" if pattern.conditions[order] else "solid")
            size = 6.5 * inches * scale
            axes.text(place.real, place.imag, str(order + 1), size=size, color=MUTED, **centred)
        letters = letters_of_others(pattern, own)
        familiar = not pattern.directed and pattern in UNDIRECTED.patterns
        for node, position in enumerate(pattern.positions, 1):
            spot, text, colour = corner + spots[node], str(position), POSITION_COLOURS[position - 1]
            if colours:
                colour = colours[number] if own in (node, None) else _OTHERS
                text = "" if familiar else letters.get(node, "")
            nodes.append(spot)
            fills.append(colour)
            radii.append(scale * _RADIUS)
            ink = INK if colour == _OTHERS else "white"
            axes.text(spot.real, spot.imag, text, size=7 * inches * scale, color=ink, **centred)
    strokes = LineCollection(lines, colors=INK, linewidths=0.9, linestyles=dashes)
    axes.add_collection(strokes, autolim=False)
    axes.add_collection(PolyCollection(heads, facecolors=INK), autolim=False)
    areas = (2 * np.array(radii) * inches * 72) ** 2
    axes.scatter(np.real(nodes), np.imag(nodes), s=areas, c=fills, linewidths=0)


def _spots(nodes: int) -> dict[int, complex]:
    """Place the nodes anticlockwise, with the first two at the bottom."""
    if nodes < 4:
        return _PAIR if nodes == 2 else _CORNERS
    turns = 0.25 + (0.5 - np.arange(nodes)) / nodes
    return dict(enumerate(_CENTRE + 0.37 * np.exp(2j * np.pi * turns), 1))


def _curves(
    edges: Sequence[Edge], spots: dict[int, complex], scale: float
) -> list[tuple[np.ndarray, complex]]:
    """Return each edge's points, and where its label lies."""
    curves, along = [], np.linspace(0, 1, 41)
    for order, (source, target) in enumerate(edges):
        parallel = [at for at, edge in enumerate(edges) if set(edge) == {source, target}]
        low, high = spots[min(source, target)], spots[max(source, target)]
        apart = abs(source - target)
        outward = np.sign((high - low) * (1j if 2 * apart <= len(spots) else -1j))
        offset = parallel.index(order) - (len(parallel) - 1) / 2
        bend = offset * scale * _BEND * (0.8 if len(parallel) < 3 else 2.3 / (len(parallel) - 1))
        curve = spots[source] + along * (spots[target] - spots[source])
        curve = curve + 4 * along * (1 - along) * bend * outward
        clear = np.minimum(abs(curve - low), abs(curve - high)) > 1.2 * scale * _RADIUS
        curve = curve[clear][::2]
        side = -outward if offset < 0 or len(parallel) > 2 else outward
        # Chords cross at their middles.
        at = len(curve) // (2 if apart in (1, len(spots) - 1) else 4)
        if len(parallel) > 4:
            at, side = len(curve) * (1 + parallel.index(order) % 3) // 4, side / 2
        curves.append((curve, curve[at] + 0.065 * scale * side))
    return curves


def _wrapped(meaning: str) -> str:
    """Break a phrase into lines, but never just before a node's letter."""
    joined = re.sub(r"(to|from|meets) (?=[A-I]\b)", "\\1\N{NO-BREAK SPACE}", printable(meaning))
    return fill(joined, 28, max_lines=_MOST_LINES).replace("\N{NO-BREAK SPACE}", " ")


def _xy(points: np.ndarray) -> np.ndarray:
    return np.c_[points.real, points.imag]
