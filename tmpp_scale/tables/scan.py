"""Go through a table of any size: in parallel, within a budget, and always in the same spans."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from tmpp_scale.edges.lookup import node_ids
from tmpp_scale.errors import TmppError
from tmpp_scale.options import RunOptions, split_options
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.tables.counts import BLOCK_ROWS, CountTable, Rows

MOST_SPANS = 32
_BLAS = ThreadpoolController().select(user_api="blas")


class TooFewRows(TmppError):
    """A lower `min_count` might give enough."""


@dataclass(frozen=True)
class Reader:
    """Runs tasks over a table. No result depends on the number of workers or on the budget."""

    table: CountTable
    job: Job

    def map[Result](self, label: str, task: Callable[[Iterator[Rows]], Result]) -> list[Result]:
        """Call `task` on the blocks of each span of rows, and return the results in order."""
        starts = range(0, max(self.table.stored_rows, 1), BLOCK_ROWS)
        size = -(-len(starts) // MOST_SPANS)
        spans = [starts[first : first + size] for first in range(0, len(starts), size)]
        return self.job.map(label, partial(_on_span, self.table, task), spans)

    def sample(self, size: int, all_up_to: int = 0) -> tuple[int, Rows]:
        """Count the rows, and draw `size` of them, or all if there are at most `all_up_to`."""
        total, drawn = self._draw(1.2 * max(size, all_up_to) / max(self.table.stored_rows, 1))
        if not total:
            raise no_rows(self.table)
        wanted = total if total <= all_up_to else min(size, total)
        if len(drawn.nodes) < wanted:
            _, drawn = self._draw(1.2 * wanted / total)
        return total, take(drawn, np.sort(np.argsort(_lots(drawn))[:wanted]))

    def _draw(self, rate: float) -> tuple[int, Rows]:
        counts, drawn = zip(*self.map("Reading profiles", partial(_draw, rate)), strict=True)
        return sum(counts), join(drawn)


@contextmanager
def reading(table: CountTable, options: RunOptions) -> Iterator[Reader]:
    table.axis  # noqa: B018 - refuses several deltas before any work
    read_options, run_options = split_options(options)
    if read_options:
        raise TypeError(f"unexpected keyword argument {min(read_options)!r}")
    # The tasks are the threads; BLAS must not start more.
    with start_job(None, run_options) as job, _BLAS.limit(limits=1):
        if table.path is not None:
            job.scheduler.check_shared(table.path)
        yield Reader(table, job)


def reserve(budget: Budget, size: float, reason: str) -> None:
    """Refuse work between passes that needs more than the shares of all threads."""
    if size / budget.threads > budget.task:
        raise budget.too_small(size / budget.threads, reason)


def no_rows(table: CountTable) -> TmppError:
    """Say why a table is empty."""
    if table.estimated:
        return TooFewRows(
            "no node has enough instances and evidence in this sample; count with a larger"
            " --sample, or lower --min-count or --min-evidence"
        )
    if not table.store.attrs["input"]["edges"] or (
        "totals" in table.store and not table.store["totals"][table.axis].any()
    ):
        return TmppError(
            f"there are no motif instances at delta {table.deltas[0]}, so no node has a profile"
        )
    if table.min_count > 1:
        return TooFewRows(f"no node is in {table.min_count:,} instances or more; lower --min-count")
    return TmppError("no node that was counted is in an instance, so none has a profile")


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    return Rows._make(None if field is None else field[chosen] for field in rows)


def join(parts: Sequence[Rows]) -> Rows:
    fields: Any = zip(*parts, strict=True)
    return Rows._make(None if field[0] is None else np.concatenate(field) for field in fields)


def keys(table: CountTable, nodes: np.ndarray, snapshots: np.ndarray | None) -> pl.DataFrame:
    """The columns that name some rows, which may be in any order."""
    frame = node_ids(table.store["node"], nodes).to_frame()
    return frame if snapshots is None else frame.with_columns(snapshot=snapshots.astype(np.int64))


def _on_span[Result](
    table: CountTable, task: Callable[[Iterator[Rows]], Result], starts: range
) -> Result:
    return task(table.block(start, start + starts.step) for start in starts)


def _draw(rate: float, blocks: Iterator[Rows]) -> tuple[int, Rows]:
    found = [(len(rows.nodes), take(rows, _lots(rows) < rate)) for rows in blocks]
    return sum(count for count, _ in found), join([drawn for _, drawn in found])


def _lots(rows: Rows) -> np.ndarray:
    """A fixed number from 0 to 1 for each row, by the mixer of SplitMix64."""
    bits = rows.nodes.astype(np.uint64) + 1
    if rows.snapshots is not None:
        bits += rows.snapshots.astype(np.uint64) << 32
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits *= np.uint64(factor)
        bits ^= bits >> 31
    return (bits >> 11) / 2**53
