"""The twelve engineered features of a snapshot, after Revelle, Domeniconi and Johri (2016)."""

import numpy as np

from tmpp_scale.node_features.graphs import Graph
from tmpp_scale.node_features.kernels.graphs import VISIT, add_betweenness, pagerank

NAMES = (
    "in_degree",
    "out_degree",
    "weighted_in_degree",
    "weighted_out_degree",
    "reciprocity",
    "new_activity",
    "social_strategy",
    "betweenness",
    "pagerank",
    "weighted_pagerank",
    "transitivity",
    "weighted_transitivity",
)
FEWEST_SOURCES = 256
_EDGE_VISITS = 200_000_000
"""Betweenness is exact where sources times edges stays below this."""


def engineered(
    graph: Graph, known: np.ndarray, sources: int | None, seed: tuple[int, int]
) -> tuple[np.ndarray, bool]:
    """Return the features, and whether betweenness was sampled.

    `known` tells the edges that the snapshot before had too.
    """
    tails, heads, links = graph.tails, graph.heads, graph.links
    out_degree, sent = graph.per_node(tails), graph.per_node(tails, graph.events)
    new = graph.per_node(tails, ~known)
    senders = np.flatnonzero(out_degree)
    sources = sources or max(FEWEST_SOURCES, _EDGE_VISITS // len(tails))
    chosen = senders
    if sources < len(senders):
        chosen = np.random.default_rng(seed).choice(senders, sources, replace=False)
    others = graph.degrees - 1
    columns = (
        graph.per_node(heads),
        out_degree,
        graph.per_node(heads, graph.events),
        sent,
        ratio(graph.over_links(links.mutual), out_degree),
        new,
        ratio(new, out_degree),
        _betweenness(graph, chosen) * (len(senders) / len(chosen)),
        _pagerank(graph, 1 / out_degree[tails]),
        _pagerank(graph, graph.events / sent[tails]),
        ratio(graph.over_links(graph.shared), graph.degrees * others),
        ratio(
            graph.over_links(graph.shared * links.events), graph.over_links(links.events) * others
        ),
    )
    return np.stack(columns, axis=1, dtype=np.float32), len(chosen) < len(senders)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Divide, with 0 for 0/0."""
    return above / np.where(below > 0, below, 1)


def _pagerank(graph: Graph, shares: np.ndarray) -> np.ndarray:
    ranks = np.full(len(graph), 1 / len(graph))
    pagerank(graph.tails, graph.heads, shares, ranks, np.zeros(len(graph)))
    return ranks


def _betweenness(graph: Graph, sources: np.ndarray) -> np.ndarray:
    between = np.zeros(len(graph))
    add_betweenness(
        graph.starts(graph.tails),
        graph.heads,
        sources.astype(np.uint32),
        np.full(len(graph), -1, np.int32),
        np.zeros(len(graph), VISIT),
        np.empty(len(graph) + 1, np.uint32),
        np.empty((len(graph.heads) + 1, 2), np.uint32),
        between,
    )
    return between
