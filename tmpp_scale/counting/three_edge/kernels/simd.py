"""A vector is a 2x2 table of int64, by two edge directions, held in one SIMD register.

Numba does not vectorise straight-line code by itself. These few operations let the star formulas
handle all four pairs of directions at once; LLVM maps them to whatever the processor offers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

Vector = Any

_WIDE, _NARROW = ir.VectorType(ir.IntType(64), 4), ir.VectorType(ir.IntType(32), 4)
_LANES = [ir.IntType(32)(lane) for lane in range(4)]


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WIDE))


def _operation(result: types.Type) -> Any:
    """Declare a compiled function of one or two arguments by the LLVM code that it emits."""

    def declare(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: list) -> Any:
            return emit(
                builder, *map(_operand(context, builder), signature.args, values, strict=False)
            )

        if emit.__code__.co_argcount == 2:
            return intrinsic(lambda _, a: (result(a), generate))
        return intrinsic(lambda _, a, b: (result(a, b), generate))

    return declare


def _operand(context: Any, builder: Any) -> Any:
    """Pass an array of four counters as its address, and anything else as it is."""

    def convert(kind: types.Type, value: Any) -> Any:
        if not isinstance(kind, types.Array):
            return value
        return builder.bitcast(context.make_array(kind)(context, builder, value).data, _POINTER)

    return convert


_POINTER = _WIDE.as_pointer()


@_operation(_VECTOR)
def vector(builder: Any, four_int64: Any) -> Vector:
    """Make a vector from a tuple of the entries [0, 0], [0, 1], [1, 0] and [1, 1]."""
    filled = _WIDE(None)
    for index, lane in enumerate(_LANES):
        filled = builder.insert_element(filled, builder.extract_value(four_int64, index), lane)
    return filled


@_operation(_VECTOR)
def load(builder: Any, counters: Any) -> Vector:
    return builder.load(counters, align=8)


@_operation(types.void)
def add_to(builder: Any, counters: Any, value: Vector) -> None:
    builder.store(builder.add(builder.load(counters, align=8), value), counters, align=8)


@_operation(types.void)
def take_from(builder: Any, counters: Any, value: Vector) -> None:
    builder.store(builder.sub(builder.load(counters, align=8), value), counters, align=8)


@_operation(_VECTOR)
def plus(builder: Any, a: Vector, b: Vector) -> Vector:
    return builder.add(a, b)


@_operation(_VECTOR)
def minus(builder: Any, a: Vector, b: Vector) -> Vector:
    return builder.sub(a, b)


@_operation(_VECTOR)
def times(builder: Any, a: Vector, b: Vector) -> Vector:
    """Multiply entry by entry. The factors must fit in int32, which makes it one instruction."""
    return builder.mul(*(builder.sext(builder.trunc(x, _NARROW), _WIDE) for x in (a, b)))


@_operation(types.int64)
def total(builder: Any, value: Vector) -> Any:
    a, b, c, d = (builder.extract_element(value, lane) for lane in _LANES)
    return builder.add(builder.add(a, c), builder.add(b, d))
