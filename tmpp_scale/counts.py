"""Count temporal motifs by node: the main job, and its result."""

from collections.abc import Sequence
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from tmpp_scale.counting.table import CountTable, check_min_count
from tmpp_scale.edges.clock import Length
from tmpp_scale.options import Options, PathName, split_options
from tmpp_scale.profiles.profiles import Profiles


class Counts(CountTable):
    """How often each node holds each position in each motif."""

    def select(self, *, min_count: int = 0, positionless: bool = False) -> Self:
        """Keep the nodes in at least `min_count` instances, or sum each motif's positions."""
        return self._changed(min_count=check_min_count(min_count), positionless=positionless)

    def profiles(self, *, min_count: int = 1, positionless: bool = False) -> Profiles:
        """Each node's counts over their sum, for nodes in at least `min_count` instances."""
        return Profiles(self, min_count, positionless)

    def totals(self) -> np.ndarray:
        """The instances of each motif: the 6x6 grid, or a row if the counts are undirected."""
        totals = self.store["totals"][self.axis]
        return totals if self.settings["undirected"] else totals.reshape(6, 6)

    def totals_table(self) -> pl.DataFrame:
        """The totals with a column per motif, and a row per snapshot and delta where they vary."""
        frames = []
        for axis, delta in zip(self.axes, self.deltas, strict=True):
            totals = self.store["snapshot_totals" if self.by_snapshot else "totals"][axis]
            keys = {"snapshot": pl.int_range(pl.len())} if self.by_snapshot else {}
            keys |= {"delta": pl.lit(delta)} if len(self.axes) > 1 else {}
            frame = pl.DataFrame(np.atleast_2d(totals), list(self.motif_set.motifs), orient="row")
            frames.append(frame.with_columns(**keys).select(*keys, *frame.columns))
        return pl.concat(frames)


def count(
    edges: Any,
    delta: Length | Sequence[Length],
    *,
    output: PathName | None = None,
    ties: str = "strict",
    every: Length | None = None,
    undirected: bool = False,
    **options: Unpack[Options],
) -> Counts:
    """Count, exactly, how often each node holds each position in the three-edge temporal motifs.

    Args:
        edges: Paths, globs, folders, a prepared store, or a Polars, pandas or Arrow table.
        delta: The longest time from an instance's first edge to its last, or a list of several.
        output: Where to keep the result as a Zarr store. Without it, the result is temporary.
        ties: With "strict", edges at equal times never share an instance. With "order", they
            follow the order of their rows.
        every: The length of a snapshot. An instance belongs to the snapshot of its last edge.
        undirected: Ignore direction, which leaves 13 columns.
        **options: How to read the edges and where to run; see `tmpp_scale.options`.
    """
    # Reading a result needs neither Numba nor Dask, so they load only now.
    from tmpp_scale.counting.engine import Settings, count_edges
    from tmpp_scale.edges.reading import EdgeInput

    settings = Settings.parse(delta, ties, every, undirected)
    read_options, run_options = split_options(options)
    source = EdgeInput(edges, read_options, settings.durations)
    with source.start_job(output, run_options, "count", settings.to_json()) as job:
        return Counts(count_edges(job, source.read(job), settings))
