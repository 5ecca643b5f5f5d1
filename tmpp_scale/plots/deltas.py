"""What a range of deltas gave."""

from matplotlib.figure import Figure

from tmpp_scale.plots.heatmaps import short_number
from tmpp_scale.plots.style import FAINT, MUTED, new_figure, styled
from tmpp_scale.results.scales import Scales


@styled
def scales(tried: Scales) -> Figure:
    """Draw the nodes with evidence, the excess over chance and the reliability, by delta.

    Parameters
    ----------
    tried : Scales
        What `tmpp_scale.scales` returned.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.plots.scales(ts.scales(ts.simulate("scenario2"), [0.3, 3, 30])).savefig("scales.svg")
    """
    table = tried.to_polars()
    figure, places = new_figure(9.4, 2.7), range(len(table))
    titles = {
        "nodes": "nodes with evidence",
        "excess": "instances over chance",
        "reliability": "reliability",
    }
    for axes, (name, title) in zip(figure.subplots(1, 3, sharex=True), titles.items(), strict=True):
        axes.axvline(table["delta"].to_list().index(tried.suggested), color=FAINT, linewidth=8)
        axes.plot(places, table[name], marker="o", markersize=4, label="observed")
        axes.set_xticks(places, table["delta"], rotation=90)
        axes.set_title(title, loc="left")
        axes.set_xlabel("delta")
        if name == "excess" and (table[name] > 0).any():
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(
                lambda value, _: short_number(value) if value >= 1 else f"{value:g}"
            )
    axes.plot(places, table["shuffled_reliability"], color=MUTED, ls="--", label="shuffled times")
    axes.legend(frameon=True, edgecolor="none")
    figure.axes[0].set_ylim(0)
    return figure
