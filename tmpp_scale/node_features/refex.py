"""ReFeX (Henderson et al., 2011): features of a node's egonet, then of its neighbours' features.

A recipe lists the features that survived pruning, with the cuts of their bins. It is learned once
and replayed on each snapshot, so a column means the same in all of them.
"""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from tmpp_scale.node_features.graphs import Graph, Pairs, pair_keys

GENERATIONS = 10


class Feature(TypedDict):
    name: str
    cuts: list[float]
    """The largest value in each bin but the last."""


def learn(graph: Graph) -> list[Feature]:
    """Add generations of features, until one adds nothing that the others do not tell."""
    recipe: list[Feature] = []
    bins: dict[str, np.ndarray] = {}
    age: dict[str, int] = {}
    newest = _base(graph)
    for generation in range(GENERATIONS):
        cuts = {name: _log_cuts(values) for name, values in newest.items()}
        for name, values in newest.items():
            bins[name], age[name] = _bin(values, cuts[name]), generation
        names = sorted(bins, key=lambda name: (age[name], name))
        bins = {name: bins[name] for name in _oldest_of_each_group(names, bins, generation)}
        kept = [name for name in bins if name in newest]
        recipe += [{"name": name, "cuts": cuts[name].tolist()} for name in kept]
        newest = dict(item for name in kept for item in _aggregates(graph, name, newest[name]))
        if not newest:
            break
    return recipe


def replay(graph: Graph, recipe: Sequence[Feature], binned: bool) -> np.ndarray:
    """Compute the features of a recipe. Bins count from 1, and a value of 0 stays 0."""
    known, wanted = _base(graph), {feature["name"] for feature in recipe}
    table = np.empty((len(recipe), len(graph)), np.float32)
    for column, feature in zip(table, recipe, strict=True):
        name = feature["name"]
        values = known.pop(name)
        column[:] = (
            (_bin(values, np.array(feature["cuts"])) + 1) * (values > 0) if binned else values
        )
        if wanted & {f"{name}_sum", f"{name}_mean"}:
            known.update(item for item in _aggregates(graph, name, values) if item[0] in wanted)
    return table.T


def side_by_side(snapshots: Sequence[Pairs]) -> Graph:
    """One graph in which each snapshot has copies of its own of the nodes."""
    graphs = [Graph.of(pairs) for pairs in snapshots]
    firsts = np.cumsum([0, *map(len, graphs)], dtype=np.uint32)
    tails, heads = (
        np.concatenate(
            [getattr(graph, end) + firsts[number] for number, graph in enumerate(graphs)]
        )
        for end in ("tails", "heads")
    )
    return Graph(np.arange(firsts[-1]), tails, heads, np.ones(len(tails), np.int64))


def linked_in_time(snapshots: Sequence[Pairs], nodes: int) -> Graph:
    """The paper's graph: node v is `t * nodes + v` at t, and linked to its copy at t + 1."""
    copies = np.arange(nodes * (len(snapshots) - 1))
    shifts = np.arange(len(snapshots)) * nodes
    keys = [
        pairs.keys + shift
        for pairs, shift in zip(snapshots, pair_keys(shifts, shifts), strict=True)
    ]
    joined = np.sort(np.concatenate([*keys, pair_keys(copies, copies + nodes)]))
    return Graph.of(Pairs(joined, np.ones(len(joined), np.int64)))


def _base(graph: Graph) -> dict[str, np.ndarray]:
    degree = graph.degrees.astype(float)
    internal = degree + graph.over_links(graph.shared) / 2
    external = degree + graph.over_neighbours(degree) - 2 * internal
    return {"degree": degree, "external_edges": external, "internal_edges": internal}


def _aggregates(graph: Graph, name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    sums = graph.over_neighbours(values)
    yield f"{name}_sum", sums
    yield f"{name}_mean", sums / graph.degrees


def _log_cuts(values: np.ndarray) -> np.ndarray:
    """Each bin takes the lower half of what is left, and whatever ties with that."""
    ordered, cuts, binned = np.sort(values.astype(np.float32)), [], 0
    while binned < len(ordered):
        cuts.append(ordered[binned + max(1, (len(ordered) - binned) // 2) - 1])
        binned = int(ordered.searchsorted(cuts[-1], "right"))
    return np.array(cuts[:-1], np.float32)


def _bin(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    # Rounding keeps equal means in one bin, in whatever order their terms were added.
    return np.searchsorted(cuts.astype(np.float32), values.astype(np.float32)).astype(np.int8)


def _oldest_of_each_group(names: list[str], bins: dict[str, np.ndarray], within: int) -> list[str]:
    """Group the features whose bins nowhere differ by more than `within`. `names` are by age."""
    groups = np.arange(len(names))
    for later, name in enumerate(names):
        for earlier in range(later):
            apart = groups[earlier] != groups[later]
            if apart and np.abs(bins[name] - bins[names[earlier]]).max() <= within:
                oldest, other = sorted(groups[[earlier, later]])
                groups[groups == other] = oldest
    return [names[number] for number in np.unique(groups)]
