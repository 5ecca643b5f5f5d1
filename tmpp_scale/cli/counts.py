"""Commands that read edges."""

from typing import Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags
from tmpp_scale.cli.output import check_tables, drawer, show, summarise

_deltas = click.option(
    "--delta",
    metavar="D",
    required=True,
    multiple=True,
    help="The longest time from an instance's first edge to its last, as 3600 or 7d. Repeatable.",
)
_undirected = click.option(
    "--undirected", is_flag=True, help="Ignore direction: 13 columns for the 104."
)


@click.command()
@flags.edges
@_deltas
@flags.output("OUT.zarr", "The store to write.")
@flags.ties
@click.option("--every", metavar="LENGTH", help="Also count per snapshot: 7d, or 1mo, 1q or 1y.")
@flags.origin
@_undirected
@flags.motifs
@flags.allow_slow
@click.option("--sample", type=float, metavar="RATE", help="Estimate, with this share of the work.")
@click.option(
    "--target-error", type=float, metavar="E", help="Sample until the totals are within E, as 0.05."
)
@click.option("--seed", type=int, metavar="N", help="Decides the sample.  [default: 0]")
@click.option("--nodes", metavar="FILE", help="Count only these nodes: one id on each line.")
@flags.tail
@flags.reading
@flags.running
def count(**arguments: Any) -> None:
    """Count each node's positions in temporal motifs.

    EDGES are files, globs, folders or one prepared store.
    """
    summarise(ts.count(**arguments))


@click.command()
@flags.edges
@flags.output("DIR", "The store to write.")
@click.option("--keep", metavar="COLUMNS", help="Also store the rows, with these columns.")
@flags.reading
@flags.running
def prepare(**arguments: Any) -> None:
    """Read and sort edges once, for any later command."""
    summarise(ts.prepare(**arguments))


@click.command()
@flags.edges
@_deltas
@flags.output("OUT.zarr", "The store to write.")
@click.option(
    "--null",
    type=click.Choice(["local", "times", "targets"]),
    default="local",
    show_default=True,
    help="The edges swap their times within blocks, their times, or their targets.",
)
@click.option("--block", metavar="LENGTH", help="The local null's blocks.  [default: the delta]")
@click.option("--replicates", default=99, show_default=True, metavar="N", help="Shuffles to count.")
@click.option("--seed", default=0, show_default=True, metavar="N", help="Decides the shuffles.")
@flags.ties
@_undirected
@flags.motifs
@flags.allow_slow
@flags.reading
@flags.running
def significance(**arguments: Any) -> None:
    """Compare motif counts with those of shuffled edges.

    See the result with tmpp report, or write it with tmpp export.
    """
    summarise(ts.significance(**arguments))


@click.command()
@click.argument("motifs", nargs=-1)
@flags.table
@click.option("--plot", metavar="PICTURE", help="Also draw them, as .png, .svg or .pdf.")
@_undirected
@flags.force
def motifs(
    motifs: tuple[str, ...], output: str | None, plot: str | None, undirected: bool, force: bool
) -> None:
    """List or draw motifs, with their positions.

    MOTIFS are as for --motif. Without any, the families are listed.
    """
    check_tables(force, output)
    draw = drawer(plot, force)
    show(ts.list_motifs(motifs or None, undirected=undirected), output)
    draw("key", undirected, motifs or None)


@click.command()
@flags.edges
@flags.table
@click.option(
    "--delta", metavar="D", multiple=True, help="Try these, and not the usual range. Repeatable."
)
@click.option("--plot", metavar="PICTURE", help="Also draw the table: .png, .svg or .pdf.")
@flags.ties
@_undirected
@flags.reading
@flags.running
def scales(
    output: str | None, delta: tuple[str, ...], plot: str | None, force: bool, **arguments: Any
) -> None:
    """Try a range of deltas, and suggest one."""
    check_tables(force, output)
    draw = drawer(plot, force)
    tried = ts.scales(delta=delta or None, **arguments)
    show(tried.to_polars(), output)
    draw("scales", tried)
    click.echo(tried.verdict, err=True)


TITLE = "Count motifs"


@click.command()
@click.argument("store")
@flags.edges
@flags.allow_slow
@flags.reading
@flags.resources
def update(**arguments: Any) -> None:
    """Add later edges to counts, prepared edges or features.

    EDGES are read as the store's own were. The store is changed in place.
    """
    summarise(ts.update(**arguments))


COMMANDS = (count, scales, motifs, prepare, update, significance)
