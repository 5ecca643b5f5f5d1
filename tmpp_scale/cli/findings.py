"""Commands that turn counts into findings."""

from typing import Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags

_table = flags.output("TABLE", "A .csv or .parquet file.  [default: CSV on stdout]", required=False)


@click.command()
@click.argument("store")
@flags.output("PAGE.html", "The page to write.")
@flags.one_delta
@flags.force
def report(**arguments: Any) -> None:
    """Write one self-contained HTML page about a store."""
    click.echo(f"wrote {ts.report(**arguments)}", err=True)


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
    """Draw edges from a MULCH model.

    MODEL is demo (the default), scenario1, scenario2, or a JSON file of parameters.
    """
    from tmpp_scale.runtime.tables import check_table, write_table

    path = check_table(output, force)
    if blocks is not None:
        beside = check_table(blocks, force)
        if (beside and beside.resolve()) == (path and path.resolve()):
            raise click.UsageError("--blocks and the edges need a table each")
    mulch = ts.Mulch.load(model).resized(nodes, duration)
    edges = mulch.simulate(seed)
    write_table(edges.iter_slices(1 << 20) if len(edges) else [edges], output, force)
    if blocks is not None:
        write_table([mulch.blocks()], blocks, force)
    click.echo(f"{len(edges):,} edges on {mulch.sizes.sum():,} nodes", err=True)


COMMANDS = (report, simulate)
