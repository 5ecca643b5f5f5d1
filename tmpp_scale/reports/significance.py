"""A report on a significance test: which motifs, and which nodes, chance does not explain."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tmpp_scale.analysis import ranks
from tmpp_scale.analysis.samples import TooFewRows
from tmpp_scale.options import USUAL_MIN_COUNT, Resources
from tmpp_scale.plots.significance import against_chance, z_scores
from tmpp_scale.reports.choices import Choices
from tmpp_scale.reports.page import Block, Note, Picture, Section, Table
from tmpp_scale.results.significance import Significance
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import scanning

TITLE, CHOICES = "Motifs against chance", {"min_count", "min_events", "delta"}
_NULLS = {
    "local": "the edges swap their times at random within blocks of {block}. Who meets whom in each"
    " block stays as observed, and so do slower bursts and rhythms. What stands out is due to the"
    " order and the closeness of events",
    "times": "the edges swap their times at random. Who meets whom, and how often, stays as"
    " observed, and so does the overall rhythm. What stands out is due to timing",
    "targets": "the edges swap their targets at random. When each node sends, and how much each"
    " receives, stay as observed. What stands out is due to the choice of partners",
}
_SHOWN, _LEVEL = 12, 0.05


def sections(result: Significance, choices: Choices, options: Resources) -> list[Section]:
    result, notes = choices.view(result)
    chosen = result.selection.min_count
    scores = result.select("z", min_count=USUAL_MIN_COUNT if chosen is None else chosen)
    return [
        Section("Motifs", [*map(Note, notes), *_motifs(result)]),
        Section("Nodes", list(_nodes(scores, options))),
    ]


def _motifs(result: Significance) -> Iterator[Block]:
    totals, replicates = result.totals_table(), result.settings["replicates"]
    clear = totals.filter(pl.col("q") <= _LEVEL)
    block = result.settings.get("block") or result.deltas[0]
    shuffle = _NULLS[result.settings["null"]].format(block=block)
    if warning := result.info["summary"].get("warning"):
        yield Note(warning.capitalize().replace("`", "") + ".")
    yield (
        f"The counts at delta = {result.deltas[0]} are compared with {replicates:,} shuffled"
        f" streams, in which {shuffle}."
    )
    if 2 / (replicates + 1) > _LEVEL:
        yield Note(f"With {replicates} replicates no p-value can reach {_LEVEL}; use 39 or more.")
    else:
        yield (
            f"At a false discovery rate of {_LEVEL:.0%}, {(clear['z'] > 0).sum()} of the"
            f" {len(totals)} motifs are more common than by chance, and {(clear['z'] < 0).sum()}"
            " are less common. The ratio says by how much;"
            " z also grows with the number of instances."
        )
    yield Picture(against_chance(result), "Each motif's instances, on a logarithmic scale.")
    yield Picture(
        z_scores(result),
        "How many standard deviations each total lies above (red) or below (blue) the mean.",
    )
    top = totals.sort(pl.col("z").abs(), descending=True, maintain_order=True).head(_SHOWN)
    meanings = result.meanings(top["motif"])
    table = top.select(
        "motif", meanings, "observed", pl.col("mean").alias("by chance"), "ratio", "z", "q"
    )
    yield Table(table, "The motifs furthest from chance.")


def _highest(rows: Rows) -> tuple[np.ndarray, None]:
    return -rows.values.max(axis=1), None


def _nodes(scores: Significance, options: Resources) -> Iterator[Block]:
    min_count = scores.min_count
    try:
        with scanning(scores, options) as scan:
            rows, _, _ = ranks.first(scan, "Ranking", _highest, _SHOWN)
    except TooFewRows:
        yield Note(f"No node is in {min_count} instances; lower the minimum, or raise delta.")
        return
    places = rows.values.argmax(axis=1)
    names = [scores.columns[place] for place in places]
    table = scores.listed(rows).drop("instances").to_dict() | {"column": pl.Series(names)}
    table["meaning"] = scores.meanings(names)
    for title, statistic in (
        ("observed", "observed"),
        ("by chance", "mean"),
        ("ratio", "ratio"),
        ("z", "z"),
    ):
        view, cells = scores.select(statistic), zip(rows.nodes, places, strict=True)
        table[title] = pl.Series([view.read(slice(at, at + 1)).values[0, to] for at, to in cells])
    yield Table(
        pl.DataFrame(table),
        f"Of the nodes in at least {min_count} instances, those furthest above chance, each in"
        " its most striking column.",
    )
    yield Note(
        "Counts of rare motifs are far from normal, and every node is tested in every column."
        " Take these scores as a ranking of what to look at, and not as probabilities."
    )
