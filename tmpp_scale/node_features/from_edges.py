"""Compute engineered or ReFeX features, a few snapshots to a task."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.node_features import refex
from tmpp_scale.node_features.engineered import NAMES, engineered, ratio
from tmpp_scale.node_features.graphs import Graph, Pairs
from tmpp_scale.node_features.row_sort import send_rows
from tmpp_scale.node_features.settings import Definition
from tmpp_scale.node_features.store import write_features
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import Segment
from tmpp_scale.tables.features import training_stop
from tmpp_scale.tables.rows import Rows

_FEWEST_EDGES, _MOST_EDGES, _TASKS = 1 << 13, 1 << 18, 32
_LEARNING_EDGES = 1 << 18
_MEMORY_PER_LINK, _MEMORY_PER_NODE, _MEMORY_PER_VALUE = 120, 80, 16
_LIKELY_FEATURES = 40


def graph_features(job: Job, edges: Edges, definition: Definition) -> Store:
    """Return the finished store. A ReFeX recipe that had to be learned is added to `definition`."""
    if not len(edges):
        raise TmppError("there are no edges between two different nodes, so no features")
    snapshots = Snapshots.of(edges.attrs() | {"features": definition})
    segments, names, summary = measure(job, edges, snapshots, definition)
    attrs = edges.attrs() | {"features": definition, "summary": summary}
    return write_features(job, segments, names, edges.labels, snapshots, attrs, edges)


def measure(
    job: Job, edges: Edges, snapshots: Snapshots, definition: Definition
) -> tuple[list[Segment], list[str], dict[str, str]]:
    """Return the rows, their columns and lines for the summary."""
    bounds = np.append(edges.search(snapshots.starts()), len(edges))
    cutter = _Cutter(edges, bounds, job.scratch, job.budget, definition)
    if definition["kind"] == "engineered":
        found = job.stage("Measuring", cutter.engineered, cutter.groups())
        sampled = sum(count for _, count in found)
        how = f"from sampled sources in {sampled:,} snapshots" if sampled else "exact"
        return [segment for segment, _ in found], list(NAMES), {"betweenness": how}
    if definition["link_snapshots"]:
        ((segment, definition["recipe"]),) = job.stage("Running ReFeX", cutter.linked, [None])
        segments = [segment]
    else:
        if "recipe" not in definition:
            (definition["recipe"],) = job.stage("Choosing features", cutter.learn, [None])
        segments = job.stage("Running ReFeX", cutter.replay, cutter.groups())
    return segments, [feature["name"] for feature in definition["recipe"]], {}


@dataclass(frozen=True)
class _Cutter:
    edges: Edges
    bounds: np.ndarray
    """The first edge of each snapshot, and the end."""
    scratch: Scratch
    budget: Budget
    definition: Definition

    def groups(self) -> list[list[int]]:
        """Share out the snapshots that have edges beyond the halo."""
        used = np.flatnonzero((np.diff(self.bounds) > 0) & (self.bounds[:-1] >= self.edges.halo))
        size = min(_MOST_EDGES, max(_FEWEST_EDGES, len(self.edges) // _TASKS))
        cuts = np.flatnonzero(np.diff(self.bounds[used] // size)) + 1
        return [group.tolist() for group in np.split(used, cuts)]

    def engineered(self, numbers: list[int]) -> tuple[Segment, int]:
        sources, seed, scale = (self.definition[key] for key in ("sources", "seed", "scale"))
        found, sampled = [], 0
        for number, pairs, before in self._with_the_one_before(numbers):
            graph = Graph.of(pairs)
            self._check_room(len(graph.tails), len(graph), len(NAMES), "a snapshot")
            known = before.searchsorted(pairs.keys, "right") > before.searchsorted(pairs.keys)
            values, estimated = engineered(graph, known, sources, (seed, number))
            found.append((graph.nodes, _scaled(values, scale)))
            sampled += estimated
        return self._send(numbers, found), sampled

    def learn(self, _: None) -> list[refex.Feature]:
        """Prune on the training snapshots together, or on evenly spaced ones if they are large."""
        sizes = np.diff(self.bounds)
        stop = self.definition["train"] or training_stop(sizes)
        used = np.flatnonzero(sizes[:stop])
        step = -(-int(sizes[:stop].sum()) // _LEARNING_EDGES)
        chosen = used[min(step, len(used)) // 2 :: step]
        graph = refex.side_by_side([self._pairs(number) for number in chosen])
        self._check_room(len(graph.tails), len(graph), _LIKELY_FEATURES // 4, "a snapshot")
        return refex.learn(graph)

    def replay(self, numbers: list[int]) -> Segment:
        graphs = (Graph.of(self._pairs(number)) for number in numbers)
        return self._send(numbers, [(graph.nodes, self._replay(graph)) for graph in graphs])

    def linked(self, _: None) -> tuple[Segment, list[refex.Feature]]:
        nodes, count = self.edges.nodes, len(self.bounds) - 1
        if nodes * count >= 2**31:
            raise TmppError(f"`link_snapshots` would make {nodes * count:,} copies of nodes")
        need = partial(self._check_room, what="the graph that `link_snapshots` makes")
        need(len(self.edges) + nodes * count, nodes * count, _LIKELY_FEATURES)
        snapshots = [self._pairs(number) for number in range(count)]
        graph = refex.linked_in_time(snapshots, nodes)
        recipe = self.definition.setdefault("recipe", None) or refex.learn(graph)
        values = refex.replay(graph, recipe, self.definition["scale"] == "bins")
        used = [number for number in range(count) if len(snapshots[number].keys)]
        active = [Graph.of(snapshots[number]).nodes for number in used]
        found = [
            (own, values[np.searchsorted(graph.nodes, own + number * nodes)])
            for number, own in zip(used, active, strict=True)
        ]
        return self._send(used, found), recipe

    def _replay(self, graph: Graph) -> np.ndarray:
        recipe = self.definition["recipe"]
        self._check_room(len(graph.tails), len(graph), len(recipe), "a snapshot")
        return refex.replay(graph, recipe, self.definition["scale"] == "bins")

    def _pairs(self, number: int) -> Pairs:
        start, stop = self.bounds[number : number + 2] if number >= 0 else (0, 0)
        return Pairs.read(self.edges, int(start), int(stop), self.budget)

    def _with_the_one_before(self, numbers: list[int]) -> Iterator[tuple[int, Pairs, np.ndarray]]:
        last, keys = -1, np.empty(0, np.uint64)
        for number in numbers:
            before = keys if last == number - 1 else self._pairs(number - 1).keys
            pairs = self._pairs(number)
            yield number, pairs, before
            last, keys = number, pairs.keys

    def _check_room(self, links: int, nodes: int, features: int, what: str) -> None:
        needed = links * _MEMORY_PER_LINK + nodes * (
            _MEMORY_PER_NODE + features * _MEMORY_PER_VALUE
        )
        if needed > self.budget.task:
            raise self.budget.too_small(needed, f"{what} has {nodes:,} nodes and {links:,} links")

    def _send(self, numbers: list[int], found: list[tuple[np.ndarray, np.ndarray]]) -> Segment:
        nodes, values = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
        snapshots = np.repeat(numbers, [len(own) for own, _ in found])
        return send_rows(self.scratch, Rows(nodes, snapshots, values))


def _scaled(values: np.ndarray, scale: str) -> np.ndarray:
    if scale in ("log", "balanced"):
        values = np.log1p(_in_units(values))
    if scale == "balanced":
        return ratio(values, np.sqrt(np.square(values, dtype=float).mean(axis=0)))
    return values if scale == "none" else ratio(values, values.max(axis=0))


def _in_units(values: np.ndarray) -> np.ndarray:
    """Make the mean PageRank 1, so that its logarithm is as telling as those of the counts."""
    return values * np.array([len(values) if "pagerank" in name else 1 for name in NAMES], "f4")
