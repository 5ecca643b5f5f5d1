"""Add up partial counts, a block of nodes at a time, into the arrays of a store."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.counting.partials import add_partials, keys_between
from tmpp_scale.edges.edge_list import Joined
from tmpp_scale.io.stores import Store
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

ROW_CHUNK = 1 << 13
_KEYS_PER_TASK = 1 << 20


@dataclass(frozen=True)
class Sum:
    shelf: Shelf
    store: Store
    motif_set: MotifSet
    partials: list[list[str]]
    """Their names, for each delta."""
    nodes: int
    groups: int

    def write_nodes(self, job: Job) -> None:
        """Write `counts`, with a row for every node."""
        self._create("counts", "node", self.nodes)
        job.stage("Summing", self._sum_nodes, self._blocks(job, self.nodes))

    def write_snapshots(self, job: Job, keys_held: int) -> None:
        """Write `snapshot_counts`, with a row for each node and snapshot that has any."""
        step = max(1, self.nodes * _KEYS_PER_TASK // max(keys_held, _KEYS_PER_TASK))
        firsts = range(0, self.nodes, step)
        lengths = job.stage("Listing rows", partial(self._list_keys, step), firsts)
        keys = Joined(partial(_load_keys, self.shelf), lengths, np.empty(0, np.int64))
        rows = keys.shape[0]
        self._create("snapshot_counts", "row", rows)
        for name in ("row_node", "row_snapshot"):
            self.store.create(name, {"row": rows}, np.int64, (ROW_CHUNK,))
        job.stage("Summing snapshots", partial(self._sum_rows, keys), self._blocks(job, rows))

    def _create(self, name: str, row_dim: str, rows: int) -> None:
        columns = len(self.motif_set.columns)
        dims = {"delta": len(self.partials), row_dim: rows, "column": columns}
        self.store.create(name, dims, np.int64, (1, ROW_CHUNK, columns))

    def _blocks(self, job: Job, rows: int) -> list[tuple[int, int]]:
        """Each block opens every partial, so the more there are, the larger the blocks."""
        fit = job.budget.task // (4 * ROW_CHUNK * 8 * len(self.motif_set.columns))
        size = ROW_CHUNK * max(1, min(fit, max(map(len, self.partials)) // 32))
        return [(start, min(start + size, rows)) for start in range(0, rows, size)]

    def _write(self, name: str, block: tuple[int, int], keys: tuple[int, int], row_of: Any) -> None:
        start, stop = block
        for axis, names in enumerate(self.partials):
            table = np.zeros((stop - start, len(self.motif_set.columns)), np.int64)
            add_partials(self.shelf, names, keys, row_of, self.motif_set, table)
            self.store[name][axis : axis + 1, start:stop] = table[None]

    def _sum_nodes(self, block: tuple[int, int]) -> None:
        start, stop = block
        keys = start * self.groups, stop * self.groups
        self._write("counts", block, keys, lambda keys: keys // self.groups - start)

    def _list_keys(self, step: int, first: int) -> int:
        low, high = first * self.groups, (first + step) * self.groups
        keys, waiting = np.empty(0, np.int64), []
        for name in (name for names in self.partials for name in names):
            waiting.append(keys_between(self.shelf, name, low, high)[1].copy())
            if sum(map(len, waiting)) > max(_KEYS_PER_TASK, len(keys)):
                keys, waiting = _distinct([keys, *waiting]), []
        self.shelf.put(f"rows.{first // step}", keys := _distinct([keys, *waiting]))
        return len(keys)

    def _sum_rows(self, all_keys: Joined, block: tuple[int, int]) -> None:
        rows = slice(*block)
        keys = all_keys[rows]
        self.store["row_node"][rows], self.store["row_snapshot"][rows] = np.divmod(
            keys, self.groups
        )
        self._write("snapshot_counts", block, (keys[0], keys[-1] + 1), keys.searchsorted)


def _distinct(arrays: list[np.ndarray]) -> np.ndarray:
    keys = np.sort(np.concatenate(arrays))
    return keys[np.diff(keys, prepend=-1) > 0]


def _load_keys(shelf: Shelf, part: int, start: int, stop: int) -> np.ndarray:
    return shelf.get(f"rows.{part}")[start:stop]
