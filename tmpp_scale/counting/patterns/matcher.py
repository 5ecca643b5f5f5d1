"""Match patterns among edges that are in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tmpp_scale.counting.kernel import Span
from tmpp_scale.counting.patterns.kernels import fans, index, search, tips
from tmpp_scale.counting.patterns.kernels.chains import CHOICE, LEVEL, MOST_LEVELS, Stack
from tmpp_scale.counting.patterns.kernels.listing import Listing
from tmpp_scale.counting.patterns.kernels.operations import MOST_NODES, REACH
from tmpp_scale.counting.patterns.program import Program

type Layer = int | None
"""The bit of a condition in the edges' flags, or None for all edges."""

_NO_TABLE = np.zeros((0, 0), np.uint64)
_NO_LISTING = Listing(np.zeros((0, 0), np.int64), np.zeros(1, np.int64), 0, 0)
_NO_CREDITS = tips.Credits(_NO_TABLE, _NO_TABLE, 0, _NO_TABLE, _NO_TABLE.astype(bool), _NO_LISTING)
_NO_REHEARSAL = search.Rehearsal(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Rules:
    """What an instance needs besides its pattern. Lengths are in ticks."""

    delta: int
    strict: bool = True
    directed: bool = True
    max_gap: int | None = None
    consecutive: bool = False

    @property
    def only_delta(self) -> bool:
        return not self.consecutive and self.max_gap is None


class Matcher:
    """An index of edges between nodes numbered from 0, for any programs with these layers."""

    def __init__(self, span: Span, nodes: int, layers: Sequence[Layer], rules: Rules) -> None:
        ends, time = (np.require(array, None, ["C", "W"]) for array in (span.ends, span.time))
        turn = time if rules.strict else np.arange(len(time))
        floors = np.empty((len(time) * rules.consecutive, 2, 2), np.uint32)
        if rules.consecutive:
            index.find_floors(ends, turn, np.full((nodes, 2), -1), floors)
        self.rules = rules
        self._edges, layer = len(time), np.zeros(len(time), np.uint8)
        self._edge_of: np.ndarray | None = None
        if span.flags is not None and list(layers) != [None]:
            self._edge_of, layer = _events(span.flags, layers)
            ends, time, turn = (array.take(self._edge_of, axis=0) for array in (ends, time, turn))
            if rules.consecutive:
                floors = self._edge_of.searchsorted(floors[self._edge_of]).astype(np.uint32)
        empty = index.empty_index(len(time), nodes, len(layers), rules.directed, floors)
        gap = rules.delta if rules.max_gap is None else rules.max_gap
        index.time_events(time, turn, np.uint64(rules.delta), np.uint64(gap), empty.events)
        lists, longest = index.list_events(ends, layer, empty)
        self._index = empty._replace(lists=empty.lists[:lists])
        self._stack = Stack(
            np.zeros(MOST_LEVELS, LEVEL),
            np.empty(MOST_NODES * longest + 2, CHOICE),
            np.zeros(MOST_NODES, np.uint32),
        )
        self._space = tips.FanSpace(
            np.empty(2 * longest, fans.SPOKE),
            np.empty(min(2 * longest, nodes), fans.LEAF),
            np.zeros(nodes, np.uint32),
        )

    def count(self, program: Program, last_edges: np.ndarray, table: np.ndarray) -> float:
        """Add the instances that end with the sorted `last_edges` to `table` [node, column].

        It is uint64, and wraps. Returns about how many there are, by which the caller notices that.
        """
        credits = self._credits(table, program.leaves)
        instances = self._count(program, self._anchors(last_edges), credits)
        tips.settle_leaves(self._index, program.operations, credits)
        return instances

    def count_by_edge(self, program: Program, start: int, stop: int) -> tuple[np.ndarray, float]:
        """Return the instances [edge, motif] that end with each edge, and their rough sum."""
        # What nodes are owed is not wanted, so it all goes to one place.
        operations = program.operations.copy()
        operations["columns"] = operations["leaf"] = 0
        anchors, motifs = self._anchors(np.arange(start, stop)), int(operations["motif"].max()) + 1
        by_event = np.zeros((len(anchors), motifs), np.uint64)
        credits = self._credits(np.zeros((self._index.nodes, 1), np.uint64), 1)
        credits = credits._replace(by_event=by_event, first_event=int(anchors[:1].sum()))
        instances = self._count(replace(program, operations=operations), anchors, credits)
        if self._edge_of is None:
            return by_event, instances
        by_edge = np.zeros((stop - start, motifs), np.uint64)
        np.add.at(by_edge, self._edge_of[anchors] - start, by_event)
        return by_edge, instances

    def rehearse(self, program: Program, last_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Estimate the steps that `count` would take, by last edge and by node."""
        anchors = self._anchors(last_edges)
        rehearsal = search.Rehearsal(np.zeros(len(anchors)), np.zeros(self._index.nodes))
        self._search(program, anchors, _NO_CREDITS, rehearsal)
        edges = anchors if self._edge_of is None else self._edge_of[anchors]
        by_edge = np.bincount(last_edges.searchsorted(edges), rehearsal.by_anchor, len(last_edges))
        return by_edge, rehearsal.by_node

    def instances(
        self, program: Program, last_edges: np.ndarray, node: int, column: int, most: int
    ) -> np.ndarray:
        """Return the edges [instance, edge] of the first instances that credit a node's column."""
        edges = np.count_nonzero(program.operations["kind"] != REACH) - 1
        listing = Listing(np.empty((most, edges), np.int64), np.zeros(1, np.int64), node, column)
        self._search(program, self._anchors(last_edges), _NO_CREDITS._replace(listing=listing))
        events = listing.rows[: listing.filled[0]]
        return events.copy() if self._edge_of is None else self._edge_of[events]

    def _credits(self, table: np.ndarray, leaves: int) -> tips.Credits:
        steps = np.zeros((leaves, 2 * len(self._index.events)), np.uint64)
        owing = np.zeros((leaves, self._index.nodes), bool)
        return _NO_CREDITS._replace(table=table, steps=steps, owing=owing)

    def _count(self, program: Program, anchors: np.ndarray, credits: tips.Credits) -> float:
        instances = self._search(program, anchors, credits) if len(program.roots) else 0.0
        if len(program.fans):
            is_anchor = np.zeros(len(self._index.events), bool)
            is_anchor[anchors] = True
            space = self._stack.bound, self._space
            for fan in program.operations[program.fans]:
                instances += tips.count_whole_fans(self._index, fan, is_anchor, *space, credits)
        return instances

    def _search(
        self,
        program: Program,
        anchors: np.ndarray,
        credits: tips.Credits,
        rehearsal: search.Rehearsal = _NO_REHEARSAL,
    ) -> float:
        moving = self._index._replace(
            lists=self._index.lists.view(np.uint64).copy().view(index.LIST)
        )
        tree = program.operations, program.roots
        return search.search(moving, *tree, anchors, self._stack, self._space, credits, rehearsal)

    def _anchors(self, last_edges: np.ndarray) -> np.ndarray:
        if self._edge_of is not None:
            chosen = np.zeros(self._edges, bool)
            chosen[last_edges] = True
            last_edges = np.flatnonzero(chosen[self._edge_of])
        return last_edges.astype(np.uint32)


def _events(flags: np.ndarray, layers: Sequence[Layer]) -> tuple[np.ndarray, np.ndarray]:
    """Return the edge and the layer of each event, in the order of the edges."""
    meets = np.ones((len(flags), len(layers)), bool)
    for layer, bit in enumerate(layers):
        if bit is not None:
            meets[:, layer] = flags >> bit & 1
    edges, layer_of = np.nonzero(meets)
    return edges, layer_of.astype(np.uint8)
