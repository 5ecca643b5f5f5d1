"""The exact plan: windows that cover every instance once."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import partial

from tmpp_scale.counting.kernel import Kernel, Piece
from tmpp_scale.edges.edge_list import INDEX_STEP, Edges
from tmpp_scale.edges.windows import Window, cut_windows
from tmpp_scale.runtime.job import Job

_EDGES_PER_TASK = 1 << 30


def plan_exact(
    job: Job, kernel: Kernel, edges: Edges, deltas: Sequence[int], effort: float = 1
) -> list[Piece]:
    """Return a piece for each window, for each delta in ticks. Some may be crowded.

    They will be counted with `effort` times the work of one exact count.
    """
    task = partial(_cut, edges, *kernel.window_sizes(len(edges), job.budget))
    starts = range(edges.halo, len(edges), _EDGES_PER_TASK)
    items = [(deltas[axis], axis, start) for axis in range(len(deltas)) for start in starts]
    pieces = [*own for own in job.stage("Planning", task, items)]
    return kernel.balance(job, edges, pieces, effort, None)


def split_crowded(job: Job, kernel: Kernel, edges: Edges, pieces: list[Piece]) -> list[Piece]:
    """Have the kernel split the pieces that do not fit in a task."""
    _, most = kernel.window_sizes(len(edges), job.budget)
    fitting = [piece for piece in pieces if piece.window.stop - piece.window.start <= most]
    crowded = [piece for piece in pieces if piece.window.stop - piece.window.start > most]
    return fitting + (kernel.split(job, edges, crowded) if crowded else [])


def _cut(edges: Edges, usual: int, most: int, item: tuple[int, int, int]) -> list[Piece]:
    """Plan one stretch of the edges, from only its own part of their index."""
    (delta, axis, core), index = item, edges.time_index
    stop, own = min(core + _EDGES_PER_TASK, len(edges)), core // INDEX_STEP
    earliest = int(index[own : own + 1][0]) - delta
    first = max(bisect_left(range(own), earliest, key=lambda at: int(index[at : at + 1][0])) - 1, 0)
    times, skipped = index[first : -(-stop // INDEX_STEP)], first * INDEX_STEP
    windows = cut_windows(times, INDEX_STEP, (core - skipped, stop - skipped), delta, usual, most)
    return [Piece(Window(*(at + skipped for at in window)), delta, axis) for window in windows]
