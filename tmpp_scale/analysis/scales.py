"""Try a range of deltas on a bounded stretch of the stream, and suggest one."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl

from tmpp_scale.analysis.clustering.stability import sample_places, to_shares
from tmpp_scale.analysis.distances import to_points
from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.halves import count_halves
from tmpp_scale.counting.shuffled.null_models import Shuffler
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.edges.subset import keep_places
from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Duration
from tmpp_scale.options import USUAL_MIN_COUNT, USUAL_MIN_EVENTS
from tmpp_scale.runtime.job import Job

_FEWEST_EDGES, _MOST_EDGES, _SHARE = 400_000, 2_000_000, 25
_MOST_DELTAS, _FEWEST_NODES, _FEWEST_COMPARED = 12, 20, 5
_NEARLY_ALL = 0.9
_FEWEST_BY_CHANCE = 30
"""A ratio to fewer is mostly noise."""
_LENGTHS = "1us 10us 100us 1ms 10ms 100ms 1s 10s 1m 5m 15m 1h 4h 1d 3d 7d 30d 90d 365d 1500d"


def try_deltas(job: Job, edges: Edges, settings: Settings) -> tuple[pl.DataFrame, int]:
    """Return a row for each of the `settings`' deltas, or of a usual range, and the edges used."""
    size = min(max(len(edges) // _SHARE, _FEWEST_EDGES), _MOST_EDGES)
    if len(edges) > 1.5 * size:
        edges = keep_places(job, edges, range((len(edges) - size) // 2, (len(edges) + size) // 2))
    deltas = sorted(settings.deltas, key=edges.clock.ticks) or _usual_deltas(edges)
    if not len(edges) or not deltas:
        raise TmppError("the edges span too little time to try any delta")
    events = np.bincount(edges.ends[:].reshape(-1))
    least = min(USUAL_MIN_EVENTS, np.sort(events)[-_FEWEST_NODES:][0])
    busy = np.flatnonzero(events >= least)
    nodes = busy[sample_places(len(busy))]
    (shuffled,), _ = Shuffler(edges, job.scratch, "times", 0).streams(job, range(1))
    rows = []
    for delta in deltas:
        one = replace(settings, deltas=(delta,))
        found, chance = (count_halves(job, own, one, nodes, 0 * nodes) for own in (edges, shuffled))
        instances, by_chance = found.sum(dtype=float), chance.sum(dtype=float)
        with_evidence = round(_has_evidence(found).mean() * len(busy))
        excess = instances / by_chance if by_chance >= _FEWEST_BY_CHANCE else None
        rows.append((delta.text, with_evidence, excess, _reliability(found), _reliability(chance)))
    schema = {"delta": pl.String, "nodes": pl.Int64}
    measures = dict.fromkeys(("excess", "reliability", "shuffled_reliability"), pl.Float64)
    return pl.DataFrame(rows, {**schema, **measures}, orient="row"), len(edges)


def suggest(table: pl.DataFrame) -> tuple[str, str]:
    """Return a delta and why. From where nearly all nodes have evidence, go on while it pays."""
    nodes = table["nodes"].to_numpy()
    own, chance = (table[name].fill_null(0).to_numpy() for name in table.columns[-2:])
    deltas, longest = table["delta"], "it is the longest that was tried"
    if not nodes.any():
        return deltas[-1], f"{longest}, and none gave any node enough instances"
    first = int(np.argmax(nodes >= _NEARLY_ALL * nodes.max()))
    enough = f"from {deltas[first]} on, nearly as many nodes have enough instances as at any delta"
    for at in range(first + 1, len(table)):
        if chance[at] >= own[at]:
            beside = f"with shuffled times ({chance[at]:.2f})"
        elif own[at] <= own[at - 1]:
            beside = f"at the delta before ({own[at - 1]:.2f})"
        else:
            continue
        stop = f"profiles are no more reliable ({own[at]:.2f}) than {beside}"
        return deltas[at], f"{enough}, and this is the first longer one at which {stop}"
    if first == len(table) - 1:
        return deltas[-1], longest + ", and shorter ones give fewer nodes evidence" * (first > 0)
    return deltas[-1], f"{longest}; {enough}, and profiles grew more reliable up to it"


def _usual_deltas(edges: Edges) -> list[Duration]:
    clock = edges.clock
    numbers = (f"{Decimal(digit).scaleb(power):f}" for power in range(-18, 19) for digit in (1, 3))
    lengths = (
        Duration.parse(text, "`delta`") for text in (_LENGTHS.split() if clock.unit else numbers)
    )
    half = (edges.span[1] - edges.span[0]) / 2 if len(edges) else 0
    return [length for length in lengths if 1 <= clock.ticks(length) <= max(half, bool(half))][
        -_MOST_DELTAS:
    ]


def _has_evidence(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=(0, 2), dtype=float) >= USUAL_MIN_COUNT


def _reliability(counts: np.ndarray) -> float | None:
    """The correlation of the nodes' profiles in one half with those in the other."""
    kept = counts[:, _has_evidence(counts) & counts.any(axis=2).all(axis=0)]
    if kept.shape[1] < _FEWEST_COMPARED:
        return None
    points = to_points(to_shares(kept), "hellinger")
    one, other = points - points.mean(axis=1, keepdims=True)
    spread = np.linalg.norm(one) * np.linalg.norm(other)
    return float(np.vdot(one, other) / spread) if spread > 1e-9 else None
