"""Thin a stream to the edges that can matter to the instances of a few nodes."""

from collections.abc import Iterable

import numpy as np

from tmpp_scale.counting.kernel import Span
from tmpp_scale.counting.patterns.kernels.nearby import add_adjacent
from tmpp_scale.counting.patterns.matcher import Rules
from tmpp_scale.motifs.patterns import Pattern
from tmpp_scale.runtime.compiled.factorize import code_keys


def near_nodes(
    span: Span, nodes: np.ndarray, patterns: Iterable[Pattern], rules: Rules
) -> np.ndarray:
    """Return the positions of those edges, and of any that can interrupt such an instance."""
    codes, firsts = code_keys(span.ends.reshape(-1))
    ends = codes.reshape(-1, 2)
    chosen = np.isin(span.ends.reshape(-1).take(firsts), nodes)
    kept = chosen.take(ends[:, 0]) | chosen.take(ends[:, 1])
    time = np.require(span.time, None, ["C", "W"])
    for _ in range(max(map(_reach, patterns)) + rules.consecutive if kept.any() else 0):
        kept = add_adjacent(ends, time, np.uint64(rules.delta), len(firsts), kept)
    return np.flatnonzero(kept)


def _reach(pattern: Pattern) -> int:
    """The most edges that lie between a node and an edge."""
    reach = 0
    for node in range(1, pattern.nodes + 1):
        reached, steps = {node}, 0
        while not all(touched := [not reached.isdisjoint(edge) for edge in pattern.edges]):
            reached.update(*(edge for edge, met in zip(pattern.edges, touched, strict=True) if met))
            steps += 1
        reach = max(reach, steps)
    return reach
