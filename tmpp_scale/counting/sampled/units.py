"""What a sample draws: windows of time, or classes of last edges."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from tmpp_scale.counting.engine import Counting
from tmpp_scale.counting.kernel import EdgeSample, Piece
from tmpp_scale.counting.partials import Counted
from tmpp_scale.counting.plan import plan_exact
from tmpp_scale.counting.sampled.activity import Activity
from tmpp_scale.counting.sampled.design import FEWEST_DRAWS, Draw, Windows

_MOST_CLASSES = 1 << 20


@dataclass(frozen=True)
class WindowUnits:
    """For a kernel whose time follows the edges that it reads, and not the instances."""

    name: ClassVar[str] = "windows"
    counting: Counting
    axis: int
    windows: Windows

    @classmethod
    def cut(cls, counting: Counting, activity: Activity, axis: int, rate: float) -> WindowUnits:
        windows = Windows.cut(activity, len(counting.edges), counting.deltas[axis], rate)
        return cls(counting, axis, windows)

    def draw(self, rate: float, random: np.random.Generator) -> Draw:
        return Draw.take(self.windows.chances(rate), random)

    def count(self, numbers: list[int]) -> list[list[Counted]]:
        delta = self.counting.deltas[self.axis]
        return self.counting.count([Piece(self.windows[n], delta, self.axis) for n in numbers])

    def work(self, numbers: np.ndarray) -> float:
        return float(self.windows.cost[numbers].sum())


@dataclass(frozen=True)
class EdgeUnits:
    """Classes of an `EdgeSample`, from 1. Unit 0 is certain: the motifs that need no search."""

    name: ClassVar[str] = "classes of edges"
    counting: Counting
    axis: int
    period: int
    seed: int

    @classmethod
    def cut(cls, counting: Counting, axis: int, rate: float, seed: int) -> EdgeUnits:
        period = min(round(FEWEST_DRAWS / rate), _MOST_CLASSES)
        return cls(counting, axis, period if counting.kernel.sampled_motifs else 0, seed % 2**64)

    def draw(self, rate: float, random: np.random.Generator) -> Draw:
        order = np.append(0, 1 + random.permutation(self.period))
        sizes = np.array([1, self.period] if self.period else [1])
        return Draw(order, sizes, np.minimum(sizes, FEWEST_DRAWS), of_edges=True)

    def count(self, numbers: list[int]) -> list[list[Counted]]:
        counting, classes = self.counting, tuple(number for number in numbers if number)
        sample = EdgeSample(self.period, self.seed, classes, sweeps=0 in numbers)
        delta, effort = counting.deltas[self.axis], self.work(np.array(numbers))
        plan = plan_exact(counting.job, counting.kernel, counting.edges, [delta], effort)
        found = defaultdict(list)
        for parts in counting.count([replace(p, axis=self.axis, sample=sample) for p in plan]):
            for part in parts:
                found[part.unit].append(part)
        return [found[number] for number in numbers]

    def work(self, numbers: np.ndarray) -> float:
        return np.count_nonzero(numbers) / self.period if self.period else 1.0
