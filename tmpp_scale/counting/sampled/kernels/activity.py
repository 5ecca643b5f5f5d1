"""Guess, in one pass, where in a stream the instances lie, at every time scale at once.

A star is a couple of edges on one pair and a third edge at one of its ends. So the stars that an
edge closes follow from counts of recent edges: its pair's, its ends', and its ends' couples. Here
those counts fade with age, a vector lane for each scale, in hashed tables that forget what is rare.
A poor guess widens the errors, but cannot bias an estimate.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tmpp_scale.runtime.compiled.cache_lines import fetch
from tmpp_scale.runtime.compiled.jit import kernel, step

SCALES = 16
_LAST_VISIT = [("time", np.int64), ("key", np.uint64), ("padding", np.uint8, (48,))]
PAIR = np.dtype([("edges", np.float32, (SCALES,)), *_LAST_VISIT])
NODE = np.dtype(
    [("edges", np.float32, (SCALES,)), ("couples", np.float32, (SCALES,)), *_LAST_VISIT]
)

_AGE_SHIFT, _FIRST_AGE = 21, 127 << 2
AGES = ((_FIRST_AGE + np.arange(4 * 64 + 2, dtype=np.int32)) << _AGE_SHIFT).view(np.float32) - 1
"""Ages are rounded to these by the leading bits of their float. The last stands for never."""
_NEVER = len(AGES) - 1
_MIX = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 8
_ONES = np.ones(SCALES, np.float32)
# Counts that faded to nothing would become subnormal, which is slow.
_TRACE = np.full(SCALES, 1e-9, np.float32)


@kernel
def add_activity(
    ends: np.ndarray,
    time: np.ndarray,
    fading: np.ndarray,
    tables: tuple[np.ndarray, np.ndarray],
    block_bits: int,
    activity: np.ndarray,
) -> None:
    """Add each edge's guess to `activity` [block, scale]. `fading` is [age, scale]."""
    _sweep(ends, time, fading, tables, block_bits, activity)


@step
def _sweep(
    ends: Any, time: Any, fading: Any, tables: Any, block_bits: int, activity: np.ndarray
) -> None:
    pairs, nodes = tables
    for edge in range(len(time)):
        u, v, both = _keys(ends, min(edge + _AHEAD, len(time) - 1))
        for line in range(2):
            fetch(pairs[_slot(pairs, both)], line)
        for line in range(3):
            fetch(nodes[_slot(nodes, u)], line)
            fetch(nodes[_slot(nodes, v)], line)
        (u, v, both), now = _keys(ends, edge), time[edge]
        slot, age = _visit(pairs, both, now)
        pair = pairs[slot]
        _multiply_add(pair.edges, pair.edges, fading[age], _TRACE)
        _add_end(nodes, u, now, pair.edges, fading, activity[edge >> block_bits])
        _add_end(nodes, v, now, pair.edges, fading, activity[edge >> block_bits])
        _multiply_add(pair.edges, pair.edges, _ONES, _ONES)


@step
def _add_end(
    nodes: np.ndarray,
    key: int,
    now: int,
    partners: np.ndarray,
    fading: np.ndarray,
    sums: np.ndarray,
) -> None:
    slot, age = _visit(nodes, key, now)
    node = nodes[slot]
    _multiply_add(node.edges, node.edges, fading[age], _TRACE)
    _multiply_add(node.couples, node.couples, fading[age], _TRACE)
    _multiply_add(sums, node.couples, _ONES, sums)
    _multiply_add(sums, node.edges, partners, sums)
    _multiply_add(node.edges, node.edges, _ONES, _ONES)
    _multiply_add(node.couples, partners, _ONES, node.couples)


@step
def _visit(table: np.ndarray, key: int, now: int) -> tuple[int, int]:
    """Take over the key's slot, and return it with the number of its age."""
    slot = _slot(table, key)
    record = table[slot]
    age = np.float32(np.float32(np.uint64(now - record.time)) + np.float32(1))
    number = (age.view(np.int32) >> _AGE_SHIFT) - _FIRST_AGE if record.key == key else _NEVER
    record.time, record.key = now, key
    return slot, np.uint64(number)


@step
def _keys(ends: np.ndarray, edge: int) -> tuple[int, int, int]:
    u, v = np.uint64(ends[edge, 0]), np.uint64(ends[edge, 1])
    return u, v, (min(u, v) << np.uint64(32)) | max(u, v)


@step
def _slot(table: np.ndarray, key: int) -> int:
    return (key * _MIX >> np.uint64(40)) & np.uint64(len(table) - 1)


@intrinsic
def _multiply_add(_: Any, result: Any, a: Any, b: Any, c: Any) -> Any:
    """Set `result` to a * b + c in all lanes at once, which Numba would do one by one."""

    def generate(context: Any, builder: Any, signature: Any, values: list) -> None:
        pointer = ir.VectorType(ir.FloatType(), SCALES).as_pointer()
        target, *sources = (
            builder.bitcast(context.make_array(kind)(context, builder, value).data, pointer)
            for kind, value in zip(signature.args, values, strict=True)
        )
        a, b, c = (builder.load(source, align=4) for source in sources)
        builder.store(builder.fadd(builder.fmul(a, b), c), target, align=4)

    return types.void(result, a, b, c), generate
