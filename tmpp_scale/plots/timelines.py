"""Values snapshot by snapshot, along an axis of time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.plots.heatmaps import short_number
from tmpp_scale.plots.style import FAINT, GROUP_COLOURS, new_figure, styled
from tmpp_scale.results.counts import Counts
from tmpp_scale.tables.node_table import NodeTable

_NAMED_MOTIFS, _MOST_STEPS = 5, 1000


@styled
def timeline(counts: Counts) -> Figure:
    """Draw the instances in each snapshot, with the five most frequent motifs set apart.

    Parameters
    ----------
    counts : Counts
        The counts, at one delta.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> counts = ts.count(ts.simulate("scenario2"), 3, every=500)
    >>> ts.plots.timeline(counts).savefig("timeline.svg")
    """
    span = range(len(counts.snapshots()))
    edges, totals = time_steps(
        counts, span, counts.store["snapshot_totals"][counts.axis].astype(float)
    )
    figure = new_figure(9.4, 2.6)
    axes = figure.add_subplot(ylabel="instances", xmargin=0)
    axes.stairs(totals.sum(axis=1), edges, fill=True, color=FAINT, label="others")
    below = np.zeros(len(totals))
    for motif, colour in zip(
        np.argsort(-totals.sum(axis=0))[:_NAMED_MOTIFS], GROUP_COLOURS, strict=False
    ):
        above, name = below + totals[:, motif], counts.motif_set.motifs[motif]
        axes.stairs(above, edges, baseline=below, fill=True, color=colour, label=name)
        below = above
    axes.locator_params("y", integer=True)
    label_time(axes, edges)
    axes.yaxis.set_major_formatter(lambda value, _: short_number(value))
    figure.legend(loc="outside right upper")
    return figure


def time_steps(table: NodeTable, span: range, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges of the snapshots in time, and their values. Very many are averaged in groups."""
    edges = np.arange(span.stop + 1) - 0.5
    if "snapshot_start" in table.store and table.clock.dates and len(span) > 1:
        bounds = table.clock.times(Snapshots.of(table.store.attrs).bounds)
        edges = bounds.dt.replace_time_zone(None).to_numpy()
    firsts = np.array(span[:: -(-len(span) // _MOST_STEPS)])
    means = np.add.reduceat(values, firsts) / np.diff(firsts, append=span.stop)[:, None]
    return edges[np.append(firsts, span.stop)], means


def label_time(axes: Axes, edges: np.ndarray) -> None:
    if edges.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        axes.set_xlabel("snapshot")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
