"""Write edges to a store, so that later commands need not read and sort them again."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from tmpp_scale.counting.sampled.activity import Activity
from tmpp_scale.edges.copy import copy_array, write_labels
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.options import Options, PathName, split_options
from tmpp_scale.tables.stored import StoredResult

_MARK_CHUNK = 1 << 17


class PreparedEdges(StoredResult):
    """An edge store. Pass it, or its path, wherever edges are wanted."""

    def __fspath__(self) -> str:
        return str(self.path)


def prepare(edges: Any, output: PathName, **options: Unpack[Options]) -> PreparedEdges:
    """Read, code and sort `edges` once, into a store at `output` that serves any delta."""
    read_options, run_options = split_options(options)
    source = EdgeInput(edges, read_options)
    with source.start_job(output, run_options, "prepare") as job:
        coded = source.read(job)
        store = job.new_store("edges", 0)
        write_labels(job, store, coded)
        copy_array(job, store, "marks", ("mark",), coded.time_index, _MARK_CHUNK)
        store.create("ends", {"edge": len(coded), "end": 2}, np.uint32, (1 << 15, 2), quick=True)
        store.create("time", {"edge": len(coded)}, np.int64, (1 << 15,), quick=True)
        targets = store["ends"], store["time"]
        Activity.of(job, coded, partial(_write_edges, targets)).write(store)
        return PreparedEdges(job.finish(store, coded.attrs()))


def _write_edges(targets: Any, start: int, *arrays: np.ndarray) -> None:
    for target, array in zip(targets, arrays, strict=True):
        target[start : start + len(array)] = array
