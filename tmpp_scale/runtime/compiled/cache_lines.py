"""Help with the cache: tables that start on a line or are used again, and lines fetched early."""

import threading
from mmap import PAGESIZE
from typing import Any

import numpy as np
import numpy.typing as npt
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
    """Gives each thread the same memory again, as fresh pages cost far more than old ones do."""

    def __init__(self) -> None:
        self._kept: dict[str, np.ndarray] = {}
        self.largest = np.zeros(1, np.int64)
        """The greatest sizes of the work that it was kept for, as its user measures them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, ()

    def empty(self, name: str, length: int, dtype: npt.DTypeLike) -> np.ndarray:
        """Return an array that starts on a line. The last one of that name must be out of use."""
        size = length * np.dtype(dtype).itemsize
        if size >= len(self._kept.get(name, ())):
            self._kept.pop(name, None)
            # Pages cost nothing until they are touched, so there is room to grow.
            raw = np.empty(size + size // 4 + _LINE, np.uint8)
            self._kept[name] = raw[-raw.ctypes.data % _LINE :]
        return np.ndarray(length, dtype, self._kept[name])

    def zeros(self, name: str, length: int, dtype: npt.DTypeLike) -> np.ndarray:
        array = self.empty(name, length, dtype)
        array.view(np.uint8)[:] = 0
        return array

    def clear(self) -> None:
        Recycler.__init__(self)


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
