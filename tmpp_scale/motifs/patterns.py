"""A motif written as its edges in time order: `a>b[amount > 9000] b>c c>a`."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_lowercase

from tmpp_scale.errors import TmppError

type Edge = tuple[int, int]

FEWEST_EDGES, MOST_EDGES = 2, 8

_NODE = re.compile(r"\s*(\w+)")
_ARROW = re.compile(r"\s*-?>")
_CONDITION = re.compile(r"""\s*\[((?:'[^']*'|"[^"]*"|\[[^\]]*\]|[^\]\['"])*)\]""")
_SEPARATOR = re.compile(r"[\s,]*")


@dataclass(frozen=True)
class Pattern:
    name: str
    edges: tuple[Edge, ...]
    """In time order, between nodes that are numbered from 1."""
    conditions: tuple[str | None, ...]
    """What the row of each edge must meet."""
    directed: bool = True

    @classmethod
    def plain(cls, name: str, edges: tuple[Edge, ...], directed: bool = True) -> Pattern:
        return cls(name, edges, (None,) * len(edges), directed)

    @classmethod
    def parse(cls, name: str, text: str) -> Pattern:
        """Read a pattern. Its nodes are numbered in the order in which they first appear."""
        return _Parser(name, text).pattern()

    @cached_property
    def nodes(self) -> int:
        return max(map(max, self.edges))

    @cached_property
    def positions(self) -> tuple[int, ...]:
        """Each node's position.

        The order in time tells all edges apart, so a symmetry can only swap the ends of every
        edge at once: those of a lone pair without direction.
        """
        if not self.directed and self.nodes == 2:
            return (1, 1)
        return tuple(range(1, self.nodes + 1))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{position}" for position in dict.fromkeys(self.positions))

    @property
    def text(self) -> str:
        """The pattern as it is written, with a for node 1, b for node 2 and so on."""
        return " ".join(
            f"{letter(source)}>{letter(target)}" + (f"[{condition}]" if condition else "")
            for (source, target), condition in zip(self.edges, self.conditions, strict=True)
        )

    @property
    def shape(self) -> frozenset[tuple[int, ...]]:
        """What two patterns share if, conditions apart, they have the same instances."""
        return frozenset(
            tuple(
                edge.index(node) if self.directed and node in edge else -(node not in edge)
                for edge in self.edges
            )
            for node in range(1, self.nodes + 1)
        )

    def undirected(self) -> Pattern:
        return replace(self, directed=False)


def letter(node: int) -> str:
    return ascii_lowercase[node - 1]


class _Parser:
    def __init__(self, name: str, text: str) -> None:
        self._name, self._text, self._at = name, text, 0
        self._numbers: dict[str, int] = {}

    def pattern(self) -> Pattern:
        edges: list[Edge] = []
        conditions, places = [], []
        self._take(_SEPARATOR)
        while self._at < len(self._text):
            if len(edges) == MOST_EDGES:
                raise self._error(f"a pattern has at most {MOST_EDGES} edges")
            places.append(self._at)
            edges.append(self._edge())
            conditions.append(self._condition())
            self._take(_SEPARATOR)
        if len(edges) < FEWEST_EDGES:
            raise self._error(f"a pattern has at least {FEWEST_EDGES} edges, as a>b b>c")
        if (apart := _first_apart(edges)) is not None:
            reason = "a pattern must be connected, and no path joins this edge to the first"
            raise self._error(reason, places[apart])
        return Pattern(self._name, tuple(edges), tuple(conditions))

    def _edge(self) -> Edge:
        start, source = self._at, self._node()
        if not self._take(_ARROW):
            raise self._error("expected >; write each edge as source>target")
        if (target := self._node()) == source:
            raise self._error("an edge must join two nodes, as self-loops are not counted", start)
        if _ARROW.match(self._text, self._at):
            raise self._error("write each edge by itself, as a>b b>c")
        return source, target

    def _node(self) -> int:
        if not (found := self._take(_NODE)):
            raise self._error("expected the name of a node, as a or payer")
        return self._numbers.setdefault(found[1], len(self._numbers) + 1)

    def _condition(self) -> str | None:
        start = self._at
        if not self._text[start:].lstrip().startswith("["):
            return None
        if not (found := self._take(_CONDITION)):
            raise self._error("this condition has no closing ], or a quote in it is not closed")
        if not found[1].strip():
            raise self._error("this condition is empty", start)
        return found[1].strip()

    def _take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        if found := token.match(self._text, self._at):
            self._at = found.end()
        return found

    def _error(self, reason: str, at: int | None = None) -> TmppError:
        rest = self._text[self._at if at is None else at :].lstrip()
        line, margin = re.sub(r"\s", " ", self._text), " " * (len(self._text) - len(rest))
        return TmppError(f"in the motif {self._name}: {reason}\n  {line}\n  {margin}^")


def _first_apart(edges: list[Edge]) -> int | None:
    reached = set(edges[0])
    for _ in edges:
        reached.update(*(edge for edge in edges if reached.intersection(edge)))
    return next((place for place, edge in enumerate(edges) if edge[0] not in reached), None)
