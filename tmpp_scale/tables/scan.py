"""Go through a table of any size: in parallel, within a budget, and always in the same chunks.

Chunks follow from the data alone, and not from the budget or the workers, so that sums over them
come out the same to the last bit wherever they are made.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from tmpp_scale.options import PathName, Resources, RunOptions
from tmpp_scale.runtime.budget import Budget, out_of_memory
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.runtime.storage.locations import Location
from tmpp_scale.runtime.storage.workspace import WORK_SUFFIX
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.node_table import NodeTable

_MOST_BLOCK_CHUNKS = 32
_FEWEST_ROWS, _MOST_CELLS, _NODE_CHUNKS = 1 << 17, 1 << 22, 16
_CELLS_PER_ROW = 8
"""What a row takes beside its values, in the same unit of 4 bytes."""
_BLAS = ThreadpoolController().select(user_api="blas")


class Chunk(NamedTuple):
    """One task's share of the stored rows."""

    number: int
    rows: slice
    nodes: range = range(0)
    """The nodes whose rows these are, if the table was cut between nodes."""


@dataclass(frozen=True)
class Scan[Table: NodeTable]:
    job: Job
    table: Table
    chunks: list[Chunk]

    def map[Result](self, label: str, task: Callable[[Chunk], Result]) -> list[Result]:
        return self.job.stage(label, task, self.chunks)

    def add_up(self, label: str, task: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        """Add the tasks' arrays, always in the same order."""
        return np.add.reduce(self.map(label, task))


@contextmanager
def scanning[Table: NodeTable](
    table: Table,
    options: Resources,
    rank: int = 0,
    filled: bool = False,
    *,
    output: PathName | None = None,
    settings: object = None,
    beside: Location | None = None,
) -> Iterator[Scan[Table]]:
    """Start a job on a table, which may make the store `output` or a file `beside` its scratch.

    A task goes through its chunk of counts a block at a time. Of features it holds a chunk of whole
    nodes, and `rank` weights for each row. It is `filled` if inactive nodes get rows too.
    """
    running, scratch_bytes = RunOptions(**options), 0
    if isinstance(table, FeatureTable):
        scratch_bytes = _rows(table, filled) * 4 * (2 * len(table.columns) + 4 * rank + 8)
    if output is None and not options.get("scratch"):
        running["scratch"] = _scratch_folder(table.path, beside, options)
    recipe = settings and table.path and ["scan", table.store.version, settings]
    with (
        start_job(output, running, recipe=recipe, scratch_bytes=scratch_bytes) as job,
        scanning_within(job, table, rank, filled) as scan,
    ):
        yield scan


@contextmanager
def scanning_within[Table: NodeTable](
    job: Job, table: Table, rank: int, filled: bool
) -> Iterator[Scan[Table]]:
    if table.path is not None:
        job.executor.check_shared(table.path)
    if isinstance(table, FeatureTable):
        chunks = _cut_between_nodes(table, rank, filled)
        scan = Scan[Table](job, type(table)(table.store.shared(job), table.node_step), chunks)
    else:
        scan = Scan(job, table, _cut_between_blocks(table))
    # Tasks already fill the cores, and a threaded product may round differently.
    with _BLAS.limit(limits=1):
        yield scan


def reserve(budget: Budget, size: float, reason: str) -> None:
    """Refuse work between scans that needs more than the shares of all threads."""
    if size / budget.threads > budget.task:
        # With more memory, a third of it may go to scratch arrays.
        raise out_of_memory(1.51 * size, reason)


def _cut_between_blocks(table: NodeTable) -> list[Chunk]:
    rows = max(table.stored_rows, 1)
    size = table.block_rows * -(-rows // (table.block_rows * _MOST_BLOCK_CHUNKS))
    return [Chunk(start // size, slice(start, start + size)) for start in range(0, rows, size)]


def _rows(table: FeatureTable, filled: bool) -> int:
    return table.node_count * len(table.span) if filled else table.stored_rows


def _cut_between_nodes(table: FeatureTable, rank: int, filled: bool) -> list[Chunk]:
    rows, most = _rows(table, filled), _MOST_CELLS // (len(table.columns) + rank + _CELLS_PER_ROW)
    size = min(most, max(_FEWEST_ROWS, rows // _NODE_CHUNKS + 1))
    size = -(-rows // -(-rows // size))
    if filled:
        cuts = np.arange(0, table.node_count, max(1, size // len(table.span)))
    else:
        cuts = np.unique([0, *table.store["row_node"][size::size]])
    node_bounds = pairwise([*cuts.tolist(), table.node_count])
    row_bounds = pairwise([*table.first_rows(cuts).tolist(), table.stored_rows])
    return [
        Chunk(number, slice(*own), range(*nodes))
        for number, (own, nodes) in enumerate(zip(row_bounds, node_bounds, strict=True))
    ]


def _scratch_folder(
    store: Location | None, file: Location | None, options: Resources
) -> Location | None:
    """A cluster's workers must see the store, so they can see what lies beside it."""
    if store is None or (options.get("client") is None and options.get("scheduler") is None):
        return file.parent if isinstance(file, Path) else None
    # A temporary store takes its work folder with it.
    return store.parent.parent.parent if store.parent.parent.suffix == WORK_SUFFIX else store.parent
