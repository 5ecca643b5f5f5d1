"""A vector is eight int64: a cache line, and a 2x2x2 table by the directions of three edges.

Numba does not vectorise straight-line code by itself. These few operations let the formulas handle
all directions at once; LLVM maps them to whatever the processor offers. Arrays are addressed by
their lines, whatever their shape.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

Vector = Any
LANES = 8

_WIDE, _NARROW = ir.VectorType(ir.IntType(64), LANES), ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WIDE))


def _operation(result: types.Type) -> Any:
    """Declare a compiled function by the LLVM code that it emits, with arrays as addresses."""

    def declare(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: list) -> Any:
            def operand(kind: types.Type, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Integer):
                    return context.cast(builder, value, kind, types.int64)
                return value

            return emit(builder, *map(operand, signature.args, values, strict=True))

        typings: list[Callable[..., Any]] = [
            lambda _, a: (result(a), generate),
            lambda _, a, b: (result(a, b), generate),
            lambda _, a, b, c: (result(a, b, c), generate),
            lambda _, a, b, c, d: (result(a, b, c, d), generate),
        ]
        return intrinsic(typings[emit.__code__.co_argcount - 2])

    return declare


def _line(builder: Any, array: Any, line: Any) -> Any:
    return builder.gep(builder.bitcast(array, _WIDE.as_pointer()), [line])


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    takes = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, takes, name), values)


@_operation(_VECTOR)
def load(builder: Any, array: Any, line: Any) -> Vector:
    return builder.load(_line(builder, array, line), align=8)


@_operation(_VECTOR)
def widened(builder: Any, array: Any, record: Any) -> Vector:
    """Load a record of eight int32."""
    records = builder.bitcast(array, _NARROW.as_pointer())
    return builder.sext(builder.load(builder.gep(records, [record]), align=4), _WIDE)


@_operation(types.void)
def store(builder: Any, array: Any, line: Any, value: Vector) -> None:
    builder.store(value, _line(builder, array, line), align=8)


def _add_to(builder: Any, array: Any, line: Any, value: Vector) -> None:
    address = _line(builder, array, line)
    builder.store(builder.add(builder.load(address, align=8), value), address, align=8)


add_to = _operation(types.void)(_add_to)


@_operation(_VECTOR)
def filled(builder: Any, number: Any) -> Vector:
    first = builder.insert_element(_WIDE(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _NARROW(None))


plus = _operation(_VECTOR)(lambda builder, a, b: builder.add(a, b))
minus = _operation(_VECTOR)(lambda builder, a, b: builder.sub(a, b))
both = _operation(_VECTOR)(lambda builder, a, b: builder.and_(a, b))
shifted = _operation(_VECTOR)(lambda builder, a, bits: builder.lshr(a, bits))


@_operation(_VECTOR)
def times(builder: Any, a: Vector, b: Vector) -> Vector:
    """Multiply the low 32 bits of each lane, as signed numbers, which takes one instruction."""
    return builder.mul(*(builder.sext(builder.trunc(x, _NARROW), _WIDE) for x in (a, b)))


@_operation(types.int64)
def total(builder: Any, value: Vector) -> Any:
    return _call(builder, "llvm.vector.reduce.add.v8i64", ir.IntType(64), value)


@_operation(types.int64)
def nonzero(builder: Any, value: Vector) -> Any:
    """A bit for each lane that is not 0."""
    bits = builder.bitcast(builder.icmp_signed("!=", value, _WIDE(None)), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def mixer(*lanes: int) -> Any:
    """Declare a function that takes these lanes of two vectors, which count on from 8."""
    return _operation(_VECTOR)(lambda builder, a, b: builder.shuffle_vector(a, b, _NARROW(lanes)))


def spreader(moves: Iterable[tuple[int, np.ndarray, int]]) -> Any:
    """Declare a function that adds lines of `source` to those of `target` from `first` on.

    Each move is a line of the source, the order of its lanes, and a line of the target.
    """
    moves = list(moves)

    def emit(builder: Any, target: Any, first: Any, source: Any) -> None:
        for own, lanes, to in moves:
            value = builder.load(_line(builder, source, first.type(own)), align=8)
            moved = builder.shuffle_vector(value, value, _NARROW(lanes.tolist()))
            _add_to(builder, target, builder.add(first, first.type(int(to))), moved)

    return _operation(types.void)(emit)


@_operation(types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))
