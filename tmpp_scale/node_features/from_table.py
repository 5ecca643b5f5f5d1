"""Read features that the user brings: a table of node, snapshot and values, or a dense array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmpp_scale.edges.nodes import Ids, id_type, missing_words, number_nodes, put_ids
from tmpp_scale.edges.snapshots import MOST_SNAPSHOTS
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.columns import listing, match_wanted
from tmpp_scale.io.export import unescape
from tmpp_scale.io.formats.spool import Spool
from tmpp_scale.io.sources import Reading, Source, map_batches
from tmpp_scale.io.table import Batch, Locate, Table
from tmpp_scale.node_features.row_sort import send_rows
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch, ScratchArray
from tmpp_scale.runtime.shuffle import Segment
from tmpp_scale.tables.rows import Rows

KEYS = ("node", "snapshot")
CELLS_PER_BLOCK = 1 << 21
MOST_FEATURES = 2048
LARGEST = 1e12
"""Sums of squares are made in 32-bit floats, which end at 3e38."""


class OwnFeatures(NamedTuple):
    segments: list[Segment]
    names: list[str]
    labels: Any
    snapshots: int


def is_dense(table: Any) -> bool:
    return hasattr(table, "ndim") and not hasattr(table, "iloc")


def estimate_bytes(table: Any) -> int:
    if (source := Source(table)).stamps:
        return 8 * sum(file.size for file in source.files)
    if source.paths or hasattr(table, "npartitions") or not hasattr(table, "__len__"):
        return 1 << 60
    return 4 * int(np.prod(table.shape)) if hasattr(table, "shape") else 1 << 60


def read_own(job: Job, table: Any, options: ReadOptions) -> OwnFeatures:
    if unused := set(options) - {"encoding", "decimal", "missing", "separator", "skip_rows"}:
        raise TmppError(f"`{min(unused)}` applies to edges, not to features")
    return _read_dense(job, table) if is_dense(table) else _read_source(job, Source(table), options)


def _read_dense(job: Job, array: Any) -> OwnFeatures:
    if array.ndim != 3 or not array.size or array.dtype.kind not in "biuf":
        raise TmppError(
            "an array of features must hold numbers and have the shape [snapshot, node, feature],"
            f" not {array.dtype} of the shape {array.shape}"
        )
    snapshots, nodes, width = array.shape
    _check_size(snapshots, width, lambda: "the array")
    names, segments = [f"feature_{number + 1}" for number in range(width)], []
    size = max(1, CELLS_PER_BLOCK // (snapshots * width))
    for first in range(0, nodes, size):
        block = np.asarray(array[:, first : first + size]).transpose(1, 0, 2)
        own, when = np.nonzero(block.any(axis=2))
        rows = Rows(own + first, when, block[own, when])
        _check_values(rows.values, names, partial(_place_in_array, rows))
        segments.append(send_rows(job.scratch, rows))
    return OwnFeatures(segments, names, np.arange(nodes), snapshots)


def _place_in_array(rows: Rows, row: int) -> str:
    return f"the array, at snapshot {rows.snapshots[row]} and node {rows.nodes[row]}"


@dataclass(frozen=True)
class _Coded:
    """A batch's rows: its own codes of the nodes, the snapshots and the values."""

    ids: Ids
    arrays: tuple[ScratchArray, ...]
    snapshots: int


def _read_source(job: Job, source: Source, options: ReadOptions) -> OwnFeatures:
    with source.unchanged():
        spool = Spool(job.workspace.scratch)
        opened = source.open(options, lambda row: None not in match_wanted(KEYS, row), spool)
        return _read_tables(job, opened, options)


def _read_tables(job: Job, opened: list[Table], options: ReadOptions) -> OwnFeatures:
    tasks: list[Reading[_Coded]] = []
    for table in opened:
        columns = _choose_columns(table)
        if tasks and columns[1:-1] != tasks[0].columns[1:-1]:
            raise TmppError(f"{table.place} has other features than the files before it")
        tasks.append(
            Reading(table, columns, partial(_code, job.scratch, columns, table.typed, options))
        )
    coded = map_batches(job, tasks)
    own = [batch.ids for batch in coded]
    if again := missing_words(own, options):
        return _read_tables(job, opened, again)
    kind = id_type(((table, columns[0]) for table, columns, *_ in tasks), own)
    labels, numbers = number_nodes(job, own, kind)
    segments = job.stage("Sorting", partial(_send, job.scratch), zip(coded, numbers, strict=True))
    job.release(coded, numbers)
    names = pl.Series(tasks[0].columns[1:-1] if tasks else [], dtype=pl.String)
    names = names if any(table.typed for table in opened) else unescape(names)
    return OwnFeatures(segments, [*names], labels, max((c.snapshots for c in coded), default=1))


def _choose_columns(table: Table) -> list[str]:
    """Return the node, the features and the snapshot."""
    node, snapshot = match_wanted(KEYS, table.names)
    # pandas and R write their row numbers in a column without a name.
    names = [n for at, n in enumerate(table.names) if at not in (node, snapshot) and n.strip()]
    names = [name for name in names if name != "snapshot_start"]
    if node is None or snapshot is None or not names:
        raise TmppError(
            f"{table.place} has no header with the columns node and snapshot, and one for each"
            f" feature; {listing(table)}. To get features from edges, give `every`"
        )
    if not table.names[-1] and (table.head[:, -1] != "").any():
        raise TmppError(f"{table.place}: its rows have more fields than its header")
    if len({*names, *KEYS}) < len(names) + len(KEYS):
        raise TmppError(f"{table.place} has two columns of one name")
    return [table.names[node], *names, table.names[snapshot]]


def _code(
    scratch: Scratch, columns: Sequence[str], typed: bool, options: ReadOptions, batch: Batch
) -> _Coded:
    frame, locate, (node, *names, snapshot) = batch.collect(), batch.locate, columns
    nodes = ids.as_ids(frame[node], locate)
    snapshots = _numbers(frame[snapshot].to_frame(), locate, options)[:, 0]
    # A spreadsheet's last row may sum every column, the snapshots too.
    total = len(frame) > 1 and str(nodes[-1]).lower().strip(": ") in ("total", "grand total", "sum")
    if total and not typed and snapshots[-1] >= max(1, snapshots[:-1].sum()):
        raise TmppError(f"{locate(len(frame) - 1)} looks like a row of totals; remove it")
    for row in np.flatnonzero((snapshots < 0) | (snapshots != np.floor(snapshots)))[:1]:
        raise TmppError(f"{locate(row)}: the snapshot {snapshots[row]:g} is not 0, 1, 2...")
    count = snapshots.max(initial=0) + 1
    _check_size(count, len(names), lambda: locate(int(snapshots.argmax())))
    values = _numbers(frame[:, [*map(frame.get_column_index, names)]], locate, options)
    _check_values(values, names, locate)
    codes, labels, missing = ids.code_ids([nodes], options.get("missing"), not typed, not typed)
    for row in np.flatnonzero(missing[codes])[:1]:
        raise TmppError(f"{locate(row)}: the node {labels[int(codes[row])]!r} is missing")
    arrays = scratch.put_all(codes, snapshots.astype(np.uint32), values.astype(np.float32))
    return _Coded(put_ids(scratch, labels, ids.words_among_numbers(labels)), arrays, int(count))


def _send(scratch: Scratch, item: tuple[_Coded, ScratchArray]) -> Segment:
    coded, numbers = item
    codes, snapshots, values = (array[:] for array in coded.arrays)
    return send_rows(scratch, Rows(numbers[:][codes], snapshots, values))


def _check_size(snapshots: float, width: int, place: Callable[[], str]) -> None:
    if snapshots > MOST_SNAPSHOTS:
        raise TmppError(
            f"{place()}: that makes {snapshots:,.0f} snapshots; the limit is {MOST_SNAPSHOTS:,},"
            " so number them 0, 1, 2..."
        )
    if width > MOST_FEATURES:
        raise TmppError(f"{place()} has {width:,} features; the limit is {MOST_FEATURES:,}")


def _check_values(values: np.ndarray, names: list[str], locate: Locate) -> None:
    for row, column in np.argwhere(~((values >= 0) & (values <= LARGEST)))[:1]:
        value = values[row, column]
        problem = (
            f"above {LARGEST:g}; scale it down" if value > 0 else "negative; shift or split it"
        )
        raise TmppError(
            f"{locate(row)}: the feature {names[column]!r} is {value:g}, which is"
            f" {problem if np.isfinite(value) else 'not a finite number'}"
        )


def _numbers(frame: pl.DataFrame, locate: Locate, options: ReadOptions) -> np.ndarray:
    for name, kind in frame.schema.items():
        if not (kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Null)):
            raise TmppError(f"{locate(0)}: {name!r} holds {kind}, not numbers")
    text = pl.col(pl.String).str.strip_chars(ids.PADDING)
    if options.get("decimal") == ",":
        text = text.str.replace_many({",": ".", ".": ","})
    tidied = frame.lazy().with_columns(text)
    numbers = tidied.cast(pl.Float64, strict=False).collect(engine="in-memory")
    for column in (column for column in numbers if column.has_nulls()):
        row = column.is_null().arg_true()[0]
        if not (value := frame[column.name][row]):
            raise TmppError(f"{locate(row)}: {column.name!r} is missing")
        advice = "; `decimal` names the decimal mark" if {",", "."} & {*value} else ""
        raise TmppError(
            f"{locate(row)}: {column.name!r} is {value[:80]!r}, which is not a number{advice}"
        )
    return numbers.to_numpy(order="c")
