"""Values by motif and position, on the 6x6 grid or with a row for each motif."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, MotifSet, split_column
from tmpp_scale.options import NodeId
from tmpp_scale.plots.style import COLOUR_MAP, INK, MUTED, POSITION_COLOURS, canvas, label, styled
from tmpp_scale.results.clusters import Clusters
from tmpp_scale.results.counts import Counts
from tmpp_scale.results.profiles import Profiles

_GAP, _TOP, _BOTTOM, _ROW_TITLE = 0.9, 1.45, 0.25, 0.75
"""Margins, in cells."""
_MOST_CENTROIDS = 40
MOST_MOTIFS = 24
"""How many of a larger set of motifs a picture shows, unless they are the grid of 36."""


def percent(share: float) -> str:
    """Write a share in a cell, unless it is too small to matter."""
    return f"{100 * share:.0f}%" if share >= 0.005 else ""


def short_number(value: float) -> str:
    """Write a number in at most five characters, as 731, 12k or 4.5M."""
    for size, suffix in ((1e18, "E"), (1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.{int(abs(value) < 9.95 * size)}f}{suffix}"
    return f"{value:.0f}"


def shares(
    values: ArrayLike, titles: str | Sequence[str] = (), *, per_row: int | None = None
) -> Figure:
    """Draw profiles, or any shares of the motif columns, as a heatmap for each position.

    Parameters
    ----------
    values : array_like
        One vector, or a row for each of several. Its length tells which columns it has: 104, 36
        without positions, and 13 or 5 without direction.
    titles : str or sequence of str
        A title for each vector.
    per_row : int, optional
        How many vectors to draw side by side.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.plots.shares([1 / 36] * 36, "even").savefig("shares.svg")
    """
    length = np.shape(values)[-1]
    for motif_set in (DIRECTED, UNDIRECTED):
        if length in (len(motif_set.motifs), len(motif_set.columns)):
            return grids(values, motif_set, titles, per_row=per_row)
    raise TmppError(f"a heatmap needs 104, 36, 13 or 5 values, one for each column, not {length}")


def profile(profiles: Profiles, node: NodeId) -> Figure:
    """Draw one node's profile.

    Parameters
    ----------
    profiles : Profiles
        The profiles, at one delta.
    node : str or int
        The node's id.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> profiles = ts.count(ts.simulate("scenario2"), 3).profiles()
    >>> ts.plots.profile(profiles, 7).savefig("profile.svg")
    """
    return grids(profiles.vector(node), profiles.motif_set, label(node))


def centroids(clusters: Clusters, which: Sequence[int] | None = None) -> Figure:
    """Draw the mean profile of each cluster.

    Parameters
    ----------
    clusters : Clusters
        What `Profiles.cluster` returned.
    which : sequence of int, optional
        The clusters to draw; by default all.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> clusters = ts.count(ts.simulate("scenario2"), 3).profiles().cluster(2)
    >>> ts.plots.centroids(clusters, [0]).savefig("centroids.svg")
    """
    chosen = list(range(clusters.k) if which is None else which)
    if not chosen or not all(0 <= number < clusters.k for number in chosen):
        raise TmppError(f"the clusters are numbered from 0 to {clusters.k - 1}")
    if len(chosen) > _MOST_CENTROIDS:
        raise TmppError(f"at most {_MOST_CENTROIDS} centroids fit; choose some with `which`")
    titles = [clusters.title(number) for number in chosen]
    return grids(clusters.centroids[chosen], clusters.motif_set, titles)


def totals(counts: Counts) -> Figure:
    """Draw how many instances of each motif there are.

    Parameters
    ----------
    counts : Counts
        The counts, at one delta.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> counts = ts.count(ts.simulate("scenario2"), 3, every=500)
    >>> ts.plots.totals(counts).savefig("totals.svg")
    """
    return grids(counts.totals().reshape(-1), counts.motif_set, write=short_number, cell=0.52)


@styled
def grids(
    values: ArrayLike,
    motif_set: MotifSet,
    titles: str | Sequence[str] = (),
    *,
    write: Callable[[float], str] = percent,
    colour_map: Colormap | str = COLOUR_MAP,
    limits: tuple[float, float] | None = None,
    per_row: int | None = None,
    cell: float = 0.36,
) -> Figure:
    """Draw vectors in cells of `cell` inches, each with the text that `write` gives its value.

    Without `limits`, each vector is shaded from 0 to its own greatest value. NaN stays blank.
    """
    vectors = np.atleast_2d(np.asarray(values, float))
    titles = [titles] if isinstance(titles, str) else list(titles)
    panels, rows, columns = _panels(motif_set, vectors.shape[1])
    if len(rows) > MOST_MOTIFS:
        sizes = np.nan_to_num(abs(vectors)).max(axis=0)
        shown = strongest(np.where(panels[0] >= 0, sizes[panels[0]], 0).max(axis=1))
        note = f"the {MOST_MOTIFS} strongest of {len(rows):,} motifs"
        titles = [f"{title} ({note})" for title in titles] or [note.capitalize()] * len(vectors)
        panels, rows = panels[:, shown], [rows[at] for at in shown]
    count, height, width = panels.shape
    rows = [label(name) for name in rows]
    longest = max(map(len, rows))
    left = _GAP if longest < 3 else max(2 * _GAP, 0.2 + 0.066 * longest / cell)
    across = max(left + count * (width + _GAP) - _GAP + _BOTTOM, _width(titles, left, cell))
    down = height + _BOTTOM + (_TOP if count > 1 else _TOP / 2) + _ROW_TITLE * bool(titles)
    per_row = min(per_row or (1 if count > 1 else 3), len(vectors))
    lines = -(-len(vectors) // per_row)
    figure, axes = canvas(per_row * across, lines * down, cell)
    for number, vector in enumerate(vectors):
        x, y = number % per_row * across + left, (number // per_row + 1) * down - _BOTTOM - height
        if titles:
            top = number // per_row * down + 0.15
            axes.text(x, top, titles[number], size=10, weight="bold", va="top")
        scale = Normalize(*(limits or (0, np.nanmax(vector, initial=0) or 1)))
        for position, panel in enumerate(panels):
            corner = (x + position * (width + _GAP), y)
            cells = np.where(panel >= 0, vector[panel], np.nan)
            _draw_panel(axes, corner, cells, (rows, columns), scale, colour_map, write)
            if count > 1:
                colour = POSITION_COLOURS[position]
                axes.plot(corner[0] + 0.25, y - 0.95, "o", color=colour, markersize=7)
                axes.text(corner[0] + 0.6, y - 0.93, f"position {position + 1}", va="center")
    return figure


def strongest(sizes: np.ndarray) -> np.ndarray:
    """The motifs that a picture has room for, in their own order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:MOST_MOTIFS])


def _width(titles: Sequence[str], left: float, cell: float) -> float:
    """The cells that the titles need."""
    return max((max(7, left + 0.085 * len(title) / cell) for title in titles), default=0)


def _panels(motif_set: MotifSet, length: int) -> tuple[np.ndarray, list[str], list[str]]:
    """Return where each cell [panel, row, column] lies in a vector, or -1, and the cells' names."""
    motifs, positionless = list(motif_set.motifs), length == len(motif_set.motifs)
    cells = (
        [(motif, 1) for motif in motifs]
        if positionless
        else [*map(split_column, motif_set.columns)]
    )
    places = np.full((max(position for _, position in cells), len(motifs)), -1)
    numbers = {motif: number for number, motif in enumerate(motifs)}
    for place, (motif, position) in enumerate(cells):
        places[position - 1, numbers[motif]] = place
    if motif_set == DIRECTED:
        return places.reshape(-1, 6, 6), [f"M{row}" for row in "123456"], list("123456")
    positions = [""] if positionless else [str(at + 1) for at in range(len(places))]
    return places.T[None], motifs, positions


def _draw_panel(
    axes: Axes,
    corner: tuple[float, float],
    cells: np.ndarray,
    names: tuple[list[str], list[str]],
    scale: Normalize,
    colour_map: Colormap | str,
    write: Callable[[float], str],
) -> None:
    xs, ys = corner[0] + np.arange(cells.shape[1] + 1), corner[1] + np.arange(cells.shape[0] + 1)
    mesh = axes.pcolormesh(
        xs, ys, cells, norm=scale, cmap=colour_map, edgecolor="white", linewidth=1
    )
    small: dict[str, Any] = {"size": 7.5, "va": "center"}
    for y, name in zip(ys, names[0], strict=False):
        axes.text(xs[0] - 0.08, y + 0.52, name, color=MUTED, ha="right", **small)
    for x, name in zip(xs, names[1], strict=False):
        axes.text(x + 0.5, ys[0] - 0.25, name, color=MUTED, ha="center", **small)
    dark = mesh.to_rgba(cells)[..., :3] @ (0.3, 0.59, 0.11) < 0.55
    for row, column in np.argwhere(~np.isnan(cells)):
        if text := write(cells[row, column]):
            colour = "white" if dark[row, column] else INK
            axes.text(xs[column] + 0.5, ys[row] + 0.52, text, color=colour, ha="center", **small)
