"""Read features that the user brings: a table of node, snapshot and values, or a dense array."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmpp_scale.edges.nodes import number_nodes
from tmpp_scale.edges.runs import Run
from tmpp_scale.edges.snapshots import MOST_SNAPSHOTS
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.columns import match_wanted
from tmpp_scale.io.frames import as_ids
from tmpp_scale.io.sources import as_paths, find_files
from tmpp_scale.node_features.own_tables import (
    CELLS_PER_BLOCK,
    KEYS,
    Locate,
    _place_in_text,
    blocks,
)
from tmpp_scale.node_features.row_sort import Batch, shelve_batch
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.rows import Rows

MOST_FEATURES = 2048
LARGEST = 1e12
"""Sums of squares are made in 32-bit floats, which end at 3e38."""
_ID_SAMPLE_STEP = 1024


class OwnFeatures(NamedTuple):
    batches: list[Batch]
    names: list[str]
    labels: Any
    snapshots: int


def is_dense(table: Any) -> bool:
    return hasattr(table, "ndim") and not hasattr(table, "iloc")


def estimate_bytes(table: Any) -> int:
    if paths := as_paths(table):
        return 8 * sum(path.stat().st_size for path in find_files(paths))
    return 4 * int(np.prod(table.shape)) if hasattr(table, "shape") else 1 << 60


def read_own(job: Job, table: Any, options: ReadOptions) -> OwnFeatures:
    if unused := set(options) - {"encoding", "decimal", "missing"}:
        raise TmppError(f"--{min(unused).replace('_', '-')} applies to edges, not to features")
    return _read_dense(job, table) if is_dense(table) else _read_table(job, table, options)


def _read_dense(job: Job, array: Any) -> OwnFeatures:
    if array.ndim != 3 or not array.size or array.dtype.kind not in "biuf":
        raise TmppError(
            "an array of features must hold numbers and have the shape [snapshot, node, feature],"
            f" not {array.dtype} of the shape {array.shape}"
        )
    snapshots, nodes, width = array.shape
    _check_size(snapshots, width, "the array")
    names, batches = [f"feature_{number + 1}" for number in range(width)], []
    size = max(1, CELLS_PER_BLOCK // (snapshots * width))
    for first in range(0, nodes, size):
        block = np.asarray(array[:, first : first + size]).transpose(1, 0, 2)
        own, when = np.nonzero(block.any(axis=2))
        rows = Rows(own + first, when, block[own, when])
        _check_values(rows.values, names, partial(_place_in_array, rows))
        batches.append(shelve_batch(job.shelf, str(first), rows))
    return OwnFeatures(batches, names, np.arange(nodes), snapshots)


def _place_in_array(rows: Rows, row: int) -> str:
    return f"the array, at snapshot {rows.snapshots[row]} and node {rows.nodes[row]}"


def _read_table(job: Job, table: Any, options: ReadOptions) -> OwnFeatures:
    runs: list[Run] = []
    names: list[str] = []
    last, kinds, words = 0, set(), set()
    for frame, place, locate in blocks(table, options):
        *keys, own = _choose_columns(frame.columns, place)
        if names and own != names:
            raise TmppError(f"{place} has other features than the files before it")
        if not len(frame):
            continue
        names, name = own, str(len(runs))
        snapshots = _numbers(frame[keys[1]], locate, options)
        for row in np.flatnonzero((snapshots < 0) | (snapshots != np.floor(snapshots)))[:1]:
            raise TmppError(f"{locate(row)}: the snapshot {snapshots[row]:g} is not 0, 1, 2...")
        _check_size(snapshots.max() + 1, len(names), locate(int(snapshots.argmax())))
        values = np.stack([_numbers(frame[column], locate, options) for column in names], axis=1)
        _check_values(values, names, locate)
        codes, labels = _code_nodes(frame[keys[0]], locate, options)
        kinds.add(pl.Null() if locate.func is _place_in_text else frame[keys[0]].dtype)  # type: ignore[attr-defined]
        words.add(ids.words_among_numbers(labels))
        job.shelf.put(f"own.{name}.index", np.stack([codes, snapshots.astype(np.uint32)]))
        job.shelf.put(f"own.{name}.values", values.astype(np.float32))
        runs.append(_shelve_ids(job.shelf, name, labels))
        last = max(last, int(snapshots.max()))
    if "missing" not in options and True in words and None not in words:
        missing = [*ids.ALWAYS_MISSING, *ids.MISSING_AMONG_NUMBERS]
        return _read_table(job, table, options | {"missing": missing})
    numbered = number_nodes(job, runs, ids.kept_type(kinds))
    batches = job.map("Sorting", partial(_to_batch, job.shelf), [run.name for run in runs])
    job.shelf.drop("own.")
    return OwnFeatures(batches, names, numbered, last + 1)


def _to_batch(shelf: Shelf, name: str) -> Batch:
    codes, snapshots = shelf.get(f"own.{name}.index")
    nodes = shelf.get(f"read.{name}.nodes")[codes]
    return shelve_batch(shelf, name, Rows(nodes, snapshots, shelf.get(f"own.{name}.values")))


def _choose_columns(columns: list[str], place: str) -> tuple[str, str, list[str]]:
    node, snapshot = match_wanted(KEYS, columns)
    # pandas and R write their row numbers in a column without a name.
    names = [n for at, n in enumerate(columns) if at not in (node, snapshot) and n.strip()]
    if node is None or snapshot is None or not names:
        raise TmppError(
            f"{place}: a table of features needs the columns node and snapshot, and one for each"
            f" feature; its columns are {', '.join(map(repr, columns[:40]))}"
        )
    return columns[node], columns[snapshot], names


def _check_size(snapshots: float, width: int, place: str) -> None:
    if snapshots > MOST_SNAPSHOTS:
        raise TmppError(
            f"{place}: that makes {snapshots:,.0f} snapshots, and the limit is {MOST_SNAPSHOTS:,};"
            " number the snapshots 0, 1, 2..."
        )
    if width > MOST_FEATURES:
        raise TmppError(f"{place} has {width:,} features; the limit is {MOST_FEATURES:,}")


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


def _numbers(column: pl.Series, locate: Locate, options: ReadOptions) -> np.ndarray:
    text = column
    if column.dtype == pl.String:
        text = column.str.strip_chars(ids.PADDING)
        if options.get("decimal") == ",":
            text = text.str.replace_many({",": ".", ".": ","})
    elif not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise TmppError(f"{locate(0)}: {column.name!r} holds {column.dtype}, not numbers")
    numbers = text.cast(pl.Float64, strict=False)
    for row in numbers.is_null().arg_true()[:1]:
        if not (value := column[row]):
            raise TmppError(f"{locate(row)}: {column.name!r} is missing")
        advice = "; --decimal names the decimal mark" if {",", "."} & {*value} else ""
        raise TmppError(
            f"{locate(row)}: {column.name!r} is {value[:80]!r}, which is not a number{advice}"
        )
    return numbers.to_numpy()


def _code_nodes(
    column: pl.Series, locate: Locate, options: ReadOptions
) -> tuple[np.ndarray, pl.Series]:
    column = as_ids(column, locate)
    column = column.cast(pl.String).fill_null("") if column.has_nulls() else column
    codes, labels = ids.merge_spellings(column)
    missing = ids.find_missing(labels.cast(pl.String), options.get("missing"))
    for row in np.flatnonzero(missing[codes])[:1]:
        raise TmppError(f"{locate(row)}: the node {column[int(row)]!r} is missing or damaged")
    return codes, labels


def _shelve_ids(shelf: Shelf, name: str, labels: pl.Series) -> Run:
    """Leave a block's ids as `number_nodes` expects those of a run of edges."""
    integers = ids.as_integers(labels)
    labels = labels if integers is None else integers
    shelf.put(f"ids.{name}", packed := ids.pack(labels))
    sample = labels.gather_every(_ID_SAMPLE_STEP).to_list()
    no_edges = 0, 0, 0, 0, 0, 0
    return Run(name, *no_edges, len(labels), packed.nbytes, integers is not None, sample, None)
