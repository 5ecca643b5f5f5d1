"""Commands that turn counts into findings."""

from typing import Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags
from tmpp_scale.cli.output import check_tables, drawer, show, write
from tmpp_scale.options import USUAL_MIN_COUNT, USUAL_MIN_EVENTS, resources
lazy from tmpp_scale.api.explain import edges_per_instance

_metric = click.option(
    "--metric",
    type=click.Choice(["hellinger", "euclidean"]),
    help="A distance that heeds small shares too, or the paper's.  [default: hellinger]",
)
_clustering = flags.together(
    click.option("-k", type=int, metavar="K", help="How many clusters.  [default: as suggested]"),
    _metric,
    click.option(
        "--method",
        type=click.Choice(["auto", "exact", "summary"]),
        help="auto is exact for up to 30,000 profiles.  [default: auto]",
    ),
    click.option(
        "--stability/--no-stability",
        default=None,
        help="Test the clusters on two halves of the edges.  [default: for up to 20M edges]",
    ),
)
_store = click.argument("store")
_save = click.option("--save", metavar="MODEL.zarr", help="Also keep a model, for tmpp apply.")
_keep = click.option("--keep", metavar="COLUMNS", help="Give these columns of each event too.")
_overall = click.option("--overall", is_flag=True, help="Ignore snapshots: one row per node.")


def _minimums(
    default: str = str(USUAL_MIN_COUNT), events: int = USUAL_MIN_EVENTS
) -> flags.Decorator:
    text = f"Leave out nodes in fewer instances.  [default: {default}]"
    return flags.together(
        click.option("--min-count", type=int, metavar="N", help=text),
        click.option(
            "--min-events",
            type=int,
            metavar="N",
            help=f"Leave out nodes with fewer events of their own.  [default: {events}]",
        ),
        click.option(
            "--min-evidence",
            type=float,
            metavar="N",
            help="Leave out estimated nodes with less evidence.  [default: 10]",
        ),
    )


_choosing = flags.together(_minimums(), flags.positionless, flags.one_delta)


@click.command()
@_store
@flags.table
@_clustering
@_choosing
@_overall
@click.option("--centroids", metavar="TABLE", help="Also write each cluster's mean profile.")
@click.option("--tree", metavar="TABLE", help="Also write the linkage matrix.")
@click.option("--plot", metavar="PICTURE", help="Also draw the dendrogram: .png, .svg or .pdf.")
@_save
@flags.running
def cluster(
    output: str | None,
    centroids: str | None,
    tree: str | None,
    plot: str | None,
    save: str | None,
    **arguments: Any,
) -> None:
    """Group nodes that hold like positions, by Ward's method."""
    force = arguments.pop("force")
    check_tables(force, output, centroids, tree)
    draw = drawer(plot, force)
    profiles = _profiles(arguments)
    chosen = flags.given(
        {key: arguments.pop(key) for key in ("k", "metric", "method", "stability")}
    )
    clusters = profiles.cluster(**chosen, **arguments)
    if "k" in chosen and "stability" not in chosen:
        clusters = clusters.judged(resources(**arguments))
    if save is not None:
        clusters.save(save, force=force, **arguments)
    clusters.export(output, force=force)
    if centroids is not None:
        write(clusters.centroids_table(), centroids, clusters)
    if tree is not None:
        write(clusters.tree_table(), tree, clusters)
    draw("dendrogram", clusters)
    click.echo(clusters, err=True)


@click.command()
@_store
@click.argument("node")
@flags.table
@flags.positionless
@flags.one_delta
@click.option("--plot", metavar="PICTURE", help="Also draw the heatmaps: .png, .svg or .pdf.")
@flags.force
def profile(node: str, output: str | None, plot: str | None, force: bool, **arguments: Any) -> None:
    """List the positions that one node holds, in plain words."""
    check_tables(force, output)
    draw = drawer(plot, force)
    profiles = _profiles(arguments)
    show(profiles.of(node), output, profiles)
    draw("profile", profiles, node)


@click.command()
@_store
@click.argument("node")
@flags.table
@flags.how_many
@_metric
@_choosing
@flags.running
def similar(**arguments: Any) -> None:
    """List the nodes whose profiles are nearest to one node's."""
    _list("similar", **arguments)


@click.command()
@_store
@click.argument("position")
@flags.table
@flags.how_many
@click.option("--by", type=click.Choice(["count", "share"]), default="count", show_default=True)
@_minimums(f"1, or {USUAL_MIN_COUNT} by share", 0)
@flags.one_delta
@_overall
@flags.running
def top(**arguments: Any) -> None:
    """List the nodes that hold a position most.

    POSITION is a column such as M24_1, or a motif such as M24.
    """
    _list("top", **arguments)


@click.command()
@_store
@flags.table
@click.option("-n", type=int, default=10, show_default=True, help="How many to list; 0 for all.")
@_minimums("1", 0)
@flags.positionless
@flags.one_delta
@_overall
@_save
@flags.running
def unusual(output: str | None, n: int, save: str | None, force: bool, **arguments: Any) -> None:
    """List the nodes that are least like any others."""
    check_tables(force, output)
    profiles = _profiles(arguments)
    if save is not None:
        profiles.save(save, force=force, **arguments)
    show(profiles.unusual(n or None, **arguments), output, profiles)


@click.command()
@click.argument("model")
@_store
@flags.table
@_overall
@flags.running
def apply(
    model: str, store: str, output: str | None, overall: bool, force: bool, **options: Any
) -> None:
    """Give new counts the clusters and unusual scores of a saved model."""
    check_tables(force, output)
    counts = ts.open(store, "counts")
    table = ts.open(model, "model").apply(counts.overall() if overall else counts, **options)
    show(table, output, counts)


@click.command()
@flags.edges
@click.argument("node")
@click.argument("position")
@flags.table
@click.option("--delta", metavar="D", help="As for count. A store of counts knows its own.")
@click.option("--ties", type=click.Choice(["strict", "order"]), help="As for count.")
@click.option("--undirected", is_flag=True, help="As for count.")
@flags.motifs
@click.option("--limit", type=int, default=100, show_default=True, help="0 lists every instance.")
@click.option("--snapshot", type=int, metavar="N", help="Keep one snapshot of a store of counts.")
@click.option("--events", is_flag=True, help="List each edge of those instances once.")
@_keep
@flags.reading
@flags.running
def explain(output: str | None, limit: int, force: bool, **arguments: Any) -> None:
    """List the events behind one node's count.

    EDGES are as for count, or the store of counts, whose files are then read again. POSITION is a
    column such as M24_1, or a motif such as M24.
    """
    check_tables(force, output)
    table = ts.explain(limit=limit or None, **arguments)
    show(table, output)
    found = len(table)
    if arguments["events"]:
        asked = (arguments[key] for key in ("edges", "position", "motifs", "undirected"))
        found = int(table["instances"].sum()) // edges_per_instance(*asked)
    more = "; that is the --limit, so there may be more" if 0 < limit == found else ""
    click.echo(f"{found:,} instance{'s' * (found != 1)}{more}", err=True)


@click.command()
@click.argument("store", nargs=-1, required=True, metavar="STORE|EDGES...")
@flags.output("PAGE.html", "The page to write.")
@_clustering
@_choosing
@_keep
@click.option("--ties", type=click.Choice(["strict", "order"]), help="For edges, as for count.")
@flags.reading
@flags.running
def report(**arguments: Any) -> None:
    """Write one self-contained HTML page about a store, or about edges.

    Edges are counted first, at --delta or at the delta that tmpp scales suggests. The flags for
    clustering apply to counts.
    """
    click.echo(f"Open {ts.report(**arguments)} in a browser.", err=True)


def _profiles(arguments: dict[str, Any]) -> ts.Profiles:
    """Open the profiles that some of the arguments choose, and take those arguments out."""
    counts = ts.open(arguments.pop("store"), "counts").at(arguments.pop("delta"))
    chosen = {
        name: arguments.pop(name, None)
        for name in ("min_count", "min_events", "min_evidence", "positionless")
    }
    return (counts.overall() if arguments.pop("overall", False) else counts).profiles(**chosen)


def _list(method: str, output: str | None, force: bool, **arguments: Any) -> None:
    check_tables(force, output)
    profiles = _profiles(arguments)
    show(getattr(profiles, method)(**flags.given(arguments)), output, profiles)
    if method == "top" and arguments["by"] == "count":
        among = profiles
    else:
        among = (
            profiles.overall().for_findings() if method == "similar" else profiles.for_findings(0)
        )
    if among.min_count > 1 or among.min_events:
        own = f" and with {among.min_events:,} events of their own" * bool(among.min_events)
        quiet = (among.store["events"][:] < among.min_events).sum() if own else 0
        fewer = f"; {quiet:,} nodes have fewer events" * bool(quiet)
        click.echo(f"Among nodes in at least {among.min_count:,} instances{own}{fewer}.", err=True)


TITLE = "Find kinds of node, odd nodes and their events"
COMMANDS = (report, cluster, unusual, top, similar, profile, explain, apply)
