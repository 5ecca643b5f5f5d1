"""Measures of one snapshot's graph. The edges of node v are `heads[starts[v] : starts[v + 1]]`."""

import numpy as np

from tmpp_scale.runtime.compiled.jit import kernel

DAMPING = 0.85
_PAGERANK_TOLERANCE = 1e-9


@kernel
def count_shared(
    starts: np.ndarray, heads: np.ndarray, edge_to: np.ndarray, shared: np.ndarray
) -> None:
    """Count the triangles on each undirected edge. Each edge must point to its busier end.

    `edge_to` is scratch, a -1 per node.
    """
    for node in range(len(starts) - 1):
        first, stop = starts[node], starts[node + 1]
        for edge in range(first, stop):
            edge_to[heads[edge]] = edge
        for edge in range(first, stop):
            for onward in range(starts[heads[edge]], starts[heads[edge] + 1]):
                closing = edge_to[heads[onward]]
                if closing >= first:
                    shared[edge] += 1
                    shared[onward] += 1
                    shared[closing] += 1


@kernel
def pagerank(
    tails: np.ndarray, heads: np.ndarray, shares: np.ndarray, ranks: np.ndarray, flow: np.ndarray
) -> None:
    """Iterate `ranks` to the PageRank. `shares` is each edge's part of what leaves its tail."""
    nodes = len(ranks)
    change = 1.0
    while change > _PAGERANK_TOLERANCE:
        passed = 0.0
        for edge in range(len(tails)):
            amount = DAMPING * shares[edge] * ranks[tails[edge]]
            flow[heads[edge]] += amount
            passed += amount
        change = 0.0
        for node in range(nodes):
            rank = flow[node] + (1 - passed) / nodes
            change += abs(rank - ranks[node])
            ranks[node], flow[node] = rank, 0.0


VISIT = np.dtype([("paths", np.float64), ("onward", np.float64)])


@kernel
def add_betweenness(
    starts: np.ndarray,
    heads: np.ndarray,
    sources: np.ndarray,
    depths: np.ndarray,
    visits: np.ndarray,
    queue: np.ndarray,
    steps: np.ndarray,
    between: np.ndarray,
) -> None:
    """Add each node's share of the shortest paths from `sources` (Brandes, 2001).

    The scratch arrays are `depths` (a -1 per node), `visits` (zeros), `queue` (one more than the
    nodes) and `steps` (a pair per edge, and one more). The search has no branch that depends on
    an edge: it always writes, and keeps what it wrote only by moving on.
    """
    one = np.uint64(1)
    for source in sources:
        queue[0], depths[source] = source, 0
        done, queued, taken = np.uint64(0), one, np.uint64(0)
        while done < queued:
            node = queue[done]
            done += one
            deeper = depths[node] + 1
            for edge in range(starts[node], starts[node + one]):
                head = heads[edge]
                new = depths[head] < 0
                depth = deeper if new else depths[head]
                depths[head], queue[queued] = depth, head
                queued += np.uint64(new)
                steps[taken, 0], steps[taken, 1] = node, head
                taken += np.uint64(depth == deeper)
        visits[source].paths = 1.0
        for index in range(taken):
            visits[steps[index, 1]].paths += visits[steps[index, 0]].paths
        for index in range(queued):
            visits[queue[index]].onward = 1 / visits[queue[index]].paths
        for index in range(taken):
            back = taken - one - index
            visits[steps[back, 0]].onward += visits[steps[back, 1]].onward
        for index in range(queued):
            node = queue[index]
            visit = visits[node]
            if index:
                between[node] += (visit.onward - 1 / visit.paths) * visit.paths
            depths[node], visit.paths = -1, 0.0
