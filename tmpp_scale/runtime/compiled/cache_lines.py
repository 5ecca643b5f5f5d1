"""Help with the cache: tables that start on a line or are used again, and lines fetched early."""

import threading
from mmap import PAGESIZE
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LINE = 64
_intrinsic: Any = intrinsic


def aligned_zeros(length: int, dtype: np.dtype) -> np.ndarray:
    size = length * dtype.itemsize
    raw = np.zeros(size + _LINE, np.uint8)
    # A fresh page that is read before it is written faults twice.
    raw[::PAGESIZE] = 0
    return np.ndarray(length, dtype, raw, -raw.ctypes.data % _LINE)


class Recycler(threading.local):
    """Gives each thread the same memory again. Clearing it costs far less than fresh pages do."""

    def __init__(self) -> None:
        self._kept = np.empty(0, np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()

    def zeros(self, length: int, dtype: np.dtype) -> np.ndarray:
        """Like `aligned_zeros`, but the array from the previous call must be out of use."""
        size = length * dtype.itemsize
        if not size <= len(self._kept) <= 2 * size:
            self._kept = np.empty(0, np.uint8)
            # Pages cost nothing until they are touched, so there is room to grow.
            self._kept = np.empty(size + size // 4 + _LINE, np.uint8)
            self._kept = self._kept[-self._kept.ctypes.data % _LINE :]
        self._kept[:size] = 0
        return np.ndarray(length, dtype, self._kept)


@_intrinsic
def fetch(_: Any, record: Any, line: Any) -> Any:
    """Ask for the given cache line of a record or a row, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: list) -> None:
        kind, start = signature.args[0], values[0]
        if isinstance(kind, types.Array):
            start = context.make_array(kind)(context, builder, start).data
        start = builder.bitcast(start, cgutils.voidptr_t)
        address = builder.gep(start, [builder.mul(values[1], values[1].type(_LINE))])
        flags = [cgutils.int32_t(flag) for flag in (1, 3, 1)]  # to write, into all levels, data
        takes = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        prefetch = cgutils.get_or_insert_function(builder.module, takes, "llvm.prefetch.p0")
        builder.call(prefetch, [address, *flags])

    return types.void(record, types.int64), generate
