"""A job's view of a store of features, and passes over it that return sums."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from tmpp_scale.io.stores import WORK_SUFFIX
from tmpp_scale.options import PathName, RunOptions
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.tables.features import Features
from tmpp_scale.tables.rows import Chunk, RowArrays

_BLAS = ThreadpoolController().select(user_api="blas")


@dataclass(frozen=True)
class Stream:
    job: Job
    features: Features
    arrays: RowArrays
    chunks: list[Chunk]

    def thinned(self, most_rows: int) -> Self:
        return replace(self, arrays=self.arrays.thinned(most_rows))

    def arrays_of(self, label: str, task: Callable[[Chunk], np.ndarray]) -> list[np.ndarray]:
        """Run a stage whose tasks each return a small array of floats, which comes back flat."""
        packed = self.job.stage(label, partial(_packed, task), self.chunks)
        return [np.frombuffer(b64decode(text)) for text in packed]

    def add_up(self, label: str, task: Callable[[Chunk], np.ndarray]) -> np.ndarray:
        """Add the tasks' arrays, always in the same order."""
        return sum(self.arrays_of(label, task), np.zeros(1))


@contextmanager
def open_stream(
    features: Features,
    rank: int,
    options: RunOptions,
    *,
    filled: bool = False,
    output: PathName | None = None,
    table: Path | None = None,
    settings: Any = None,
) -> Iterator[Stream]:
    """Start a job on features. It will give inactive nodes rows too, if `filled`.

    `output` is the store that the job makes, and `table` a file that the caller will write.
    """
    if unknown := sorted(set(options) - set(RunOptions.__annotations__)):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    arrays, nodes, path = features.arrays, features.node_count, features.path
    per_node = len(features.span) if filled else None
    rows = nodes * per_node if per_node else len(arrays)
    recipe = path and ["roles", path, (path / "zarr.json").stat().st_mtime_ns, settings]
    scratch = rows * 4 * (2 * arrays.width + 4 * rank + 8)
    if output is None and not options.get("scratch"):
        options = {**options, "scratch": _scratch_folder(path, table, options)}
    running = start_job(output, options, recipe=recipe, scratch_bytes=scratch)
    # Tasks already fill the cores, and a threaded product may round differently.
    with running as job, _BLAS.limit(limits=1):
        if path is not None:
            job.scheduler.check_shared(path)
        yield Stream(job, features, arrays.shared(job, "X"), arrays.chunks(nodes, rank, per_node))


def _scratch_folder(store: Path | None, table: Path | None, options: RunOptions) -> Path | None:
    """A cluster's workers must see the store, so they can see what lies beside it."""
    if store is None or (options.get("client") is None and options.get("scheduler") is None):
        return table and table.parent
    # A temporary store takes its work folder with it.
    return next((own for own in store.parents if own.suffix == WORK_SUFFIX), store).parent


def _packed(task: Callable[[Chunk], np.ndarray], chunk: Chunk) -> str:
    # A stage's results pass through JSON, which is slow at floats.
    return b64encode(task(chunk).astype(float, copy=False).tobytes()).decode()
