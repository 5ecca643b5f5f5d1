"""Put later edges after earlier ones, on one clock and one numbering of the nodes."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.index import index_edges
from tmpp_scale.edges.intake.batches import MIXED_ZONES
from tmpp_scale.edges.nodes import Ids, number_nodes, put_ids
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import labels_from_numpy
from tmpp_scale.io.times.clock import Clock
from tmpp_scale.io.times.numbers import choose_decimals, rescale
from tmpp_scale.runtime.arrays import Concatenated, LazyArray, Mapped
from tmpp_scale.runtime.job import Job
from tmpp_scale.runtime.scratch import Scratch

_IDS_PER_TASK = 1 << 18
_SUMS = ("rows", "edges", "self_loops", "skipped_rows", "left_out", "tied_edges")


class Joined(NamedTuple):
    edges: Edges
    """Their halo is the earlier ones, and their summary is of all edges so far."""
    numbers: LazyArray
    """The new number of each of the store's nodes."""


def join(job: Job, earlier: Edges, later: Edges, nodes: LazyArray | None = None) -> Joined:
    """`earlier` may be only a tail. `nodes` are the store's ids, if they are not its edges'."""
    clock = _common_clock(earlier, later)
    summary = _joint_summary(*(_on_clock(part, clock) for part in (earlier, later)))
    arrays = [earlier.labels, later.labels, *([] if nodes is None else [nodes])]
    labels, numbers = _number_together(job, arrays)
    parts = [
        replace(_on_clock(part, clock), ends=Mapped(part.ends, partial(_take, own)))
        for part, own in zip((earlier, later), numbers, strict=False)
    ]
    ends, time = (
        Concatenated([getattr(part, name) for part in parts]) for name in ("ends", "time")
    )
    edges = index_edges(job, ends, time, labels, clock, {})
    if len(earlier) == earlier.summary["edges"]:
        summary["digest"] = edges.summary["digest"]
    if nodes is None:
        summary["nodes"] = edges.nodes
    # Edges of a tail have no row among the later ones.
    known = {"row": np.broadcast_to(-1, len(earlier)), **earlier.carried}
    carried = (Concatenated([known[name], array]) for name, array in later.carried.items())
    rows = later.input_rows and replace(later.input_rows, clock=clock)
    edges = replace(edges, summary=summary, halo=len(earlier), input_rows=rows)
    return Joined(edges.carrying(later.carried, carried), numbers[0 if nodes is None else 2])


def _common_clock(earlier: Edges, later: Edges) -> Clock:
    filled = [part for part in (earlier, later) if part.summary["edges"]] or [earlier]
    first, last = filled[0].clock, filled[-1].clock
    if first.dates != last.dates or first.unit not in (last.unit, None):
        raise TmppError(
            f"the store's times are {_kind(earlier)}, but those of the new edges are {_kind(later)}"
        )
    # Stores of format 1 do not say whether their times had zones.
    if (first.zone is None) != (last.zone is None) and earlier.summary.get("zone_known", True):
        raise TmppError(MIXED_ZONES)
    wholes = [(tick or 0) // 10**part.clock.decimals for part in filled for tick in part.span]
    decimals = choose_decimals(max(first.decimals, last.decimals), min(wholes), max(wholes))
    return replace(first, decimals=decimals, zone=first.zone or last.zone)


def _kind(edges: Edges) -> str:
    unit = edges.clock.unit and not edges.clock.dates
    return edges.summary["times"] + (f" of {edges.clock.unit}" if unit else "")


def _on_clock(edges: Edges, clock: Clock) -> Edges:
    to_clock = partial(rescale, clock.decimals - edges.clock.decimals)
    ticks = {key: edges.summary[key] for key in ("first_tick", "last_tick")}
    summary = edges.summary | {key: tick and to_clock(tick) for key, tick in ticks.items()}
    return replace(edges, time=Mapped(edges.time, to_clock), clock=clock, summary=summary)


def _joint_summary(earlier: Edges, later: Edges) -> dict[str, Any]:
    """Refuse edges that do not follow the store's end."""
    old, new = earlier.summary, later.summary
    summary = {key: old[key] or new[key] for key in ("columns", "times")}
    summary |= {key: old.get(key, 0) + new.get(key, 0) for key in _SUMS if key in old | new}
    for end, own in (
        ("first", old if old["edges"] else new),
        ("last", new if new["edges"] else old),
    ):
        summary |= {key: own[key] for key in (f"{end}_tick", f"{end}_time")}
    if old["edges"] and new["edges"] and new["first_tick"] <= old["last_tick"]:
        _refuse_repeats(old, new)
        if new["first_tick"] < old["last_tick"]:
            raise TmppError(
                f"the new edges begin at {new['first_time']}, before the store's end at"
                f" {old['last_time']}; leave out the earlier ones, or make the store again"
            )
        # An edge that was alone at that time is tied now.
        summary["tied_edges"] += sum(
            np.count_nonzero(times == old["last_tick"]) == 1
            for times in (earlier.time[max(len(earlier) - 2, 0) :], later.time[:2])
        )
    # The edges can be read again only if all came from files.
    summary["files"] = old["files"] + new["files"] if old["files"] and new["files"] else []
    summary["fingerprints"] = old.get("fingerprints", []) + new.get("fingerprints", [])
    summary["options"] = {key: v for key, v in old.get("options", {}).items() if key != "until"}
    summary["tied_edges"] = int(summary["tied_edges"])
    return summary | {key: old[key] for key in old.keys() & {"filters"}}


def _refuse_repeats(old: dict[str, Any], new: dict[str, Any]) -> None:
    key = "fingerprints" if "fingerprints" in old else "files"
    known = set(old[key])
    for file, mark in zip(new["files"], new.get(key, ()), strict=False):
        if mark in known:
            raise TmppError(f"{file} is in the store already, and would be counted twice")


def _number_together(job: Job, arrays: list[LazyArray]) -> tuple[LazyArray, list[LazyArray]]:
    """Return the ids of all the arrays in order, and the new numbers of each array's own."""
    kinds = {labels_from_numpy(array[:0]).dtype for array in arrays if array.shape[0]}
    items = [
        (at, start)
        for at, own in enumerate(arrays)
        for start in range(0, own.shape[0], _IDS_PER_TASK)
    ]
    batches = job.stage("Listing ids", partial(_list_ids, job.scratch, arrays), items)
    text = pl.String in kinds or any(batch.labels.dtype != np.int64 for batch in batches)
    kind = kinds.pop() if len(kinds) == 1 else pl.String() if text else pl.Int64()
    labels, numbers = number_nodes(job, batches, kind)
    owners = [at for at, _ in items]
    return labels, [
        Concatenated(numbers[owners.index(at) :][: owners.count(at)] if at in owners else [], _NONE)
        for at in range(len(arrays))
    ]


_NONE = np.empty(0, np.uint32)


def _list_ids(scratch: Scratch, arrays: list[LazyArray], item: tuple[int, int]) -> Ids:
    at, start = item
    return put_ids(scratch, labels_from_numpy(arrays[at][start : start + _IDS_PER_TASK]), None)


def _take(numbers: LazyArray, ends: np.ndarray) -> np.ndarray:
    return numbers[:].take(ends)
