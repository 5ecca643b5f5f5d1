"""Build Ward's tree of profiles: exactly, or on a summary of them."""

import numpy as np

from tmpp_scale.analysis.clustering.leaves import Leaves, summarise
from tmpp_scale.analysis.clustering.ward import ward
from tmpp_scale.analysis.distances import METRICS
from tmpp_scale.analysis.samples import TooFewRows, sample
from tmpp_scale.errors import TmppError
from tmpp_scale.options import one_of, whole
from tmpp_scale.tables.counts import CountTable
from tmpp_scale.tables.scan import Scan, reserve

EXACT_BY_DEFAULT, MOST_EXACT = 30_000, 200_000
GROUPS, _SAMPLE, _GROUPS_PER_CLUSTER = 2048, 24_000, 4
MOST_SUMMARISED_K = 1000
_BYTES_PER_CELL, _BYTES_PER_MEMBER = 32, 40


def build_tree(
    scan: Scan[CountTable], k: int | None, metric: str, method: str
) -> tuple[Leaves, np.ndarray]:
    """Return the leaves and their linkage matrix, fine enough to be cut into `k` clusters."""
    profiles, budget = scan.table, scan.job.budget
    limits = {"auto": EXACT_BY_DEFAULT, "exact": MOST_EXACT, "summary": 0}
    one_of("`metric`", metric, METRICS)
    most_exact = limits[one_of("`method`", method, limits)]
    cells = min(most_exact, profiles.stored_rows) * len(profiles.columns)
    reserve(budget, cells * _BYTES_PER_CELL, "exact clustering holds every profile")
    total, rows = sample(scan, _SAMPLE, most_exact)
    k = 1 if k is None else check_k(k, total, profiles)
    if total <= most_exact:
        leaves = Leaves.one_per_row(rows, metric)
        return leaves, ward(leaves.points, None, budget.threads)
    if method == "exact":
        raise TmppError(
            f"`method='exact'` takes at most {MOST_EXACT:,} profiles, and there are {total:,};"
            " raise `min_count`, or leave out `method`"
        )
    if k > MOST_SUMMARISED_K:
        raise TmppError(f"a summary gives at most {MOST_SUMMARISED_K:,} clusters; lower `k`")
    groups = max(GROUPS, _GROUPS_PER_CLUSTER * k)
    sums = 2 * len(scan.chunks) * groups * rows.values[0].nbytes
    reserve(budget, total * _BYTES_PER_MEMBER + sums, f"there are {total:,} profiles to cluster")
    leaves = summarise(scan, rows, groups, metric)
    return leaves, ward(leaves.points, leaves.sizes, budget.threads)


def check_k(k: int, total: int, profiles: CountTable) -> int:
    if whole("`k`", k, 1) > total:
        advice = ", or lower `min_count`" * (profiles.min_count > 1)
        advice += f"{' and' if advice else ', or lower'} `min_events`" * bool(profiles.min_events)
        owners = "profiles" if profiles.by_snapshot else "nodes with a profile"
        raise TooFewRows(f"`k={k}` is more than the {total:,} {owners}; ask for fewer{advice}")
    return int(k)
