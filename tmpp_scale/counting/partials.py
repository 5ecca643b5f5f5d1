"""Partial counts on the shelf: what counting a piece leaves, and what the sum collects.

A partial has sorted keys, each `node * groups + group`, with their sparse entries. A group is a
snapshot, and without snapshots there is one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from tmpp_scale.counting.counter import Counter, Tally
from tmpp_scale.counting.kernels.entries import add_entries
from tmpp_scale.counting.plan import Piece
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.cache_lines import Recycler
from tmpp_scale.runtime.shelf import Shelf

_SHARE_OF_MEMORY = 32


@dataclass(frozen=True)
class PieceCounter:
    """The task of the counting stage."""

    edges: Edges
    shelf: Shelf
    budget: Budget
    strict: bool
    snapshots: Snapshots | None
    _recycler: Recycler = field(default_factory=Recycler, kw_only=True)

    def __call__(self, item: tuple[str, Piece]) -> dict[str, Any]:
        """Return the partials' names, each group's column totals, and about how many instances."""
        label, piece = item
        names: list[str] = []
        totals: dict[int, np.ndarray] = {}
        instances, keys, waiting, size = 0.0, 0, [], 0
        for group, tally in self._tallies(piece):
            totals[group] = totals.get(group, 0) + tally.totals
            instances, keys = instances + tally.instances, keys + len(tally.nodes)
            waiting.append((group, tally))
            size += tally.entries.nbytes + tally.nodes.nbytes
            if size > self.budget.task // _SHARE_OF_MEMORY:
                names.append(self._shelve(f"counts.{label}.{len(names)}", waiting))
                waiting, size = [], 0
        if size:
            names.append(self._shelve(f"counts.{label}.{len(names)}", waiting))
        listed = [(group, sums.tolist()) for group, sums in totals.items()]
        return {"partials": names, "keys": keys, "totals": listed, "instances": instances}

    def _tallies(self, piece: Piece) -> Iterator[tuple[int, Tally]]:
        ends, time, core = self._load(piece)
        counter = Counter(
            piece.delta, self.strict, self.budget, self._recycler, piece.share, piece.centres
        )
        for group, start, stop in self._stretches(time, core):
            for tally in counter.count(ends[:stop], time[:stop], start, piece.weight):
                yield group, tally

    def _load(self, piece: Piece) -> tuple[np.ndarray, np.ndarray, int]:
        return piece.load(self.edges, self.shelf)

    def _stretches(self, time: np.ndarray, core: int) -> Iterator[tuple[int, int, int]]:
        """Cut the core where snapshots begin: an instance belongs to that of its last edge."""
        if self.snapshots is None or core == len(time):
            yield 0, core, len(time)
            return
        first, last = self.snapshots.number(time[core]), self.snapshots.number(time[-1])
        ticks = [self.snapshots.start(number) for number in range(first + 1, last + 1)]
        cuts = [core, *np.searchsorted(time, np.array(ticks, np.int64)).tolist(), len(time)]
        for group, (start, stop) in enumerate(pairwise(cuts), first):
            yield group, start, stop

    def _shelve(self, name: str, tallies: list[tuple[int, Tally]]) -> str:
        groups = self.snapshots.count if self.snapshots else 1
        keys = np.concatenate([t.nodes.astype(np.int64) * groups + group for group, t in tallies])
        lengths = np.concatenate([tally.lengths for _, tally in tallies]).astype(np.int64)
        entries = tallies[0][1].entries
        if len(tallies) > 1:
            order = np.argsort(keys, kind="stable")
            keys, stops, lengths = keys[order], np.cumsum(lengths)[order], lengths[order]
            entries = np.concatenate([tally.entries for _, tally in tallies])
            entries = gather_entries(entries, stops, lengths)
        self.shelf.put(f"{name}.keys", keys)
        self.shelf.put(f"{name}.starts", np.concatenate([[0], np.cumsum(lengths)]))
        self.shelf.put(f"{name}.entries", entries)
        return name


def gather_entries(entries: np.ndarray, stops: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join the stretches of the given lengths that end at `stops`."""
    places = np.repeat(stops - np.cumsum(lengths), lengths)
    places += np.arange(len(places))
    return entries.take(places)


def read_partial(
    shelf: Shelf, name: str, low: int, high: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Return a partial's keys from `low` up to `high`, their bounds, and all its entries."""
    found, keys = keys_between(shelf, name, low, high)
    if not len(keys):
        return None
    starts = shelf.get(f"{name}.starts")[found.start : found.stop + 1]
    return keys, starts, shelf.get(f"{name}.entries")


def keys_between(shelf: Shelf, name: str, low: int, high: int) -> tuple[slice, np.ndarray]:
    """Return where a partial has the keys from `low` up to `high`, and those keys."""
    keys = shelf.get(f"{name}.keys")
    found = slice(*np.searchsorted(keys, (low, high)).tolist())
    return found, keys[found]


def add_partials(
    shelf: Shelf,
    names: Iterable[str],
    keys: tuple[int, int],
    row_of_key: Any,
    motif_set: MotifSet,
    table: np.ndarray,
) -> None:
    """Add what the partials hold in a range of keys to the rows that `row_of_key` gives."""
    folding = np.array(motif_set.folding, np.uint8)
    for name in names:
        if found := read_partial(shelf, name, *keys):
            found_keys, starts, entries = found
            add_entries(row_of_key(found_keys), starts, entries, folding, table.view(np.uint64))
