"""The RegRole paper's synthetic network: cliques, stars and bridges, whose nodes change roles."""

import random
from collections.abc import Iterator
from itertools import combinations, count
from typing import NamedTuple

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.options import whole

ROLES = ("clique", "centre", "leaf", "bridge")
_CLIQUES, _CLIQUE_SIZE, _STARS, _STAR_SIZE, _BRIDGES = 4, 11, 3, 12, 20
USUAL_NODES, _SMALLEST_GROUP, _MOST_ROWS = 100, 3, 2_000_000


class RoleGraph(NamedTuple):
    edges: pl.DataFrame
    """`source`, `target` and `time`, which is the snapshot. Each link goes both ways."""
    roles: pl.DataFrame
    """The truth: `node`, `snapshot` and `role`."""


def draw_role_graph(nodes: int, snapshots: int, change: float, seed: int) -> RoleGraph:
    nodes = whole("`nodes`", nodes, USUAL_NODES // 2, _MOST_ROWS)
    snapshots = whole("the number of snapshots", snapshots, 1, _MOST_ROWS // nodes)
    if not 0 <= change <= 1:
        raise TmppError(f"`change` is a probability, so it cannot be {change}")
    network = _Network(nodes / USUAL_NODES, random.Random(whole("`seed`", seed, 0)))
    edges, roles = [], []
    for snapshot in range(snapshots):
        if snapshot:
            network.change_roles(change)
        links = pl.DataFrame(list(network.links()), ["source", "target"], orient="row")
        both = pl.concat([links, links.select(source="target", target="source")])
        edges.append(both.with_columns(time=pl.lit(snapshot, pl.Int64)))
        truth = {"node": range(len(network.roles)), "snapshot": snapshot, "role": network.roles}
        roles.append(
            pl.DataFrame(truth, {"node": pl.Int64, "snapshot": pl.Int64, "role": pl.String})
        )
    return RoleGraph(pl.concat(edges), pl.concat(roles))


class _Network:
    def __init__(self, scale: float, draw: random.Random) -> None:
        self._draw, numbers = draw, count()

        def groups(usual: int, size: int) -> list[list[int]]:
            sizes = [round(draw.gauss(size, 1)) for _ in range(round(usual * scale))]
            return [[next(numbers) for _ in range(max(_SMALLEST_GROUP, size))] for size in sizes]

        self._cliques = groups(_CLIQUES, _CLIQUE_SIZE)
        self._stars = groups(_STARS, _STAR_SIZE)
        """Each has its centre first."""
        self._group_of = {node: group for group in self._cliques + self._stars for node in group}
        self.roles = ["clique"] * sum(map(len, self._cliques))
        self.roles += [
            "leaf" if place else "centre" for s in self._stars for place in range(len(s))
        ]
        self._bridges = {next(numbers): self._new_ends() for _ in range(round(_BRIDGES * scale))}
        self.roles += ["bridge"] * len(self._bridges)

    def links(self) -> Iterator[tuple[int, int]]:
        for clique in self._cliques:
            yield from combinations(clique, 2)
        for centre, *leaves in self._stars:
            yield from ((centre, leaf) for leaf in leaves)
        for bridge, ends in self._bridges.items():
            yield from ((bridge, end) for end in ends)

    def change_roles(self, chance: float) -> None:
        for node, role in enumerate(self.roles):
            group = self._group_of.get(node)
            needed = role == "centre" or (group is not None and len(group) <= _SMALLEST_GROUP)
            if self._draw.random() < chance and not needed:
                self._move(node, self._draw.choice([other for other in ROLES if other != role]))
        for ends in self._bridges.values():
            for side, role in enumerate(("clique", "centre")):
                if self.roles[ends[side]] != role:
                    ends[side] = self._new_ends()[side]

    def _move(self, node: int, role: str) -> None:
        if self._bridges.pop(node, None) is None:
            self._group_of.pop(node).remove(node)
        self.roles[node] = role
        if role == "bridge":
            self._bridges[node] = self._new_ends()
            return
        group = self._draw.choice(self._cliques if role == "clique" else self._stars)
        self._group_of[node] = group
        if role == "centre":
            self.roles[group[0]] = "leaf"
        group.insert(0 if role == "centre" else len(group), node)

    def _new_ends(self) -> list[int]:
        return [
            self._draw.choice(self._draw.choice(self._cliques)),
            self._draw.choice(self._stars)[0],
        ]
