"""Read a SciPy linkage matrix without recursion: cut it, lay out its top, and suggest a cut."""

import numpy as np

MOST_SUGGESTED = 20
_CLEAR_GAP = 2.0


def top_branches(linkage: np.ndarray, k: int) -> list[int]:
    """Undo the last k - 1 merges, and return the branches that are left, from left to right."""
    leaves = len(linkage) + 1
    branches, waiting = [], [2 * leaves - 2]
    while waiting:
        branch = waiting.pop()
        if branch < 2 * leaves - k:
            branches.append(branch)
        else:
            waiting += map(int, linkage[branch - leaves, 1::-1])
    return branches


def cut(linkage: np.ndarray, k: int) -> np.ndarray:
    """Return the cluster of every branch below the cut, leaves first, and -1 for those above.

    Clusters are numbered from 0 at the left of the dendrogram.
    """
    leaves = len(linkage) + 1
    cluster = [-1] * (2 * leaves - 1)
    for number, branch in enumerate(top_branches(linkage, k)):
        cluster[branch] = number
    for merge, (left, right) in reversed(
        [*enumerate(linkage[: leaves - k, :2].astype(int).tolist())]
    ):
        cluster[left] = cluster[right] = cluster[leaves + merge]
    return np.array(cluster)


def suggest_k(linkage: np.ndarray) -> int:
    """The finest cut at which heights fall by half, or else the knee of the sum of squares."""
    heights = linkage[::-1, 2][: min(MOST_SUGGESTED, max(2, len(linkage) // 3))]
    heights = np.where(heights > 1e-9, heights, 0)
    if len(heights) < 2 or not heights[0]:
        return 1 + int(heights.any())
    gaps = np.flatnonzero(heights[:-1] > _CLEAR_GAP * heights[1:]) + 2
    # Each further cluster is worth having while it explains more than the mean one does.
    knee = 1 + int(np.count_nonzero(heights**2 >= np.mean(heights**2) * (1 - 1e-9)))
    return int(max(gaps[-1], knee) if len(gaps) else knee)
