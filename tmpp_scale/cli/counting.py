"""Commands that read edges."""

from typing import Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags


@click.command()
@flags.edges
@click.option(
    "--delta",
    metavar="D",
    required=True,
    multiple=True,
    help="The longest time from an instance's first edge to its last, as 3600 or 7d. Repeatable.",
)
@flags.output("OUT.zarr", "The store to write.")
@flags.ties
@click.option("--every", metavar="LENGTH", help="Also count per snapshot of this length.")
@click.option("--undirected", is_flag=True, help="Ignore direction, which leaves 13 columns.")
@click.option("--sample", type=float, metavar="RATE", help="Estimate, with this share of the work.")
@click.option(
    "--target-error", type=float, metavar="E", help="Sample until the totals are within E, as 0.05."
)
@click.option("--seed", type=int, metavar="N", help="Decides the sample.  [default: 0]")
@click.option("--nodes", metavar="FILE", help="Count only these nodes: one id on each line.")
@flags.reading
@flags.running
def count(**arguments: Any) -> None:
    """Count each node's positions in temporal motifs.

    EDGES are files, globs, folders or one prepared store.
    """
    click.echo(ts.count(**arguments), err=True)


@click.command()
@flags.edges
@flags.output("DIR", "The store to write.")
@flags.reading
@flags.running
def prepare(**arguments: Any) -> None:
    """Read and sort edges once, for any later command."""
    click.echo(ts.prepare(**arguments), err=True)


COMMANDS = (count, prepare)
