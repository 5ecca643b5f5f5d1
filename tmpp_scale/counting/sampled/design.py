"""Choose which windows of a stream to count.

A window's chance follows its activity over the root of its cost, and the densest are
certain. The others are sorted by chance into strata, from each of which two are drawn: so the
sample always holds its share of dense and of quiet windows, and the two show the variance.
"""

from dataclasses import dataclass, replace

import numpy as np

from tmpp_scale.counting.sampled.activity import Activity
from tmpp_scale.edges.windows import Window, halo_starts

FEWEST_DRAWS = 32
"""Fewer windows say too little about their own variance."""
_USUAL_DRAWS = 256
_LONG_STREAM, _LONG_CORE, _DRAWS_OF_LONG_CORES = 1 << 25, 1 << 17, 80
_MOST_WORK = 1
"""A sample that would cost as much as the exact count takes every window."""
_CORE_PER_HALO = 4
_DRAWS_PER_STRATUM = 2
_SHARE_BY_LENGTH = 0.15
"""Activity knows nothing of triangles, so this much of a window's worth is just its length."""


@dataclass(frozen=True)
class Windows:
    """A stream cut into windows, in time order."""

    bounds: np.ndarray
    """(windows, 3): each is a `Window`."""
    cost: np.ndarray
    """The edges that the kernel goes through, as a share of the stream's. Halos count twice."""
    activity: np.ndarray

    @classmethod
    def cut(cls, activity: Activity, edges: int, delta: int, rate: float) -> Windows:
        """Cut so that `rate` draws a hundred windows or a few, if their halos allow it."""
        if not edges:
            return cls(np.empty((0, 3), np.int64), np.empty(0), np.empty(0))
        starts, times = activity.block_start[:], activity.block_time[:]
        reach = halo_starts(times, np.arange(len(times)), delta)
        # A halo begins somewhere in the block before its first whole one.
        earliest = starts[np.maximum(reach - 1, 0)]
        elapsed = (times - times[0]).view(np.uint64).astype(np.float64)
        halos = starts - np.interp(elapsed - delta, elapsed, starts).clip(earliest, starts[reach])
        shortest = np.maximum(_CORE_PER_HALO * halos, _usual_core(edges, rate))
        cuts, core = [0], 0
        for block, latest_core in enumerate((starts - shortest).tolist()):
            if latest_core >= core:
                cuts.append(block)
                core = int(starts[block])
        bounds = np.stack([earliest[cuts], starts[cuts], [*starts[cuts[1:]], edges]], axis=1)
        cost = (bounds[:, 2] - bounds[:, 1] + 2 * halos[cuts]) / edges
        return cls(bounds, cost, np.add.reduceat(activity.at(delta), cuts))

    def __getitem__(self, number: int) -> Window:
        return Window(*self.bounds[number].tolist())

    def chances(self, rate: float) -> np.ndarray:
        """Spend `rate` of the work of an exact count where it lowers the variance most."""
        if len(self.cost) <= FEWEST_DRAWS:
            return np.ones(len(self.cost))
        lengths = self.bounds[:, 2] - self.bounds[:, 1]
        certain, chances = np.zeros(len(lengths), bool), np.ones(len(lengths))
        # Shares are of the uncertain windows, or one great burst would make all others look quiet.
        while not certain.all():
            worth = (1 - _SHARE_BY_LENGTH) * self.activity / self.activity[~certain].sum()
            worth += _SHARE_BY_LENGTH * lengths / lengths[~certain].sum()
            worth /= np.sqrt(self.cost)
            chances = np.maximum(
                _scale(worth, self.cost, rate), _scale(worth, np.ones(len(worth)), FEWEST_DRAWS)
            )
            if (chances[~certain] < 1).all():
                break
            certain |= chances >= 1
        return chances if chances @ self.cost < _MOST_WORK else np.ones(len(chances))


@dataclass(frozen=True)
class Draw:
    """Windows in the order of their strata, each of which gives its first `drawn` windows."""

    order: np.ndarray
    sizes: np.ndarray
    drawn: np.ndarray
    of_edges: bool = False
    """Whether its "windows" are classes of last edges."""

    @classmethod
    def take(cls, chances: np.ndarray, random: np.random.Generator) -> Draw:
        order = np.argsort(-chances, kind="stable")
        certain = int((chances >= 1).sum())
        rest = chances[order[certain:]]
        strata = max(1, round(rest.sum() / _DRAWS_PER_STRATUM))
        shares = (np.cumsum(rest) - rest / 2) / rest.sum()
        sizes = np.concatenate([[certain], np.bincount((shares * strata).astype(np.int64))])
        drawn = np.concatenate([[certain], np.minimum(sizes[1:], _DRAWS_PER_STRATUM)])
        sizes, drawn = sizes[sizes > 0], drawn[sizes > 0]
        return cls(order[_shuffle_within(sizes, random)], sizes, drawn)

    def grown(self, factor: float) -> Draw:
        """Draw more, keeping all that was drawn."""
        return replace(self, drawn=np.minimum(self.sizes, np.ceil(factor * self.drawn).astype(int)))

    @property
    def windows(self) -> np.ndarray:
        """The drawn windows' numbers, stratum by stratum."""
        turns = np.arange(len(self.order)) - np.repeat(
            np.cumsum(self.sizes) - self.sizes, self.sizes
        )
        return self.order[turns < np.repeat(self.drawn, self.sizes)]

    @property
    def strata(self) -> np.ndarray:
        """The stratum of each of `windows`."""
        return np.repeat(np.arange(len(self.sizes)), self.drawn)

    @property
    def weights(self) -> np.ndarray:
        """How many windows each drawn one stands for, by stratum."""
        return self.sizes / self.drawn

    @property
    def unseen_per_draw(self) -> float:
        """How many windows were left out for each that was drawn by chance. 0 if none was."""
        left = self.sizes - self.drawn
        return float(left.sum() / max(self.drawn[left > 0].sum(), 1))


def _usual_core(edges: int, rate: float) -> float:
    """Each window costs a row per node, which on a long stream is worth spreading thinner."""
    spread = min(_LONG_CORE, rate * edges / _DRAWS_OF_LONG_CORES) if edges >= _LONG_STREAM else 1
    return max(rate * edges / _USUAL_DRAWS, spread)


def _scale(worth: np.ndarray, cost: np.ndarray, total: float) -> np.ndarray:
    """Return chances in proportion to `worth`, but at most 1, whose expected cost is `total`."""
    order = np.argsort(-worth)
    before = np.cumsum(cost[order]) - cost[order]
    onwards = np.cumsum((worth * cost)[order][::-1])[::-1]
    # Making too few or too many windows certain leaves a smaller factor for the rest.
    return np.minimum(1, worth * ((total - before) / onwards).max())


def _shuffle_within(sizes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.lexsort((random.random(sizes.sum()), np.repeat(np.arange(len(sizes)), sizes)))
