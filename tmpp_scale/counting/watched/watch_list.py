"""Read a watch list, and find its ids among a stream's nodes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.export import unescape
from tmpp_scale.io.frames import as_ids, readable
from tmpp_scale.io.stores import labels_from_numpy, labels_to_numpy
from tmpp_scale.io.text.dialect import split_rows
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.shelf import Shelf

_HEADERS = ("node", "id")
_SEPARATORS = ("\t", ";", ",", "|")
_FORM = "write one id on each line, or a table with a column named node"
_MOST_BYTES = 256 << 20
_CHUNKS_PER_TASK = 16


@dataclass(frozen=True)
class WatchList:
    place: str
    ids: pl.Series
    """Distinct, as text."""
    escaped: bool

    @classmethod
    def read(cls, nodes: Any) -> WatchList:
        """Take the path of a file, or the ids themselves."""
        is_text = False
        if isinstance(nodes, str | os.PathLike):
            is_text = Path(nodes).suffix.lower() != ".parquet"
            place, given = os.fspath(nodes), _read_file(Path(nodes).expanduser())
        elif isinstance(nodes, pl.DataFrame) or hasattr(nodes, "columns"):
            raise TmppError("give the watch list as one column of the table, or as a list of ids")
        else:
            place = "the watch list"
            given = pl.Series(list(nodes) if isinstance(nodes, Iterable) else [nodes], strict=False)
        text = as_ids(given, lambda row: place).cast(pl.String).drop_nulls()
        if not len(text):
            raise TmppError(f"{place} has no ids")
        return cls(place, ids.identity(text).unique(maintain_order=True), is_text)

    def find(self, job: Job, edges: Edges) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Return the watched nodes' numbers and ids in order, and the ids that no node has."""
        # Our own CSV tables put an apostrophe before an id that looks like a formula.
        bare = unescape(self.ids)
        wanted = (bare if self.escaped else self.ids).unique()
        if edges.labels.dtype.kind in "iu":
            numbers = wanted.cast(labels_from_numpy(edges.labels[:0]).dtype, strict=False)
            wanted = numbers.filter(numbers.cast(pl.String) == wanted)
        job.shelf.put("watch.ids", ids.pack(wanted))
        starts = range(0, edges.nodes, NODE_CHUNK * _CHUNKS_PER_TASK)
        job.stage("Finding the watched nodes", partial(_search, job.shelf, edges.labels), starts)
        parts = [(f"watch.{start}.numbers", f"watch.{start}.ids") for start in starts]
        if not sum(len(job.shelf.get(numbers)) for numbers, _ in parts):
            raise TmppError(
                f"none of the ids in {self.place}, such as {self.ids[0][:80]!r}, is a node of the"
                f" edges; {_FORM}"
            )
        labels = pl.concat([ids.unpack(job.shelf.get(name)) for _, name in parts])
        known = ids.identity(labels).cast(pl.String).implode()
        absent = self.ids.filter(~(self.ids.is_in(known) | bare.is_in(known))).to_list()
        if absent and absent[0] == self.ids[0] and absent[0].lower() in _HEADERS:
            del absent[0]
        found = np.concatenate([job.shelf.get(numbers) for numbers, _ in parts])
        return found, labels_to_numpy(labels), absent


def _search(shelf: Shelf, labels: Any, start: int) -> None:
    wanted = ids.unpack(shelf.get("watch.ids")).implode()
    numbers, found = [], []
    stop = min(start + NODE_CHUNK * _CHUNKS_PER_TASK, labels.shape[0])
    for first in range(start, stop, NODE_CHUNK):
        chunk = labels_from_numpy(labels[first : first + NODE_CHUNK])
        places = ids.identity(chunk).is_in(wanted).arg_true().to_numpy()
        numbers.append(places.astype(np.int64) + first)
        found.append(chunk.gather(places))
    shelf.put(f"watch.{start}.numbers", np.concatenate(numbers))
    shelf.put(f"watch.{start}.ids", ids.pack(pl.concat(found)))


def _read_file(path: Path) -> pl.Series:
    if not path.exists() or path.is_dir():
        raise TmppError(f"--nodes {path}: no such file")
    if path.suffix.lower() == ".parquet":
        with readable(str(path)):
            table = pl.scan_parquet(path, glob=False)
            names = table.collect_schema().names()
            if (column := 0 if len(names) == 1 else _id_column(names)) is None:
                raise TmppError(f"{path} has the columns {', '.join(names)}; {_FORM}")
            return table.select(pl.nth(column)).collect().to_series()
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise TmppError(f"{path} is above the limit of 256 MiB for a watch list; count all nodes")
    try:
        return pl.Series(_split(data.decode("utf-8-sig"), path), dtype=pl.String)
    except UnicodeDecodeError:
        raise TmppError(f"{path} is not UTF-8 text; save the watch list as that") from None


def _split(text: str, path: Path) -> list[str]:
    """Take the column of ids. Without a header, a line is one id, whatever commas it holds."""
    for separator in (*(mark for mark in _SEPARATORS if mark in text), "\0"):
        rows = [row for row in split_rows(text, separator) if not row.comment]
        if broken := next((row for row in rows if not row.fields), None):
            continue
        for number, header in enumerate(rows[:10]):
            if header.filled > 1 and (column := _id_column(header.fields)) is not None:
                cells = (row.fields[column : column + 1] for row in rows[number + 1 :])
                return [cell[0] for cell in cells if any(cell)]
        if all(row.filled == 1 for row in rows) and (
            separator == "\0" or all(len(row.fields) > 1 for row in rows)
        ):
            return [row.fields[0] for row in rows]
    where = f"{path}, line {broken.line + 1}: a quote is not closed" if broken else f"{path}"
    raise TmppError(f"{where}; {_FORM}")


def _id_column(names: list[str]) -> int | None:
    lowered = [name.lower() for name in names]
    return next((lowered.index(header) for header in _HEADERS if header in lowered), None)
