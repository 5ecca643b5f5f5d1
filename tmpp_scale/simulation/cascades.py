"""Draw a Hawkes process a generation at a time: each event has a Poisson number of children."""

import numpy as np

# For an event i→j: whether the child runs from j's block to i's, and which of its ends is new.
_RULES = {
    "self": (False, None),  # i→j
    "reciprocal": (True, None),  # j→i
    "turn_continuation": (False, 1),  # i→y
    "generalised_reciprocity": (True, 1),  # j→x
    "allied_continuation": (False, 0),  # x→j
    "allied_reciprocity": (True, 0),  # y→i
}
EXCITATIONS = tuple(_RULES)
REVERSES = np.array([reverses for reverses, _ in _RULES.values()])
_NEW_END = np.array([-1 if end is None else end for _, end in _RULES.values()])


def excited_pairs(sizes: np.ndarray) -> np.ndarray:
    """How many node pairs one event excites, by [excitation, source block, target block]."""
    beside_target = np.maximum(sizes - 1 - np.eye(len(sizes)), 0)
    beside = (beside_target.T, beside_target)
    return np.array(
        [
            np.ones_like(beside_target) if end is None else beside[end ^ reverses]
            for reverses, end in _RULES.values()
        ]
    )


class Cascades:
    """`children` is one event's mean number of them, by [excitation, its block pair]."""

    def __init__(
        self,
        sizes: np.ndarray,
        children: np.ndarray,
        beta: np.ndarray,
        weights: np.ndarray,
        duration: float,
    ) -> None:
        self._sizes, self._beta, self._duration = sizes, beta, duration
        self._firsts = np.cumsum(sizes) - sizes
        self._block = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        self._children = children.reshape(len(children), -1).cumsum(axis=0)
        self._weights = weights.reshape(-1, len(beta)).T.cumsum(axis=0)

    def draw(self, base_events: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Return sources, targets and times, given each block pair's mean number of seeds."""
        pair = np.repeat(np.arange(base_events.size), rng.poisson(base_events.reshape(-1)))
        from_block, to_block = np.divmod(pair, len(self._sizes))
        source = self._member(from_block, (), rng)
        target = self._member(to_block, (source,), rng)
        generations = [(source, target, rng.random(len(pair)) * self._duration)]
        while len(generations[-1][0]):
            generations.append(self._next_generation(*generations[-1], rng))
        return [np.concatenate(parts) for parts in zip(*generations, strict=True)]

    def _next_generation(
        self, source: np.ndarray, target: np.ndarray, time: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pair = self._pair(source, target)
        parent = np.repeat(np.arange(len(pair)), rng.poisson(self._children[-1].take(pair)))
        source, target, time = source.take(parent), target.take(parent), time.take(parent)
        excitation = _choose(self._children, pair.take(parent), rng)
        reverses, new_end = REVERSES.take(excitation), _NEW_END.take(excitation)
        ends = np.where(reverses, target, source), np.where(reverses, source, target)
        for side, end in enumerate(ends):
            if len(rows := np.flatnonzero(new_end == side)):
                a, b = source.take(rows), target.take(rows)
                taken = np.minimum(a, b), np.maximum(a, b)
                end[rows] = self._member(self._block.take(end.take(rows)), taken, rng)
        term = _choose(self._weights, self._pair(*ends), rng) if len(self._beta) > 1 else 0
        time += rng.standard_exponential(len(time)) / self._beta[term]
        kept = time < self._duration
        return ends[0][kept], ends[1][kept], time[kept]

    def _pair(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        return self._block.take(source) * len(self._sizes) + self._block.take(target)

    def _member(
        self, block: np.ndarray, taken: tuple[np.ndarray, ...], rng: np.random.Generator
    ) -> np.ndarray:
        """Draw a node of each block that is none of `taken`, which are in rising order."""
        inside = [self._block.take(node) == block for node in taken]
        free = self._sizes.take(block) - sum(inside)
        drawn = (self._firsts.take(block) + rng.integers(free)).astype(np.int32)
        for node, same_block in zip(taken, inside, strict=True):
            drawn += same_block & (drawn >= node)
        return drawn


def _choose(cumulative: np.ndarray, pair: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw an option for each event, given the cumulative odds [option, block pair]."""
    bounds = cumulative.take(pair, axis=1)
    return (bounds[:-1] <= rng.random(len(pair)) * bounds[-1]).sum(axis=0)
