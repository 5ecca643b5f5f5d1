"""A vector of 64 floats for kernels, with `+`, `-`, `*` and `/`.

The solver works on 64 nodes at once, in loops whose length is the rank. Numba's own vectoriser
would keep the running sums of such loops in memory; this type keeps them in registers. LLVM splits
it into whatever vectors the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 64

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_intrinsic: Callable[[Any], Any] = intrinsic


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_FLOATS = _VectorType("FloatVector")


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row = builder.add(
        builder.mul(arguments[1], builder.extract_value(array.shape, 1)), arguments[2]
    )
    first = builder.gep(array.data, [builder.mul(row, row.type(LANES))])
    return builder.bitcast(first, _VECTOR.as_pointer())


def _is_packed(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float32, 3, "C")


@_intrinsic
def load(typing: Any, array: Any, slot: Any, column: Any) -> Any:
    """Read `array[slot, column, :]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return (_FLOATS(array, types.intp, types.intp), build) if _is_packed(array) else None


@_intrinsic
def store(typing: Any, array: Any, slot: Any, column: Any, vector: Any) -> Any:
    """Write `array[slot, column, :]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (
        (types.void(array, types.intp, types.intp, _FLOATS), build) if _is_packed(array) else None
    )


@_intrinsic
def spread(typing: Any, value: Any) -> Any:
    """Put one number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return _FLOATS(types.float32), build


@_intrinsic
def positive(typing: Any, vector: Any) -> Any:
    """Replace what is not above zero with zero."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _VECTOR(None))
        return builder.select(above, arguments[0], _VECTOR(None))

    return _FLOATS(_FLOATS), build


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Add up the lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(_FLOATS), build


def _define(symbol: Any, in_place: Any, instruction: str) -> None:
    @_intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=("contract",))

        return _FLOATS(_FLOATS, _FLOATS), build

    def implement(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: apply(left, right)) if left == right == _FLOATS else None

    for function in (symbol, in_place):
        overload(function, jit_options={"forceinline": True})(implement)


_define(operator.add, operator.iadd, "fadd")
_define(operator.sub, operator.isub, "fsub")
_define(operator.mul, operator.imul, "fmul")
_define(operator.truediv, operator.itruediv, "fdiv")
