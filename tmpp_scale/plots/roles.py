"""Pictures of roles over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tmpp_scale.options import NodeId, whole
from tmpp_scale.plots.heatmaps import grids
from tmpp_scale.plots.style import (
    COLOUR_MAP,
    FAINT,
    INK,
    MUTED,
    group_colour,
    label,
    new_figure,
    styled,
)
from tmpp_scale.plots.timelines import label_time, time_steps
from tmpp_scale.results.roles import Roles

_MOST_BARS, _MOST_WRITTEN, _MOST_IN_LEGEND = 24, 14, 12
_FORECASTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "smoothed": ("smoothed (the default)", {"color": group_colour(0), "linewidth": 2.4}),
    "transition": ("U·M^h", {"color": group_colour(1)}),
    "persistence": ("persistence", {"color": MUTED, "linestyle": "--"}),
    "running_mean": ("running mean", {"color": MUTED, "linestyle": ":"}),
}


@styled
def role_features(model: Roles, roles: Sequence[int] | None = None) -> Figure:
    """Draw what each role is made of: its strongest features, or motif heatmaps for TMPPs.

    Parameters
    ----------
    model : Roles
        The fitted roles.
    roles : sequence of int, optional
        The roles to draw, by the numbers in their names; by default all.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.regrole(ts.features(ts.role_graph(snapshots=6).edges, 1), 3)
    >>> ts.plots.role_features(model).savefig("role_features.svg")
    """
    numbers = range(1, len(model.columns) + 1) if roles is None else roles
    chosen = [whole("a role", number, 1, len(model.columns)) - 1 for number in numbers]
    titles = [f"role {role + 1}" for role in chosen]
    if model.features.definition["kind"] == "tmpp":
        return grids(model.make_up()[chosen], model.motif_set, titles)
    V = model.make_up()[chosen]
    shown = np.sort(np.argsort(-V.max(axis=0), kind="stable")[:_MOST_BARS])
    across = min(len(chosen), 6)
    down = -(-len(chosen) // across)
    figure = new_figure(2 + 1.3 * across, down * (0.7 + 0.21 * len(shown)))
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, role, title, values in zip(panels, chosen, titles, V, strict=False):
        axes.barh(range(len(shown)), values[shown], color=group_colour(role))
        axes.set_title(title, loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
        axes.tick_params(left=False)
        axes.grid(axis="y", color=FAINT, linewidth=0.5)
        axes.set_axisbelow(True)
    for axes in panels[len(chosen) :]:
        axes.set_axis_off()
    panels[0].set_yticks(range(len(shown)), [label(model.features.columns[at]) for at in shown])
    panels[0].set_ylim(len(shown) - 0.4, -0.6)
    return figure


@styled
def transitions(model: Roles) -> Figure:
    """Draw M: how much of its weight in a role a node takes to each role in the next snapshot.

    Parameters
    ----------
    model : Roles
        The fitted roles.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.regrole(ts.features(ts.role_graph(snapshots=6).edges, 1), 3)
    >>> ts.plots.transitions(model).savefig("transitions.svg")
    """
    M = model.M
    size = 1.2 + 0.45 * min(len(M), _MOST_WRITTEN)
    figure = new_figure(size, size)
    axes = figure.subplots()
    edges = np.arange(len(M) + 1) + 0.5
    axes.pcolormesh(
        edges, edges, M, cmap=COLOUR_MAP, vmin=0, edgecolor="white", linewidth=6 / len(M)
    )
    for row, column in np.argwhere((M >= 0.005) & (len(M) <= _MOST_WRITTEN)):
        colour = "white" if M[row, column] > 0.55 * M.max() else INK
        text = f"{M[row, column]:.2f}"
        axes.text(column + 1, row + 1, text, color=colour, ha="center", va="center", size=8)
    axes.set(xlabel="to role", ylabel="from role", aspect=1, ylim=(edges[-1], edges[0]))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(_MOST_WRITTEN + 1, integer=True, min_n_ticks=1))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@styled
def role_shares(model: Roles) -> Figure:
    """Draw each role's share of all weight over time, under the number of active nodes.

    Parameters
    ----------
    model : Roles
        The fitted roles.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.regrole(ts.features(ts.role_graph(snapshots=6).edges, 1), 3)
    >>> ts.plots.role_shares(model).savefig("role_shares.svg")
    """
    table = model.shares()
    figure = new_figure(8.5, 4)
    above, axes = figure.subplots(2, sharex=True, height_ratios=(1, 3.5))
    edges, active = time_steps(model, model.span, table["active"].to_numpy()[:, None])
    above.stairs(active[:, 0], edges, fill=True, color=FAINT)
    above.set_ylabel("active\nnodes")
    _stack(axes, model, table.select(model.columns).to_numpy())
    axes.set(ylim=(0, 1), ylabel="share of all weight")
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure


@styled
def role_path(model: Roles, node: NodeId) -> Figure:
    """Draw one node's weights over time. Where it is inactive there is a gap.

    Parameters
    ----------
    model : Roles
        The fitted roles.
    node : str or int
        The node's id.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.regrole(ts.features(ts.role_graph(snapshots=6).edges, 1), 3)
    >>> ts.plots.role_path(model, 7).savefig("role_path.svg")
    """
    path = model.node_path(node)
    weights = np.zeros((model.span.stop, len(model.columns)))
    weights[path["snapshot"].to_numpy()] = path.select(model.columns).to_numpy()
    figure = new_figure(8.5, 2.4)
    axes = figure.subplots()
    _stack(axes, model, weights * np.linalg.norm(model.V, axis=1))
    axes.set_ylabel("weight")
    axes.set_title(f"node {label(node)}", loc="left")
    return figure


@styled
def backtest(errors: pl.DataFrame) -> Figure:
    """Draw the errors of held-out forecasts, by horizon.

    Parameters
    ----------
    errors : polars.DataFrame
        What `Roles.backtest` returned.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.regrole(ts.features(ts.role_graph(snapshots=6).edges, 1), 3)
    >>> ts.plots.backtest(model.backtest()).savefig("backtest.svg")
    """
    figure = new_figure(5.8, 3.2)
    axes = figure.subplots()
    axes.axhline(1, color=FAINT, label="forecasting zero")
    for column, (name, style) in _FORECASTERS.items():
        axes.plot(errors["steps"], errors[column], marker="o", markersize=4, label=name, **style)
    axes.set(xlabel="snapshots ahead", ylabel="relative error")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right center")
    return figure


def _stack(axes: Axes, model: Roles, values: np.ndarray) -> None:
    edges, values = time_steps(model, model.span, values)
    colours = [group_colour(role) for role in range(values.shape[1])]
    names = [f"role {role + 1}" for role in range(min(values.shape[1], _MOST_IN_LEGEND))]
    heights = np.concatenate([values, values[-1:]]).T
    areas = axes.stackplot(edges, heights, colors=colours, step="post", linewidth=0)
    axes.legend(
        areas[: len(names)], names, loc="center left", bbox_to_anchor=(1, 0.5), reverse=True
    )
    axes.set_xlim(edges[0], edges[-1])
    label_time(axes, edges)
