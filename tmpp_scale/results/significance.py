"""Ask whether motifs are more or less common than chance would make them."""

from collections.abc import Sequence
from typing import Any, Self, Unpack

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import Options, PathName, split_options
from tmpp_scale.tables.counts import CountTable, check_min_count, check_seed

STATISTICS = ("observed", "mean", "sd", "z", "p", "p_more", "p_less")
MOST_REPLICATES = 100_000


class Significance(CountTable):
    """Counts beside those of a null model. As a table it shows one statistic, at first `z`."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.statistic = "z"

    def select(self, statistic: str | None = None, *, min_count: int | None = None) -> Self:
        """Choose the statistic, and keep the nodes observed in at least `min_count` instances.

        It is one of `observed`; the null's `mean` and `sd`; `z`; and the p-values `p_more`,
        `p_less` and the two-sided `p`. What is not given stays as it was selected before.
        """
        statistic = self.statistic if statistic is None else statistic
        min_count = self.min_count if min_count is None else min_count
        if statistic not in STATISTICS:
            raise TmppError(
                f"--statistic must be one of {', '.join(STATISTICS)}, not {statistic!r}"
            )
        return self._changed(statistic=statistic, min_count=check_min_count(min_count))

    def totals_table(self) -> pl.DataFrame:
        """A row for each motif, and for each delta if there are several, with all statistics."""
        frames = []
        for axis, delta in zip(self.axes, self.deltas, strict=True):
            observed = self.store["totals"][axis]
            columns: dict[str, Any] = {"delta": delta} if len(self.axes) > 1 else {}
            columns["motif"] = self.motif_set.motifs
            columns |= {name: self._compute(name, observed, "total_", axis) for name in STATISTICS}
            frames.append(pl.DataFrame(columns))
        return pl.concat(frames)

    def _values(self, counts: np.ndarray, rows: slice) -> np.ndarray:
        return self._compute(self.statistic, counts, "", (self.axis, rows))

    def _compute(self, statistic: str, observed: np.ndarray, prefix: str, place: Any) -> np.ndarray:
        replicates = self.settings["replicates"]

        def null(name: str) -> np.ndarray:
            return self.store[f"{prefix}null_{name}"][place]

        def p_value(less_extreme: str) -> np.ndarray:
            # The observed stream counts as one more replicate, so no p-value is 0.
            return (replicates + 1 - null(less_extreme)) / (replicates + 1)

        match statistic:
            case "observed":
                return observed
            case "z":
                # Replicates that all agree get the spread of one that is off by one.
                return (observed - null("mean")) / np.maximum(null("sd"), replicates**-0.5)
            case "p":
                return np.minimum(1, 2 * np.minimum(p_value("below"), p_value("above")))
            case "p_more" | "p_less":
                return p_value("below" if statistic == "p_more" else "above")
        return null(statistic)


def significance(
    edges: Any,
    delta: Length | Sequence[Length],
    *,
    null: str = "times",
    replicates: int = 99,
    seed: int = 0,
    output: PathName | None = None,
    ties: str = "strict",
    undirected: bool = False,
    **options: Unpack[Options],
) -> Significance:
    """Compare the totals, and each node's counts, with those of shuffled edges.

    Args:
        edges: Paths, globs, folders, a prepared store, or a Polars, pandas or Arrow table.
        delta: The longest time from an instance's first edge to its last, or a list of several.
        null: With "times", the edges swap their times: who meets whom, and how often, is kept.
            With "targets" they swap their targets: when each node sends is kept, and how much
            each receives.
        replicates: How many shuffles to count. The least p-value is 1 / (replicates + 1).
        seed: Decides the shuffles.
        output: Where to keep the result as a Zarr store. Without it, the result is temporary.
        ties: As for `count`.
        undirected: As for `count`.
        **options: How to read the edges and where to run; see `tmpp_scale.options`.
    """
    from tmpp_scale.counting.engine import Settings
    from tmpp_scale.counting.shuffled.null_models import NULLS
    from tmpp_scale.counting.shuffled.plan import compare_with_null
    from tmpp_scale.edges.input import EdgeInput

    settings = Settings.parse(delta, ties, None, undirected)
    if null not in NULLS:
        raise TmppError(f"--null must be times or targets, not {null!r}")
    if undirected and null == "targets":
        raise TmppError("edges without direction have no targets to shuffle; use --null times")
    if not isinstance(replicates, int | np.integer) or not 2 <= replicates <= MOST_REPLICATES:
        raise TmppError(
            f"--replicates must be from 2 to {MOST_REPLICATES:,}, and is {replicates!r}"
        )
    test = null, int(replicates), check_seed(seed)
    read_options, run_options = split_options(options)
    source = EdgeInput(edges, read_options, settings.durations)
    with source.start_job(output, run_options, "significance", settings.to_json(), test) as job:
        return Significance(compare_with_null(job, source.read(job), settings, *test))
