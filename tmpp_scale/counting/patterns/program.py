"""Turn patterns into one tree of operations, so that what they share is searched once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.patterns.kernels import operations as op
from tmpp_scale.counting.patterns.kernels.operations import NONE
from tmpp_scale.motifs.patterns import Pattern


class Lookup(NamedTuple):
    near: int = NONE
    far: int = NONE
    side: int = 0
    layer: int = 0


class _Edge(NamedTuple):
    source: int
    target: int
    layer: int

    def touches(self, node: int) -> bool:
        return node in (self.source, self.target)

    def other(self, node: int) -> int:
        return self.source + self.target - node


class _Operation(NamedTuple):
    """All that two patterns must agree on to share an operation."""

    kind: int
    bound: int
    edge: Lookup
    near_touch: tuple[int, int] = (NONE, 0)
    far_touch: tuple[int, int] = (NONE, 0)
    fan: Lookup = Lookup()
    motif: int = NONE
    columns: tuple[int, ...] = ()


@dataclass
class _Branch:
    needs: list[Lookup]
    """The earlier edges that all patterns through here have, the latest first."""
    children: dict[_Operation, _Branch] = field(default_factory=dict)


@dataclass(frozen=True)
class Program:
    operations: np.ndarray
    roots: np.ndarray
    """Where the trees begin that are searched from each last edge."""
    fans: np.ndarray
    """The fans that are whole patterns, and are swept node by node."""
    leaves: int
    columns: int

    @classmethod
    def counting(
        cls, patterns: Sequence[Pattern], layers: Sequence[str | None], sweep_fans: bool
    ) -> Program:
        """`layers` lists the conditions. Fans can be swept if only delta limits their times."""
        return cls._merge([_Path(pattern, layers, sweep_fans) for pattern in patterns])

    @classmethod
    def listing(cls, pattern: Pattern, layers: Sequence[str | None]) -> Program:
        return cls._merge([_Path(pattern, layers, listing=True)])

    @classmethod
    def _merge(cls, paths: Sequence[_Path]) -> Program:
        top = _Branch([])
        starts = [0, *accumulate(len(path.pattern.columns) for path in paths)]
        for motif, path in enumerate(paths):
            branch = top
            for operation, needs in path.walk(motif, starts[motif]):
                branch = branch.children.setdefault(operation, _Branch(needs))
                branch.needs = [need for need in branch.needs if need in needs]
        rows: list[list[object]] = []
        _flatten(top, NONE, rows)
        table = np.array([tuple(row) for row in rows], op.OPERATION)
        is_leaf, is_root = table["kind"] == op.LEAF, table["parent"] == NONE
        table["leaf"] = np.cumsum(is_leaf) - 1
        is_fan = table["kind"] == op.FAN
        roots, fans = np.flatnonzero(is_root & ~is_fan), np.flatnonzero(is_root & is_fan)
        return cls(table, roots, fans, int(is_leaf.sum()), starts[-1])


def is_swept(pattern: Pattern) -> bool:
    """Whether it is a fan, which takes linear time where only delta limits its instances."""
    first, _ = next(_Path(pattern, pattern.conditions, sweep_fans=True).walk(0, 0))
    return first.kind == op.FAN


def search_order(pattern: Pattern) -> list[int]:
    """A key by which patterns that share operations sort side by side."""
    ends = [node for edge in reversed(pattern.edges) for node in edge]
    variables = list(dict.fromkeys(ends))
    return [variables.index(node) for node in ends]


class _Path:
    """The operations of one pattern."""

    def __init__(
        self,
        pattern: Pattern,
        layers: Sequence[str | None],
        sweep_fans: bool = False,
        listing: bool = False,
    ) -> None:
        self.pattern, self._sweep_fans, self._listing = pattern, sweep_fans, listing
        self._left = [
            _Edge(*edge, layers.index(condition))
            for edge, condition in zip(pattern.edges, pattern.conditions, strict=True)
        ][::-1]
        """The edges that have no operation yet, the latest first."""
        self._bound: list[int] = []
        self._touches: dict[int, tuple[int, int]] = {}
        self._level = 0

    def walk(self, motif: int, column: int) -> Iterator[tuple[_Operation, list[Lookup]]]:
        while True:
            if not self._left:
                operation = _Operation(op.LIST, len(self._bound), Lookup())
            else:
                operation = (self._sweep_fans and self._fan()) or self._step()
            if operation.kind >= op.COUNT:
                break
            yield operation, self._needs()
            self._level += 1
        columns = tuple(column + self.pattern.positions[node - 1] - 1 for node in self._bound)
        yield operation._replace(motif=motif, columns=columns), []

    def _step(self) -> _Operation:
        edge, bound = self._left[0], len(self._bound)
        known = [node for node in self._bound if edge.touches(node)]
        if bound and not known:
            return self._reach()
        del self._left[0]
        if not bound:
            lone_pair = self.pattern.nodes == 2
            kind = op.ANCHOR if self.pattern.directed or lone_pair else op.EITHER_WAY
        elif len(known) == 2:
            kind = op.CLOSE if self._left or self._listing else op.COUNT
        else:
            kind = op.EXTEND if self._left or self._listing else op.LEAF
        near = known[0] if known else edge.source
        ends = near, edge.other(near)
        self._bound += [node for node in ends if node not in known]
        near_touch, far_touch = (self._touches.get(node, (NONE, 0)) for node in ends)
        self._touches |= {node: (self._level, node in self._touches) for node in ends}
        return _Operation(kind, bound, self._lookup(edge, near), near_touch, far_touch)

    def _reach(self) -> _Operation:
        bound = len(self._bound)
        edge, near = next(
            (edge, node)
            for edge in self._left
            for node in self._bound
            if edge.touches(node) and edge.other(node) not in self._bound
        )
        self._bound.append(edge.other(near))
        is_next = edge == next(other for other in self._left if other.touches(near))
        touch = self._touches.get(near, (NONE, 0)) if is_next else (NONE, 0)
        return _Operation(op.REACH, bound, self._lookup(edge, near), touch)

    def _fan(self) -> _Operation | None:
        """Take the three edges left if they go from one node to leaves, the first two alike."""
        if len(self._left) != 3:
            return None
        for centre in self._bound or self._left[0][:2]:
            if not all(edge.touches(centre) for edge in self._left):
                continue
            leaves = [edge.other(centre) for edge in self._left]
            last, middle, first = (self._lookup(edge, centre, whole=True) for edge in self._left)
            if len(set(leaves) - set(self._bound)) == 3 and middle == first:
                bound = self._bound or [centre]
                self._bound, self._left, near = bound + leaves, [], bound.index(centre)
                last, first = last._replace(near=near), first._replace(near=near)
                return _Operation(op.FAN, len(bound), last, fan=first)
        return None

    def _lookup(self, edge: _Edge, near: int, whole: bool = False) -> Lookup:
        """Look for an edge from its end `near`: among all its events, or those with the other."""
        far = edge.other(near)
        return Lookup(
            self._bound.index(near) if near in self._bound else NONE,
            self._bound.index(far) if far in self._bound and not whole else NONE,
            int(self.pattern.directed and near == edge.target),
            edge.layer,
        )

    def _needs(self) -> list[Lookup]:
        needs = []
        for edge in self._left:
            known = [node for node in self._bound if edge.touches(node)]
            if len(known) == 2:
                needs.append(self._lookup(edge, known[0]))
            needs += [self._lookup(edge, node, whole=True) for node in known]
        return needs


def _flatten(branch: _Branch, parent: int, rows: list[list[object]]) -> None:
    elder: list[object] | None = None
    # The search takes a run of counts between bound nodes in one go.
    for operation, child in sorted(branch.children.items(), key=lambda item: item[0].kind):
        if elder:
            elder[1] = len(rows)
        guard, partner = _checks(operation, child.needs)
        kind, bound, edge, near_touch, far_touch, _, motif, columns = operation
        lookups = tuple(edge), tuple(guard), tuple(partner)
        padded = columns + (NONE,) * (op.MOST_NODES - len(columns))
        elder = [kind, NONE, parent, bound, *lookups, near_touch, far_touch, motif, 0, padded]
        rows.append(elder)
        _flatten(child, len(rows) - 1, rows)


def _checks(operation: _Operation, needs: list[Lookup]) -> tuple[Lookup, Lookup]:
    """Choose the needs that rule out most: pairs before whole lists, and new lists before own."""
    if operation.kind not in (op.EXTEND, op.CLOSE):
        return Lookup(), operation.fan
    new = operation.bound
    ranked = sorted(needs, key=lambda need: need.far == NONE)
    own = operation.edge, operation.edge._replace(far=NONE)
    guards = (need for need in ranked if new not in need[:2] and need not in own)
    partners = (need for need in ranked if new in need[:2])
    return next(guards, Lookup()), next(partners, Lookup())
