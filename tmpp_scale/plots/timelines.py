"""The totals of counts, snapshot by snapshot."""

import numpy as np
from matplotlib.figure import Figure

from tmpp_scale.plots.heatmaps import short_number
from tmpp_scale.plots.style import FAINT, GROUP_COLOURS, new_figure, styled
from tmpp_scale.results.counts import Counts

_NAMED_MOTIFS, _MOST_STEPS = 5, 400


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
    snapshots = len(counts.snapshots())
    step = max(1, -(-snapshots // _MOST_STEPS))
    bounds = np.r_[0:snapshots:step, snapshots]
    by_snapshot = counts.store["snapshot_totals"][counts.axis].astype(float)
    totals = np.add.reduceat(by_snapshot, bounds[:-1]) / np.diff(bounds)[:, None]
    figure = new_figure(9.4, 2.6)
    axes = figure.add_subplot(xlabel="snapshot", ylabel="instances", xmargin=0)
    axes.stairs(totals.sum(axis=1), bounds - 0.5, fill=True, color=FAINT, label="others")
    below = np.zeros(len(totals))
    for motif, colour in zip(
        np.argsort(-totals.sum(axis=0))[:_NAMED_MOTIFS], GROUP_COLOURS, strict=False
    ):
        above, name = below + totals[:, motif], counts.motif_set.motifs[motif]
        axes.stairs(above, bounds - 0.5, baseline=below, fill=True, color=colour, label=name)
        below = above
    axes.locator_params(integer=True)
    axes.yaxis.set_major_formatter(lambda value, _: short_number(value))
    figure.legend(loc="outside right upper")
    return figure
