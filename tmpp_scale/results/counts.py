"""Count temporal motifs by node: the main job, and its result."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import Options, PathName, split_options
from tmpp_scale.results.profiles import Profiles
from tmpp_scale.tables.counts import ENOUGH_EVIDENCE, CountTable, check_min_count, check_seed


class _WithTotals(CountTable):
    def totals(self) -> np.ndarray:
        """The value for each motif: the 6x6 grid, or a row if the counts are undirected."""
        totals = self.overall()._totals(self.axis)
        return totals if self.settings["undirected"] else totals.reshape(6, 6)

    def totals_table(self) -> pl.DataFrame:
        """The totals with a column per motif, and a row per snapshot and delta where they vary."""
        frames = []
        for axis, delta in zip(self.axes, self.deltas, strict=True):
            totals = np.atleast_2d(self._totals(axis))
            keys = {"snapshot": pl.int_range(pl.len())} if self.by_snapshot else {}
            keys |= {"delta": pl.lit(delta)} if len(self.axes) > 1 else {}
            frame = pl.DataFrame(totals, list(self.motif_set.motifs), orient="row")
            frames.append(frame.with_columns(**keys).select(*keys, *frame.columns))
        return pl.concat(frames)

    def _totals(self, axis: int) -> np.ndarray:
        if self.settings["nodes"]:
            raise TmppError("the counts of a watch list have no totals; count without --nodes")
        return self._array("totals")[axis]


class Errors(_WithTotals):
    """Standard errors, in the shape of the counts. Those of exact counts are 0."""

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        if not self.estimated:
            return np.zeros((len(counts), len(self.columns)), np.float32)
        return self._array("motif_errors" if self.positionless else "errors")[self.axis, rows]

    def _totals(self, axis: int) -> np.ndarray:
        if not self.estimated:
            return np.zeros(super()._totals(axis).shape)
        return self._array("total_errors")[axis]


class Evidence(CountTable):
    """For each row, how many equal windows would tell as much. It is infinite if exact."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ("evidence",)

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        if not self.estimated:
            return np.full((len(counts), 1), np.inf, np.float32)
        return self._array("evidence")[self.axis, rows][:, None]


class Counts(_WithTotals):
    """How often each node holds each position in each motif."""

    def select(
        self,
        *,
        min_count: int | None = None,
        positionless: bool | None = None,
        min_evidence: float | None = None,
    ) -> Self:
        """Keep the nodes in at least `min_count` instances, or sum each motif's positions.

        What is not given stays as it was selected before.
        """
        view = self._changed(
            min_count=self.min_count if min_count is None else check_min_count(min_count),
            positionless=self.positionless if positionless is None else positionless,
        )
        return view if min_evidence is None else view._with_evidence(min_evidence)

    def profiles(
        self,
        *,
        min_count: int = 1,
        positionless: bool = False,
        min_evidence: float = ENOUGH_EVIDENCE,
    ) -> Profiles:
        """Each node's counts over their sum, for nodes in at least `min_count` instances.

        If the counts are estimates, a node with less than `min_evidence` gets no profile.
        """
        view = self._with_evidence(min_evidence)
        view.min_evidence = max(view.min_evidence, self.min_evidence)
        return Profiles(view, min_count, positionless)

    def errors(self) -> Errors:
        """The standard errors of this table's values and totals."""
        return self._seen_as(Errors)

    def evidence(self) -> Evidence:
        """How much the sample knows of each of this table's rows."""
        return self._seen_as(Evidence)

    def _with_evidence(self, min_evidence: float) -> Self:
        if not min_evidence >= 0:
            raise TmppError(f"--min-evidence must not be negative, and is {min_evidence}")
        return self._changed(min_evidence=min_evidence)

    def _seen_as[View: CountTable](self, kind: type[View]) -> View:
        view = kind(self.store)
        vars(view).update(vars(self))
        return view


def count(
    edges: Any,
    delta: Length | Sequence[Length],
    *,
    output: PathName | None = None,
    ties: str = "strict",
    every: Length | None = None,
    undirected: bool = False,
    sample: float | None = None,
    target_error: float | None = None,
    seed: int | None = None,
    nodes: PathName | Iterable[Any] | None = None,
    **options: Unpack[Options],
) -> Counts:
    """Count how often each node holds each position in the three-edge temporal motifs.

    Args:
        edges: Paths, globs, folders, a prepared store, or a Polars, pandas or Arrow table.
        delta: The longest time from an instance's first edge to its last, or a list of several.
        output: Where to keep the result as a Zarr store. Without it, the result is temporary.
        ties: With "strict", edges at equal times never share an instance. With "order", they
            follow the order of their rows.
        every: The length of a snapshot. An instance belongs to the snapshot of its last edge.
        undirected: Ignore direction, which leaves 13 columns.
        sample: Estimate the counts with this share of the work, from a sample of time windows.
            Without it or `target_error`, or with 1, the counts are exact.
        target_error: Draw windows until the totals' 95% margins add up to at most this share of
            all instances. `sample` is then the rate to start from.
        seed: Decides which windows are drawn; 0 if not given.
        nodes: A watch list, as ids or a file of them. Only these nodes are counted, exactly.
        **options: How to read the edges and where to run; see `tmpp_scale.options`.
    """
    # Reading a result needs neither Numba nor Dask, so they load only now.
    from tmpp_scale.counting.engine import Settings
    from tmpp_scale.edges.input import EdgeInput

    settings = Settings.parse(delta, ties, every, undirected)
    plan, recipe = _choose_plan(sample, target_error, seed, nodes)
    read_options, run_options = split_options(options)
    source = EdgeInput(edges, read_options, settings.durations)
    with source.start_job(output, run_options, "count", settings.to_json(), recipe) as job:
        return Counts(plan(job, source.read(job), settings))


def _choose_plan(sample: Any, target_error: Any, seed: Any, nodes: Any) -> tuple[Any, Any]:
    """Return the function that counts, and what tells its runs apart. Only that one is loaded."""
    if sample is not None or target_error is not None:
        from tmpp_scale.counting.sampled.plan import Sampling

        sampling = Sampling.parse(sample, target_error, check_seed(0 if seed is None else seed))
        if sampling.sample != 1:
            if nodes is not None:
                raise TmppError(
                    "a watch list is counted exactly; use --nodes or a sample, not both"
                )
            return sampling.count, repr(sampling)
    elif seed is not None:
        raise TmppError("exact counts need no --seed; it goes with --sample or --target-error")
    if nodes is not None:
        from tmpp_scale.counting.watched.plan import count_watched
        from tmpp_scale.counting.watched.watch_list import WatchList

        watch_list = WatchList.read(nodes)
        return partial(count_watched, watch_list=watch_list), watch_list.ids.to_list()
    from tmpp_scale.counting.engine import count_edges

    return count_edges, None
