"""Motifs drawn as small graphs."""

import re
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from tmpp_scale.motifs.grid import (
    COLUMNS,
    DIRECTED,
    MOTIF_EDGES,
    UNDIRECTED,
    MotifSet,
    split_column,
    undirected_column,
)
from tmpp_scale.plots.style import FAINT, INK, MUTED, POSITION_COLOURS, canvas, group_colour, styled
from tmpp_scale.results.clusters import Clusters

# Points in a cell of side 1 are complex numbers, with the imaginary axis pointing down.
_CORNERS = {1: 0.16 + 0.76j, 2: 0.84 + 0.76j, 3: 0.5 + 0.22j}
_PAIR = {1: 0.14 + 0.56j, 2: 0.86 + 0.56j}
_RADIUS, _HEAD, _BEND = 0.085, 0.07, 0.2
_OTHERS = "#b6bec7"
_MOST_IN_OVERVIEW, _PER_ROW, _KEY_CELL = 30, 5, 1.15


def key(undirected: bool = False) -> Figure:
    """Draw every motif. Circles carry the positions, and edges their order in time.

    Parameters
    ----------
    undirected : bool
        Draw the five motifs without direction.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.plots.key(undirected=True).savefig("key.svg")
    """
    return motif_key(UNDIRECTED if undirected else DIRECTED)


@styled
def motif_key(motif_set: MotifSet) -> Figure:
    motifs = motif_set.motifs
    figure, axes = canvas(min(len(motifs), 6), -(-len(motifs) // 6), _KEY_CELL)
    axes.vlines(range(1, min(len(motifs), 6)), 0, 6, color=FAINT, linewidth=0.6)
    axes.hlines(range(1, -(-len(motifs) // 6)), 0, 6, color=FAINT, linewidth=0.6)
    for number, motif in enumerate(motifs):
        row, column = divmod(number, 6)
        axes.text(column + 0.05, row + 0.1, motif, size=8.5, weight="bold", va="center")
    _draw(axes, [(motif, complex(at % 6, at // 6)) for at, motif in enumerate(motifs)], _KEY_CELL)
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
    width, height, inches = 1.4, 1.92, 1.35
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
        drawings.append((position, complex(x - 0.5, y + 0.26)))
        colours.append(group_colour(number))
    _draw(axes, drawings, inches, colours)
    return figure


def _draw(
    axes: Axes, drawings: Sequence[tuple[str, complex]], inches: float, colours: Sequence[str] = ()
) -> None:
    """Draw motifs or columns from their top left corners. With `colours`, nodes get letters."""
    lines, heads, nodes, fills = [], [], [], []
    centred: dict[str, Any] = {"ha": "center", "va": "center_baseline"}
    for number, (name, corner) in enumerate(drawings):
        motif, own = split_column(name) if "_" in name else (name, 0)
        edges = _edges(motif)
        spots = _CORNERS if any(3 in edge for edge in edges) else _PAIR
        for order, curve, side in _curves(edges, spots):
            curve = corner + curve
            if motif in MOTIF_EDGES:
                back = _HEAD * np.sign(curve[-3] - curve[-1])
                heads.append(_xy(curve[-1] + back * np.array([0, 1 + 0.42j, 1 - 0.42j])))
            lines.append(_xy(curve[: -1 if motif in MOTIF_EDGES else None]))
            middle = curve[len(curve) // 2] + 0.065 * side
            axes.text(
                middle.real, middle.imag, str(order), size=6.5 * inches, color=MUTED, **centred
            )
        letters = iter("ABC")
        for position in dict.fromkeys(end for edge in edges for end in edge):
            spot, text, colour = (
                corner + spots[position],
                str(position),
                POSITION_COLOURS[position - 1],
            )
            if colours:
                mine = position == own or not own
                colour = colours[number] if mine else _OTHERS
                text = next(letters) if position != own and motif in MOTIF_EDGES else ""
            nodes.append(spot)
            fills.append(colour)
            ink = INK if colour == _OTHERS else "white"
            axes.text(spot.real, spot.imag, text, size=7 * inches, color=ink, **centred)
    axes.add_collection(LineCollection(lines, colors=INK, linewidths=0.9), autolim=False)
    axes.add_collection(PolyCollection(heads, facecolors=INK), autolim=False)
    axes.scatter(
        np.real(nodes), np.imag(nodes), s=(2 * _RADIUS * inches * 72) ** 2, c=fills, linewidths=0
    )


def _edges(motif: str) -> Sequence[tuple[int, int]]:
    """A motif's edges. One without direction is drawn as the first that folds into it."""
    if motif in MOTIF_EDGES:
        return MOTIF_EDGES[motif]
    folded = {column: split_column(undirected_column(column)) for column in COLUMNS}
    like = next(split_column(column)[0] for column in COLUMNS if folded[column][0] == motif)
    return [
        (folded[f"{like}_{a}"][1], folded[f"{like}_{b}"][1]) if motif != "pair" else (a, b)
        for a, b in MOTIF_EDGES[like]
    ]


def _curves(
    edges: Sequence[tuple[int, int]], spots: dict[int, complex]
) -> list[tuple[int, np.ndarray, complex]]:
    """Return each edge's order, its points, and the direction in which its label lies."""
    curves, along = [], np.linspace(0, 1, 41)
    for order, (source, target) in enumerate(edges):
        parallel = [at for at, edge in enumerate(edges) if set(edge) == {source, target}]
        low, high = spots[min(source, target)], spots[max(source, target)]
        outward = np.sign((high - low) * (1j if {source, target} != {1, 3} else -1j))
        offset = parallel.index(order) - (len(parallel) - 1) / 2
        bend = offset * _BEND * (1.15 if len(parallel) == 3 else 0.8)
        curve = spots[source] + along * (spots[target] - spots[source])
        curve = curve + 4 * along * (1 - along) * bend * outward
        clear = np.minimum(abs(curve - low), abs(curve - high)) > 1.2 * _RADIUS
        side = -outward if offset < 0 or len(parallel) == 3 else outward
        curves.append((order + 1, curve[clear][::2], side))
    return curves


def _wrapped(meaning: str) -> str:
    """Break a phrase into lines, but never just before a node's letter."""
    return fill(re.sub(r"(to|from) (?=[A-C]\b)", r"\1_", meaning), 28).replace("_", " ")


def _xy(points: np.ndarray) -> np.ndarray:
    return np.c_[points.real, points.imag]
