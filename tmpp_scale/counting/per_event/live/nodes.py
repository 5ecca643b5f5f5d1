"""Give numbers to the ids of a stream, and take them back from nodes that have gone quiet."""

import re
from itertools import repeat
from unicodedata import normalize
from uuid import UUID

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.options import ReadOptions

_STRANGERS = 2
"""The first numbers are never given out. They stand for the unknown ends of a peek."""
_FEWEST_FREE = 1 << 12
_CASELESS = re.compile(ids.CASELESS.replace("(?i-u)", "(?ia)"))
_ROLES = ("source", "target")


class NodeNumbers:
    """Ids are kept as text, so 7 and "7" are one node, as they are across files."""

    def __init__(self, options: ReadOptions) -> None:
        missing = options.get("missing")
        self._prefixes = ids.SIDES if options.get("bipartite") else ("", "")
        self.known: dict[str, int] = {}
        self.names = np.full(_STRANGERS, "", object)
        self.free: list[int] = []
        self._missing = frozenset(["", *(ids.ALWAYS_MISSING if missing is None else missing)])

    def name(self, node: object, end: int) -> str:
        """Return the text that stands for a source (0) or a target (1), as `ids.identity` does."""
        if type(node) is int or isinstance(node, np.integer):
            name = str(node)
        elif isinstance(node, float) and node.is_integer() and abs(node) <= 2**53:
            name = str(int(node))
        else:
            name = str(node) if isinstance(node, str) else _as_text(node, _ROLES[end])
            if not name.isascii():
                name = normalize("NFC", name).replace("\u00a0", " ")
            if not name.islower() and _CASELESS.fullmatch(name):
                name = name.lower()
        if name in self._missing:
            raise TmppError(f"the {_ROLES[end]} {node!r} stands for a missing id")
        return self._prefixes[end] + name

    def number(self, name: str) -> int:
        """A new name takes one of the `free` numbers."""
        if (number := self.known.get(name)) is None:
            number = self.known[name] = self.free.pop()
            self.names[number] = name
        return number

    def numbers(self, names: np.ndarray) -> np.ndarray:
        """Like `number`, for an array of distinct names."""
        numbers = np.fromiter(map(self.known.get, names.tolist(), repeat(0)), np.uint32, len(names))
        if count := len(new := np.flatnonzero(numbers == 0)):
            numbers[new] = taken = self.free[-count:]
            del self.free[-count:]
            self.names[numbers[new]] = names[new]
            self.known.update(zip(names[new].tolist(), taken, strict=True))
        return numbers

    def reclaim(self, active: np.ndarray, wanted: int) -> int:
        """Free the numbers that are not active, add more if they are few, and say how many."""
        kept = np.flatnonzero(active)
        self.known = dict(zip(self.names[kept].tolist(), kept.tolist(), strict=True))
        # With as many free as in use, the next sweep is far enough off to pay for itself.
        size = _STRANGERS + len(kept) + max(len(kept), _FEWEST_FREE) + wanted
        added = max(size - len(active), 0)
        names = np.full(len(active) + added, "", object)
        names[kept] = self.names[kept]
        free = np.concatenate([~active, np.ones(added, bool)])
        self.names, self.free = names, np.flatnonzero(free)[: _STRANGERS - 1 : -1].tolist()
        return added


def _as_text(node: object, role: str) -> str:
    if isinstance(node, UUID):
        return str(node)
    return ids.as_ids(pl.Series(role, [node]), lambda _: "the event").cast(pl.String).item() or ""
