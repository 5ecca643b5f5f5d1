"""Commands that follow roles over time."""

import warnings
from typing import Any

import click

import tmpp_scale as ts
from tmpp_scale.cli import flags
from tmpp_scale.cli.output import check_tables, show, summarise, warn

_model = click.argument("store", metavar="ROLES.zarr")


@click.command()
@flags.edges
@click.option("--every", metavar="LENGTH", help="The length of a snapshot: 30d, or 1mo, 1q or 1y.")
@flags.origin
@click.option(
    "--kind",
    type=click.Choice(["engineered", "refex", "tmpp", "table"]),
    help="Twelve graph measures, recursive features, motif profiles, or your own table of node,"
    " snapshot and features.  [default: engineered; tmpp for a store of counts]",
)
@flags.output("X.zarr", "The store to write.")
@click.option("--like", metavar="STORE", help="Take all settings from these features or roles.")
@click.option(
    "--scale",
    metavar="HOW",
    help="engineered: balanced, max, log or none; refex: bins or none; tmpp: none or sqrt."
    "  [default: the first]",
)
@click.option("--sources", type=int, metavar="N", help="engineered: sample N for betweenness.")
@click.option("--seed", type=int, help="engineered: fixes the sampled sources.  [default: 0]")
@click.option("--train", type=int, metavar="N", help="refex: choose features on N snapshots.")
@click.option(
    "--link-snapshots",
    is_flag=True,
    help="refex: link each node to itself in the next snapshot, which leaks the future.",
)
@click.option("--delta", metavar="D", help="tmpp: the span of a motif.  [default: --every]")
@click.option("--min-count", type=int, metavar="N", help="tmpp: keep rows with N instances.")
@click.option("--ties", type=click.Choice(["strict", "order"]), help="tmpp: as for count.")
@click.option("--undirected", is_flag=True, help="tmpp: ignore direction.")
@flags.motifs
@flags.allow_slow
@flags.positionless
@flags.tail
@flags.reading
@flags.running
def features(**arguments: Any) -> None:
    """Describe each node in each snapshot.

    EDGES are files, globs, folders, a prepared store, or counts that were made with --every.
    """
    summarise(ts.features(**arguments))


@click.command()
@click.argument("features")
@flags.output("ROLES.zarr", "The store to write.")
@click.option(
    "--rank", metavar="R", help="The number of roles: 6, or 4,6,8, or auto.  [default: 6]"
)
@click.option(
    "--beta",
    metavar="B",
    help="How closely weights must follow M: 0.1, or 0,0.1,1, or auto.  [default: 0.1]",
)
@click.option(
    "--method",
    type=click.Choice(["anchored", "joint", "paper", "dynmf"]),
    default="anchored",
    show_default=True,
    help="Roles first and then transitions, both at once, the paper's updates, or DyNMF.",
)
@click.option(
    "--inactive",
    type=click.Choice(["pinned", "masked", "zeros"]),
    help="An inactive node has weights of zero, is left out, or has features of zero."
    "  [default: pinned]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the roles.")
@click.option(
    "--passes", type=int, metavar="N", help="The most iterations in each stage of the fit."
)
@click.option("--random-starts", is_flag=True, help="dynmf: start each snapshot at random.")
@flags.running
def roles(**arguments: Any) -> None:
    """Find roles and their transitions over time.

    FEATURES is a store of features, counts that were made with --every, or a table of node,
    snapshot and features. Among several ranks or betas, held-out error chooses.
    """
    with warnings.catch_warnings():
        # The summary says it.
        warnings.filterwarnings("ignore", "roles .* are nearly the same")
        summarise(ts.regrole(**arguments))


@click.command()
@_model
@flags.table
@click.option("--steps", type=int, metavar="H", help="How far ahead.  [default: 1; backtest: 3]")
@click.option(
    "--method",
    type=click.Choice(["smoothed", "transition"]),
    help="From each node's fading average, or U·M^h.  [default: smoothed]",
)
@click.option(
    "--backtest", is_flag=True, help="Write the errors of forecasts of held-out snapshots."
)
@click.option("--train", type=int, metavar="N", help="backtest: hold out snapshot N and later.")
@flags.running
def forecast(
    store: str, output: str | None, backtest: bool, train: int | None, force: bool, **arguments: Any
) -> None:
    """Forecast each node's roles, or test such forecasts."""
    if backtest and arguments["method"]:
        raise click.UsageError("--backtest compares all methods, so it takes no --method")
    if train is not None and not backtest:
        raise click.UsageError("--train goes only with --backtest")
    model = ts.open(store, "roles")
    if backtest:
        check_tables(force, output)
        show(model.backtest(train=train, **flags.given(arguments)), output, model)
    else:
        model.export_forecast(output, force=force, **flags.given(arguments))
        warn(model)


@click.command()
@_model
@flags.table
@flags.how_many
@click.option("--snapshot", type=int, metavar="N", help="Rank the nodes of one snapshot.")
@click.option("--by-snapshot", is_flag=True, help="Rank whole snapshots.")
@flags.running
def anomalies(store: str, output: str | None, force: bool, **arguments: Any) -> None:
    """Rank the nodes and snapshots that depart most from their forecast."""
    model = ts.open(store, "roles")
    check_tables(force, output)
    show(model.anomalies(**arguments), output, model)


@click.command()
@_model
@click.argument("features")
@flags.output("NEW.zarr", "The store of roles to write.")
@flags.running
def score(store: str, **arguments: Any) -> None:
    """Give new snapshots the roles of an earlier fit.

    Make FEATURES with: tmpp features EDGES --like ROLES.zarr
    """
    summarise(ts.open(store, "roles").score(**arguments))


TITLE = "Follow roles over time"
COMMANDS = (features, roles, forecast, anomalies, score)
