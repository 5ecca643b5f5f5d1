"""Count a plan's pieces, and write the result to a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmpp_scale.counting.partials import PieceCounter
from tmpp_scale.counting.plan import Piece, plan_exact
from tmpp_scale.counting.summing import Sum
from tmpp_scale.edges.clock import Duration, Length
from tmpp_scale.edges.edges import Edges
from tmpp_scale.edges.prepared import write_labels
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.motifs import COLUMNS, DIRECTED, UNDIRECTED, MotifSet
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.stores import TEXT, Store

TIE_RULES = ("strict", "order")


@dataclass(frozen=True)
class Settings:
    """What is counted."""

    deltas: tuple[Duration, ...]
    ties: str = "strict"
    every: Duration | None = None
    undirected: bool = False

    @classmethod
    def parse(
        cls,
        delta: Length | Sequence[Length],
        ties: str = "strict",
        every: Length | None = None,
        undirected: bool = False,
    ) -> "Settings":
        given: Any = delta if isinstance(delta, list | tuple | np.ndarray) else [delta]
        deltas = tuple(dict.fromkeys(Duration.parse(length, "--delta") for length in given))
        if not deltas:
            raise TmppError("give at least one --delta")
        if ties not in TIE_RULES:
            raise TmppError(f"--ties must be strict or order, not {ties!r}")
        snapshot = None if every is None else Duration.parse(every, "--every")
        return cls(deltas, ties, snapshot, undirected)

    @property
    def durations(self) -> tuple[Duration, ...]:
        return (*self.deltas, self.every) if self.every else self.deltas

    @property
    def motif_set(self) -> MotifSet:
        return UNDIRECTED if self.undirected else DIRECTED

    def to_json(self) -> dict[str, Any]:
        return {
            "deltas": [delta.text for delta in self.deltas],
            "ties": self.ties,
            "every": self.every and self.every.text,
            "undirected": self.undirected,
        }


def count_edges(job: Job, edges: Edges, settings: Settings) -> Store:
    """Count exactly, and return the finished store."""
    snapshots = Snapshots.over(edges, settings.every) if settings.every else None
    deltas = [edges.clock.whole_ticks(delta) for delta in settings.deltas]
    pieces = plan_exact(job, edges, deltas)
    counter = PieceCounter(edges, job.shelf, job.budget, settings.ties == "strict", snapshots)
    results = job.stage("Counting", counter, enumerate(pieces))
    job.shelf.drop("piles.")
    groups = snapshots.count if snapshots else 1
    totals, partials = _collect(pieces, results, settings, groups)

    motif_set = settings.motif_set
    keys_held = sum(result["keys"] for result in results)
    rows = edges.nodes + (keys_held if snapshots else 0)
    store = job.new_store("counts", len(deltas) * rows * 8 * len(motif_set.columns))
    write_labels(job, store, edges)
    summing = Sum(job.shelf, store, motif_set, partials, edges.nodes, max(groups, 1))
    summing.write_nodes(job)
    store.put("delta", ["delta"], np.array(settings.to_json()["deltas"], TEXT))
    store.put("column", ["column"], np.array(motif_set.columns, TEXT))
    store.put("motif", ["motif"], np.array(motif_set.motifs, TEXT))
    store.put("totals", ["delta", "motif"], totals.sum(axis=1))
    if snapshots:
        summing.write_snapshots(job, keys_held)
        store.put("snapshot_totals", ["delta", "snapshot", "motif"], totals)
        store.put("snapshot_start", ["snapshot"], snapshots.starts())
    summary: dict[str, Any] = {"snapshots": snapshots.count} if snapshots else {}
    summary["instances"] = "; ".join(f"{total:,}" for total in totals.sum(axis=(1, 2)))
    return job.finish(store, edges.attrs() | {"settings": settings.to_json(), "summary": summary})


def _collect(
    pieces: list[Piece], results: list[dict[str, Any]], settings: Settings, groups: int
) -> tuple[np.ndarray, list[list[str]]]:
    """Return the totals [delta, group, motif], and each delta's partials."""
    by_column = np.zeros((len(settings.deltas), groups, len(COLUMNS)), np.uint64)
    instances = np.zeros(len(settings.deltas))
    partials: list[list[str]] = [[] for _ in settings.deltas]
    for piece, result in zip(pieces, results, strict=True):
        instances[piece.axis] += result["instances"]
        partials[piece.axis] += result["partials"]
        for group, sums in result["totals"]:
            by_column[piece.axis, group] += np.array(sums, np.uint64)
    if instances.max() >= 2.0**63 * (1 - 1e-9):
        raise TmppError(
            f"at --delta {settings.deltas[instances.argmax()].text} there are about"
            f" {instances.max():.3g} motif instances, more than a 64-bit count holds (9.22e+18);"
            " use a shorter delta"
        )
    motif_set = settings.motif_set
    totals = np.zeros((*by_column.shape[:2], len(motif_set.motifs)), np.int64)
    for first in DIRECTED.motif_starts:
        motif = np.searchsorted(motif_set.motif_starts, motif_set.folding[first], "right") - 1
        totals[..., motif] += by_column[..., first].view(np.int64)
    return totals, partials
