"""Sort batches of rows by node and snapshot, however many there are."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypedDict

import numpy as np

from tmpp_scale.edges.edge_list import Joined
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import labels_from_numpy
from tmpp_scale.runtime.arrays import stable_order
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.rows import Rows

_MARKS_PER_BATCH = 256
_CELLS_PER_MERGE = 1 << 22


class RowArrays(NamedTuple):
    nodes: Any
    snapshots: Any
    values: Any


def share(job: Job, name: str, array: Any) -> Any:
    """Shelve an array that is in memory, so that it need not travel with a cluster's tasks."""
    if not job.scheduler.remote or not isinstance(array, np.ndarray) or array.dtype.kind == "T":
        return array
    job.shelf.put(f"{name}.0", array)
    return shelved(job.shelf, name, [len(array)], array[:0].copy())


def shelved(shelf: Shelf, name: str, lengths: list[int], empty: np.ndarray) -> Joined:
    """Join the arrays `NAME.0`, `NAME.1` and so on."""
    return Joined(partial(_load, shelf, name), lengths, empty)


def _load(shelf: Shelf, name: str, part: int, start: int, stop: int) -> np.ndarray:
    return shelf.get(f"{name}.{part}")[start:stop]


class Batch(TypedDict):
    """Describes sorted rows on the shelf. `marks` are evenly spaced keys, from first to last."""

    name: str
    rows: int
    marks: list[int]


def shelve_batch(shelf: Shelf, name: str, rows: Rows) -> Batch:
    keys, values = _in_order(rows.keys, rows.values.astype(np.float32, copy=False))
    shelf.put(f"batch.{name}.keys", keys)
    shelf.put(f"batch.{name}.values", values)
    places = np.linspace(0, len(keys) - 1, min(len(keys), _MARKS_PER_BATCH)).astype(int)
    return {"name": name, "rows": len(keys), "marks": keys[places].tolist()}


def merge_batches(
    job: Job, batches: Sequence[Batch], width: int, labels: Any, keep_zeros: bool = False
) -> tuple[RowArrays, np.ndarray]:
    """Return all the rows that are not zero, in order, and how many each snapshot has."""
    batches = [batch for batch in batches if batch["rows"]]
    items = [
        (number, low, high, [b["name"] for b in batches if _overlaps(b["marks"], low, high)])
        for number, (low, high) in enumerate(pairwise(_choose_cuts(batches, width)))
    ]
    tallies = job.stage("Sorting rows", partial(_merge, job.shelf, labels, keep_zeros), items)
    job.shelf.drop("batch.")
    snapshot_rows = np.zeros(max(map(len, tallies), default=0), np.int64)
    for tally in tallies:
        snapshot_rows[: len(tally)] += np.array(tally, np.int64)
    return shelved_rows(job.shelf, "merged", list(map(sum, tallies)), width), snapshot_rows


def shelve_rows(shelf: Shelf, name: str, number: int, rows: Rows) -> None:
    shelf.put(f"{name}.nodes.{number}", rows.nodes.astype(np.uint32))
    shelf.put(f"{name}.snapshots.{number}", rows.snapshots.astype(np.int32))
    shelf.put(f"{name}.values.{number}", rows.values)


def shelved_rows(shelf: Shelf, name: str, lengths: list[int], width: int) -> RowArrays:
    """Join what `shelve_rows` left under the numbers 0, 1 and so on."""
    return RowArrays(
        shelved(shelf, f"{name}.nodes", lengths, np.empty(0, np.uint32)),
        shelved(shelf, f"{name}.snapshots", lengths, np.empty(0, np.int32)),
        shelved(shelf, f"{name}.values", lengths, np.empty((0, width), np.float32)),
    )


def _overlaps(marks: list[int], low: int, high: int) -> bool:
    return marks[0] < high and marks[-1] >= low


def _choose_cuts(batches: Sequence[Batch], width: int) -> list[int]:
    if not batches:
        return []
    marks = np.concatenate([batch["marks"] for batch in batches])
    counts = [len(batch["marks"]) for batch in batches]
    weights = np.repeat([batch["rows"] / len(batch["marks"]) for batch in batches], counts)
    order = np.argsort(marks)
    parts = np.cumsum(weights[order]) // max(1, _CELLS_PER_MERGE // (width + 8))
    cuts = marks[order][np.flatnonzero(np.diff(parts, prepend=-1))]
    return [*np.unique(cuts).tolist(), int(marks.max()) + 1]


def _in_order(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = stable_order(keys)
    return (keys, values) if order is None else (keys.take(order), values.take(order, axis=0))


def _merge(
    shelf: Shelf, labels: Any, keep_zeros: bool, item: tuple[int, int, int, list[str]]
) -> list[int]:
    number, low, high, names = item
    keys, values = [], []
    for name in names:
        held = shelf.get(f"batch.{name}.keys")
        wanted = slice(*np.searchsorted(held, [low, high]))
        # A copy lets go of the file, and a process may hold only so many.
        keys.append(held[wanted].copy())
        values.append(shelf.get(f"batch.{name}.values")[wanted].copy())
    merged, ordered = _in_order(np.concatenate(keys), np.concatenate(values))
    rows = Rows.from_keys(merged, ordered)
    for row in np.flatnonzero(merged[1:] == merged[:-1])[:1]:
        node = labels_from_numpy(labels[rows.nodes[row] : rows.nodes[row] + 1]).item()
        raise TmppError(f"node {node!r} has several rows in snapshot {rows.snapshots[row]}")
    rows = rows if keep_zeros else rows.nonzero()
    shelve_rows(shelf, "merged", number, rows)
    return np.bincount(rows.snapshots).tolist()
