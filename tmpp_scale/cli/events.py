"""The command that gives every event a row of features."""

from typing import Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags
from tmpp_scale.cli.output import summarise


@click.command()
@flags.edges
@click.option(
    "--delta",
    metavar="D",
    required=True,
    multiple=True,
    help="How far back an event sees, as 3600 or 7d. Repeatable.",
)
@flags.table
@click.option("--keep", metavar="COLUMNS", help="Columns of the input to carry along, as id,label.")
@click.option("--after", metavar="STORE", help="Take the past from this store's last edges.")
@flags.ties
@click.option("--undirected", is_flag=True, help="Fold the 36 motifs into five.")
@flags.motifs
@flags.allow_slow
@flags.reading
@flags.running
def events(**arguments: Any) -> None:
    """Give each event a row of features from its past.

    The rows come in the input's order, with the motifs that each completes and the recent activity
    of its two ends.
    """
    result = ts.events(**arguments)
    if arguments["output"] in (None, "-"):
        result.export(None)
    summarise(result)


TITLE = "Score each event"
COMMANDS = (events,)
