"""A report on a significance test: which motifs, and which nodes, chance does not explain."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tmpp_scale.io.times.clock import Length
from tmpp_scale.motifs.wording import phrase
from tmpp_scale.plots.significance import against_chance, z_scores
from tmpp_scale.reports.page import Block, Note, Picture, Section, Table
from tmpp_scale.results.significance import Significance

_NULLS = {
    "times": "the edges swap their times at random. Who meets whom, and how often, stays as"
    " observed, and so does the overall rhythm. What stands out is due to timing",
    "targets": "the edges swap their targets at random. When each node sends, and how much each"
    " receives, stay as observed. What stands out is due to the choice of partners",
}
_SHOWN, _USUAL_MIN_COUNT, _LEVEL = 12, 10, 0.05


def sections(
    result: Significance, *, min_count: int | None = None, delta: Length | None = None
) -> list[Section]:
    min_count = (result.min_count or _USUAL_MIN_COUNT) if min_count is None else min_count
    result = result.at(delta)
    first, *others = result.deltas
    notes = [f"This page is about delta {first}. For {' or '.join(others)}, give --delta."]
    result = result.at(first)
    return [
        Section("Motifs", [*map(Note, notes if others else []), *_motifs(result)]),
        Section("Nodes", list(_nodes(result, min_count))),
    ]


def _motifs(result: Significance) -> Iterator[Block]:
    totals, replicates = result.totals_table(), result.settings["replicates"]
    clear = totals.filter(pl.col("p") <= _LEVEL)
    yield (
        f"The counts at delta = {result.deltas[0]} are compared with {replicates:,} shuffled"
        f" streams, in which {_NULLS[result.settings['null']]}."
    )
    if 2 / (replicates + 1) > _LEVEL:
        yield Note(f"With {replicates} replicates no p-value can reach {_LEVEL}; use 39 or more.")
    else:
        yield (
            f"At a two-sided p of {_LEVEL}, {(clear['z'] > 0).sum()} of the {len(totals)} motifs"
            f" are more common than by chance, and {(clear['z'] < 0).sum()} are less common."
            f" Chance alone would put about {_LEVEL * len(totals):.1f} in those two groups."
        )
    yield Picture(against_chance(result), "Each motif's instances, on a logarithmic scale.")
    yield Picture(
        z_scores(result),
        "How many standard deviations each total lies above (red) or below (blue) the mean.",
    )
    top = totals.sort(pl.col("z").abs(), descending=True, maintain_order=True).head(_SHOWN)
    meanings = pl.Series("meaning", [phrase(motif) for motif in top["motif"]])
    table = top.select("motif", meanings, "observed", pl.col("mean").alias("by chance"), "z", "p")
    yield Table(table, "The motifs furthest from chance.")


def _nodes(result: Significance, min_count: int) -> Iterator[Block]:
    found: list[tuple[float, int, int]] = []
    for rows in result.select("z", min_count=min_count).blocks():
        best = rows.values.max(axis=1)
        for row in np.argsort(-best, kind="stable")[:_SHOWN]:
            found.append((-best[row], int(rows.nodes[row]), int(rows.values[row].argmax())))
    table = []
    for _, node, column in sorted(found)[:_SHOWN]:
        name = result.columns[column]
        row = {"node": str(result.node_ids(np.array([node]))[0]), "column": name}
        row["meaning"] = phrase(name)
        for title, statistic in (("observed", "observed"), ("by chance", "mean"), ("z", "z")):
            row[title] = (
                result.select(statistic, min_count=0).block(node, node + 1).values[0, column].item()
            )
        table.append(row)
    if not table:
        yield Note(f"No node is in {min_count} instances; lower --min-count, or raise --delta.")
        return
    yield Table(
        pl.DataFrame(table),
        f"Of the nodes in at least {min_count} instances, those furthest above chance, each in"
        " its most striking column.",
    )
    yield Note(
        "Counts of rare motifs are far from normal, and every node is tested in every column."
        " Take these scores as a ranking of what to look at, and not as probabilities."
    )
