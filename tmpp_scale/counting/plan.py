"""The exact plan: windows that cover every instance once."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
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
    usual, most = kernel.window_sizes(len(edges), job.budget)
    task = partial(_cut, edges, usual, (most, _most_alone(job, kernel, edges)))
    starts = range(edges.halo, len(edges), _EDGES_PER_TASK)
    items = [(deltas[axis], axis, start) for axis in range(len(deltas)) for start in starts]
    pieces = [*own for own in job.stage("Planning", task, items)]
    return kernel.balance(job, edges, pieces, effort, None)


def split_crowded(
    job: Job, kernel: Kernel, edges: Edges, pieces: list[Piece], total: int
) -> list[Piece]:
    """Give a piece too large for a task the shares of others, or have the kernel split it.

    `total` is the size of all the stage's pieces, of any stream.
    """
    _, most = kernel.window_sizes(len(edges), job.budget)
    most_alone, share = _most_alone(job, kernel, edges), job.budget.task
    # Where pieces are few, the large ones also get the threads that would be idle.
    per_thread = max(total // job.executor.threads, 1)
    fitting, crowded = [], []
    for piece in pieces:
        if piece.crowded or piece.size > most_alone:
            crowded.append(piece)
        else:
            idle = share * min(piece.size // per_thread, job.budget.threads)
            fitting.append(replace(piece, memory=max(share * piece.size // most, idle)))
    return fitting + (kernel.split(job, edges, crowded) if crowded else [])


def _most_alone(job: Job, kernel: Kernel, edges: Edges) -> int:
    return kernel.window_sizes(len(edges), job.budget.alone())[1]


def _cut(
    edges: Edges, usual: int, most: tuple[int, int], item: tuple[int, int, int]
) -> list[Piece]:
    """Plan one stretch of the edges, from only its own part of their index.

    `most` is the edges that a task loads with its own share, and with every share.
    """
    (delta, axis, core), index = item, edges.time_index
    stop, own = min(core + _EDGES_PER_TASK, len(edges)), core // INDEX_STEP
    earliest = int(index[own : own + 1][0]) - delta
    first = max(bisect_left(range(own), earliest, key=lambda at: int(index[at : at + 1][0])) - 1, 0)
    times, skipped = index[first : -(-stop // INDEX_STEP)], first * INDEX_STEP
    windows = []
    for window in cut_windows(
        times, INDEX_STEP, (core - skipped, stop - skipped), delta, usual, most[0]
    ):
        crowded = window.stop - window.start > most[0]
        windows += (
            cut_windows(times, INDEX_STEP, window[1:], delta, usual, most[1])
            if crowded
            else [window]
        )
    return [Piece(Window(*(at + skipped for at in window)), delta, axis) for window in windows]
