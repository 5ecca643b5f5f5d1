"""Write out the instances that the frontiers of a whole pattern hold."""

from typing import Any, NamedTuple

import numpy as np

from tmpp_scale.counting.patterns.kernels.chains import Stack
from tmpp_scale.runtime.compiled.jit import step


class Listing(NamedTuple):
    """The instances in which `node` is counted in `column`."""

    rows: np.ndarray
    """[instance, edge]: events, in time order."""
    filled: np.ndarray
    """One number: how many rows are."""
    node: int
    column: int


@step
def list_instances(operation: Any, stack: Stack, depth: int, listing: Listing) -> bool:
    """Add rows, and say if they are now full. Every choice leads on, so no time is lost."""
    holds = False
    for variable in range(operation.bound):
        own = stack.bound[variable] == listing.node
        holds |= own & (operation.columns[variable] == listing.column)
    levels, choices, top = stack.levels, stack.choices, depth - 1
    level = top
    levels[top].choice = levels[top].start
    while holds and level <= top:
        if levels[level].choice == levels[level].top:
            level = _deeper(levels, level, top)
            levels[level].choice += 1
        elif level > 0:
            event = choices[levels[level].choice].event
            level -= 1
            while level > 0 and levels[level].start == levels[level - 1].start:
                level -= 1
            place = levels[level].start
            while choices[place].tied <= event:
                place += 1
            levels[level].choice, levels[level].earlier = place, event
        else:
            row, edge = listing.rows[listing.filled[0]], 0
            while level <= top:
                edge += 1
                row[len(row) - edge] = choices[levels[level].choice].event
                level = _deeper(levels, level, top)
            listing.filled[0] += 1
            if listing.filled[0] == len(listing.rows):
                return True
            level = 0
            levels[0].choice += 1
        if level < top:
            place = levels[level].choice
            if place < levels[level].top and choices[place].recent > levels[level].earlier:
                levels[level].choice = levels[level].top
    return False


@step
def _deeper(levels: np.ndarray, level: int, top: int) -> int:
    """The next level with a frontier of its own, which one of the kind REACH has not."""
    level += 1
    while level <= top and levels[level].start == levels[level - 1].start:
        level += 1
    return level
