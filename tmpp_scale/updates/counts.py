"""Update exact counts: count what ends among the later edges, and add the two stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tmpp_scale.counting.engine import Settings, count_edges, describe_totals
from tmpp_scale.counting.sums import Block, RowIndex, list_keys, write_row_index
from tmpp_scale.counting.watched.plan import count_watched
from tmpp_scale.edges.edge_list import NODE_CHUNK
from tmpp_scale.edges.tail import write_tail
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.arrays import Concatenated, LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch
from tmpp_scale.runtime.shuffle import (
    Bound,
    Records,
    Segment,
    choose_ranges,
    gather,
    gather_keys,
    send,
)
from tmpp_scale.updates.join import Joined
from tmpp_scale.updates.watched import watch_list_of, watched_numbers

ADDITIVE = ("counts", "events")
_NAMES = {
    "absent": "absent",
    "delta": "delta",
    "column": "column",
    "motif": "motif",
    "pattern": "motif",
    "snapshot_start": "snapshot",
}
_KEYS_PER_TASK, _ROWS_PER_BLOCK = 1 << 20, 1 << 12
_SMALLEST_PART, _PARTS_PER_TIER = 1 << 16, 4


def update_counts(job: Job, old: Store, joined: Joined, settings: Settings) -> Store:
    edges, watch_list = joined.edges, watch_list_of(old)
    with job.interim():
        if watch_list is None:
            new = count_edges(job, edges, settings)
        else:
            new = count_watched(job, edges, settings, watch_list)
    numbers = joined.numbers if watch_list is None else watched_numbers(job, joined, watch_list)
    store = Store.begin(job, "counts", 0)
    store.copy(job, "node", ["node"], new["node"], NODE_CHUNK)
    for name, dim in _NAMES.items():
        if name in new:
            store.put(name, [dim], new[name][:])
    attrs = dict(new.attrs)
    if watch_list is None:
        attrs["summary"] |= _add_totals(store, old, new)
    else:
        attrs["settings"] = old.attrs["settings"] | {"nodes": _watched_line(old, new)}

    deltas, nodes, columns = new["counts"].shape
    groups = max(new["snapshot_start"].shape[0], 1) if settings.every else 1
    index, new = RowIndex(nodes, groups, deltas, columns), new.shared(job)
    names = [name for name in ADDITIVE if name in old and name in new]
    tables = _Table(old, "", names, numbers, groups), _Table(new, "", names, None, groups)
    _add_rows(
        job, store, index, names, [*table.segments(job, range(table.rows)) for table in tables]
    )
    if settings.every:
        earlier, later = (replace(own, prefix="snapshot_", names=["counts"]) for own in tables)
        _append_snapshots(job, store, index, earlier, later)
    write_tail(job, store, edges, settings.earliest_needed(edges))
    return store.finish(job, attrs)


def _watched_line(old: Store, new: Store) -> str:
    """The number of watched nodes may grow, and where their list came from stays."""
    return f"{new['node'].shape[0]:,} {old.attrs['settings']['nodes'].partition(' ')[2]}"


def _add_totals(store: Store, old: Store, new: Store) -> dict[str, str]:
    totals = old["totals"][:] + new["totals"][:]
    if (old["totals"][:].sum(1, float) + new["totals"][:].sum(1, float) >= 2.0**63).any():
        raise TmppError("there would be more motif instances than a 64-bit count holds (9.22e+18)")
    store.put("totals", ["delta", "motif"], totals)
    if "snapshot_totals" in new:
        by_snapshot, earlier = np.array(new["snapshot_totals"][:]), old["snapshot_totals"][:]
        by_snapshot[:, : earlier.shape[1]] += earlier
        store.put("snapshot_totals", ["delta", "snapshot", "motif"], by_snapshot)
    return describe_totals(totals)


@dataclass(frozen=True)
class _Table:
    """A store's rows by node, or by node and snapshot, under the keys of the updated store."""

    store: Store
    prefix: str
    names: Sequence[str]
    numbers: LazyArray | None
    groups: int

    @property
    def rows(self) -> int:
        return self.store.stored("row_node" if self.prefix else "node").shape[0]

    @property
    def keeps_order(self) -> bool:
        """Ids sort in another way once integers are joined by text."""
        return self.numbers is None or bool((np.diff(self.numbers[:].astype(np.int64)) > 0).all())

    def segments(self, job: Job, rows: range) -> list[Segment]:
        """Only the keys are sent if they keep their order, and the values stay in the store."""
        in_place = self.keeps_order
        size = _KEYS_PER_TASK if in_place else 2 * self._chunk
        blocks = [slice(start, min(start + size, rows.stop)) for start in rows[::size]]
        sent = job.stage("Renumbering rows", partial(self._send, job.scratch, in_place), blocks)
        if not in_place:
            return sent
        return [
            replace(own, columns=self._columns(at)) for own, at in zip(sent, blocks, strict=True)
        ]

    @property
    def _chunk(self) -> int:
        return RowIndex(0, 1, 1, self.store["column"].shape[0]).chunk

    def _send(self, scratch: Scratch, in_place: bool, rows: slice) -> Segment:
        nodes, snapshots = np.arange(rows.start, rows.stop), np.zeros((), np.int64)
        if self.prefix:
            nodes, snapshots = (
                self.store.stored(name)[rows] for name in ("row_node", "row_snapshot")
            )
        if self.numbers is not None:
            nodes = self.numbers[:].take(nodes).astype(np.int64)
        values = () if in_place else tuple(column[:] for column in self._columns(rows))
        return send(scratch, Records(nodes * self.groups + snapshots, values))

    def _columns(self, rows: slice) -> tuple[_Rows, ...]:
        return tuple(_Rows(self.store.stored(self.prefix + name), rows) for name in self.names)


@dataclass(frozen=True)
class _Rows:
    """Some rows of an array [row] or [delta, row, column], with the rows as the first axis."""

    array: Any
    rows: slice

    @property
    def shape(self) -> tuple[int, ...]:
        others = self.array.shape[::2] if len(self.array.shape) > 1 else ()
        return self.rows.stop - self.rows.start, *others

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        own = slice(self.rows.start + start, self.rows.start + stop)
        return self.array[:, own].swapaxes(0, 1) if len(self.shape) > 1 else self.array[own]


def _add_rows(
    job: Job, store: Store, index: RowIndex, names: Sequence[str], segments: list[Segment]
) -> None:
    for name in names:
        if name == "counts":
            index.create(store, name, np.int64, column=index.columns)
        else:
            store.create(name, {"node": len(index)}, np.int64, (index.chunk,))
    # A block reads a chunk too many from each store, which counts for less the larger it is.
    fit = job.budget.task // (10 * index.deltas * index.chunk * index.columns * 8)
    task = partial(_add_block, store, index, names, segments)
    index.map(job, "Adding", task, max(1, min(fit, 4)))


def _add_block(
    store: Store, index: RowIndex, names: Sequence[str], segments: list[Segment], block: Block
) -> None:
    shapes = [(index.deltas, index.columns) if name == "counts" else () for name in names]
    tables = [np.zeros((len(block), *shape), np.int64) for shape in shapes]
    for keys, columns, _ in gather(segments, block.low, block.high):
        rows: Any = block.row_of(keys)
        if rows[-1] - rows[0] == len(rows) - 1:
            rows = slice(rows[0], rows[-1] + 1)
        for table, values in zip(tables, columns, strict=True):
            table[rows] += values
    own = slice(index.offset + block.rows.start, index.offset + block.rows.stop)
    for name, table in zip(names, tables, strict=True):
        if table.ndim > 1:
            store[index.prefix + name][:, own] = table.swapaxes(0, 1)
        else:
            store[index.prefix + name][own] = table


def _append_snapshots(
    job: Job, store: Store, nodes: RowIndex, earlier: _Table, later: _Table
) -> None:
    """Write the later rows as a new part, together with as many of the last parts as is cheap."""
    parts = [range(earlier.rows)]
    if "row_blocks" in earlier.store:
        parts = [*map(range, *earlier.store["row_blocks"][:][[0, -1], 1:].tolist(), strict=True)]
    can_keep = earlier.keeps_order and earlier.store.chunks("snapshot_counts")[1] == nodes.chunk
    kept = _parts_to_keep([*map(len, parts)], later.rows) if can_keep else 0
    segments = [earlier.segments(job, part) for part in parts]
    added = [*own for own in segments[kept:]] + later.segments(job, range(later.rows))
    segments[kept:] = [list_keys(job, added)]

    # A part begins with a chunk, so that no earlier chunk changes.
    starts = [part.start for part in parts[:kept]]
    starts.append(-(-parts[kept - 1].stop // nodes.chunk) * nodes.chunk if kept else 0)
    keys: list[LazyArray] = []
    for own, start, following in zip(segments, starts, [*starts[1:], None], strict=True):
        keys += (segment.keys for segment in own)
        if following is not None:
            keys.append(np.zeros(following - start - sum(map(len, own)), np.int64))
    write_row_index(job, store, Concatenated(keys, _NO_KEYS), nodes.groups)
    own_keys = Concatenated([segment.keys for segment in segments[-1]], _NO_KEYS)
    _add_rows(job, store, replace(nodes, keys=own_keys, offset=starts[-1]), later.names, added)
    if kept:
        ranges = choose_ranges([*own for own in segments], _KEYS_PER_TASK)
        sizes = job.stage("Indexing parts", partial(_size_blocks, segments), ranges)
        store.put(
            "row_blocks", ["block", "part"], np.concatenate([[[0, *starts]], *sizes]).cumsum(0)
        )


_NO_KEYS = np.empty(0, np.int64)


def _parts_to_keep(sizes: list[int], added: int) -> int:
    """Merge parts of about one size once there are a few. Rows are then rewritten only seldom."""
    kept = len(sizes)
    while kept and (
        sizes[kept - 1] < _SMALLEST_PART
        or (kept >= _PARTS_PER_TIER - 1 and sizes[kept - _PARTS_PER_TIER + 1] < 2 * added)
    ):
        step = 1 if sizes[kept - 1] < _SMALLEST_PART else _PARTS_PER_TIER - 1
        kept, added = kept - step, added + sum(sizes[kept - step : kept])
    return kept


def _size_blocks(parts: list[list[Segment]], bounds: tuple[Bound, Bound]) -> np.ndarray:
    """Cut a range of keys into blocks. Return how many each has: distinct, and in each part."""
    keys = [np.concatenate([_NO_KEYS, *gather_keys(segments, *bounds)]) for segments in parts]
    distinct = np.sort(np.concatenate(keys))
    distinct = distinct[np.diff(distinct, prepend=-1) > 0]
    cuts = distinct[::_ROWS_PER_BLOCK]
    return np.array(
        [np.diff(own.searchsorted(cuts), append=len(own)) for own in (distinct, *keys)]
    ).T
