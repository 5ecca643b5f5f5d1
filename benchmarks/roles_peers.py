"""What a user would run without this package."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tests import naive_roles as naive
from tmpp_scale.node_features.engineered import NAMES

# GraphRole needs pandas 1, and so NumPy 1: it runs in an environment of its own.
GRAPHROLE = """
import json, sys, time, networkx, graphrole
graph = networkx.read_edgelist(sys.argv[1], nodetype=int, data=[("time", int)])
start = time.perf_counter()
table = graphrole.RecursiveFeatureExtractor(graph).extract_features()
seconds = time.perf_counter() - start
table.columns = [name.replace("(", "_").replace(")", "") for name in table.columns]
print(json.dumps({"seconds": seconds, "features": table.sort_index().to_dict("list")}))
"""


def dense_updates(X: np.ndarray, rank: int, updates: int) -> float:
    """Lee and Seung's updates, which are the paper's at beta 0. Returns the objective."""
    random = np.random.default_rng(0)
    U, V = random.random((len(X), rank)), random.random((rank, X.shape[1]))
    for _ in range(updates):
        U *= (X @ V.T) / np.maximum(U @ (V @ V.T), 1e-100)
        V *= (U.T @ X) / np.maximum(U.T @ U @ V, 1e-100)
    return float(np.sum((X - U @ V) ** 2))


def networkx_features(edges: pl.DataFrame, every: int) -> pl.DataFrame:
    rows, before = [], naive.digraph([])
    for number, own in _snapshots(edges, every):
        graph = naive.digraph(own.rows())
        found = naive.engineered(graph, before)
        rows, before = rows + [(node, number, *values) for node, values in found.items()], graph
    return pl.DataFrame(rows, ["node", "snapshot", *NAMES], orient="row", infer_schema_length=None)


def igraph_features(edges: pl.DataFrame, every: int) -> pl.DataFrame:
    import igraph

    frames, before = [], edges[:0, :2]
    for number, own in _snapshots(edges, every):
        pairs = own.group_by("source", "target").len()
        nodes, ends = np.unique(pairs[:, :2].to_numpy(), return_inverse=True)
        graph = igraph.Graph(len(nodes), ends, True, edge_attrs={"weight": pairs["len"].to_list()})
        plain = graph.as_undirected(combine_edges="sum")
        fresh = pairs.join(before, ["source", "target"], "anti")["source"].to_numpy()
        new = np.bincount(np.searchsorted(nodes, fresh), minlength=len(nodes))
        targets = np.maximum(graph.outdegree(), 1)
        columns = (
            graph.indegree(),
            graph.outdegree(),
            graph.strength(mode="in", weights="weight"),
            graph.strength(mode="out", weights="weight"),
            np.bincount(ends[:, 0], graph.is_mutual(), len(nodes)) / targets,
            new,
            new / targets,
            graph.betweenness(),
            graph.pagerank(),
            graph.pagerank(weights="weight"),
            plain.transitivity_local_undirected(mode="zero"),
            plain.transitivity_local_undirected(mode="zero", weights="weight"),
        )
        values = dict(zip(NAMES, np.array(columns, float), strict=True))
        frames.append(pl.DataFrame({"node": nodes, "snapshot": number, **values}))
        before = pairs[:, :2]
    return pl.concat(frames)


def _snapshots(edges: pl.DataFrame, every: int) -> Iterator[tuple[int, pl.DataFrame]]:
    edges, time = edges.filter(pl.col("source") != pl.col("target")), pl.col("time")
    numbered = edges.sort("time").with_columns(((time - time.min()) // every).cast(int))
    for (number,), own in numbered.group_by("time", maintain_order=True):
        yield number, own
