"""Add up the drawn windows' partial counts into estimates, errors and evidence.

A first pass writes the estimates. A row's errors depend on what all rows show, so they take a
second pass, over what the first one shelved.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from tmpp_scale.counting import sums as summing
from tmpp_scale.counting.kernels.entries import add_entries
from tmpp_scale.counting.partials import gather_entries, read_partial
from tmpp_scale.counting.sampled import errors
from tmpp_scale.counting.sampled.design import Draw
from tmpp_scale.edges.runs import time_order
from tmpp_scale.runtime.job import Job
from tmpp_scale.tables.counts import ENOUGH_EVIDENCE

_MEMORY_PER_CELL, _MEMORY_PER_KEY, _MEMORY_PER_ENTRY = 80, 160, 16
_CACHED_LINES = 1024
_FEWEST_BLOCKS = 8


@dataclass(frozen=True)
class Estimate(summing.Sum):
    draws: list[Draw]
    windows: list[list[int]]
    """For each partial, its window's place in the draw. Partials are sorted by it."""
    memory: int
    rows_seen: dict[str, np.ndarray] = field(default_factory=dict)
    """By array, for each delta: the rows with any instances, and those with enough evidence."""

    def write_nodes(self, job: Job) -> None:
        super().write_nodes(job)
        self._write_errors(job, "", self.nodes)

    def write_snapshots(self, job: Job, keys_held: int) -> None:
        super().write_snapshots(job, keys_held)
        self._write_errors(job, "snapshot_", self.store["row_node"].shape[0])

    def _create(self, name: str, row_dim: str, rows: int) -> None:
        prefix = name.removesuffix("counts")
        dims, chunks = {"delta": len(self.draws), row_dim: rows}, (1, summing.ROW_CHUNK)
        columns, motifs = len(self.motif_set.columns), len(self.motif_set.motifs)
        create = self.store.create
        create(name, dims | {"column": columns}, np.float64, (*chunks, columns))
        create(f"{prefix}errors", dims | {"column": columns}, np.float32, (*chunks, columns))
        create(f"{prefix}motif_errors", dims | {"motif": motifs}, np.float32, (*chunks, motifs))
        create(f"{prefix}evidence", dims, np.float32, chunks)

    def _blocks(self, job: Job, rows: int) -> list[tuple[int, int]]:
        chunk = summing.ROW_CHUNK
        fit = self.memory // (2 * chunk * _MEMORY_PER_CELL * len(self.motif_set.columns))
        size = chunk * max(1, min(fit, rows // (chunk * _FEWEST_BLOCKS)))
        return [(start, min(start + size, rows)) for start in range(0, rows, size)]

    def _write(self, name: str, block: tuple[int, int], keys: tuple[int, int], row_of: Any) -> None:
        start, stop = block
        motif_set = self.motif_set
        by_motif = np.searchsorted(motif_set.motif_starts, motif_set.folding, "right") - 1
        foldings = np.array([motif_set.folding, by_motif], np.uint8)
        for axis, draw in enumerate(self.draws):
            table = np.zeros((1, stop - start, len(motif_set.columns)))
            pool, parts = np.zeros((2, errors.SIZE_CLASSES)), []
            for batch in self._batches(axis, keys, row_of):
                seen, both, (scatter, own_pool) = _moments(foldings, draw, *batch)
                table[0, seen], pool = both[0].estimates, pool + own_pool
                # Roots, as the square of a count may not fit in 32 bits.
                kept = [
                    np.array([m.estimates, np.sqrt(m.seen_variances)], np.float32) for m in both
                ]
                parts.append([np.array([seen, scatter]), *kept])
            self.store[name][axis : axis + 1, start:stop] = table
            place = f"moments.{name}.{axis}.{start}"
            empty = [
                np.empty((2, 0)),
                *(np.empty((2, 0, f.max() + 1), np.float32) for f in foldings),
            ]
            for suffix, *arrays in zip(("rows", 0, 1), empty, *parts, strict=True):
                self.shelf.put(f"{place}.{suffix}", np.concatenate(arrays, axis=1))
            self.shelf.put(f"{place}.pool", pool)

    def _batches(self, axis: int, keys: tuple[int, int], row_of: Any) -> Iterator[list[np.ndarray]]:
        """Yield the rows, windows, lengths and entries of whole nodes, as many as fit."""
        low, high = keys
        middle = (low // self.groups + -(-high // self.groups)) // 2 * self.groups
        parts, size = [], 0
        for name, window in zip(self.partials[axis], self.windows[axis], strict=True):
            if found := read_partial(self.shelf, name, low, high):
                own_keys, starts, entries = found
                entries = entries[starts[0] : starts[-1]].copy()
                windows = np.full(len(own_keys), window)
                parts.append((row_of(own_keys), windows, np.diff(starts), entries))
                size += len(own_keys) * _MEMORY_PER_KEY + len(entries) * _MEMORY_PER_ENTRY
            if size > self.memory // 2 and low < middle < high:
                del parts
                yield from self._batches(axis, (low, middle), row_of)
                yield from self._batches(axis, (middle, high), row_of)
                return
        if parts:
            yield [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def _write_errors(self, job: Job, prefix: str, rows: int) -> None:
        blocks = self._blocks(job, rows)
        pools = np.zeros((len(self.draws), 2, errors.SIZE_CLASSES))
        for axis, pool in enumerate(pools):
            for start, _ in blocks:
                pool += self.shelf.get(f"moments.{prefix}counts.{axis}.{start}.pool")
        # Sums differ in their last bits with the size of the blocks, which must not show.
        rounded = pools.astype(np.float32).astype(np.float64)
        found = job.stage("Judging errors", partial(self._judge, prefix, rounded), blocks)
        self.rows_seen[prefix] = sum(map(np.array, found), np.zeros((len(self.draws), 2), int))

    def _judge(self, prefix: str, pools: np.ndarray, block: tuple[int, int]) -> list[list[int]]:
        found = []
        for axis, draw in enumerate(self.draws):
            place = f"moments.{prefix}counts.{axis}.{block[0]}"
            target = slice(axis, axis + 1), slice(*block)
            seen, scatter = self.shelf.get(f"{place}.rows")
            # One row of zeros stands for all that were not seen.
            spread = np.full(block[1] - block[0], len(seen))
            spread[seen.astype(np.int64)] = np.arange(len(seen))
            for number, name in enumerate(("errors", "motif_errors")):
                arrays = np.pad(self.shelf.get(f"{place}.{number}"), ((0, 0), (0, 1), (0, 0)))
                estimates, variances = arrays[0], np.square(arrays[1], dtype=np.float64)
                if not number:
                    judged = errors.judge(estimates, np.append(scatter, 0), pools[axis], draw)
                widened = errors.standard_errors(estimates, variances, judged, draw)
                self.store[prefix + name][target] = widened.astype(np.float32)[spread][None]
            evidence = judged[0].astype(np.float32)
            self.store[f"{prefix}evidence"][target] = evidence[spread][None]
            found.append(
                [int(estimates.any(axis=1).sum()), int((evidence[:-1] >= ENOUGH_EVIDENCE).sum())]
            )
        return found


def _moments(
    foldings: np.ndarray,
    draw: Draw,
    rows: np.ndarray,
    windows: np.ndarray,
    lengths: np.ndarray,
    entries: np.ndarray,
) -> tuple[np.ndarray, list[errors.Moments], tuple[np.ndarray, np.ndarray]]:
    """Return the rows that occur, their moments by each folding, and what `study_rows` finds."""
    stops = np.cumsum(lengths)
    if (order := time_order(rows)) is not None:
        rows, windows, lengths, stops = (x.take(order) for x in (rows, windows, lengths, stops))
    # A window may hold a row in several parts, which must be added before they are squared.
    opens_line = (np.diff(rows, prepend=-1) > 0) | (np.diff(windows, prepend=-1) > 0)
    lines, firsts = np.cumsum(opens_line) - 1, np.append(np.flatnonzero(opens_line), len(rows))
    rows, windows = rows[opens_line], windows[opens_line]
    opens_row = np.diff(rows, prepend=-1) > 0
    seen, rows = rows[opens_row], np.cumsum(opens_row) - 1
    both = [errors.Moments.zeros(len(seen), folding.max() + 1) for folding in foldings]
    cuts = np.unique(np.searchsorted(rows, rows[::_CACHED_LINES])).tolist()
    strata, sums = errors.strata_of(draw), np.empty(len(rows))
    cuts.append(len(rows))
    tables = [np.zeros((np.diff(cuts).max(), m.estimates.shape[1]), np.int64) for m in both]
    for start, stop in pairwise(cuts):
        own, parts = slice(start, stop), slice(firsts[start], firsts[stop])
        gathered = gather_entries(entries, stops[parts], lengths[parts])
        bounds = np.concatenate([[0], np.cumsum(lengths[parts])])
        for moments, folding, table in zip(both, foldings, tables, strict=True):
            add_entries(lines[parts] - start, bounds, gathered, folding, table.view(np.uint64))
            sums[own] = moments.fill(table[: stop - start], rows[own], windows[own], strata)
    weights = draw.weights[draw.strata][windows]
    return seen, both, errors.study_rows(rows, weights, sums, len(seen))
