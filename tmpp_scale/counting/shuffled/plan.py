"""Count replicates of a null model a few at a time, and keep only their running sums."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tmpp_scale.counting.engine import Counting, Settings, partials_of
from tmpp_scale.counting.own_events import write_events
from tmpp_scale.counting.partials import Counted
from tmpp_scale.counting.shuffled.kernels.compare import SUMS, compare
from tmpp_scale.counting.shuffled.null_models import MOST_EDGES, Shuffler
from tmpp_scale.counting.sums import Block, RowIndex, write_counts
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Duration
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Segment

type RunningSums = tuple[ScratchArray, ...]
"""The cells of a block that any replicate has filled, and their sums."""

_EDGES_PER_ROUND, _MOST_PER_ROUND = 1 << 25, 64
_ARRAYS = {
    "null_mean": np.float64,
    "null_sd": np.float64,
    "null_above": np.uint32,
    "null_below": np.uint32,
}


def compare_with_null(
    job: Job,
    edges: Edges,
    settings: Settings,
    null: str,
    replicates: int,
    seed: int,
    block: Duration | None = None,
) -> Store:
    """Return the finished store of a significance test."""
    if len(edges) > MOST_EDGES:
        raise TmppError(f"there are {len(edges):,} edges; a null model takes {MOST_EDGES:,}")
    counting = Counting(job, edges, settings)
    # The local null's blocks follow each delta, unless one length is given for all.
    blocks = (
        [edges.clock.whole_ticks(block)] if block else counting.deltas if null == "local" else [0]
    )
    shufflers = [Shuffler(edges, job.scratch, null, seed, max(ticks, 1)) for ticks in blocks]

    def totals_of(counted: list[list[Counted]]) -> np.ndarray:
        return np.array([counting.add_totals(parts, axis)[0] for axis, parts in enumerate(counted)])

    plan = counting.plan(effort=1 + replicates)
    (counted,) = counting.count_by_delta(plan)
    observed, partials = totals_of(counted), [*map(partials_of, counted)]
    store, (index,) = counting.begin_store("significance", bytes_per_cell=32)
    write_counts(job, store, index, counting.motif_set, partials)
    write_events(job, store, edges)
    store.put("totals", ["delta", "motif"], observed)
    for name, dtype in _ARRAYS.items():
        index.create(store, name, dtype, column=len(counting.motif_set.columns))

    comparison = Comparison(job.scratch, store, index, counting.motif_set, partials, replicates)
    totals = np.zeros(observed.shape, SUMS)
    running: list[list[RunningSums]] = []
    size = min(max(_EDGES_PER_ROUND // max(len(shufflers) * len(edges), 1), 1), _MOST_PER_ROUND)
    for first in range(1, replicates + 1, size):
        batch = range(first, min(first + size, replicates + 1))
        # A replicate has the observed times, and so the same windows.
        made = [shuffler.streams(job, batch) for shuffler in shufflers]
        shuffled = [stream for own, _ in made for stream in own]
        streams = np.arange(len(shuffled)).reshape(len(shufflers), -1).T.tolist()
        pieces = [
            replace(piece, stream=own[piece.axis % len(own)]) for own in streams for piece in plan
        ]
        found = counting.count_by_delta(pieces, shuffled)
        found = [
            [found[own[axis % len(own)]][axis] for axis in range(len(counted))] for own in streams
        ]
        job.release([moved for _, moved in made])
        for counts in map(totals_of, found):
            compare(counts.ravel(), observed.ravel(), totals.ravel(), np.empty(counts.size, bool))
        before = running
        running = index.map(job, "Comparing", partial(comparison.add, batch, found, before))
        job.release(found, before)
    statistics = _statistics(totals, observed, replicates)
    for name, values in statistics.items():
        store.put(f"total_{name}", ["delta", "motif"], values)
    own = {"null": null, "block": block and block.text, "replicates": replicates, "seed": seed}
    pairs = zip(observed.sum(axis=1), statistics["null_mean"].sum(axis=1), strict=True)
    summary = {"instances": "; ".join(f"{a:,}, against {b:,.0f} by chance" for a, b in pairs)}
    if null == "local" and observed.any() and not statistics["null_sd"].any():
        summary["warning"] = "the shuffles changed nothing; give a longer `block`"
    return counting.finish(store, summary, own)


@dataclass(frozen=True)
class Comparison:
    scratch: Scratch
    store: Store
    index: RowIndex
    motif_set: MotifSet
    observed: list[list[Segment]]
    replicates: int

    def add(
        self,
        batch: range,
        counted: list[list[list[Counted]]],
        running: list[list[RunningSums]],
        block: Block,
    ) -> list[RunningSums]:
        """Add a batch [replicate, delta] to a block's sums, and after the last write them."""
        found = []
        for axis, observed in enumerate(self.observed):
            table = block.sum([], self.motif_set)
            truth = block.sum(observed, self.motif_set).ravel()
            sums, used = np.zeros(len(truth), SUMS), np.zeros(len(truth), bool)
            if running:
                cells, values = (array[:] for array in running[block.number][axis])
                sums[cells], used[cells] = values, True
            for replicate in counted:
                counts = block.sum(partials_of(replicate[axis]), self.motif_set, table)
                compare(counts.ravel(), truth, sums, used)
            if batch.stop <= self.replicates:
                cells = np.flatnonzero(used)
                found.append(self.scratch.put_all(cells, sums.take(cells)))
                continue
            cells = np.flatnonzero(used | (truth > 0))
            statistics = _statistics(sums.take(cells), truth[cells], self.replicates)
            for name, values in statistics.items():
                dense = np.zeros(table.shape, values.dtype)
                dense.put(cells, values)
                self.index.write(self.store, name, axis, block, dense)
        return found


def _statistics(sums: np.ndarray, observed: np.ndarray, replicates: int) -> dict[str, np.ndarray]:
    """Add the replicates that had nothing, and return the values of `_ARRAYS`."""
    zeros = replicates - sums["positive"]
    mean = sums["mean"] * (sums["positive"] / replicates)
    squares = sums["squares"] + sums["mean"] * mean * zeros
    below = (replicates - sums["above"] - sums["equal"]) * (observed > 0)
    values = mean, np.sqrt(squares / (replicates - 1)), sums["above"], below
    return dict(zip(_ARRAYS, values, strict=True))
