"""Number the nodes by sorted id, however many there are.

Each run's ids are dealt into ranges, each range is sorted alone, and each run collects its numbers.
"""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import polars as pl

from tmpp_scale.edges.edge_list import NODE_CHUNK, Joined
from tmpp_scale.edges.runs import Run
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.stores import labels_to_numpy
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

MOST_NODES = 2**31 - 1
_MEMORY_PER_INTEGER, _MEMORY_PER_TEXT = 80, 200
_IDS_PER_TASK = 1 << 19


def number_nodes(job: Job, runs: list[Run], kind: pl.DataType | None = None) -> Joined:
    """Shelve each run's node numbers as `read.NAME.nodes`, and return the ids in order."""
    if kind is None:
        kind = pl.Int64() if all(run.integer_ids for run in runs) else pl.String()
    names = [run.name for run in runs]
    splitters = _choose_splitters(runs, kind, job.budget.task)
    job.stage("Sorting ids", partial(_deal, job.shelf, splitters), names)
    job.shelf.drop("ids.")
    sizes = job.stage(
        "Merging ids", partial(_merge, job.shelf, names), range(len(splitters) + 1) if runs else []
    )
    if sum(sizes) > MOST_NODES:
        raise TmppError(f"the edges have {sum(sizes):,} nodes; the limit is {MOST_NODES:,}")
    firsts = [0, *accumulate(sizes)][:-1]
    job.stage("Numbering nodes", partial(_collect, job.shelf, firsts), enumerate(names))
    job.shelf.drop("dealt.")
    return shelved_labels(job.shelf, "labels", sizes, labels_to_numpy(splitters).dtype)


def shelve_labels(shelf: Shelf, name: str, labels: pl.Series) -> None:
    starts = range(0, len(labels), NODE_CHUNK)
    shelf.put_parts(name, [ids.pack(labels.slice(start, NODE_CHUNK)) for start in starts])


def shelved_labels(shelf: Shelf, prefix: str, sizes: list[int], dtype: np.dtype) -> Joined:
    """Join what `shelve_labels` left as `PREFIX.0`, `PREFIX.1` and so on."""
    chunks = [
        (f"{prefix}.{number}", start // NODE_CHUNK, min(NODE_CHUNK, size - start))
        for number, size in enumerate(sizes)
        for start in range(0, size, NODE_CHUNK)
    ]
    empty = np.empty(0, dtype)
    return Joined(_LabelReader(shelf, chunks), [size for *_, size in chunks], empty)


@dataclass(frozen=True)
class _LabelReader:
    shelf: Shelf
    chunks: list[tuple[str, int, int]]

    def __call__(self, chunk: int, start: int, stop: int) -> np.ndarray:
        name, part, _ = self.chunks[chunk]
        return labels_to_numpy(ids.unpack(self.shelf.get_part(name, part))[start:stop])


def _choose_splitters(runs: list[Run], kind: pl.DataType, memory: int) -> pl.Series:
    entries = sum(run.ids for run in runs)
    needed = entries * _MEMORY_PER_INTEGER
    if kind == pl.String:
        needed = entries * _MEMORY_PER_TEXT + 3 * sum(run.id_bytes for run in runs)
    ranges = max(needed // memory + 1, min(8, entries // _IDS_PER_TASK))
    if ranges == 1:
        return pl.Series([], dtype=kind)
    sample = [str(label) for run in runs for label in run.id_sample]
    ordered = ids.identity(pl.Series(sample).cast(kind)).sort()
    return ordered.gather(np.arange(1, ranges) * len(ordered) // ranges).unique(maintain_order=True)


def _deal(shelf: Shelf, splitters: pl.Series, name: str) -> None:
    labels = ids.unpack(shelf.get(f"ids.{name}")).cast(splitters.dtype)
    ranges = np.zeros(len(labels), np.uint16)
    if len(splitters):
        ranges = splitters.search_sorted(ids.identity(labels), "right").to_numpy().astype(np.uint16)
    order = np.argsort(ranges, kind="stable").astype(np.uint32)
    bounds = np.cumsum(np.bincount(ranges, minlength=len(splitters) + 1))[:-1]
    shelf.put(f"dealt.{name}.order", order)
    shelf.put_parts(f"dealt.{name}", [ids.pack(labels.gather(r)) for r in np.split(order, bounds)])


def _merge(shelf: Shelf, names: list[str], number: int) -> int:
    dealt = [ids.unpack(shelf.get_part(f"dealt.{name}", number)) for name in names]
    codes, distinct = ids.merge_spellings(pl.concat(dealt, rechunk=True))
    order = ids.identity(distinct).arg_sort().to_numpy()
    rank = np.empty(len(order), np.uint32)
    rank[order] = np.arange(len(order))
    bounds = np.cumsum([len(labels) for labels in dealt])[:-1]
    shelf.put_parts(f"dealt.ranks.{number}", np.split(rank.take(codes), bounds))
    shelve_labels(shelf, f"labels.{number}", distinct.gather(order))
    return len(distinct)


def _collect(shelf: Shelf, firsts: list[int], run: tuple[int, str]) -> None:
    index, name = run
    order = shelf.get(f"dealt.{name}.order")
    numbers = np.empty(len(order), np.uint32)
    numbers[order] = np.concatenate(
        [shelf.get_part(f"dealt.ranks.{n}", index) + first for n, first in enumerate(firsts)]
    )
    shelf.put(f"read.{name}.nodes", numbers)
