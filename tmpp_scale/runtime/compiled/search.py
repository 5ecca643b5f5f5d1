"""Search on in a sorted list, for an answer that is usually near."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tmpp_scale.runtime.compiled.jit import step

WIDTH = 16
"""How many values are compared at once. An array needs that many spare ones at its end."""


@step
def seek(values: np.ndarray, index: int, stop: int, wanted: int) -> int:
    """Find the first value from `index` to `stop` that is at least `wanted`, or else `stop`."""
    near = min(index + _leading_below(values, index, np.uint32(wanted)), stop)
    if near < index + WIDTH:
        return near
    stride = WIDTH
    while near + stride < stop and values[np.uint64(near + stride)] < wanted:
        near, stride = near + stride, 2 * stride
    while stride > WIDTH:
        stride //= 2
        if near + stride < stop and values[np.uint64(near + stride)] < wanted:
            near += stride
    return min(near + _leading_below(values, near, np.uint32(wanted)), stop)


@intrinsic
def _leading_below(_: Any, values: Any, index: Any, wanted: Any) -> Any:
    """How many of the next `WIDTH` uint32 values in a row are below `wanted`, without a branch."""

    def generate(context: Any, builder: Any, signature: Any, given: list) -> Any:
        lanes = ir.VectorType(ir.IntType(32), WIDTH)
        data = context.make_array(signature.args[0])(context, builder, given[0]).data
        address = builder.bitcast(builder.gep(data, [given[1]]), lanes.as_pointer())
        limit = builder.insert_element(lanes(None), given[2], ir.IntType(32)(0))
        limit = builder.shuffle_vector(limit, limit, lanes(None))
        reached = builder.icmp_unsigned(">=", builder.load(address, align=4), limit)
        count = builder.cttz(builder.bitcast(reached, ir.IntType(WIDTH)), ir.IntType(1)(0))
        return builder.zext(count, ir.IntType(64))

    return types.int64(values, types.int64, types.uint32), generate
