"""Count two-node motifs, and note each edge's partners on its link for the stars."""

import numpy as np

from tmpp_scale.counting.three_edge.kernels.cells import PAIR, STAR_LINES
from tmpp_scale.counting.three_edge.kernels.couples import (
    SAFE_SUM,
    beginning_terms,
    between,
    couples,
    ending_terms,
    find_own,
    turned,
)
from tmpp_scale.counting.three_edge.kernels.links import Links
from tmpp_scale.counting.three_edge.kernels.simd import (
    Vector,
    add_to,
    filled,
    minus,
    mixer,
    plus,
    total,
)
from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import kernel, step

_reversed = mixer(7, 6, 5, 4, 3, 2, 1, 0)


def count_pairs(linked: Links, sign: int, row_of: np.ndarray, rows: np.ndarray) -> float:
    """Add or subtract the counts in the star rows, and return about how many that adds."""
    return _count(linked.first, linked.links, linked.lists, sign, row_of, rows)


@kernel
def _count(
    first: np.ndarray,
    links: np.ndarray,
    lists: tuple[np.ndarray, np.ndarray, np.ndarray],
    sign: int,
    row_of: np.ndarray,
    rows: np.ndarray,
) -> float:
    instances = 0.0
    for tail in range(len(first) - 1):
        for link in range(first[tail], first[tail + 1]):
            start, stop = np.int64(links[link].start), np.int64(links[np.uint64(link + 1)].start)
            if stop - start > 1:
                own, other = STAR_LINES * row_of[tail], STAR_LINES * row_of[links[link].head]
                fetch(rows, own + PAIR)
                fetch(rows, other + PAIR)
                counts, found = _walk(start, stop, lists, sign)
                add_to(rows, own + PAIR, counts)
                add_to(rows, other + PAIR, _reversed(counts, counts))
                instances += found
    return instances


@step
def _walk(
    start: int, stop: int, lists: tuple[np.ndarray, np.ndarray, np.ndarray], sign: int
) -> tuple[Vector, float]:
    """Return a link's counts as its tail sees them, and about their sum."""
    (events, los, passed), at = lists, (start, start, start, start)
    counts, instances = filled(0), 0.0
    for block in range(start, stop, SAFE_SUM):
        before = counts
        for index in range(block, min(block + SAFE_SUM, stop)):
            event = events[np.uint64(index)]
            at = find_own(index, event, at, stop, los)
            own = between(passed, index, index + 1)
            earlier, later = between(passed, at[0], at[1]), between(passed, at[2], at[3])
            against = np.int64(own >> np.uint64(32))
            event.earlier_with, event.earlier_against = _halves(turned(earlier, against), sign)
            event.later_with, event.later_against = _halves(turned(later, against), sign)
            ended, begun = couples(earlier, own, later)
            found = plus(ending_terms(ended, passed, at)[1], beginning_terms(begun, passed, at)[1])
            counts = plus(counts, found)
        instances += total(minus(counts, before))
    return counts if sign > 0 else minus(filled(0), counts), sign * instances


@step
def _halves(tally: np.uint64, sign: int) -> tuple[int, int]:
    return sign * np.int32(tally), sign * np.int32(tally >> np.uint64(32))
