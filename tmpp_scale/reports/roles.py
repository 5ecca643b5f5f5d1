"""The report on roles over time."""

import shlex

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.options import Resources
from tmpp_scale.plots import roles as plots
from tmpp_scale.plots.style import group_colour
from tmpp_scale.reports.choices import Choices
from tmpp_scale.reports.page import Block, Command, Facts, Note, Picture, Section, Table, shown_path
from tmpp_scale.results.roles import Roles

TITLE, CHOICES = "Roles over time", set[str]()
_MOST_CARDS, _STRONGEST, _DEPARTURES, _PATHS = 12, 3, 12, 2
_BACKTESTED_ROWS = 1 << 21


def sections(model: Roles, choices: Choices, options: Resources) -> list[Section]:
    found = [_overview(model), *_cards(model), _transitions(model), _forecasts(model, options)]
    return found + ([_departures(model, options)] if len(model.span) > 1 else [])


def _overview(model: Roles) -> Section:
    blocks: list[Block] = [
        f"In each snapshot in which it is active, a node is a mixture of {len(model.columns)}"
        f" roles. Together they explain {model.explained:.1%} of the features' sum of squares."
    ]
    blocks += map(Note, model.caveats)
    if warning := model.info["summary"].get("warning"):
        blocks.append(Note(f"{warning[0].upper()}{warning[1:].replace('`', '')}."))
    if model.settings["method"] == "dynmf":
        blocks.append(
            Note(
                "DyNMF fits other roles to each snapshot. This page shows those of the last, and"
                " the mean of the transitions."
            )
        )
    blocks.append(Picture(plots.role_shares(model), "Each role's share of all weight, over time."))
    shown = range(1, min(len(model.columns), _MOST_CARDS) + 1)
    if len(shown) < len(model.columns):
        blocks.append(Note(f"Only the first {len(shown)} roles are described here."))
    if model.definition["kind"] != "tmpp":
        blocks.append(Picture(plots.role_features(model, shown), "What each role is made of."))
    return Section("The roles", blocks)


def _cards(model: Roles) -> list[Section]:
    """Describe each role in words, with its heatmaps if it is made of motifs."""
    motifs, names = model.definition["kind"] == "tmpp", model.features.columns
    totals = model.store["role_totals"][:].sum(axis=0) * np.linalg.norm(model.V, axis=1)
    cards, staying = [], model.M.diagonal()
    for role, parts in enumerate(model.make_up()[:_MOST_CARDS]):
        strongest = [
            at for at in np.argsort(-parts, kind="stable")[:_STRONGEST] if parts[at] > 0.02
        ]
        facts = [
            (f"{parts[at]:.0%} {names[at]}", model.meanings([names[at]])[0])
            if motifs
            else (names[at], f"{parts[at]:.0%}")
            for at in strongest
        ]
        blocks: list[Block] = [
            f"It holds {totals[role] / totals.sum():.0%} of all weight. A node keeps"
            f" {staying[role]:.0%} of its weight in it into the next snapshot.",
            Facts(facts),
        ]
        if motifs:
            caption = f"The motifs and positions that make up role {role + 1}."
            blocks.append(Picture(plots.role_features(model, [role + 1]), caption))
        cards.append(Section(f"Role {role + 1}", blocks, group_colour(role)))
    return cards


def _transitions(model: Roles) -> Section:
    lost = "" if model.settings["inactive"] == "masked" else ", as when nodes fall silent"
    return Section(
        "From one snapshot to the next",
        [
            "A row tells where a node's weight in one role has gone a snapshot later. What a row"
            f" lacks to a sum of 1 is lost{lost}.",
            Picture(plots.transitions(model), "The transition matrix M."),
        ],
    )


def _forecasts(model: Roles, options: Resources) -> Section:
    title = "How well roles can be forecast"
    try:
        _, held = model.features.split()
    except TmppError:
        return Section(title, [Note("There are too few snapshots to hold some out for a test.")])
    errors = model.backtest(most_rows=_BACKTESTED_ROWS, **options)
    first = errors.row(0, named=True)
    sampled = ", on a sample of the nodes" if model.stored_rows > _BACKTESTED_ROWS else ""
    blocks: list[Block] = [
        f"The roles were fitted again without snapshot {held.start} and later ones, which were"
        f" then forecast{sampled}. An error of 0 is perfect, and forecasting zero scores 1. One"
        f" snapshot ahead, the smoothed forecast scores {first['smoothed']:.3f}; repeating a node's"
        f" last roles scores {first['persistence']:.3f}, and its running mean"
        f" {first['running_mean']:.3f}.",
        Picture(plots.backtest(errors), "The error of held-out forecasts."),
        Table(errors),
    ]
    if len(candidates := model.candidates()):
        best = candidates.sort("error").unique("rank", keep="first").sort("rank")
        blocks.append(
            Table(best, "The best beta at each rank that was tried, by the error of U·M.")
        )
    return Section(title, blocks + _command(model, "forecast", "--steps 3 -o forecast.csv"))


def _departures(model: Roles, options: Resources) -> Section:
    rows = model.anomalies(_DEPARTURES, **options)
    paths = [
        Picture(plots.role_path(model, node), f"The roles of node {node} over time.")
        for node in rows["node"].unique(maintain_order=True).head(_PATHS)
    ]
    snapshots = model.anomalies(5, by_snapshot=True, **options)
    return Section(
        "What departs most from its forecast",
        [
            "The distance is that between a node's features and their forecast from one snapshot"
            " earlier. Beside it stand the strongest role that was expected and the one observed.",
            Table(_dated(rows), "Nodes and snapshots."),
            *paths,
            Table(_dated(snapshots), "Whole snapshots, from 0 (as forecast) to 1 (nothing alike)."),
            *_command(model, "anomalies", "-n 100 -o anomalies.csv"),
        ],
    )


def _dated(table: pl.DataFrame) -> pl.DataFrame:
    """A start that is a plain number says no more than the snapshot's."""
    dated = "snapshot_start" in table.columns and table["snapshot_start"].dtype.is_temporal()
    return table if dated else table.drop("snapshot_start", strict=False)


def _command(model: Roles, name: str, flags: str) -> list[Block]:
    store = model.path and shlex.quote(shown_path(model.path))
    return [Command(f"tmpp {name} {store} {flags}")] if store else []
