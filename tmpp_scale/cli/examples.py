"""Commands that need no data."""

from pathlib import Path
from typing import Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags
from tmpp_scale.cli.output import check_tables, write


@click.command()
@flags.output("DIR", "The folder to fill.  [default: tmpp-demo]", required=False)
@flags.force
def demo(output: str | None, force: bool) -> None:
    """Simulate a network, find its kinds of node, and write a report."""
    folder = Path(output or "tmpp-demo")
    click.echo(ts.demo(folder, force=force), err=True)
    click.echo(f"\nOpen {folder / 'report.html'} in a browser.", err=True)


@click.command()
@click.argument("model", default="demo")
@flags.table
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
    check_tables(force, output, blocks)
    if model == "roles":
        snapshots: Any = 20 if duration is None else duration if duration % 1 else int(duration)
        graph = ts.role_graph(seed=seed, nodes=nodes, snapshots=snapshots)
        edges, truth = graph.edges, graph.roles
    else:
        mulch = ts.Mulch.load(model).resized(nodes, duration)
        edges, truth = mulch.simulate(seed), mulch.blocks()
    write(edges, output)
    if blocks is not None:
        write(truth, blocks)
    click.echo(f"{len(edges):,} edges on {truth['node'].n_unique():,} nodes", err=True)


TITLE = "Try it without data"
COMMANDS = (demo, simulate)
