"""Count a pattern by trying every sequence of edges. It uses nothing from the package."""

from collections import Counter


def instances(edges, pattern, delta, ties="strict", directed=True, max_gap=None, consecutive=False):
    """Yield each instance once: the places of its edges in time order, and its node by name.

    An edge is (source, target, time, ...). The pattern is a list of (source, target, test), where
    the test takes an edge or is None.
    """
    order = sorted((n for n, e in enumerate(edges) if e[0] != e[1]), key=lambda n: edges[n][2])
    turn = {n: edges[n][2] if ties == "strict" else rank for rank, n in enumerate(order)}

    def grow(chosen, nodes):
        if len(chosen) == len(pattern):
            yield chosen, nodes
            return
        source, target, test = pattern[len(chosen)]
        for n in order:
            edge = edges[n]
            if chosen and (turn[n] <= turn[chosen[-1]] or edge[2] - edges[chosen[0]][2] > delta):
                continue
            if chosen and max_gap is not None and edge[2] - edges[chosen[-1]][2] > max_gap:
                continue
            if test and not test(edge):
                continue
            for u, v in [edge[:2]] if directed else [edge[:2], edge[1::-1]]:
                wider = {source: u, target: v} | nodes
                if (wider[source], wider[target]) == (u, v) and len({*wider.values()}) == len(
                    wider
                ):
                    yield from grow((*chosen, n), wider)

    def interrupted(chosen, node):
        own = [turn[n] for n in chosen if node in edges[n][:2]]
        return any(
            own[0] < turn[n] < own[-1] for n in order if n not in chosen and node in edges[n][:2]
        )

    seen = set()
    for chosen, nodes in grow((), {}):
        if chosen not in seen:
            seen.add(chosen)
            if not (consecutive and any(interrupted(chosen, node) for node in nodes.values())):
                yield chosen, nodes


def count(edges, name, pattern, delta, group=None, **rules):
    """Return {(node, column): count}, or with `group` of a last edge {(node, group, column): …}.

    The pattern's nodes are its positions, from 1.
    """
    counts = Counter()
    for chosen, nodes in instances(edges, pattern, delta, **rules):
        symmetric = len(nodes) == 2 and not rules.get("directed", True)
        key = () if group is None else (group(chosen[-1]),)
        for position, node in nodes.items():
            counts[node, *key, f"{name}_{1 if symmetric else position}"] += 1
    return counts
