"""A report on counts: what happens, which kinds of node there are, and which nodes stand out."""

import shlex
from collections.abc import Iterator
from typing import Any, Unpack

import polars as pl

from tmpp_scale.analysis.clusters import Clusters
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import WORK_SUFFIX
from tmpp_scale.io.times.clock import Length
from tmpp_scale.motifs.wording import phrase
from tmpp_scale.options import RunOptions
from tmpp_scale.plots import diagrams, heatmaps, timelines, trees
from tmpp_scale.plots.style import group_colour
from tmpp_scale.reports.page import Block, Command, Note, Picture, Row, Section, Table, shown_path
from tmpp_scale.results.counts import Counts
from tmpp_scale.results.profiles import Profiles
from tmpp_scale.tables.counts import ENOUGH_EVIDENCE, CountTable
from tmpp_scale.tables.scan import TooFewRows

_USUAL_MIN_COUNT, _MOST_CLUSTERS = 10, 30
_UNSET = (None, None, False, "euclidean", "auto")


def sections(
    result: CountTable | Clusters,
    *,
    k: int | None = None,
    min_count: int | None = None,
    min_evidence: float | None = None,
    positionless: bool = False,
    metric: str = "euclidean",
    method: str = "auto",
    delta: Length | None = None,
    **options: Unpack[RunOptions],
) -> list[Section]:
    given = result if isinstance(result, Clusters) else None
    if (k or (given.k if given else 0)) > _MOST_CLUSTERS:
        raise TmppError(
            f"a report shows at most {_MOST_CLUSTERS} clusters; tmpp cluster takes more"
        )
    counts = Counts(result.store)
    vars(counts).update(vars(given.profiles if given else result))
    counts = counts.at(delta)
    notes = counts.caveats
    if len(counts.deltas) > 1:
        first, *others = counts.deltas
        notes.append(f"This page is about delta {first}. For {' or '.join(others)}, give --delta.")
        counts = counts.at(first)

    # A view that was made by the caller keeps its own threshold.
    evidence = min_evidence
    if evidence is None:
        evidence = counts.min_evidence if isinstance(result, Profiles) else ENOUGH_EVIDENCE

    def cluster(least: int) -> Clusters:
        profiles = counts.overall().profiles(
            min_count=least, min_evidence=evidence, positionless=positionless
        )
        return profiles.cluster(k, metric=metric, method=method, **options)

    if given:
        if (min_count, min_evidence, positionless, metric, method) != _UNSET:
            raise TmppError("these clusters are already made, so only k can be changed")
        clusters = given.cut(k or given.k)
    elif min_count is not None or counts.min_count:
        clusters = cluster(min_count or 0)
    else:
        try:
            clusters = cluster(_USUAL_MIN_COUNT)
        except TooFewRows:
            clusters = cluster(1)
            notes.append(
                f"Too few nodes are in {_USUAL_MIN_COUNT} instances, so all with any are shown."
                " Their profiles are mostly chance; a longer delta finds more instances."
            )
    return [
        Section("Kinds of node", [*map(Note, notes), *_kinds(clusters)]),
        *_cards(clusters, options),
        *_unusual(clusters, options),
        Section("Motifs", list(_motifs(counts))),
    ]


def _kinds(clusters: Clusters) -> Iterator[Block]:
    counts = clusters.profiles
    yield (
        f"An instance is three events among two or three nodes within delta = {counts.deltas[0]}."
        " Its motif is the pattern that they form, and each node holds a position in it."
        " A node's profile says how often it holds each; nodes of one kind have like profiles."
    )
    yield Picture(
        diagrams.overview(clusters),
        "What each cluster's members do most. Edges are numbered in the order of time."
        + " The member is the coloured node." * (not counts.positionless),
    )
    if len(clusters.linkage):
        truncated = not clusters.exact or len(clusters.linkage) >= trees.MOST_NAMED
        yield Picture(
            trees.dendrogram(clusters),
            "The higher two branches join, the more they differ."
            + " Brackets give the number of nodes in a branch." * truncated,
        )
    yield clusters.method()


def _cards(clusters: Clusters, options: RunOptions) -> Iterator[Section]:
    positions = clusters.describe(4).with_columns(_percent("share"))
    members = clusters.typical(5, **options)
    for number, centroid in enumerate(clusters.centroids):
        own = pl.col("cluster") == number
        main = positions.filter(own).select("position", "share", "meaning")
        picture = Picture(
            heatmaps.grids(centroid, write=heatmaps.percent, cell=0.42),
            "The members' mean profile.",
        )
        tables = [
            Table(main, "Main positions"),
            Table(members.filter(own).drop("cluster", "distance"), "Most typical members"),
        ]
        title = f"{clusters.title(number)} · {main['meaning'][0]}"
        yield Section(title, [picture, Row(tables)], group_colour(number))


def _unusual(clusters: Clusters, options: RunOptions) -> Iterator[Section]:
    if clusters.leaves.nodes[0] == clusters.leaves.nodes[-1]:
        return
    profiles: Any = clusters.profiles
    odd = profiles.unusual(10, **options)
    scores = pl.Series("score", [f"{score:.2f}" for score in odd["score"]])
    shown = odd.with_columns(_percent("share"), _percent("usual_share"), scores)
    blocks: list[Block] = [
        "These nodes are the least like any others; scores run from 0 to 1. Each has the position"
        " that sets it apart, its share there, and the usual share among the nodes most like it.",
        Table(shown),
    ]
    node, position = str(odd["node"][0]), odd["position"][0]
    if node.isprintable():
        blocks += ["To list the events behind the first row:", _explain(profiles, node, position)]
    yield Section("Unusual nodes", blocks)


def _explain(counts: Counts, node: str, position: str) -> Command:
    """The command that lists a node's instances. Counts find their own files again."""
    lasts = counts.path and not any(part.endswith(WORK_SUFFIX) for part in counts.path.parts)
    finds_edges = lasts and counts.info["input"]["files"]
    flags = (
        [] if finds_edges and len(counts.settings["deltas"]) == 1 else ["--delta", counts.deltas[0]]
    )
    flags += ["--ties", "order"] * (not finds_edges and counts.settings["ties"] == "order")
    store = shown_path(counts.path) if counts.path and finds_edges else "EDGES"
    ends_flags = ["--"] * any(word.startswith("-") for word in (store, node))
    return Command(shlex.join(["tmpp", "explain", *flags, *ends_flags, store, node, position]))


def _motifs(counts: Counts) -> Iterator[Block]:
    undirected = counts.settings["undirected"]
    if "totals" in counts.store:
        totals = counts.totals().reshape(-1)
        frequent = (
            pl.DataFrame({"motif": counts.motif_set.motifs, "instances": totals})
            .with_columns(share=totals / totals.sum())
            .filter(pl.col("instances") > 0)
            .sort("instances", descending=True, maintain_order=True)
            .head(8)
        )
        meaning = pl.Series("meaning", map(phrase, frequent["motif"]))
        grid = " M24 is row M2, column 4." * (not undirected)
        picture = Picture(heatmaps.totals(counts), f"The instances of each motif.{grid}")
        yield Row(
            [picture, Table(frequent.with_columns(_percent("share"), meaning), "Most frequent")]
        )
        if counts.settings["every"] is not None:
            start = counts.info["input"]["first_time"]
            caption = f"Instances by snapshot of {counts.settings['every']}, from {start}."
            yield Picture(timelines.timeline(counts), caption)
    yield Picture(
        diagrams.key(undirected),
        "The key. Circles carry the positions, and edges are numbered in the order of time.",
    )


def _percent(name: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(name)).round().cast(int)).alias(name)
