"""Count a sample of windows or of last edges exactly, and write estimates to a store."""

from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np

from tmpp_scale.counting.engine import PLAIN, Counting, Settings, partials_of
from tmpp_scale.counting.partials import Counted
from tmpp_scale.counting.sampled.activity import Activity
from tmpp_scale.counting.sampled.design import Draw
from tmpp_scale.counting.sampled.errors import Z95, estimate_totals
from tmpp_scale.counting.sampled.estimates import Estimates
from tmpp_scale.counting.sampled.units import EdgeUnits, WindowUnits
from tmpp_scale.edges.edge_list import Edges
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.job import Job

_FIRST_RATE, _LIKELY_RATE = 0.02, 0.1
"""Where a target error starts, and the rate for which its windows are cut."""
_LEAST_GROWTH, _MOST_GROWTH = 1.1, 3.0
_BYTES_PER_CELL = 14


@dataclass(frozen=True)
class Sampling:
    sample: float | None
    target_error: float | None
    seed: int

    @classmethod
    def parse(cls, sample: float | None, target_error: float | None, seed: int) -> Sampling:
        if sample is not None and not (isinstance(sample, Real) and 0 < float(sample) <= 1):
            raise TmppError(f"`sample` must be above 0 and at most 1, as 0.1, and is {sample!r}")
        if target_error is not None and not (
            isinstance(target_error, Real) and 0 < float(target_error) < 1
        ):
            raise TmppError(
                f"`target_error` must be between 0 and 1, as 0.05 for 5%, and is {target_error!r}"
            )
        rate, error = (None if x is None else float(x) for x in (sample, target_error))
        return cls(rate, error, seed)

    def count(self, job: Job, edges: Edges, settings: Settings) -> Store:
        """Estimate the counts, and return the finished store."""
        counting = Counting(job, edges, settings)
        activity = Activity.of(job, edges) if counting.kernel.sampled_motifs is None else None
        samples = [self._draw(counting, activity, axis) for axis in range(len(settings.deltas))]

        partials = [[*map(partials_of, sample.counted)] for sample in samples]
        every_partial = [segment for windows in partials for own in windows for segment in own]
        store, indexes = counting.begin_store("counts", every_partial, _BYTES_PER_CELL)
        drawn = (
            counting.motif_set,
            _estimated(counting),
            [sample.draw for sample in samples],
            partials,
        )
        nodes_seen, *rows_seen = (
            Estimates(store, index, *drawn, job.scratch, job.budget.task).write(job)
            for index in indexes
        )
        for prefix in ("", "snapshot_") if counting.snapshots else ("",):
            dims = ["delta", "snapshot", "motif"] if prefix else ["delta", "motif"]
            found = np.array([sample.totals(by_snapshot=bool(prefix)) for sample in samples])
            for name, values in zip(("totals", "total_errors"), found.swapaxes(0, 1), strict=True):
                store.put(prefix + name, dims, values)
        facts = [
            sample.facts() | {"nodes_seen": int(seen), "nodes_with_evidence": int(enough)}
            for sample, (seen, enough) in zip(samples, nodes_seen, strict=True)
        ]
        summary = _summary(samples[0].name, facts, edges.nodes, *rows_seen)
        return counting.finish(store, summary, PLAIN | asdict(self), sampling=facts)

    def _draw(self, counting: Counting, activity: Activity | None, axis: int) -> Sample:
        rate = self.sample or _FIRST_RATE
        cut_for = max(rate, _LIKELY_RATE) if self.target_error else rate
        units = (
            EdgeUnits.cut(counting, axis, rate, self.seed)
            if activity is None
            else WindowUnits.cut(counting, activity, axis, cut_for)
        )
        sample = Sample(units, units.draw(rate, np.random.default_rng(self.seed)))
        while self.target_error and (excess := sample.error() / self.target_error) > 1:
            sample.extend(sample.draw.grown(min(max(excess**2, _LEAST_GROWTH), _MOST_GROWTH)))
        return sample


class Sample:
    """The units that have been counted at one delta."""

    def __init__(self, units: WindowUnits | EdgeUnits, draw: Draw) -> None:
        self._counting, self._axis, self._units = units.counting, units.axis, units
        self._pieces: dict[int, list[Counted]] = {}
        self._totals: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.name = units.name
        self.extend(draw)

    def extend(self, draw: Draw) -> None:
        """Count those of the drawn units that are new."""
        counting, axis = self._counting, self._axis
        new = sorted(set(draw.windows.tolist()) - set(self._pieces))
        for number, counted in zip(new, self._units.count(new), strict=True):
            self._pieces[number] = counted
            totals = counting.add_totals(counted, axis)
            groups = np.flatnonzero(totals.any(axis=1))
            self._totals[number] = groups, totals[groups]
        self.draw = draw

    @property
    def counted(self) -> list[list[Counted]]:
        """The pieces of each window, in the order of the draw."""
        return [self._pieces[number] for number in self.draw.windows]

    def totals(self, by_snapshot: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the estimates of the motifs' totals, and their errors."""
        found = [self._totals[number] for number in self.draw.windows]
        if not by_snapshot:
            found = [(np.zeros(1, int), table.sum(axis=0, keepdims=True)) for _, table in found]
        empty = np.empty((0, len(self._counting.motif_set.motifs)), np.int64)
        rows = np.concatenate([empty[:, 0], *(groups for groups, _ in found)])
        table = np.concatenate([empty, *(table for _, table in found)])
        windows = np.repeat(np.arange(len(found)), [len(groups) for groups, _ in found])
        order = np.argsort(rows, kind="stable")
        count = self._counting.groups if by_snapshot else 1
        totals, errors = estimate_totals(
            table[order], rows[order], windows[order], count, self.draw
        )
        errors *= _estimated(self._counting)
        return (totals, errors) if by_snapshot else (totals[0], errors[0])

    def error(self) -> float:
        """The totals' 95% margins, as a share of all instances."""
        totals, errors = self.totals()
        return float(Z95 * errors.sum() / max(totals.sum(), 1))

    def facts(self) -> dict[str, Any]:
        return {
            "windows": len(self.draw.order),
            "drawn": len(self.draw.windows),
            "work": self._units.work(self.draw.windows),
            "instances": float(self.totals()[0].sum()),
            "error": self.error(),
        }


def _estimated(counting: Counting) -> np.ndarray:
    """For each motif, whether it rests on the sample. The others are exact."""
    motifs, sampled = np.arange(len(counting.motif_set.motifs)), counting.kernel.sampled_motifs
    return np.isin(motifs, motifs if sampled is None else sampled)


def _summary(
    units: str, facts: list[dict[str, Any]], nodes: int, rows: np.ndarray | None = None
) -> dict[str, str]:
    summary: dict[str, list[str]] = {units: [], "instances": [], "profiles": []}
    for fact in facts:
        exact = fact["drawn"] == fact["windows"]
        enough = fact["nodes_with_evidence"]
        summary[units].append(
            "all were needed, so the counts are exact"
            if exact
            else f"{fact['drawn']:,} of {fact['windows']:,}, or {fact['work']:.1%} of the work"
        )
        margin = "" if exact else f", estimated; the totals are within {fact['error']:.1%}"
        summary["instances"].append(f"{fact['instances']:,.0f}{margin}")
        thin = "" if exact else f", and none for {nodes - enough:,} with too little evidence"
        summary["profiles"].append(f"for {enough:,} nodes{thin}")
    if rows is not None:
        summary["snapshot profiles"] = [f"for {enough:,} of {seen:,} rows" for seen, enough in rows]
    return {label: " | ".join(texts) for label, texts in summary.items()}
