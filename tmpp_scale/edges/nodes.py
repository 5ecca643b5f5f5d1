"""Number the nodes by sorted id, however many there are.

Each batch's ids are shuffled into ranges, each range is sorted alone, and the numbers go back.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from tmpp_scale.edges.edge_list import NODE_CHUNK
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.stores import labels_to_numpy
from tmpp_scale.io.table import Table
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.arrays import Concatenated
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.rounds import in_rounds
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Segment, gather_messages, send_messages

MOST_NODES = 2**31 - 1
_MEMORY_PER_INTEGER, _MEMORY_PER_TEXT, _COPIES_OF_TEXT = 80, 200, 10
_IDS_PER_TASK, _SAMPLE_STEP, _FEWEST_SAMPLED = 1 << 19, 4096, 16


@dataclass(frozen=True)
class Labels:
    """Ids in scratch space, which are sliced like an array."""

    packed: ScratchArray
    shape: tuple[int]
    dtype: np.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return labels_to_numpy(ids.unpack(self.packed[:])[rows])


@dataclass(frozen=True)
class Ids:
    """The distinct ids of one batch."""

    labels: Labels
    sample: list[str]
    words: bool | None
    """What `ids.words_among_numbers` says of them."""


def put_labels(scratch: Scratch, labels: pl.Series, size: int = NODE_CHUNK) -> list[Labels]:
    chunks = [labels.slice(start, size) for start in range(0, len(labels) or 1, size)]
    packed, dtype = scratch.put_all(*map(ids.pack, chunks)), labels_to_numpy(labels[:0]).dtype
    return [Labels(data, (len(chunk),), dtype) for data, chunk in zip(packed, chunks, strict=True)]


def put_ids(scratch: Scratch, labels: pl.Series, words: bool | None) -> Ids:
    integers = ids.as_integers(labels)
    (whole,) = put_labels(scratch, labels if integers is None else integers, len(labels) + 1)
    step = min(_SAMPLE_STEP, len(labels) // _FEWEST_SAMPLED + 1)
    return Ids(whole, labels.gather_every(step).cast(pl.String).to_list(), words)


def missing_words(batches: Sequence[Ids], options: ReadOptions) -> ReadOptions | None:
    """Whether NA is a name is decided once, by all the ids. If not, read again with the result."""
    words = {batch.words for batch in batches}
    if "missing" in options or True not in words or None in words:
        return None
    return options | {"missing": [*ids.ALWAYS_MISSING, *ids.MISSING_AMONG_NUMBERS]}


def id_type(columns: Iterable[tuple[Table, str]], batches: Sequence[Ids]) -> pl.DataType:
    """Ids keep the type of their columns. Those of text files are integers if all can be."""
    kinds = {table.schema[name] if table.typed else pl.Null() for table, name in columns}
    text = any(kind in (pl.String, pl.Categorical, pl.Enum) for kind in kinds)
    kind = kinds.pop() if len(kinds) == 1 else pl.Null()
    numbered = all(batch.labels.dtype == np.int64 for batch in batches)
    if kind == pl.UInt64 or (
        numbered and kind.is_integer() and kind not in (pl.Int128, pl.UInt128)
    ):
        return kind
    return pl.Int64() if numbered and not text else pl.String()


def number_nodes(
    job: Job, batches: Sequence[Ids], kind: pl.DataType
) -> tuple[Concatenated, list[ScratchArray]]:
    """Return all the ids in order, and for each batch the numbers of its own."""
    splitters = _choose_splitters(batches, kind, job.budget.task)
    sent = job.stage("Sorting ids", partial(_send_ids, job.scratch, splitters), enumerate(batches))
    job.release(batches)
    ranges = range(len(splitters) + 1 if batches else 0)
    with in_rounds(job, [segment for segment, _ in sent], len(ranges)) as segments:
        merged = job.stage("Merging ids", partial(_merge, job.scratch, segments, kind), ranges)
    *firsts, count = [0, *accumulate(sum(c.shape[0] for c in chunks) for _, chunks in merged)]
    if count > MOST_NODES:
        raise TmppError(f"the edges have {count:,} nodes; the limit is {MOST_NODES:,}")
    ranks = [segment for segment, _ in merged]
    with in_rounds(job, ranks, len(batches)) as segments:
        collect = partial(_collect, job.scratch, segments, firsts)
        numbers = job.stage("Numbering nodes", collect, enumerate(order for _, order in sent))
    job.release(sent, ranks)
    chunks = [chunk for _, own in merged for chunk in own]
    return Concatenated(chunks, labels_to_numpy(splitters[:0])), numbers


def _choose_splitters(batches: Sequence[Ids], kind: pl.DataType, memory: int) -> pl.Series:
    entries = sum(batch.labels.shape[0] for batch in batches)
    needed = entries * _MEMORY_PER_INTEGER
    if kind == pl.String:
        text = sum(len(batch.labels.packed) for batch in batches)
        needed = entries * _MEMORY_PER_TEXT + text * _COPIES_OF_TEXT
    ranges = max(needed // memory + 1, min(8, entries // _IDS_PER_TASK))
    sample = pl.Series([label for batch in batches for label in batch.sample], dtype=pl.String)
    ordered = ids.identity(sample.cast(kind)).sort()
    return ordered.gather(np.arange(1, ranges) * len(ordered) // ranges).unique(maintain_order=True)


def _send_ids(
    scratch: Scratch, splitters: pl.Series, item: tuple[int, Ids]
) -> tuple[Segment, ScratchArray]:
    number, batch = item
    labels = ids.unpack(batch.labels.packed[:]).cast(splitters.dtype)
    ranges = np.zeros(len(labels), np.uint16)
    if len(splitters):
        ranges = splitters.search_sorted(ids.identity(labels), "right").to_numpy().astype(np.uint16)
    order, sizes = np.argsort(ranges, kind="stable").astype(np.uint32), np.bincount(ranges, None, 1)
    receivers = np.flatnonzero(sizes) if len(labels) else np.zeros(1, np.int64)
    ordered, bounds = labels.gather(order), pairwise([0, *np.cumsum(sizes[receivers]).tolist()])
    packed = [ids.pack(ordered.slice(start, stop - start)) for start, stop in bounds]
    return send_messages(scratch, number, receivers, packed), scratch.put(order)


def _merge(
    scratch: Scratch, sent: list[Segment], kind: pl.DataType, number: int
) -> tuple[Segment, list[Labels]]:
    senders, messages = gather_messages(sent, number)
    received = [*map(ids.unpack, messages)]
    codes, distinct = ids.merge_spellings(
        pl.concat([pl.Series(dtype=kind), *received], rechunk=True)
    )
    order = ids.identity(distinct).arg_sort().to_numpy()
    rank = np.empty(len(order), np.uint32)
    rank[order] = np.arange(len(order))
    replies = np.split(rank.take(codes), np.cumsum([*map(len, received)], dtype=int)[:-1])
    labels = put_labels(scratch, distinct.gather(order))
    return send_messages(scratch, number, senders, replies), labels


def _collect(
    scratch: Scratch, ranks: list[Segment], firsts: list[int], batch: tuple[int, ScratchArray]
) -> ScratchArray:
    number, order = batch
    replies = zip(*gather_messages(ranks, number), strict=True)
    numbers = np.empty(len(order), np.uint32)
    numbers[order[:]] = np.concatenate([rank + firsts[sender] for sender, rank in replies])
    return scratch.put(numbers)
