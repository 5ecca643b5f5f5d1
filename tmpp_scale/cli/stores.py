"""Commands that show or export a store."""

import json

import click
from click.core import ParameterSource

import tmpp_scale as ts
from tmpp_scale.cli import flags


@click.command()
@click.argument("store")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(store: str, as_json: bool) -> None:
    """Show what a store holds and how it was made."""
    result = ts.open(store)
    info = result.info
    if info["tmpp_kind"] == "counts":
        info["totals"] = {
            delta: result.at(delta).overall().totals_table().row(0, named=True)
            for delta in result.deltas
        }
    if as_json:
        click.echo(json.dumps(info, indent=2))
        return
    click.echo(result)
    for delta, by_motif in info.get("totals", {}).items():
        click.echo(f"\ntotals at delta {delta}")
        width = len(f"{max(by_motif.values()):,}")
        cells = [f"{motif} {total:>{width},}" for motif, total in by_motif.items()]
        for start in range(0, len(cells), 6):
            click.echo("   ".join(cells[start : start + 6]))


@click.command()
@click.argument("store")
@click.argument("table")
@click.option("--profiles", is_flag=True, help="Write each row's counts over their sum.")
@flags.positionless
@click.option("--min-count", type=int, default=0, metavar="N", help="Keep rows with N instances.")
@click.option("--overall", is_flag=True, help="Ignore snapshots: one row per node.")
@click.option("--totals", is_flag=True, help="Write the motifs' totals, not the nodes' counts.")
@flags.one_delta
@flags.force
def export(
    store: str,
    table: str,
    profiles: bool,
    positionless: bool,
    min_count: int,
    overall: bool,
    totals: bool,
    delta: str | None,
    force: bool,
) -> None:
    """Write a store as a table.

    TABLE ends in .parquet or .csv, or is - for CSV on stdout.
    """
    from tmpp_scale.runtime.tables import write_table

    result = ts.open(store)
    kind = result.info["tmpp_kind"]
    if kind == "edges":
        raise ts.TmppError(f"{store} holds edges, which have no table; run tmpp count on it")
    if kind != "counts":
        _refuse_flags(f"a store of {kind}")
        result.export(table, force=force)
        return
    counts = result.at(delta)
    counts = counts.overall() if overall else counts
    if totals:
        if profiles or min_count:
            raise click.UsageError("--totals goes with neither --profiles nor --min-count")
        write_table([counts.totals_table()], table, force)
        return
    view = counts.profiles if profiles else counts.select
    view(min_count=min_count, positionless=positionless).export(table, force=force)


def _refuse_flags(subject: str, *allowed: str) -> None:
    """Refuse any flag that was given and is not `allowed`."""
    context = click.get_current_context()
    for name in sorted(set(context.params) - {"store", "table", "force", *allowed}):
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise ts.TmppError(f"--{name.replace('_', '-')} does not apply to {subject}")


COMMANDS = (info, export)
