"""Count a plan's pieces, and write the result to a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tmpp_scale.counting.partials import PieceCounter
from tmpp_scale.counting.plan import Piece, plan_exact
from tmpp_scale.counting.sums import Sum
from tmpp_scale.edges.copy import write_labels
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.io.times.clock import Duration, Length
from tmpp_scale.motifs.grid import COLUMNS, DIRECTED, UNDIRECTED, MotifSet
from tmpp_scale.runtime.job import Job

TIE_RULES = ("strict", "order")
PLAIN = dict.fromkeys(("sample", "target_error", "seed", "nodes"))
"""The settings of a count that is neither sampled nor of a watch list."""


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
    ) -> Settings:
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


class Counted(NamedTuple):
    """What counting a piece left on the shelf, and its totals [group, motif] where it has any."""

    piece: Piece
    partials: list[str]
    keys: int
    groups: np.ndarray
    totals: np.ndarray
    instances: float


class Counting:
    """The steps that all plans share: count pieces, and put a store around their sum."""

    def __init__(
        self, job: Job, edges: Edges, settings: Settings, task: Any = PieceCounter
    ) -> None:
        self.job, self.edges, self.settings = job, edges, settings
        self.deltas = [edges.clock.whole_ticks(delta) for delta in settings.deltas]
        self.snapshots = Snapshots.over(edges, settings.every) if settings.every else None
        self.groups = self.snapshots.count if self.snapshots else 1
        self._task = task(edges, job.shelf, job.budget, settings.ties == "strict", self.snapshots)

    def count(self, pieces: list[Piece], label: str = "") -> list[Counted]:
        """Count the pieces of one plan. Its partials' names start with `counts.LABEL`."""
        items = [(f"{label}{number}", piece) for number, piece in enumerate(pieces)]
        results = self.job.stage("Counting", self._task, items)
        for axis in {piece.axis for piece in pieces if piece.piles}:
            self.job.shelf.drop(f"piles.{axis}.")
        motif_set = self.settings.motif_set
        first_columns = np.take(motif_set.folding, DIRECTED.motif_starts)
        motifs = np.searchsorted(motif_set.motif_starts, first_columns, "right") - 1
        folding = np.zeros((len(COLUMNS), len(motif_set.motifs)), np.int64)
        folding[DIRECTED.motif_starts, motifs] = 1
        counted = []
        for piece, result in zip(pieces, results, strict=True):
            groups = np.array([group for group, _ in result["totals"]], np.int64)
            sums = np.array([sums for _, sums in result["totals"]], np.uint64)
            totals = sums.view(np.int64).reshape(-1, len(COLUMNS)) @ folding
            counted.append(
                Counted(
                    piece, result["partials"], result["keys"], groups, totals, result["instances"]
                )
            )
        return counted

    def add_totals(self, counted: list[Counted]) -> np.ndarray:
        """Sum the totals [group, motif] of pieces of one delta, if they fit in 64 bits."""
        if (instances := sum(part.instances for part in counted)) >= 2.0**63 * (1 - 1e-9):
            delta = self.settings.deltas[self.deltas.index(counted[0].piece.delta)]
            raise TmppError(
                f"at --delta {delta.text} there are about {instances:.3g} motif instances,"
                " more than a 64-bit count holds (9.22e+18); use a shorter delta"
            )
        totals = np.zeros((self.groups, len(self.settings.motif_set.motifs)), np.int64)
        for part in counted:
            totals[part.groups] += part.totals
        return totals

    def new_store(self, kind: str, keys_held: int = 0, bytes_per_cell: int = 8) -> Store:
        """Begin a store, with the names of its nodes, deltas and columns."""
        motif_set = self.settings.motif_set
        rows = len(self.deltas) * (self.edges.nodes + (keys_held if self.snapshots else 0))
        store = self.job.new_store(kind, rows * len(motif_set.columns) * bytes_per_cell)
        write_labels(self.job, store, self.edges)
        store.put("delta", ["delta"], np.array(self.settings.to_json()["deltas"], TEXT))
        store.put("column", ["column"], np.array(motif_set.columns, TEXT))
        store.put("motif", ["motif"], np.array(motif_set.motifs, TEXT))
        if self.snapshots:
            store.put("snapshot_start", ["snapshot"], self.snapshots.starts())
        return store

    def write_sum(self, store: Store, counted: list[list[Counted]], summing: Any = Sum) -> Any:
        """Write the nodes' counts from each delta's pieces, and return the sum that did it."""
        partials = [[name for part in parts for name in part.partials] for parts in counted]
        shape = self.edges.nodes, max(self.groups, 1)
        summed = summing(self.job.shelf, store, self.settings.motif_set, partials, *shape)
        summed.write_nodes(self.job)
        if self.snapshots:
            summed.write_snapshots(self.job, keys_held(counted))
        return summed

    def finish(
        self, store: Store, summary: dict[str, Any], settings: dict[str, Any], **attrs: Any
    ) -> Store:
        """Seal the store, with the plan's own `settings` after those that all plans have."""
        summary = ({"snapshots": self.groups} if self.snapshots else {}) | summary
        attrs |= {"settings": self.settings.to_json() | settings, "summary": summary}
        return self.job.finish(store, self.edges.attrs() | attrs)

    def count_exactly(self) -> tuple[Store, np.ndarray]:
        """Return a store with the nodes' counts, and the totals [delta, group, motif]."""
        counted = by_axis(self.count(plan_exact(self.job, self.edges, self.deltas)), self.deltas)
        totals = np.array([self.add_totals(parts) for parts in counted])
        store = self.new_store("counts", keys_held(counted))
        self.write_sum(store, counted)
        return store, totals


def by_axis(counted: list[Counted], axes: Sequence[Any]) -> list[list[Counted]]:
    parts: list[list[Counted]] = [[] for _ in axes]
    for part in counted:
        parts[part.piece.axis].append(part)
    return parts


def keys_held(counted: list[list[Counted]]) -> int:
    return sum(part.keys for parts in counted for part in parts)


def count_edges(job: Job, edges: Edges, settings: Settings) -> Store:
    """Count exactly, and return the finished store."""
    counting = Counting(job, edges, settings)
    store, totals = counting.count_exactly()
    store.put("totals", ["delta", "motif"], totals.sum(axis=1))
    if counting.snapshots:
        store.put("snapshot_totals", ["delta", "snapshot", "motif"], totals)
    summary = {"instances": "; ".join(f"{total:,}" for total in totals.sum(axis=(1, 2)))}
    return counting.finish(store, summary, PLAIN)
