"""Count replicates of a null model a few at a time, and keep only their running sums."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tmpp_scale.counting import sums as summing
from tmpp_scale.counting.engine import Counted, Counting, Settings, by_axis
from tmpp_scale.counting.partials import add_partials
from tmpp_scale.counting.plan import Piece, plan_exact, split_windows
from tmpp_scale.counting.shuffled.kernels.compare import SUMS, compare
from tmpp_scale.counting.shuffled.null_models import MOST_EDGES, Shuffler
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.windows import Window
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.motifs.grid import MotifSet
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

_EDGES_PER_ROUND, _MOST_PER_ROUND = 1 << 25, 64
_ARRAYS = {
    "null_mean": np.float64,
    "null_sd": np.float64,
    "null_above": np.uint32,
    "null_below": np.uint32,
}


def compare_with_null(
    job: Job, edges: Edges, settings: Settings, null: str, replicates: int, seed: int
) -> Store:
    """Return the finished store of a significance test."""
    if len(edges) > MOST_EDGES:
        raise TmppError(f"there are {len(edges):,} edges; a null model takes {MOST_EDGES:,}")
    shuffler = Shuffler(edges, job.shelf, null, seed)
    counting = Counting(job, shuffler.chain(replicates), settings)
    axes = range(len(counting.deltas))
    plan = plan_exact(job, edges, counting.deltas)
    counted = by_axis(counting.count(plan, "observed."), axes)
    observed = np.array([counting.add_totals(parts)[0] for parts in counted])
    store = counting.new_store("significance", bytes_per_cell=32)
    counting.write_sum(store, counted)
    store.put("totals", ["delta", "motif"], observed)

    comparison = Comparison(job.shelf, store, settings.motif_set, replicates)
    comparison.create(len(axes), edges.nodes)
    starts = range(0, edges.nodes, summing.ROW_CHUNK)
    names = [_names(parts) for parts in counted]
    totals = np.zeros(observed.shape, SUMS)
    size = min(max(_EDGES_PER_ROUND // max(len(edges), 1), 1), _MOST_PER_ROUND)
    for first in range(1, replicates + 1, size):
        batch = range(first, min(first + size, replicates + 1))
        shuffler.make(job, batch)
        pieces = [piece for n in batch for piece in _moved(counting, plan, n, n * len(edges))]
        slots = by_axis(counting.count(pieces, f"{first}."), range(batch.stop * len(axes)))
        found = [slots[n * len(axes) : (n + 1) * len(axes)] for n in batch]
        for replicate, by_delta in zip(batch, found, strict=True):
            job.shelf.drop(f"null.{replicate}.")
            counts = np.array([counting.add_totals(parts)[0] for parts in by_delta])
            compare(counts.ravel(), observed.ravel(), totals.ravel(), np.empty(counts.size, bool))
        partials = [[_names(by_delta[axis]) for by_delta in found] for axis in axes]
        job.stage("Comparing", partial(comparison.add, batch, names, partials), starts)
        job.shelf.drop(f"counts.{first}.")
        job.shelf.drop(f"sums.{first}.")
    statistics = _statistics(totals, observed, replicates)
    for name, values in statistics.items():
        store.put(f"total_{name}", ["delta", "motif"], values)
    own = {"null": null, "replicates": replicates, "seed": seed}
    pairs = zip(observed.sum(axis=1), statistics["null_mean"].sum(axis=1), strict=True)
    summary = {"instances": "; ".join(f"{a:,}, against {b:,.0f} by chance" for a, b in pairs)}
    return counting.finish(store, summary, own)


@dataclass(frozen=True)
class Comparison:
    """The nodes' running sums lie on the shelf, under the number of the next replicate."""

    shelf: Shelf
    store: Store
    motif_set: MotifSet
    replicates: int

    def create(self, deltas: int, nodes: int) -> None:
        dims = {"delta": deltas, "node": nodes, "column": len(self.motif_set.columns)}
        for name, dtype in _ARRAYS.items():
            self.store.create(name, dims, dtype, (1, summing.ROW_CHUNK, dims["column"]))

    def add(
        self, batch: range, observed: list[list[str]], partials: list[list[list[str]]], start: int
    ) -> None:
        """Add a batch [delta, replicate] to a chunk of nodes, and after the last write it."""
        stop = min(start + summing.ROW_CHUNK, self.store["node"].shape[0])
        shape = stop - start, len(self.motif_set.columns)

        def add_counts(names: list[str], table: np.ndarray) -> np.ndarray:
            add_partials(
                self.shelf, names, (start, stop), lambda k: k - start, self.motif_set, table
            )
            return table.ravel()

        for axis, replicates in enumerate(partials):
            truth, table = add_counts(observed[axis], np.zeros(shape, int)), np.zeros(shape, int)
            sums, used = np.zeros(len(truth), SUMS), np.zeros(len(truth), bool)
            if batch.start > 1:
                name = f"sums.{batch.start}.{axis}.{start}"
                cells = self.shelf.get(f"{name}.cells")
                sums[cells], used[cells] = self.shelf.get(name), True
            for names in replicates:
                compare(add_counts(names, table), truth, sums, used)
            if batch.stop <= self.replicates:
                name, cells = f"sums.{batch.stop}.{axis}.{start}", np.flatnonzero(used)
                self.shelf.put(f"{name}.cells", cells)
                self.shelf.put(name, sums.take(cells))
                continue
            cells = np.flatnonzero(used | (truth > 0))
            for name, values in _statistics(
                sums.take(cells), truth[cells], self.replicates
            ).items():
                dense = np.zeros((1, *shape), values.dtype)
                dense.put(cells, values)
                self.store[name][axis : axis + 1, start:stop] = dense


def _moved(counting: Counting, plan: list[Piece], replicate: int, offset: int) -> list[Piece]:
    """A replicate has the observed times and so the same windows, further along the chain."""
    pieces = []
    for axis, delta in enumerate(counting.deltas):
        own = dict.fromkeys(piece.window for piece in plan if piece.axis == axis)
        windows = [Window(*(position + offset for position in window)) for window in own]
        slot = replicate * len(counting.deltas) + axis
        pieces += split_windows(counting.job, counting.edges, windows, delta, slot)
    return pieces


def _names(counted: list[Counted]) -> list[str]:
    return [name for part in counted for name in part.partials]


def _statistics(sums: np.ndarray, observed: np.ndarray, replicates: int) -> dict[str, np.ndarray]:
    """Add the replicates that had nothing, and return the values of `_ARRAYS`."""
    zeros = replicates - sums["positive"]
    mean = sums["mean"] * (sums["positive"] / replicates)
    squares = sums["squares"] + sums["mean"] * mean * zeros
    below = (replicates - sums["above"] - sums["equal"]) * (observed > 0)
    values = mean, np.sqrt(squares / (replicates - 1)), sums["above"], below
    return dict(zip(_ARRAYS, values, strict=True))
