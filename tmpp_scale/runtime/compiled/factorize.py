"""Number distinct keys from 0, in order of first appearance."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import kernel, read_only, step

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_EMPTY = np.uint32(0xFFFFFFFF)
_FIRST_BITS = 15
_SPARSEST = 8
_AHEAD = 24


def code_keys(keys: NDArray[np.integer]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return each key's code, and for each code the index of the first key that has it."""
    if len(keys) and keys.min() >= 0 and (limit := int(keys.max()) + 1) <= _largest_table(keys):
        keys = read_only(keys, np.uint32 if keys.itemsize <= 4 else np.int64)
        codes = np.empty(len(keys), np.uint32)
        firsts = np.empty(min(limit, len(keys)) + 1, np.uint32)
        return codes, firsts[: _look_up(keys, np.full(limit, _EMPTY), codes, firsts)]
    return _hash_keys(np.require(keys, keys.dtype if keys.itemsize == 8 else np.uint64, ["C", "W"]))


def code_labels(labels: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Return each label's code, and the distinct labels. There must be no nulls."""
    if labels.dtype.is_integer():
        codes, firsts = code_keys(keys := labels.to_numpy())
        return codes, pl.Series(labels.name, keys.take(firsts))
    seed = 0
    while True:
        codes, firsts = code_keys(labels.hash(seed).to_numpy())
        distinct = labels.gather(firsts).rechunk()
        # Two ids with one hash are all but impossible, and must never be merged.
        if distinct.gather(codes).eq(labels).all():
            return codes, distinct
        seed += 1


def decode(values: NDArray[np.uint32], codes: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Like `values.take(codes)`, which would first copy the codes to 64 bits."""
    found = np.empty(codes.shape, np.uint32)
    _decode(read_only(values), read_only(codes).reshape(-1), found.reshape(-1))
    return found


@kernel
def _decode(values: np.ndarray, codes: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(codes)):
        found[index] = values[codes[index]]


def _largest_table(keys: np.ndarray) -> int:
    return min(_SPARSEST * len(keys), 2**32)


@kernel
def _look_up(keys: np.ndarray, table: np.ndarray, codes: np.ndarray, firsts: np.ndarray) -> int:
    """Find the codes of small keys, with no need to hash them. Return how many there are."""
    found = 0
    for index in range(len(keys)):
        fetch(table[keys[np.uint64(min(index + _AHEAD, len(keys) - 1))] :], 0)
        code = min(table[keys[index]], found)
        table[keys[index]], firsts[found] = code, index
        codes[index] = code
        found += code == found
    return found


def _hash_keys(keys: np.ndarray) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    keys = keys.view(np.uint64)
    codes = np.empty(len(keys), np.uint32)
    firsts = np.empty(len(keys), np.uint32)
    distinct = np.empty_like(keys)
    done = found = 0
    bits = min(_FIRST_BITS, len(keys).bit_length() + 1)
    while done < len(keys):
        # A table that grows with the distinct keys stays in the cache when they are few.
        slots = np.full(1 << bits, _EMPTY)
        done, found = _fill(keys, done, found, bits, slots, distinct, codes, firsts)
        bits = min(bits + 2, len(keys).bit_length() + 1)
    return codes, firsts[:found]


@kernel
def _fill(
    keys: np.ndarray,
    done: int,
    found: int,
    bits: int,
    slots: np.ndarray,
    distinct: np.ndarray,
    codes: np.ndarray,
    firsts: np.ndarray,
) -> tuple[int, int]:
    """Go on coding with a new table until it is crowded; return the keys done and codes found."""
    for code in range(found):
        slots[_find_slot(distinct[code], bits, slots, distinct)] = code
    crowded = len(slots) // (2 if len(slots) > 2 * len(keys) else 4)
    for index in range(done, len(keys)):
        fetch(slots[_home(keys[np.uint64(min(index + _AHEAD, len(keys) - 1))], bits) :], 0)
        slot = _find_slot(keys[index], bits, slots, distinct)
        if slots[slot] == _EMPTY:
            if found >= crowded:
                return index, found
            slots[slot], distinct[found], firsts[found] = found, keys[index], index
            found += 1
        codes[index] = slots[slot]
    return len(keys), found


@step
def _find_slot(key: np.uint64, bits: int, slots: np.ndarray, distinct: np.ndarray) -> np.uint64:
    slot = _home(key, bits)
    while slots[slot] != _EMPTY and distinct[slots[slot]] != key:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot


@step
def _home(key: np.uint64, bits: int) -> np.uint64:
    mixed = np.uint64(key) * _GOLDEN_RATIO
    return ((mixed ^ (mixed >> np.uint64(32))) * _GOLDEN_RATIO) >> np.uint64(64 - bits)
