"""The exact plan: windows that cover every instance once."""

from collections.abc import Sequence
from functools import partial

from tmpp_scale.counting.kernel import Kernel, Piece
from tmpp_scale.edges.edge_list import INDEX_STEP, Edges
from tmpp_scale.edges.windows import Window, cut_windows
from tmpp_scale.runtime.job import Job


def plan_exact(
    job: Job, kernel: Kernel, edges: Edges, deltas: Sequence[int], effort: float = 1
) -> list[Piece]:
    """Return a piece for each window, for each delta in ticks. Some may be crowded.

    They will be counted with `effort` times the work of one exact count.
    """
    task = partial(_cut, edges, *kernel.window_sizes(len(edges), job.budget))
    pieces = [
        Piece(window, deltas[axis], axis)
        for axis, windows in enumerate(job.stage("Planning", task, deltas))
        for window in windows
    ]
    return kernel.balance(job, edges, pieces, effort, None)


def split_crowded(job: Job, kernel: Kernel, edges: Edges, pieces: list[Piece]) -> list[Piece]:
    """Have the kernel split the pieces that do not fit in a task."""
    _, most = kernel.window_sizes(len(edges), job.budget)
    fitting = [piece for piece in pieces if piece.window.stop - piece.window.start <= most]
    crowded = [piece for piece in pieces if piece.window.stop - piece.window.start > most]
    return fitting + (kernel.split(job, edges, crowded) if crowded else [])


def _cut(edges: Edges, usual: int, most: int, delta: int) -> list[Window]:
    return cut_windows(edges.time_index[:], INDEX_STEP, (0, len(edges)), delta, usual, most)
