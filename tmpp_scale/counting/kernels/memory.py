"""Help with the cache: tables that start on a line, and lines that are fetched early."""

from mmap import PAGESIZE
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LINE = 64


def aligned_zeros(length: int, dtype: np.dtype) -> np.ndarray:
    size = length * dtype.itemsize
    raw = np.zeros(size + _LINE, np.uint8)
    # A fresh page that is read before it is written faults twice.
    raw[::PAGESIZE] = 0
    start = -raw.ctypes.data % _LINE
    return np.ndarray(length, dtype, raw, start)


@intrinsic
def fetch(_: Any, record: Any, line: Any) -> Any:
    """Ask for the given cache line of a record, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: list) -> None:
        start = builder.bitcast(values[0], cgutils.voidptr_t)
        address = builder.gep(start, [builder.mul(values[1], values[1].type(_LINE))])
        flags = [cgutils.int32_t(flag) for flag in (1, 3, 1)]  # to write, into all levels, data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *flags])

    return types.void(record, types.int64), generate
