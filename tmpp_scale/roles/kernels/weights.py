"""Find the role weights U of packed rows, given V and M, and add up products of them.

Packed arrays are [slot, column, lane]. A SIMD lane of a group holds one run: a node's rows in
consecutive snapshots, one per slot. Group i has the slots from `bounds[i]` to `bounds[i + 1]`.
"""

import numpy as np

from tmpp_scale.roles.kernels.simd import LANES, load, positive, spread, store, total
from tmpp_scale.runtime.compiled.jit import kernel, step

BEFORE, AFTER, LINKED = range(3)
"""The flags of a row: it is penalised against the snapshot before it, against the one after it,
and its run goes on in the next slot. Padding has none."""
_SLOTS_PER_SUM = 8


@kernel
def deal(values: np.ndarray, places: np.ndarray, packed: np.ndarray) -> None:
    """Copy each row to its place, which is `slot * LANES + lane`."""
    for row in range(len(places)):
        place = np.uint64(places[row])
        slot, lane = place // np.uint64(LANES), place % np.uint64(LANES)
        for column in range(values.shape[1]):
            packed[slot, column, lane] = values[row, column]


@kernel
def gather(packed: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """Undo `deal`."""
    for row in range(len(places)):
        place = np.uint64(places[row])
        slot, lane = place // np.uint64(LANES), place % np.uint64(LANES)
        for column in range(values.shape[1]):
            values[row, column] = packed[slot, column, lane]


@kernel
def project(features: np.ndarray, roles: np.ndarray, overlap: np.ndarray) -> None:
    """Fill `overlap` with X Vᵀ."""
    for slot in range(len(features)):
        for role in range(len(roles)):
            sums = spread(0)
            for column in range(roles.shape[1]):
                sums += spread(roles[role, column]) * load(features, slot, column)
            store(overlap, slot, role, sums)


@kernel
def solve_alone(
    overlap: np.ndarray,
    gram: np.ndarray,
    inverse: np.ndarray,
    tolerance: float,
    sweeps: int,
    weights: np.ndarray,
) -> None:
    """Minimise ‖x - uV‖² over u ≥ 0 for each row, by coordinate descent. `gram` is V Vᵀ.

    It starts from the unconstrained answer, and ends when a sweep changes the slot by less than
    `tolerance`, relative to its size.
    """
    rank = len(gram)
    for slot in range(len(overlap)):
        size = spread(0)
        for role in range(rank):
            free = spread(0)
            for other in range(rank):
                free += spread(inverse[role, other]) * load(overlap, slot, other)
            store(weights, slot, role, positive(free))
            size += load(overlap, slot, role) * load(overlap, slot, role)
        enough = tolerance * tolerance * total(size)
        for _ in range(sweeps):
            moved = spread(0)
            for role in range(rank):
                rest = load(overlap, slot, role)
                other = role
                # The weight that changed last comes last, so the others need not wait for it.
                for _ in range(rank - 1):
                    other = other + 1 if other + 1 < rank else 0
                    rest -= spread(gram[role, other]) * load(weights, slot, other)
                new = positive(rest * spread(np.float32(1) / gram[role, role]))
                change = new - load(weights, slot, role)
                moved += change * change
                store(weights, slot, role, new)
            if total(moved) <= enough:
                break


@kernel
def solve_linked(
    overlap: np.ndarray,
    flags: np.ndarray,
    bounds: np.ndarray,
    gram: np.ndarray,
    pull: np.ndarray,
    onward: np.ndarray,
    beta: float,
    tolerance: float,
    sweeps: int,
    weights: np.ndarray,
) -> None:
    """Improve `weights` under the penalty, sweeping each group forward and back until it rests.

    `pull` is βM and `onward` is βMMᵀ.
    """
    for group in range(len(bounds) - 1):
        first, stop = bounds[group], bounds[group + 1]
        size = spread(0)
        for slot in range(first, stop):
            for role in range(len(gram)):
                size += load(overlap, slot, role) * load(overlap, slot, role)
        enough = tolerance * tolerance * total(size)
        for sweep in range(sweeps):
            moved = 0.0
            for count in range(stop - first):
                slot = stop - 1 - count if sweep % 2 else first + count
                ends = slot == first, slot == stop - 1
                moved += _relax(overlap, flags, slot, ends, gram, pull, onward, beta, weights)
            if moved <= enough:
                break


@step
def _relax(
    overlap: np.ndarray,
    flags: np.ndarray,
    slot: int,
    ends: tuple[bool, bool],
    gram: np.ndarray,
    pull: np.ndarray,
    onward: np.ndarray,
    beta: float,
    weights: np.ndarray,
) -> float:
    """Give each weight of a slot its best value in turn; return the squared change."""
    rank = len(gram)
    moved = spread(0)
    for role in range(rank):
        from_before = spread(0)
        if not ends[0]:
            for other in range(rank):
                from_before += spread(pull[other, role]) * load(weights, slot - 1, other)
        rest = load(overlap, slot, role) + load(flags, slot, BEFORE) * from_before
        from_after = spread(0)
        if not ends[1]:
            for other in range(rank):
                from_after += spread(pull[role, other]) * load(weights, slot + 1, other)
        other = role
        for _ in range(rank - 1):
            other = other + 1 if other + 1 < rank else 0
            rest -= spread(gram[role, other]) * load(weights, slot, other)
            from_after -= spread(onward[role, other]) * load(weights, slot, other)
        after = load(flags, slot, AFTER)
        curvature = spread(gram[role, role]) + spread(beta) * load(flags, slot, BEFORE)
        new = positive(
            (rest + after * from_after) / (curvature + spread(onward[role, role]) * after)
        )
        change = new - load(weights, slot, role)
        moved += change * change
        store(weights, slot, role, new)
    return total(moved)


@kernel
def add_products(left: np.ndarray, right: np.ndarray, sums: np.ndarray) -> None:
    """Add leftᵀ right, over the slots of `right`, to the float64 matrix `sums`."""
    for first in range(0, len(right), _SLOTS_PER_SUM):
        stop = min(first + _SLOTS_PER_SUM, len(right))
        for row in range(left.shape[1]):
            for column in range(right.shape[1]):
                products = spread(0)
                for slot in range(first, stop):
                    products += load(left, slot, row) * load(right, slot, column)
                sums[row, column] += total(products)
