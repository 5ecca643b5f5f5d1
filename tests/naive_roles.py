"""Slow, obvious features, solvers and forecasts. Arrays are [snapshot, node, ...]."""

from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.optimize import nnls


def digraph(edges):
    graph = nx.DiGraph()
    events = Counter((u, v) for u, v, *_ in edges if u != v)
    graph.add_weighted_edges_from((u, v, count) for (u, v), count in events.items())
    return graph


def engineered(graph, before):
    """Return {node: its twelve features}."""
    plain = graph.to_undirected()
    between = nx.betweenness_centrality(graph, normalized=False)
    ranks = [nx.pagerank(graph, weight=name, tol=1e-12, max_iter=999) for name in (None, "weight")]
    clustering = nx.clustering(plain)

    def strength(u, v):
        return sum(graph[a][b]["weight"] for a, b in ((u, v), (v, u)) if graph.has_edge(a, b))

    table = {}
    for node in graph:
        targets, near = set(graph[node]), plain[node]
        new = len(targets - set(before.adj.get(node, ())))
        closed = sum(strength(node, v) * len(nx.common_neighbors(plain, node, v)) for v in near)
        table[node] = [
            graph.in_degree(node),
            len(targets),
            graph.in_degree(node, "weight"),
            graph.out_degree(node, "weight"),
            len(targets & set(graph.pred[node])) / max(len(targets), 1),
            new,
            new / max(len(targets), 1),
            between[node],
            ranks[0][node],
            ranks[1][node],
            clustering[node],
            closed / max(len(near) - 1, 1) / sum(strength(node, v) for v in near),
        ]
    return table


def log_bins(values):
    bins, left, number = {}, sorted(values, key=values.get), 0
    while left:
        top = np.float32(values[left[max(1, len(left) // 2) - 1]])
        bins |= {node: number for node in left if np.float32(values[node]) <= top}
        left, number = [node for node in left if node not in bins], number + 1
    return bins


def refex(graph):
    """Return {feature: {node: value}} for an undirected graph."""
    egos = {node: nx.ego_graph(graph, node) for node in graph}
    newest = {
        "degree": dict(graph.degree),
        "internal_edges": {node: ego.number_of_edges() for node, ego in egos.items()},
        "external_edges": {node: nx.cut_size(graph, ego) for node, ego in egos.items()},
    }
    output, bins, age = {}, {}, {}
    for generation in range(10):
        bins |= {name: log_bins(values) for name, values in newest.items()}
        age |= dict.fromkeys(newest, generation)
        alike = nx.empty_graph(bins)
        for one, other in combinations(bins, 2):
            if all(abs(bins[one][node] - bins[other][node]) <= generation for node in graph):
                alike.add_edge(one, other)
        groups = nx.connected_components(alike)
        kept = [min(group, key=lambda name: (age[name], name)) for group in groups]
        bins = {name: bins[name] for name in kept}
        output |= (survivors := {name: newest[name] for name in kept if name in newest})
        newest = {
            f"{name}_{how.__name__}": {v: how([values[w] for w in graph[v]]) for v in graph}
            for name, values in survivors.items()
            for how in (np.sum, np.mean)
        }
    return output


def objective(X, U, V, M, beta, inactive="zeros"):
    moves = U[:-1] @ M - U[1:]
    if inactive == "masked":
        moves = moves[X[:-1].any(axis=2) & X[1:].any(axis=2)]
    return np.sum((X - U @ V) ** 2) + beta * np.sum(moves**2)


def multiplicative_update(X, U, V, M, beta):
    def ratio(above, below):
        return above / np.where(below == 0, 1e-8, below)

    above, below = X @ V.T, U @ (V @ V.T)
    if beta:
        above[1:] += beta * U[:-1] @ M
        above[:-1] += beta * U[1:] @ M.T
        below[1:] += beta * U[1:]
        below[:-1] += beta * U[:-1] @ (M @ M.T)
    U = U * ratio(above, below)
    weights, early, late = (part.reshape(-1, len(V)) for part in (U, U[:-1], U[1:]))
    V = V * ratio(weights.T @ X.reshape(len(weights), -1), weights.T @ weights @ V)
    return U, V, M * ratio(early.T @ late, early.T @ early @ M)


def best_weights(X, V, M, beta, inactive):
    """Solve for each node's whole path as one non-negative least-squares problem."""
    count, rank = len(X), len(V)
    U = np.zeros((count, X.shape[1], rank))
    for node, path in enumerate(X.swapaxes(0, 1)):
        active = path.any(axis=1)
        moves = np.kron(np.eye(count - 1, count), M.T) - np.kron(
            np.eye(count - 1, count, 1), np.eye(rank)
        )
        if inactive == "masked":
            moves = moves[np.repeat(active[:-1] & active[1:], rank)]
        system = np.vstack([np.kron(np.eye(count), V.T), np.sqrt(beta) * moves])
        free = np.repeat(active | (inactive == "zeros"), rank)
        if free.any():
            solution = np.zeros(count * rank)
            solution[free] = nnls(system[:, free], np.append(path, np.zeros(len(moves))))[0]
            U[:, node] = solution.reshape(count, rank)
    return U


def weights_alone(X, V):
    return np.array([[nnls(V.T, row)[0] for row in snapshot] for snapshot in X])


def fading_means(U, alpha):
    shares = [(1 - alpha) ** np.arange(t, -1, -1) for t in range(len(U))]
    return np.array([np.average(U[: len(own)], axis=0, weights=own) for own in shares])


def smoother(U, horizon, alphas):
    """Return the alpha and the matrix that forecast U best."""
    targets, trials = U[horizon:].reshape(-1, U.shape[2]), []
    for alpha in alphas:
        states = fading_means(U, alpha)[:-horizon].reshape(targets.shape)
        matrix = np.array([nnls(states, column)[0] for column in targets.T]).T
        trials.append((np.linalg.norm(states @ matrix - targets), alpha, matrix))
    return min(trials)[1:]


def drifting(seed, snapshots=10, nodes=40, rank=3, features=7, active=0.7):
    """Features of nodes with lasting habits, noise, and gaps."""
    random = np.random.default_rng(seed)
    habits = random.random((nodes, rank)) ** 3
    U = habits * random.gamma(4, 0.25, (snapshots, nodes, rank))
    X = U @ random.random((rank, features)) ** 3 + 0.03 * random.random(
        (snapshots, nodes, features)
    )
    X *= random.random((snapshots, nodes, 1)) < active
    return X.astype(np.float32).astype(float)
