"""Cut a stream of edges into windows: a core of consecutive edges, after its halo.

The halo is the earlier edges within delta of the core's first. The instances that end in the core
are those of the whole window less those of the halo, wherever the cuts fall.
"""

from typing import NamedTuple

import numpy as np

_CORE_PER_HALO = 8
_WORST_HALO_PER_CORE = 3
_CROWDED_CORE_PER_HALO = 2


class Window(NamedTuple):
    """Positions in the stream. The halo is `start` to `core`, and the core `core` to `stop`."""

    start: int
    core: int
    stop: int


def halo_starts(time: np.ndarray, cores: np.ndarray, delta: int) -> np.ndarray:
    """For each position in sorted times, the first position no more than delta before it."""
    elapsed = (time[cores] - time[0]).view(np.uint64)
    earliest = (elapsed - np.minimum(elapsed, np.uint64(delta))).view(np.int64) + time[0]
    return np.searchsorted(time, earliest)


def cut_windows(
    times: np.ndarray,
    step: int,
    span: tuple[int, int],
    delta: int,
    usual: int,
    most: int,
    per_halo: int | None = None,
) -> list[Window]:
    """Cover the positions in `span`, given the time of every `step`-th edge.

    Cores have at least about `usual` edges, and `per_halo` times as many as the next halo. A window
    has more than `most` edges only where one delta holds nearly that many. A halo may begin early.
    """
    core, stop = span
    if core >= stop:
        return []
    starts = np.maximum(halo_starts(times, np.arange(len(times)), delta) - 1, 0) * step
    start = int(starts[core // step])
    windows: list[Window] = []
    per_halo = per_halo or _CORE_PER_HALO
    while core < stop:
        end = _choose_end(starts, step, Window(start, core, stop), usual, most, per_halo)
        # Splitting by colours costs less than counting a window again as part of a halo.
        while end - start > most and windows and windows[-1].core >= start:
            start, core, _ = windows.pop()
        windows.append(Window(start, core, end))
        start, core = int(starts[min(end // step, len(starts) - 1)]), end
    return windows


def _choose_end(
    starts: np.ndarray, step: int, rest: Window, usual: int, most: int, per_halo: int
) -> int:
    limit = rest.start + most
    fits = rest.stop <= limit
    if fits and rest.stop - rest.core < 1.5 * usual:
        return rest.stop
    room = limit - rest.core
    earliest = rest.core + min(usual, room // 2)
    latest = rest.stop - usual // 2 if fits else limit
    end, ratio = _cheapest_cut(starts, step, rest.core, (earliest, latest), per_halo)
    if fits:
        return end if ratio <= 1 / per_halo else rest.stop
    if ratio <= _WORST_HALO_PER_CORE and rest.core - rest.start <= _WORST_HALO_PER_CORE * room:
        return end
    search = (max(limit, rest.core), rest.stop)
    end, ratio = _cheapest_cut(starts, step, rest.core, search, _CROWDED_CORE_PER_HALO)
    return end if ratio <= 1 / _CROWDED_CORE_PER_HALO else rest.stop


def _cheapest_cut(
    starts: np.ndarray, step: int, core: int, search: tuple[int, int], enough: int
) -> tuple[int, float]:
    """Find the first cut whose halo is `enough` times as short as the core, or else the best."""
    low, high = max(search[0], core) // step + 1, min(search[1] // step + 1, len(starts))
    best, size = (0, np.inf), 256
    while low < high and best[1] > 1 / enough:
        ends = np.arange(low, min(low + size, high)) * step
        ratios = np.maximum((ends - starts[low : low + len(ends)]) / (ends - core), 1 / enough)
        if ratios.min() < best[1]:
            best = int(ends[ratios.argmin()]), float(ratios.min())
        low, size = low + size, size * 2
    return best
