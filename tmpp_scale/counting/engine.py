"""Count a plan's pieces, and write the result to a store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmpp_scale.counting.kernel import Kernel, Piece
from tmpp_scale.counting.partials import Counted, PieceCounter
from tmpp_scale.counting.plan import plan_exact, split_crowded
from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.edges.windows import Window
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import TEXT, Store
from tmpp_scale.io.times.clock import Duration, Length
from tmpp_scale.io.times.grid import Grid
from tmpp_scale.motifs.families import choose_set, conditions_of, spell_out
from tmpp_scale.motifs.grid import DIRECTED, UNDIRECTED, MotifSet
from tmpp_scale.options import Motifs
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.rounds import in_rounds
from tmpp_scale.runtime.shuffle import Segment
lazy from tmpp_scale.counting.own_events import write_events
lazy from tmpp_scale.counting.patterns.kernel import PatternKernel
lazy from tmpp_scale.counting.patterns.matcher import Rules
lazy from tmpp_scale.counting.sums import RowIndex, Sums, rows_per_chunk, write_counts
lazy from tmpp_scale.counting.three_edge.kernel import ThreeEdgeKernel
lazy from tmpp_scale.edges.tail import write_tail

TIE_RULES = ("strict", "order")
PLAIN = dict.fromkeys(("sample", "target_error", "seed", "nodes"))
"""The settings of a count that is neither sampled nor of a watch list."""


@dataclass(frozen=True)
class Settings:
    """What is counted."""

    deltas: tuple[Duration, ...]
    ties: str = "strict"
    every: Grid | None = None
    undirected: bool = False
    motifs: tuple[str, ...] | None = None
    """As they were asked for, unless they are the usual ones."""
    max_gap: Duration | None = None
    consecutive: bool = False
    allow_slow: bool = False

    @classmethod
    def parse(
        cls,
        delta: Length | Sequence[Length],
        ties: str = "strict",
        every: Grid | None = None,
        undirected: bool = False,
        motifs: Motifs | None = None,
        max_gap: Length | None = None,
        consecutive: bool = False,
        allow_slow: bool = False,
    ) -> Settings:
        given: Any = delta if isinstance(delta, list | tuple | np.ndarray) else [delta]
        deltas = tuple(dict.fromkeys(Duration.parse(length, "`delta`") for length in given))
        if not deltas:
            raise TmppError("give at least one `delta`")
        if ties not in TIE_RULES:
            raise TmppError(f"`ties` must be strict or order, not {ties!r}")
        gap = None if max_gap is None else Duration.parse(max_gap, "`max_gap`")
        chosen = None if motifs is None else spell_out(motifs)
        if choose_set(chosen, undirected) in (DIRECTED, UNDIRECTED):
            chosen = None
        return cls(deltas, ties, every, undirected, chosen, gap, bool(consecutive), allow_slow)

    @classmethod
    def from_json(cls, settings: Mapping[str, Any], allow_slow: bool = False) -> Settings:
        """Those of a store."""
        own = {key: settings[key] for key in settings.keys() & {"motifs", "max_gap", "consecutive"}}
        given = settings["deltas"], settings["ties"], Grid.from_json(settings)
        return cls.parse(*given, settings["undirected"], **own, allow_slow=allow_slow)

    @property
    def durations(self) -> tuple[Duration, ...]:
        others = self.every.length if self.every else None, self.max_gap
        return (*self.deltas, *filter(None, others))

    @property
    def motif_set(self) -> MotifSet:
        return choose_set(self.motifs, self.undirected)

    @property
    def conditions(self) -> tuple[str, ...]:
        """What rows are tested for. Each has the bit of its place in the edges' flags."""
        return conditions_of(self.motif_set.patterns)

    @property
    def usual(self) -> bool:
        """Whether these are the three-edge motifs as the paper defines them."""
        return not (self.motifs or self.max_gap or self.consecutive)

    def earliest_needed(self, edges: Edges) -> int:
        """The first tick that can share an instance with later edges."""
        return (edges.span[1] or 0) - max(map(edges.clock.whole_ticks, self.deltas))

    def rules(self, edges: Edges, delta: int = 0) -> Rules:
        gap = edges.clock.whole_ticks(self.max_gap) if self.max_gap else None
        return Rules(delta, self.ties == "strict", not self.undirected, gap, self.consecutive)

    def kernel(self, edges: Edges) -> Kernel:
        if self.usual:
            return ThreeEdgeKernel(self.motif_set, self.ties == "strict")
        return self.pattern_kernel(edges)

    def pattern_kernel(self, edges: Edges) -> PatternKernel:
        if self.conditions and edges.flags is None:
            raise TmppError("the motifs have conditions, and these edges have lost their rows")
        motif_set = MotifSet(self.motif_set.patterns)
        return PatternKernel(motif_set, self.rules(edges), edges, self.allow_slow)

    def to_json(self) -> dict[str, Any]:
        own = {
            "motifs": self.motifs and list(self.motifs),
            "max_gap": self.max_gap and self.max_gap.text,
            "consecutive": self.consecutive,
        }
        return {
            "deltas": [delta.text for delta in self.deltas],
            "ties": self.ties,
            **(self.every.to_json() if self.every else {"every": None}),
            "undirected": self.undirected,
        } | {key: value for key, value in own.items() if value}


class Counting:
    """The steps that all plans share: count pieces, and put a store around their sum."""

    def __init__(
        self, job: Job, edges: Edges, settings: Settings, kernel: Kernel | None = None
    ) -> None:
        self.job, self.edges, self.settings = job, edges, settings
        self.kernel = kernel or settings.kernel(edges)
        self.motif_set = self.kernel.motif_set
        self.deltas = [edges.clock.whole_ticks(delta) for delta in settings.deltas]
        self.snapshots = Snapshots.over(edges, settings.every) if settings.every else None
        self.groups = self.snapshots.count if self.snapshots else 1

    def count(self, pieces: list[Piece], streams: Sequence[Edges] = ()) -> list[list[Counted]]:
        """Count pieces of the edges, or of other `streams`. A crowded one is counted in parts."""
        job, streams = self.job, streams or [self.edges]
        total = sum(piece.size for piece in pieces)
        parts = [
            part
            for number, edges in enumerate(streams)
            for part in split_crowded(
                job,
                self.kernel,
                edges,
                [piece for piece in pieces if piece.stream == number],
                total,
            )
        ]
        task = PieceCounter(self.kernel, streams, self.snapshots, job.scratch, job.budget)
        found: dict[tuple[int, int, Window], list[Counted]] = defaultdict(list)
        for part, counted in zip(parts, job.stage("Counting", task, parts), strict=True):
            found[part.stream, part.axis, part.window].extend(counted)
        job.release([part.part for part in parts])
        return [found[piece.stream, piece.axis, piece.window] for piece in pieces]

    def count_by_delta(
        self, pieces: list[Piece], streams: Sequence[Edges] = ()
    ) -> list[list[list[Counted]]]:
        """Like `count`, with the results listed by stream and then by delta."""
        found: list[list[list[Counted]]] = [
            [[] for _ in self.deltas] for _ in streams or [self.edges]
        ]
        for piece, counted in zip(pieces, self.count(pieces, streams), strict=True):
            found[piece.stream][piece.axis] += counted
        return found

    def plan(self, effort: float = 1) -> list[Piece]:
        return plan_exact(self.job, self.kernel, self.edges, self.deltas, effort)

    def add_totals(self, counted: list[Counted], axis: int) -> np.ndarray:
        """Sum the totals [group, motif] of pieces of one delta, if they fit in 64 bits."""
        if (instances := sum(part.instances for part in counted)) >= 2.0**63 * (1 - 1e-9):
            raise TmppError(
                f"at `delta` {self.settings.deltas[axis].text} there are about {instances:.3g}"
                " motif instances, more than a 64-bit count holds (9.22e+18); use a shorter delta"
            )
        totals = np.zeros((self.groups, len(self.motif_set.motifs)), np.int64)
        for part in counted:
            totals[part.groups] += part.totals
        return totals

    @contextmanager
    def gathering(self, partials: list[list[Segment]]) -> Iterator[list[list[Segment]]]:
        """Merge each list of partials in rounds, if the sum would make too many requests."""
        with ExitStack() as stack:
            yield [
                stack.enter_context(in_rounds(self.job, own, self._blocks(own))) for own in partials
            ]

    def _blocks(self, partials: list[Segment]) -> int:
        """About how many tasks will gather from the partials."""
        rows = sum(map(len, partials)) if self.snapshots else self.edges.nodes
        return rows // rows_per_chunk(len(self.motif_set.columns))

    def begin_store(
        self, kind: str, partials: Sequence[Segment] = (), bytes_per_cell: int = 8
    ) -> tuple[Store, list[RowIndex]]:
        """Begin a store with the names of its nodes, deltas and columns, and index its tables."""
        job, nodes, columns = self.job, self.edges.nodes, self.motif_set.columns
        rows = len(self.deltas) * (nodes + (sum(map(len, partials)) if self.snapshots else 0))
        store = Store.begin(job, kind, rows * len(columns) * bytes_per_cell)
        store.copy(job, "node", ["node"], self.edges.labels, NODE_CHUNK)
        store.put("delta", ["delta"], np.array(self.settings.to_json()["deltas"], TEXT))
        store.put("column", ["column"], np.array(columns, TEXT))
        store.put("motif", ["motif"], np.array(self.motif_set.motifs, TEXT))
        if self.settings.motifs:
            texts = [pattern.text for pattern in self.motif_set.patterns]
            store.put("pattern", ["motif"], np.array(texts, TEXT))
        indexes = [RowIndex(nodes, max(self.groups, 1), len(self.deltas), len(columns))]
        if self.snapshots:
            store.put("snapshot_start", ["snapshot"], self.snapshots.starts())
            indexes.append(indexes[0].by_snapshot(job, store, partials))
        return store, indexes

    def finish(
        self, store: Store, summary: dict[str, Any], settings: dict[str, Any], **attrs: object
    ) -> Store:
        """Publish the store, with the plan's own `settings` after those that all plans have."""
        summary = ({"snapshots": self.groups} if self.snapshots else {}) | summary
        attrs |= {"settings": self.settings.to_json() | settings, "summary": summary}
        return store.finish(self.job, self.edges.attrs() | attrs)

    def count_partials(self) -> tuple[list[list[Segment]], np.ndarray]:
        """Return each delta's partials, and the totals [delta, group, motif]."""
        (counted,) = self.count_by_delta(self.plan())
        totals = np.array([self.add_totals(parts, axis) for axis, parts in enumerate(counted)])
        return [partials_of(parts) for parts in counted], totals

    def count_exactly(self) -> tuple[Store, np.ndarray]:
        """Return a store with the nodes' counts, and the totals."""
        partials, totals = self.count_partials()
        with self.gathering(partials) as gathered:
            store, indexes = self.begin_store("counts", [*each for each in gathered])
            for index in indexes:
                write_counts(self.job, store, index, self.motif_set, gathered)
        self.job.release(partials)
        return store, totals


def partials_of(counted: Iterable[Counted]) -> list[Segment]:
    return [*part.partials for part in counted]


def count_edges(job: Job, edges: Edges, settings: Settings) -> Store:
    """Count exactly, and return the finished store."""
    counting = Counting(job, edges, settings)
    store, totals = counting.count_exactly()
    write_events(job, store, edges)
    store.put("totals", ["delta", "motif"], totals.sum(axis=1))
    if counting.snapshots:
        store.put("snapshot_totals", ["delta", "snapshot", "motif"], totals)
    write_tail(job, store, edges, settings.earliest_needed(edges))
    return counting.finish(store, describe_totals(totals.sum(axis=1)), PLAIN)


@contextmanager
def count_on_demand(job: Job, edges: Edges, settings: Settings) -> Iterator[Store]:
    """Yield a store for one pass over its counts, which are summed only as they are read."""
    counting = Counting(job, edges, settings)
    partials, _ = counting.count_partials()
    with counting.gathering(partials) as gathered:
        with job.interim():
            store, indexes = counting.begin_store("counts", [*each for each in gathered], 1)
            for index in indexes:
                store.link(f"{index.prefix}counts", Sums(index, counting.motif_set, gathered))
            counting.finish(store, {}, PLAIN)
        yield store
    job.release(partials)


def describe_totals(totals: np.ndarray) -> dict[str, str]:
    """A line of the summary, from the totals [delta, motif]."""
    return {"instances": "; ".join(f"{total:,}" for total in totals.sum(axis=1))}
