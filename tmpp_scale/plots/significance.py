"""How far counts are from those of a null model."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from tmpp_scale.motifs.grid import DIRECTED
from tmpp_scale.options import NodeId
from tmpp_scale.plots.heatmaps import grids, short_number, strongest
from tmpp_scale.plots.style import FAINT, INK, group_colour, label, new_figure, styled
from tmpp_scale.results.significance import Significance

_LEAST_RANGE, _NOTABLE = 5, 2


@styled
def z_scores(result: Significance, node: NodeId | None = None) -> Figure:
    """Draw the z-scores of the totals or of one node: red above chance, and blue below.

    Parameters
    ----------
    result : Significance
        The test, at one delta.
    node : str or int, optional
        A node's id. Without it, the totals are drawn.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> result = ts.significance(ts.simulate("scenario2"), 3, replicates=3)
    >>> ts.plots.z_scores(result).savefig("z_scores.svg")
    """
    if node is None:
        values, title = _totals(result)["z"].to_numpy(), []
    else:
        values, title = result.select("z", min_count=0).rows_of(node).values[0], [label(node)]
    # One huge score must not wash out the others.
    reach = max(_LEAST_RANGE, float(np.quantile(abs(values), 0.95)))
    return grids(
        values,
        result.motif_set,
        title,
        write=_write,
        colour_map="RdBu_r",
        limits=(-reach, reach),
        cell=0.46,
    )


@styled
def against_chance(result: Significance) -> Figure:
    """Draw each motif's total beside the null model's mean and two standard deviations.

    Of more than 24 motifs that are not the grid of 36, those furthest from chance are drawn.

    Parameters
    ----------
    result : Significance
        The test, at one delta.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> result = ts.significance(ts.simulate("scenario2"), 3, replicates=3)
    >>> ts.plots.against_chance(result).savefig("against_chance.svg")
    """
    totals = _totals(result)
    if result.motif_set != DIRECTED:
        totals = totals[strongest(np.nan_to_num(abs(totals["z"].to_numpy())))]
    places, mean, spread = np.arange(len(totals)), totals["mean"], 2 * totals["sd"]
    figure = new_figure(min(8.5, 2 + 0.7 * len(totals)), 3.2)
    axes = figure.add_subplot()
    axes.vlines(places, mean, totals["observed"], color=FAINT)
    below = np.minimum(spread.to_numpy(), mean.to_numpy())
    axes.errorbar(places, mean, [below, spread], fmt="_", color=INK, label="by chance, ± 2 sd")
    axes.plot(places, totals["observed"], "o", color=group_colour(5), ms=4.5, label="observed")
    axes.set_yscale("symlog", linthresh=1)
    axes.yaxis.set_major_formatter(lambda value, _: short_number(value))
    axes.set_xticks(places, totals["motif"], rotation=90 if len(totals) > 5 else 0)
    axes.set(ylabel="instances", xlim=(-0.7, len(totals) - 0.3))
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def _totals(result: Significance) -> pl.DataFrame:
    return result.at(result.settings["deltas"][result.axis]).totals_table()


def _write(z: float) -> str:
    return ("+" if z > 0 else "-") + short_number(abs(z)) if abs(z) >= _NOTABLE else ""
