"""Commands that turn counts into findings."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags

if TYPE_CHECKING:
    import polars as pl

_table = flags.output("TABLE", "A .csv or .parquet file.  [default: CSV on stdout]", required=False)
_metric = click.option(
    "--metric",
    type=click.Choice(["euclidean", "hellinger"]),
    help="The paper's distance, or one that heeds small shares more.  [default: euclidean]",
)
_clustering = flags.together(
    click.option("-k", type=int, metavar="K", help="How many clusters.  [default: as suggested]"),
    _metric,
    click.option(
        "--method",
        type=click.Choice(["auto", "exact", "summary"]),
        help="auto is exact for up to 30,000 profiles.  [default: auto]",
    ),
)
_store = click.argument("store")
_how_many = click.option("-n", type=int, default=10, show_default=True, help="How many to list.")
_overall = click.option("--overall", is_flag=True, help="Ignore snapshots: one row per node.")
_USUAL_MIN_COUNT = 10


def _minimums(default: str = str(_USUAL_MIN_COUNT)) -> flags.Decorator:
    text = f"Leave out nodes in fewer instances.  [default: {default}]"
    return flags.together(
        click.option("--min-count", type=int, metavar="N", help=text),
        click.option(
            "--min-evidence",
            type=float,
            metavar="N",
            help="Leave out estimated nodes with less evidence.  [default: 10]",
        ),
    )


_choosing = flags.together(_minimums(), flags.positionless, flags.one_delta)


@click.command()
@flags.output("DIR", "The folder to fill.  [default: tmpp-demo]", required=False)
@flags.force
def demo(output: str | None, force: bool) -> None:
    """Simulate a network, find its kinds of node, and write a report."""
    folder = Path(output or "tmpp-demo")
    click.echo(ts.demo(folder, force=force), err=True)
    click.echo(f"\nOpen {folder / 'report.html'} in a browser.", err=True)


@click.command()
@_store
@_table
@_clustering
@_choosing
@_overall
@click.option("--centroids", metavar="TABLE", help="Also write each cluster's mean profile.")
@click.option("--tree", metavar="TABLE", help="Also write the linkage matrix.")
@click.option("--plot", metavar="PICTURE", help="Also draw the dendrogram: .png, .svg or .pdf.")
@flags.running
def cluster(
    output: str | None, centroids: str | None, tree: str | None, plot: str | None, **arguments: Any
) -> None:
    """Group nodes that hold like positions, by Ward's method."""
    force = arguments.pop("force")
    _check_tables(force, output, *(table for table in (centroids, tree) if table is not None))
    draw = _drawer(plot, force)
    profiles = _profiles(arguments)
    clusters = profiles.cluster(**_given(arguments))
    clusters.export(output, force=force)
    if centroids is not None:
        _write(clusters.centroids_table(), centroids, force, clusters)
    if tree is not None:
        _write(clusters.tree_table(), tree, force, clusters)
    draw("dendrogram", clusters)
    click.echo(clusters, err=True)


@click.command()
@_store
@click.argument("node")
@_table
@flags.positionless
@flags.one_delta
@click.option("--plot", metavar="PICTURE", help="Also draw the heatmaps: .png, .svg or .pdf.")
@flags.force
def profile(node: str, output: str | None, plot: str | None, force: bool, **arguments: Any) -> None:
    """List the positions that one node holds, in plain words."""
    _check_tables(force, output)
    draw = _drawer(plot, force)
    profiles = _profiles(arguments)
    _show(profiles.of(node), output, force, profiles)
    draw("profile", profiles, node)


@click.command()
@_store
@click.argument("node")
@_table
@_how_many
@_metric
@_choosing
@flags.running
def similar(**arguments: Any) -> None:
    """List the nodes whose profiles are nearest to one node's."""
    _list("similar", arguments)


@click.command()
@_store
@click.argument("position")
@_table
@_how_many
@click.option("--by", type=click.Choice(["count", "share"]), help="[default: count]")
@_minimums(f"1, or {_USUAL_MIN_COUNT} by share")
@flags.one_delta
@_overall
@flags.running
def top(**arguments: Any) -> None:
    """List the nodes that hold a position most.

    POSITION is a column such as M24_1, or a motif such as M24.
    """
    _list("top", arguments, _USUAL_MIN_COUNT if arguments["by"] == "share" else 1)


@click.command()
@_store
@_table
@_how_many
@_choosing
@_overall
@flags.running
def unusual(**arguments: Any) -> None:
    """List the nodes that are least like any others."""
    _list("unusual", arguments)


@click.command()
@flags.edges
@click.argument("node")
@click.argument("position")
@_table
@click.option("--delta", metavar="D", help="As for count. A store of counts knows its own.")
@click.option("--ties", type=click.Choice(["strict", "order"]), help="As for count.")
@click.option("--limit", type=int, default=100, show_default=True, help="0 lists every instance.")
@click.option("--snapshot", type=int, metavar="N", help="Keep one snapshot of a store of counts.")
@click.option("--events", is_flag=True, help="List each edge of those instances once.")
@flags.reading
@flags.running
def explain(output: str | None, limit: int, force: bool, **arguments: Any) -> None:
    """List the events behind one node's count.

    EDGES are as for count, or the store of counts, whose files are then read again. POSITION is a
    column such as M24_1, or a motif such as M24.
    """
    _check_tables(force, output)
    table = ts.explain(limit=limit or None, **arguments)
    _show(table, output, force)
    found = table["instances"].sum() // 3 if arguments["events"] else len(table)
    more = "; that is the --limit, so there may be more" if 0 < limit == found else ""
    click.echo(f"{found:,} instance{'s' * (found != 1)}{more}", err=True)


@click.command()
@_store
@flags.output("PAGE.html", "The page to write.")
@_clustering
@_choosing
@flags.running
def report(**arguments: Any) -> None:
    """Write one self-contained HTML page about a store.

    The flags for clustering apply to counts.
    """
    click.echo(f"Open {ts.report(**arguments)} in a browser.", err=True)


@click.command()
@click.argument("model", default="demo")
@_table
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the edges.")
@click.option("--nodes", type=int, metavar="N", help="Resize the blocks; nodes stay as active.")
@click.option("--duration", type=float, metavar="T", help="Replace the model's duration.")
@click.option("--blocks", metavar="TABLE", help="Also write each node's true block.")
@flags.force
def simulate(
    model: str,
    output: str | None,
    seed: int,
    nodes: int | None,
    duration: float | None,
    blocks: str | None,
    force: bool,
) -> None:
    """Draw a network in which each node's kind is known.

    MODEL is a MULCH model: demo (the default), scenario1, scenario2 or a JSON file. Or it is
    roles, for roles that change from one whole time to the next.
    """
    _check_tables(force, output, *([] if blocks is None else [blocks]))
    if model == "roles":
        snapshots: Any = 20 if duration is None else duration if duration % 1 else int(duration)
        graph = ts.role_graph(seed=seed, nodes=nodes, snapshots=snapshots)
        edges, truth = graph.edges, graph.roles
    else:
        mulch = ts.Mulch.load(model).resized(nodes, duration)
        edges, truth = mulch.simulate(seed), mulch.blocks()
    _write(edges, output, force)
    if blocks is not None:
        _write(truth, blocks, force)
    click.echo(f"{len(edges):,} edges on {truth['node'].n_unique():,} nodes", err=True)


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _profiles(arguments: dict[str, Any], usual_min_count: int = _USUAL_MIN_COUNT) -> ts.Profiles:
    """Open the profiles that some of the arguments choose, and take those arguments out."""
    counts = ts.open(arguments.pop("store"), "counts").at(arguments.pop("delta"))
    min_count = arguments.pop("min_count", None)
    return (counts.overall() if arguments.pop("overall", False) else counts).profiles(
        min_count=usual_min_count if min_count is None else min_count,
        positionless=arguments.pop("positionless", False),
        **_given({"min_evidence": arguments.pop("min_evidence", None)}),
    )


def _list(method: str, arguments: dict[str, Any], usual_min_count: int = _USUAL_MIN_COUNT) -> None:
    output, force = arguments.pop("output"), arguments.pop("force")
    _check_tables(force, output)
    profiles = _profiles(arguments, usual_min_count)
    _show(getattr(profiles, method)(**_given(arguments)), output, force, profiles)
    if profiles.min_count > 1:
        click.echo(f"Among nodes in at least {profiles.min_count:,} instances.", err=True)


def _check_tables(force: bool, *outputs: str | None) -> None:
    from tmpp_scale.io.export import check_table

    paths = [check_table(output, force) for output in outputs]
    if len({path and path.resolve() for path in paths}) < len(paths):
        raise click.UsageError("each table needs a place of its own")


def _drawer(picture: str | None, force: bool) -> Callable[..., None]:
    """Check a picture's name now, and return a function that draws a plot of some name there."""
    if picture is None:
        return lambda *_: None
    from tmpp_scale.plots.style import check_picture, save

    path = check_picture(picture, force)
    return lambda plot, *subject: save(getattr(ts.plots, plot)(*subject), path)


def _write(table: pl.DataFrame, output: str | None, force: bool, source: Any = None) -> None:
    from tmpp_scale.io.export import write_table

    frames = table.iter_slices(1 << 18) if len(table) else [table]
    write_table(frames, output, force, source and source.metadata)


def _show(table: pl.DataFrame, output: str | None, force: bool, counts: Any = None) -> None:
    """Write a table, in aligned columns if a person is reading it."""
    if output is None and sys.stdout.isatty():
        click.echo(_aligned(table))
    else:
        _write(table, output, force, counts)
    for caveat in counts.caveats if counts is not None else ():
        click.echo(caveat, err=True)


def _aligned(table: pl.DataFrame) -> str:
    from tmpp_scale.tables.summary import printable

    columns = []
    for series in table:
        rounded = series.dtype.is_float() and not series.name.startswith("time")
        cells = [series.name, *(f"{x:.3f}" if rounded else printable(str(x)) for x in series)]
        pad, width = str.rjust if series.dtype.is_numeric() else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


COMMANDS = (demo, report, cluster, unusual, top, similar, profile, explain, simulate)
