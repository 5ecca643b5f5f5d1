"""A report on counts: what happens, which kinds of node there are, and which nodes stand out."""

import shlex
from collections.abc import Iterator

import numpy as np
import polars as pl

from tmpp_scale.analysis.evidence.explain import list_instances
from tmpp_scale.analysis.recorded import is_at_hand, recorded_settings, rereading
from tmpp_scale.analysis.samples import TooFewRows
from tmpp_scale.analysis.unusual import OnlyOneNode
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs.families import conditions_of
from tmpp_scale.motifs.grid import DIRECTED
from tmpp_scale.options import USUAL_MIN_COUNT, USUAL_MIN_EVENTS, Resources
from tmpp_scale.plots import deltas, diagrams, heatmaps, timelines, trees
from tmpp_scale.plots.style import group_colour
from tmpp_scale.reports.choices import Choices
from tmpp_scale.reports.page import Block, Command, Note, Picture, Row, Section, Table, shown_path
from tmpp_scale.results.clusters import Clusters
from tmpp_scale.results.counts import Counts
from tmpp_scale.results.profiles import Profiles
from tmpp_scale.results.scales import Scales
from tmpp_scale.tables.counts import CountTable

TITLE, CHOICES = "Temporal motif profiles", set(Choices._fields)
_MOST_CLUSTERS = 30
_DEFINITION = ("motifs", "max_gap", "consecutive")


def sections(result: CountTable | Clusters, choices: Choices, options: Resources) -> list[Section]:
    k, table = choices.k, result.profiles if isinstance(result, Clusters) else result
    if (k or (result.k if isinstance(result, Clusters) else 0)) > _MOST_CLUSTERS:
        raise TmppError(
            f"a report shows at most {_MOST_CLUSTERS} clusters; tmpp cluster takes more"
        )
    counts, notes = choices.view(Counts(table.store, table.selection))

    def cluster(profiles: Profiles) -> Clusters:
        metric, method = choices.metric or "hellinger", choices.method or "auto"
        return profiles.cluster(
            k, metric=metric, method=method, stability=bool(choices.stability), **options
        )

    if isinstance(result, Clusters):
        if choices.given - {"k", "delta", "keep", "stability"}:
            raise TmppError("these clusters are already made, so only `k` can be changed")
        clusters, everyone = result.cut(k or result.k), result.all_profiles
        if choices.stability:
            clusters.stability(**options)
    else:
        everyone = profiles = counts.overall().profiles()
        try:
            clusters = cluster(profiles)
        except TooFewRows:
            if {counts.selection.min_count, counts.selection.min_events} != {None}:
                raise
            clusters = cluster(counts.overall().profiles(min_count=1, min_events=0))
            notes.append(
                "Too few nodes have enough instances and events, so all with any are shown."
                " Their profiles are mostly chance; a longer delta finds more instances."
            )
    clusters = clusters.judged(options) if choices.stability is None else clusters
    return [
        Section("Kinds of node", list(_kinds(clusters, notes))),
        *_cards(clusters, options),
        *_unusual(Profiles(everyone.store, everyone.selection), choices, options),
        Section("Motifs", list(_motifs(counts, clusters))),
    ]


def delta_section(tried: Scales) -> Section:
    caption = (
        f"A node has evidence with {USUAL_MIN_EVENTS} events and {USUAL_MIN_COUNT} instances."
        " Chance is the same events with shuffled times. Reliability is the correlation of the"
        " nodes' profiles between two halves of the stream; with shuffled times it comes from who"
        " meets whom alone."
    )
    return Section(
        "Why this delta",
        [
            f"No delta was given. {tried.verdict} That is a rule of thumb, and another delta"
            " may show other things.",
            Picture(deltas.scales(tried), caption),
        ],
    )


def _kinds(clusters: Clusters, notes: list[str]) -> Iterator[Block]:
    counts, stability = clusters.profiles, clusters.known_stability
    yield clusters.verdict if stability and stability.replicates else Note(clusters.verdict)
    yield from map(Note, notes)
    yield (
        f"{_data(counts)} An instance is {_definition(counts)}."
        " Its motif is the pattern that they form, and each node holds a position in it."
        " A node's profile is the share of its instances in each position."
        " In the meanings below, “it” is the node, and letters are the others."
    )
    yield clusters.method()
    if stability and not stability.replicates and len(stability.axes):
        ends = (
            pl.format("{}: {}", f"{end}_end", f"{end}_end_meaning").alias(f"{end} end")
            for end in ("one", "other")
        )
        yield Table(
            stability.axes.select(*ends, _percent("variance"), _fixed("reliability")),
            "The main axes along which nodes differ",
        )
        yield (
            "These are principal components of one half's profiles, each named by the positions"
            " that weigh most at its ends. Reliability is the correlation of the nodes' places on"
            " an axis between the halves. An axis need not be about timing: nodes that differ"
            " only in how much they send and receive have axes too."
        )
    if clusters.k > 1:
        yield Picture(
            diagrams.overview(clusters),
            "What each cluster's members do most. Edges are numbered in the order of time."
            + " The member is the coloured node." * (not counts.selection.positionless),
        )
        truncated = not clusters.exact or len(clusters.linkage) >= trees.MOST_NAMED
        yield Picture(
            trees.dendrogram(clusters),
            "The higher two branches join, the more they differ."
            + " Brackets give the number of nodes in a branch." * truncated,
        )


def _data(counts: CountTable) -> str:
    read = counts.info["input"]
    said = f"The data are {read['edges']:,} events among {read['nodes']:,} nodes"
    if loops := read.get("self_loops"):
        said += f", not counting {loops:,} from a node to itself"
    if (tied := read["tied_edges"] / read["edges"]) >= 0.01:
        said += f"; {tied:.0%} of them share their time with another"
    return f"{said}."


def _definition(counts: CountTable) -> str:
    settings = counts.settings
    events = "a few events" if settings.get("motifs") else "three events among two or three nodes"
    unit = "" if counts.clock.unit else " (in the unit of the input's times)"
    order = "at different times" if settings["ties"] == "strict" else "ordered by time and row,"
    rules = [events, f"{order} within delta = {counts.deltas[0]}{unit}"]
    if settings.get("max_gap"):
        rules.append(f"each at most {settings['max_gap']} after the one before")
    if settings.get("consecutive"):
        rules.append("with no other event between a node's own")
    return ", ".join(rules)


def _cards(clusters: Clusters, options: Resources) -> Iterator[Section]:
    positions = clusters.describe(4).with_columns(_percent("share"))
    members, stability = clusters.typical(5, **options), clusters.known_stability
    in_grids = clusters.motif_set == DIRECTED and not clusters.profiles.selection.positionless
    for number, centroid in enumerate(clusters.centroids):
        own = pl.col("cluster") == number
        main = positions.filter(own).select("position", "share", "meaning")
        picture = Picture(
            heatmaps.grids(centroid, clusters.motif_set, cell=0.42),
            "The members' mean profile." + " M24_1 is row M2, column 4 of position 1." * in_grids,
        )
        tables = [
            Table(main, "Main positions"),
            Table(members.filter(own).drop("cluster", "distance"), "Most typical members"),
        ]
        title, said = f"{clusters.title(number)} · {main['meaning'][0]}", []
        if clusters.k == 1:
            title = f"All {clusters.sizes[0]:,} together"
        elif stability and (overlap := stability.to_polars()["stability"][number]) is not None:
            said = [f"Its counterparts in the two halves share {overlap:.0%} of their members."]
        yield Section(title, [*said, picture, Row(tables)], group_colour(number))


def _unusual(profiles: Profiles, choices: Choices, options: Resources) -> Iterator[Section]:
    try:
        odd = profiles.unusual(10, **options)
    except OnlyOneNode:
        return
    shown = odd.with_columns(_percent("share"), _percent("usual_share"), _fixed("score"))
    blocks: list[Block] = [
        "The score, from 0 to 1, is the mean distance from a node's profile to those most like it,"
        " lowered where it rests on few instances of common positions. It ranks what to look at,"
        " and is no test. Each row has the position that sets the node apart, its share there, and"
        " the usual share among the nodes most like it.",
        Table(shown),
    ]
    if "events" in odd and (thin := (odd["events"] < USUAL_MIN_EVENTS).sum()):
        blocks.append(
            Note(
                f"For {thin} of these {len(odd)}, the profile rests on under {USUAL_MIN_EVENTS}"
                " events of the node's own. It shows a rare episode, which may be chance, and not"
                f" a habit. --min-events {USUAL_MIN_EVENTS} leaves such nodes out."
            )
        )
    blocks += _events(profiles, odd, choices, options)
    node, position = str(odd["node"][0]), odd["position"][0]
    if node.isprintable():
        blocks += _explain(profiles, node, position)
    yield Section("Unusual nodes", blocks)


def _events(
    counts: CountTable, odd: pl.DataFrame, choices: Choices, options: Resources
) -> list[Block]:
    """One instance of each node's position, where the input is still there."""
    if not is_at_hand(counts) and choices.keep is None:
        return []
    settings, tables = recorded_settings(counts), list[Block]()
    try:
        with rereading(counts, options, keep=choices.keep, rows=True) as (job, edges):
            for row in odd.iter_rows(named=True):
                wanted = row["node"], row["position"], 1, row.get("snapshot")
                found = list_instances(job, edges, settings, *wanted, events=True).drop("instances")
                # Ids, times and amounts are looked up, so they must not be rounded.
                text = pl.DataFrame({column.name: [*map(_text, column)] for column in found})
                tables.append(Table(text, f"{row['node']} as {row['position']}"))
    except TmppError:
        if choices.keep is not None:
            raise
        return [Note("No events are shown, as the input no longer reads as it was counted.")]
    return ["The events of one such instance for each of them:", Row(tables)]


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _explain(counts: CountTable, node: str, position: str) -> list[Block]:
    """The command that lists a node's instances. Counts find their own files again."""
    finds_edges = counts.path and not counts.store.temporary and counts.info["input"]["files"]
    flags = (
        [] if finds_edges and len(counts.settings["deltas"]) == 1 else ["--delta", counts.deltas[0]]
    )
    flags += ["--ties", "order"] * (not finds_edges and counts.settings["ties"] == "order")
    if not finds_edges and (unit := counts.info["input"].get("options", {}).get("time_unit")):
        flags += ["--time-unit", unit]
    if not finds_edges and not counts.settings.keys().isdisjoint(_DEFINITION):
        settings = counts.settings
        flags += [word for motif in settings.get("motifs", ()) for word in ("--motif", motif)]
        flags += ["--max-gap", settings["max_gap"]] if "max_gap" in settings else []
        flags += [f"--{key}" for key in ("consecutive", "undirected") if settings.get(key)]
    store = shown_path(counts.path) if counts.path and finds_edges else "EDGES"
    ends_flags = ["--"] * any(word.startswith("-") for word in (store, node))
    return [
        "To list the first row's instances"
        + (":" if finds_edges else ", where EDGES is the input with any flags that read it:"),
        Command(shlex.join(["tmpp", "explain", *flags, *ends_flags, store, node, position])),
    ]


def _motifs(counts: Counts, clusters: Clusters) -> Iterator[Block]:
    if "totals" in counts.store:
        totals = counts.totals().reshape(-1)
        frequent = (
            pl.DataFrame({"motif": counts.motif_set.motifs, "instances": totals})
            .with_columns(share=totals / totals.sum())
            .filter(pl.col("instances") > 0)
            .sort("instances", descending=True, maintain_order=True)
            .head(8)
        )
        meaning = counts.meanings(frequent["motif"])
        grid = " M24 is row M2, column 4." * (counts.motif_set == DIRECTED)
        picture = Picture(heatmaps.totals(counts), f"The instances of each motif.{grid}")
        yield (
            "A few busy nodes can make most of a total, and a frequent motif need not be more"
            " frequent than by chance: tmpp significance tests that."
        )
        yield Row(
            [picture, Table(frequent.with_columns(_percent("share"), meaning), "Most frequent")]
        )
        if counts.settings["every"] is not None:
            start = counts.clock.format(int(counts.store["snapshot_start"][:1][0]))
            caption = f"Instances by snapshot of {counts.settings['every']}, from {start}."
            yield Picture(timelines.timeline(counts), caption)
    motif_set, title = counts.motif_set, "The key"
    patterns = list(motif_set.patterns)
    if len(patterns) > len(DIRECTED.patterns) + heatmaps.MOST_MOTIFS:
        shares = clusters.centroids.max(axis=0)
        if not counts.selection.positionless:
            shares = np.maximum.reduceat(shares, motif_set.motif_starts)
        patterns = [patterns[at] for at in heatmaps.strongest(shares)]
        title += " to the clusters' main motifs"
    yield Picture(
        diagrams.motif_key(patterns),
        f"{title}. Circles carry the positions, and edges are numbered in the order of time."
        + " Dashed edges have a condition." * bool(conditions_of(patterns)),
    )


def _fixed(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Decimal(scale=2)).cast(pl.String)


def _percent(name: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(name)).round().cast(int)).alias(name)
