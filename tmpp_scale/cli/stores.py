"""Commands that show or export a store."""

import json
from typing import Any

import click
from click.core import ParameterSource

import tmpp_scale as ts
from tmpp_scale.cli import flags
from tmpp_scale.cli.output import check_tables, summarise, warn, write
lazy from tmpp_scale.tables.counts import CountTable

_ROW_FLAGS, _VIEW_FLAGS = (
    ("min_count", "min_events", "positionless", "min_evidence"),
    ("overall", "delta"),
)


@click.command()
@click.argument("store")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--no-check", is_flag=True, help="Do not read all the data to look for damage.")
def info(store: str, as_json: bool, no_check: bool) -> None:
    """Show what a store holds and how it was made."""
    result = ts.open(store)
    if not no_check:
        result.verify()
    info = result.info
    if isinstance(result, ts.Counts) and not result.watched:
        info["totals"] = {
            view.deltas[0]: dict(view.totals_table().rows())
            for view in result.overall().each_delta()
        }
    if as_json:
        click.echo(json.dumps(info, indent=2))
        return
    summarise(result, err=False)
    for delta, by_motif in info.get("totals", {}).items():
        click.echo(f"\n{'estimated ' * result.estimated}totals at delta {delta}")
        by_motif = {motif: round(total) for motif, total in by_motif.items()}
        width = len(f"{max(by_motif.values()):,}")
        cells = [f"{motif} {total:>{width},}" for motif, total in by_motif.items()]
        for start in range(0, len(cells), 6):
            click.echo("   ".join(cells[start : start + 6]))


@click.command()
@click.argument("store")
@click.argument("table")
@click.option("--profiles", is_flag=True, help="Write each row's counts over their sum.")
@flags.positionless
@click.option("--min-count", type=int, metavar="N", help="Keep rows with N instances.")
@click.option("--min-events", type=int, metavar="N", help="Keep nodes with N events of their own.")
@click.option("--overall", is_flag=True, help="Ignore snapshots: one row per node.")
@click.option("--totals", is_flag=True, help="Write the motifs' totals, not the nodes' counts.")
@click.option("--errors", is_flag=True, help="Write the standard errors of estimates.")
@click.option("--evidence", is_flag=True, help="Write how much a sample knows of each row.")
@click.option(
    "--min-evidence",
    type=float,
    metavar="N",
    help="Keep estimated rows with this evidence.  [default: 10 for profiles, else 0]",
)
@click.option(
    "--statistic",
    metavar="NAME",
    default="z",
    help="Of a test: z, ratio, q, p, p_more, p_less, observed, mean or sd.  [default: z]",
)
@flags.one_delta
@flags.force
def export(store: str, table: str, force: bool, **choices: Any) -> None:
    """Write a store as a table.

    TABLE ends in .parquet or .csv, or is - for CSV on stdout.
    """
    result = ts.open(store)
    if isinstance(result, ts.PreparedEdges):
        raise ts.TmppError(f"{store} holds edges, which have no table; run tmpp count on it")
    if isinstance(result, ts.ProfileModel):
        raise ts.TmppError(f"{store} holds a model, which has no table; use it with tmpp apply")
    check_tables(force, table)
    if isinstance(result, ts.Counts):
        _export_counts(result.at(choices["delta"]), table, choices)
    elif isinstance(result, ts.Significance):
        _export_significance(result.at(choices["delta"]), table, choices)
    else:
        _refuse_flags(f"a store of {result.info['tmpp_kind']}")
        result.export(table, force=True)
        warn(result)


def _export_counts(counts: ts.Counts, table: str, choices: dict[str, Any]) -> None:
    counts = counts.overall() if choices["overall"] else counts
    counts = counts.select(**{key: choices[key] for key in _ROW_FLAGS})
    view: CountTable = counts
    if choices["totals"]:
        _refuse_flags("--totals", "totals", "errors", "positionless", *_VIEW_FLAGS)
        write((counts.errors() if choices["errors"] else counts).totals_table(), table, counts)
    else:
        kind = next((name for name in ("profiles", "errors", "evidence") if choices[name]), None)
        _refuse_flags(f"--{kind}" if kind else "counts", kind or "", *_ROW_FLAGS, *_VIEW_FLAGS)
        view = getattr(counts, kind)() if kind else counts
        view.export(table, force=True)
    if counts.estimated and not (choices["errors"] or choices["evidence"]):
        advice = "--errors writes their standard errors"
        if view.min_evidence:
            advice = f"rows with evidence below {view.min_evidence:g} are left out"
        click.echo(f"These values are estimates from a sample; {advice}.", err=True)


def _export_significance(result: ts.Significance, table: str, choices: dict[str, Any]) -> None:
    if choices["totals"]:
        _refuse_flags("the --totals of a significance test", "totals", "delta")
        write(result.totals_table(), table)
    else:
        _refuse_flags("a significance test", "statistic", "min_count", "delta")
        result.select(choices["statistic"], min_count=choices["min_count"]).export(
            table, force=True
        )


def _refuse_flags(subject: str, *allowed: str) -> None:
    """Refuse any flag that was given and is not `allowed`."""
    context = click.get_current_context()
    for name in sorted(set(context.params) - {"store", "table", "force", *allowed}):
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise ts.TmppError(f"--{name.replace('_', '-')} does not apply to {subject}")


TITLE = "Look into a store"
COMMANDS = (info, export)
