"""Search edges of any size for the instances of a pattern in which one node holds a position."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tmpp_scale.analysis.evidence.search import Found
from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.kernel import Piece, Span
from tmpp_scale.counting.patterns.counter import MEMORY_PER_EVENT, code_nodes
from tmpp_scale.counting.patterns.matcher import Matcher
from tmpp_scale.counting.patterns.nearby import near_nodes
from tmpp_scale.counting.patterns.program import Program
from tmpp_scale.edges.edge_list import INDEX_STEP, Edges
from tmpp_scale.edges.windows import cut_windows
from tmpp_scale.motifs.patterns import Pattern
from tmpp_scale.runtime.job import Job

_CORE, _MEMORY_PER_READ_EDGE = 1 << 18, 48


class PatternSearch:
    def __init__(self, job: Job, edges: Edges, node: int, settings: Settings) -> None:
        self._job, self._edges, self._node, self._settings = job, edges, node, settings
        self._rules = settings.rules(edges, edges.clock.whole_ticks(settings.deltas[0]))

    def instances(self, columns: list[str], last: range, most: int) -> list[np.ndarray]:
        """Return each instance's column, and the places, ends and times of its edges.

        The columns are of one motif, and an instance's last edge lies within `last`.
        """
        pattern, _ = self._settings.motif_set.locate(columns[0])
        found = Found(self._job.budget, len(pattern.edges), most)
        for places, span in self._stretches(pattern, last, found):
            for number, column in enumerate(columns):
                rows = self._find(span, pattern, pattern.columns.index(column) + 1, found.room)
                found.add(number, rows, (places, span.ends, span.time))
                if not found.room:
                    return found.arrays()
        return found.arrays()

    def _stretches(
        self, pattern: Pattern, last: range, found: Found
    ) -> Iterator[tuple[np.ndarray, Span]]:
        """Yield the edges near the node in each window that has any, with their places."""
        edges, delta, budget = self._edges, self._rules.delta, self._job.budget
        cores, fit = (last.start, last.stop), budget.task // _MEMORY_PER_READ_EDGE
        for window in cut_windows(edges.time_index[:], INDEX_STEP, cores, delta, _CORE, fit):
            if (size := window.stop - window.start) > fit * budget.threads:
                # Unread, they may all be near the node.
                found.may_hold(size, 2 * MEMORY_PER_EVENT)
                continue
            span = Piece(window, delta).load(edges)
            if (span.ends == self._node).any():
                kept = near_nodes(span, np.array([self._node]), [pattern], self._rules)
                if found.may_hold(len(kept), 2 * MEMORY_PER_EVENT):
                    yield window.start + kept, span.take(kept)

    def _find(self, span: Span, pattern: Pattern, position: int, most: int) -> np.ndarray:
        """Hold the search to the node, by a condition on each edge that its position has."""
        flags = np.zeros(len(span), np.uint8)
        pins: dict[str, int] = {}
        labels = []
        for edge, condition in zip(pattern.edges, pattern.conditions, strict=True):
            ends = [edge.index(position)] if position in edge else []
            ends = [0, 1] if ends and not pattern.directed else ends
            labels.append(label := repr((condition, ends)))
            meets = (span.ends[:, ends] == self._node).any(axis=1) | (not ends)
            if condition and span.flags is not None:
                meets &= (span.flags >> self._settings.conditions.index(condition) & 1) > 0
            flags |= meets.view(np.uint8) << pins.setdefault(label, len(pins))
        coded, nodes = code_nodes(replace(span, flags=flags))
        matcher = Matcher(coded, len(nodes), list(pins.values()), self._rules)
        program = Program.listing(replace(pattern, conditions=tuple(labels)), list(pins))
        own, last_edges = int((nodes == self._node).argmax()), np.arange(span.core, len(span))
        return matcher.instances(program, last_edges, own, position - 1, most)
