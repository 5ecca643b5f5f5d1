"""Go through a table of any size: in parallel, within a budget, and always in the same chunks.

Chunks follow from the data alone, and not from the budget or the workers, so that sums over them
come out the same to the last bit wherever they are made.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from tmpp_scale.options import PathName, Resources, RunOptions
from tmpp_scale.runtime.budget import Budget
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.runtime.workspace import WORK_SUFFIX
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

    def arrays_of(self, label: str, task: Callable[[Chunk], np.ndarray]) -> list[np.ndarray]:
        """Run a stage whose tasks each return a small array of floats, which comes back flat."""
        packed = self.job.stage(label, partial(_packed, task), self.chunks)
        return [np.frombuffer(b64decode(text)) for text in packed]

    def add_up(self, label: str, task: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        """Add the tasks' arrays, always in the same order."""
        return sum(self.arrays_of(label, task), np.zeros(1))


@contextmanager
def scanning[Table: NodeTable](
    table: Table,
    options: Resources,
    rank: int | None = None,
    filled: bool = False,
    *,
    output: PathName | None = None,
    settings: object = None,
    beside: Path | None = None,
) -> Iterator[Scan[Table]]:
    """Start a job on a table, which may make the store `output` or a file `beside` its scratch.

    With a `rank`, the job works out so many weights for each row, and a task holds a chunk of
    whole nodes. It is `filled` if inactive nodes get rows too. Without a rank,
    a task goes through its chunk a block at a time.
    """
    path, running, scratch_bytes = table.path, RunOptions(**options), 0
    if rank is None:
        chunks = _cut_between_blocks(table)
    else:
        assert isinstance(table, FeatureTable)
        rows_per_node = len(table.span) if filled else None
        rows = table.node_count * rows_per_node if rows_per_node else table.stored_rows
        chunks = _cut_between_nodes(table, rows, len(table.columns) + rank, rows_per_node)
        scratch_bytes = rows * 4 * (2 * len(table.columns) + 4 * rank + 8)
    if output is None and not options.get("scratch"):
        running["scratch"] = _scratch_folder(path, beside, options)
    recipe = None if path is None else ["scan", table.store.version, settings]
    started = start_job(output, running, recipe=recipe, scratch_bytes=scratch_bytes)
    # Tasks already fill the cores, and a threaded product may round differently.
    with started as job, _BLAS.limit(limits=1):
        if path is not None:
            job.executor.check_shared(path)
        yield Scan(job, table, chunks)


def reserve(budget: Budget, size: float, reason: str) -> None:
    """Refuse work between scans that needs more than the shares of all threads."""
    if size / budget.threads > budget.task:
        raise budget.too_small(size / budget.threads, reason)


def _cut_between_blocks(table: NodeTable) -> list[Chunk]:
    rows = max(table.stored_rows, 1)
    size = table.block_rows * -(-rows // (table.block_rows * _MOST_BLOCK_CHUNKS))
    return [Chunk(start // size, slice(start, start + size)) for start in range(0, rows, size)]


def _cut_between_nodes(
    table: NodeTable, rows: int, width: int, rows_per_node: int | None
) -> list[Chunk]:
    size = min(_MOST_CELLS // (width + _CELLS_PER_ROW), max(_FEWEST_ROWS, rows // _NODE_CHUNKS + 1))
    size = -(-rows // -(-rows // size))
    if rows_per_node:
        cuts = np.arange(0, table.node_count, max(1, size // rows_per_node))
    else:
        cuts = np.unique([0, *table.store["row_node"][size::size]])
    node_bounds = pairwise([*cuts.tolist(), table.node_count])
    row_bounds = pairwise([*table.first_rows(cuts).tolist(), table.stored_rows])
    return [
        Chunk(number, slice(*own), range(*nodes))
        for number, (own, nodes) in enumerate(zip(row_bounds, node_bounds, strict=True))
    ]


def _scratch_folder(store: Path | None, file: Path | None, options: Resources) -> Path | None:
    """A cluster's workers must see the store, so they can see what lies beside it."""
    if store is None or (options.get("client") is None and options.get("scheduler") is None):
        return file and file.parent
    # A temporary store takes its work folder with it.
    return next((own for own in store.parents if own.suffix == WORK_SUFFIX), store).parent


def _packed(task: Callable[[Chunk], np.ndarray], chunk: Chunk) -> str:
    # A stage's results pass through JSON, which is slow at floats.
    return b64encode(task(chunk).astype(float, copy=False).tobytes()).decode()
