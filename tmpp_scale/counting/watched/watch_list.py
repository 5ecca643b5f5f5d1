"""Read a watch list, and find its ids among a stream's nodes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tmpp_scale.edges.edge_list import NODE_CHUNK, Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.columns import match_wanted
from tmpp_scale.io.export import unescape
from tmpp_scale.io.formats.spool import Spool, public_name
from tmpp_scale.io.sources import Source, open_file
from tmpp_scale.io.stores import labels_from_numpy, labels_to_numpy
from tmpp_scale.io.table import UNKNOWN_ROWS, Limits, Table
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.budget import SMALLEST_TASK
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import ScratchArray
from tmpp_scale.runtime.storage.folder import Folder
from tmpp_scale.runtime.storage.locations import is_download

_HEADERS = ("node", "id")
_FORM = "write one id on each line of UTF-8 text, or a table with a column named node"
_MOST_ROWS = 1 << 24
_CHUNKS_PER_TASK = 16


@dataclass(frozen=True)
class WatchList:
    place: str
    ids: pl.Series
    """Distinct, as text."""

    @classmethod
    def read(cls, nodes: object) -> WatchList:
        """Take the path of a file, a table, or the ids themselves."""
        place = os.fspath(nodes) if isinstance(nodes, str | os.PathLike) else "the watch list"
        place = public_name(place) if is_download(place) else place
        if not isinstance(nodes, str | os.PathLike) and not hasattr(nodes, "columns"):
            listed = list(nodes) if isinstance(nodes, Iterable) else [nodes]
            nodes = pl.Series("node", listed, strict=False).to_frame()
        try:
            # A list is small, and is read before a job has any scratch space.
            with TemporaryDirectory() as folder:
                parts = [*_read(nodes, Spool(Folder(Path(folder)), unpacks=False))]
            text = pl.concat([pl.Series(dtype=pl.String), *parts]).drop_nulls()
        except TmppError as error:
            raise TmppError(f"{str(error).split('; ')[0]}; {_FORM}") from None
        if not len(text := text.filter(text != "")):
            raise TmppError(f"{place} has no ids")
        return cls(place, ids.identity(text).unique(maintain_order=True))

    def find(self, job: Job, edges: Edges) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Return the watched nodes' numbers and ids in order, and the ids that no node has."""
        wanted = self.ids.cast(labels_from_numpy(edges.labels[:0]).dtype, strict=False)
        wanted = wanted.filter(wanted.cast(pl.String) == self.ids)
        search = partial(_search, edges.labels, job.scratch.put(ids.pack(wanted)))
        starts = range(0, edges.nodes, NODE_CHUNK * _CHUNKS_PER_TASK)
        found = job.stage("Finding the watched nodes", search, starts)
        if not sum(len(numbers) for numbers, _ in found):
            raise TmppError(
                f"none of the ids in {self.place}, such as {self.ids[0][:80]!r}, is a node of the"
                f" edges; {_FORM}"
            )
        labels = pl.concat([ids.unpack(packed) for _, packed in found])
        absent = self.ids.filter(~self.ids.is_in(ids.identity(labels).cast(pl.String).implode()))
        header = len(absent) and absent[0] == self.ids[0] and absent[0].lower() in _HEADERS
        numbers = np.concatenate([numbers for numbers, _ in found])
        return numbers, labels_to_numpy(labels), absent[int(header) :].to_list()


def _search(labels: LazyArray, packed: ScratchArray, start: int) -> tuple[np.ndarray, np.ndarray]:
    wanted, numbers, found = ids.unpack(packed[:]).implode(), [], []
    stop = min(start + NODE_CHUNK * _CHUNKS_PER_TASK, labels.shape[0])
    for first in range(start, stop, NODE_CHUNK):
        chunk = labels_from_numpy(labels[first : first + NODE_CHUNK])
        places = ids.identity(chunk).is_in(wanted).arg_true().to_numpy()
        numbers.append(places.astype(np.int64) + first)
        found.append(chunk.gather(places))
    return np.concatenate(numbers), ids.pack(pl.concat(found))


def _read(nodes: object, spool: Spool) -> Iterable[pl.Series]:
    source = Source(nodes)
    files = source.plain_files(spool)

    def open_all(options: ReadOptions) -> list[Table]:
        tables = [open_file(file, options, _is_header) for file in files or []]
        return [source.open_object()] if files is None else [t for t in tables if t.names]

    tables = open_all({})
    # Without a header, a line is one id, whatever commas it holds.
    if lines := any(not table.typed and _id_column(table.names) is None for table in tables):
        tables = open_all({"separator": "\x1f", "header": False})
    for table in tables:
        if (at := 0 if len(table.names) == 1 else _id_column(table.names)) is None:
            raise TmppError(f"{table.place} has the columns {', '.join(table.names)}")
        if _MOST_ROWS < table.rows < UNKNOWN_ROWS:
            raise TmppError(f"{table.place} is above the limit for a watch list, 256 MiB of text")
        for part in table.parts([table.head.columns[at]], Limits(SMALLEST_TASK, whole=True)):
            for batch in part():
                text = ids.as_ids(batch.collect()[table.head.columns[at]], batch.locate).cast(
                    pl.String
                )
                text = text.str.strip_chars_end(",;") if lines else text
                yield text if table.typed else unescape(text.str.strip_chars(ids.PADDING))


def _is_header(names: Sequence[str]) -> bool:
    return _id_column(names) is not None


def _id_column(names: Sequence[str]) -> int | None:
    found = match_wanted(_HEADERS, names) if len(names) > 1 else []
    return next((at for at in found if at is not None), None)
