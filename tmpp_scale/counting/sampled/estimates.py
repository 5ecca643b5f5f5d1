"""Add up the drawn windows' partial counts into estimates, errors and evidence.

A first pass writes the estimates. A row's errors depend on what all rows show, so they take a
second pass, over what the first one left in scratch.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.entries import add_entries
from tmpp_scale.counting.sampled import errors
from tmpp_scale.counting.sampled.design import Draw
from tmpp_scale.counting.sums import Block, RowIndex
from tmpp_scale.io.stores import Store
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.arrays import stable_order, take_stretches
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Segment, gather
from tmpp_scale.tables.counts import ENOUGH_EVIDENCE

_MEMORY_PER_CELL, _MEMORY_PER_KEY, _MEMORY_PER_ENTRY = 80, 160, 16
_CACHED_LINES = 1024
_FEWEST_BLOCKS = 8


class _Seen(NamedTuple):
    """What the first pass learns of a block at one delta, about the rows that have any counts."""

    pool: np.ndarray
    """The missed clumps by size, then the sums of the roots in `by_column` and in `by_motif`."""
    by_row: ScratchArray
    """[3, row]: its place in the block, its scatter, and its missed clumps."""
    by_column: ScratchArray
    """[2, row, column]: the estimates, and the roots of their variances."""
    by_motif: ScratchArray


@dataclass(frozen=True)
class Estimates:
    store: Store
    index: RowIndex
    motif_set: MotifSet
    estimated: np.ndarray
    """For each motif, whether it rests on the sample."""
    draws: list[Draw]
    partials: list[list[list[Segment]]]
    """For each delta, those of each window in the order of the draw."""
    scratch: Scratch
    memory: int

    def write(self, job: Job) -> np.ndarray:
        """Return, for each delta, the rows with any instances and those with enough evidence."""
        index, columns, motifs = self.index, len(self.motif_set.columns), len(self.motif_set.motifs)
        index.create(self.store, "counts", np.float64, column=columns)
        index.create(self.store, "errors", np.float32, column=columns)
        index.create(self.store, "motif_errors", np.float32, motif=motifs)
        index.create(self.store, "evidence", np.float32)
        fit = self.memory // (2 * index.chunk * _MEMORY_PER_CELL * columns)
        chunks = max(1, min(fit, len(index) // (index.chunk * _FEWEST_BLOCKS)))
        seen = index.map(job, "Summing", self._estimate, chunks)
        pools = np.zeros((len(self.draws), errors.SIZE_CLASSES + columns + motifs))
        for block in seen:
            pools += [own.pool for own in block]
        # Sums differ in their last bits with the size of the blocks, which must not show.
        rounded = pools.astype(np.float32).astype(np.float64)
        found = index.map(job, "Judging errors", partial(self._judge, seen, rounded), chunks)
        job.release(seen)
        return sum(found, np.zeros((len(self.draws), 2), int))

    def _estimate(self, block: Block) -> list[_Seen]:
        motif_set, found = self.motif_set, []
        by_motif = np.searchsorted(motif_set.motif_starts, motif_set.folding, "right") - 1
        foldings = np.array([motif_set.folding, by_motif], np.uint16)
        for axis, draw in enumerate(self.draws):
            table = np.zeros((len(block), len(motif_set.columns)))
            pool = np.zeros(errors.SIZE_CLASSES)
            parts = [[np.empty((3, 0)), *(np.empty((2, 0, f.max() + 1), "f4") for f in foldings)]]
            for batch in self._batches(axis, block, block.low, block.high):
                seen, both, (scatter, missed, own_pool) = _moments(foldings, draw, *batch)
                table[seen], pool = both[0].estimates, pool + own_pool
                # Roots, as the square of a count may not fit in 32 bits.
                kept = [np.array([m.estimates, np.sqrt(m.variances)], "f4") for m in both]
                parts.append([np.array([seen, scatter, missed]), *kept])
            self.index.write(self.store, "counts", axis, block, table)
            joined = [np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)]
            spreads = [roots.sum(axis=0, dtype=np.float64) for _, roots in joined[1:]]
            found.append(_Seen(np.concatenate([pool, *spreads]), *self.scratch.put_all(*joined)))
        return found

    def _batches(self, axis: int, block: Block, low: int, high: int) -> Iterator[list[np.ndarray]]:
        """Yield the rows, windows, lengths and entries of whole nodes, as many as fit."""
        groups = self.index.groups
        middle = (low // groups + -(-high // groups)) // 2 * groups
        parts, size = [], 0
        for window, partials in enumerate(self.partials[axis]):
            for keys, (entries,), lengths in gather(partials, low, high):
                parts.append((block.row_of(keys), np.full(len(keys), window), lengths, entries))
                size += len(keys) * _MEMORY_PER_KEY + len(entries) * _MEMORY_PER_ENTRY
            if size > self.memory // 2 and low < middle < high:
                del parts
                yield from self._batches(axis, block, low, middle)
                yield from self._batches(axis, block, middle, high)
                return
        if parts:
            yield [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]

    def _judge(self, seen: list[list[_Seen]], pools: np.ndarray, block: Block) -> np.ndarray:
        found, widths = [], [len(pattern.columns) for pattern in self.motif_set.patterns]
        for axis, (draw, own) in enumerate(zip(self.draws, seen[block.number], strict=True)):
            pool, by_column, by_motif = np.split(
                pools[axis], np.cumsum([errors.SIZE_CLASSES, sum(widths)])
            )
            # One row of zeros stands for all that were not seen.
            rows, scatter, missed = np.pad(own.by_row[:], ((0, 0), (0, 1)))
            places = np.full(len(block), len(rows) - 1)
            places[rows[:-1].astype(np.int64)] = np.arange(len(rows) - 1)
            doubt = errors.Doubt.of(scatter, missed, pool, draw)
            for name, kept, spreads, estimated in (
                ("errors", own.by_column, by_column, np.repeat(self.estimated, widths)),
                ("motif_errors", own.by_motif, by_motif, self.estimated),
            ):
                estimates, roots = np.pad(kept[:], ((0, 0), (0, 1), (0, 0)))
                if name == "errors":
                    evidence = doubt.evidence(estimates, draw).astype(np.float32)
                    enough = (evidence[:-1] >= ENOUGH_EVIDENCE).sum()
                    found.append([estimates.any(axis=1).sum(), enough])
                estimates *= estimated
                moments = errors.Moments(estimates, np.square(roots, dtype=np.float64))
                widened = doubt.standard_errors(moments, spreads, draw).astype(np.float32)
                widened *= estimated
                self.index.write(self.store, name, axis, block, widened[places])
            self.index.write(self.store, "evidence", axis, block, evidence[places])
        return np.array(found)


def _moments(
    foldings: np.ndarray,
    draw: Draw,
    rows: np.ndarray,
    windows: np.ndarray,
    lengths: np.ndarray,
    entries: np.ndarray,
) -> tuple[np.ndarray, list[errors.Moments], tuple[np.ndarray, ...]]:
    """Return the rows that occur, their moments by each folding, and a study of their clumps."""
    stops = np.cumsum(lengths)
    if (order := stable_order(rows)) is not None:
        rows, windows, lengths, stops = (x.take(order) for x in (rows, windows, lengths, stops))
    # A window may hold a row in several parts, which must be added before they are squared.
    opens_line = (np.diff(rows, prepend=-1) > 0) | (np.diff(windows, prepend=-1) > 0)
    lines, firsts = np.cumsum(opens_line) - 1, np.append(np.flatnonzero(opens_line), len(rows))
    rows, windows = rows[opens_line], windows[opens_line]
    opens_row = np.diff(rows, prepend=-1) > 0
    seen, rows = rows[opens_row], np.cumsum(opens_row) - 1
    both = [errors.Moments.zeros(len(seen), folding.max() + 1) for folding in foldings]
    cuts = np.unique(np.searchsorted(rows, rows[::_CACHED_LINES])).tolist()
    strata, line_sums = errors.strata_of(draw), np.empty(len(rows))
    cuts.append(len(rows))
    tables = [np.zeros((np.diff(cuts).max(), m.estimates.shape[1]), np.int64) for m in both]
    for start, stop in pairwise(cuts):
        own, parts = slice(start, stop), slice(firsts[start], firsts[stop])
        gathered = take_stretches(entries, stops[parts], lengths[parts])
        for moments, folding, table in zip(both, foldings, tables, strict=True):
            add_entries(lines[parts] - start, lengths[parts], gathered, folding, table)
            line_sums[own] = moments.fill(table[: stop - start], rows[own], windows[own], strata)
    weights = draw.weights[draw.strata][windows]
    return seen, both, errors.study_clumps(rows, weights, line_sums, len(seen))
