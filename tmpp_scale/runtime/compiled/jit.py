"""The one home of the Numba options."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

import numba
import numpy as np
import numpy.typing as npt
from numba.core import caching, event
from numba.core.runtime import rtsys

from tmpp_scale.runtime.budget import give_back_memory
from tmpp_scale.runtime.progress import notify

_PACKAGE = Path(__file__).parents[2]
_njit: Any = numba.njit
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point that Python calls. It releases the GIL and is cached on disk.

    Keep to one dtype per argument: each further signature is another compile.
    """
    # Numba checks only the function's own file, but names its cache after the function.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename))
    dispatcher = _njit(**_OPTIONS)(function)
    # With no folder that can be written, a kernel is compiled in each process.
    with suppress(RuntimeError):
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that only kernels call, inlined into them. It must not allocate arrays."""
    # Without the runtime, passing an array costs no reference counting.
    compile_step = _njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
    return cast(Function, compile_step(function))


def read_only(array: np.ndarray, dtype: npt.DTypeLike | None = None) -> np.ndarray:
    """Give a kernel's input one type, whether or not it can be written, with no need to copy it."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def unchecked[Function: Callable[..., Any]](function: Function, *like: object) -> Function:
    """Return a kernel for arguments of exactly these types, without the cost of checking them."""
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, like))))


@cache
def _digest(source: Path) -> str:
    """Hash what a kernel may build in: a whole `kernels` folder, the motifs and these options."""
    siblings = sorted(source.parent.glob("*.py")) if source.parent.name == "kernels" else []
    paths = [
        *siblings,
        _PACKAGE / "motifs/grid.py",
        _PACKAGE / "runtime/compiled/cache_lines.py",
        _PACKAGE / "runtime/compiled/search.py",
        Path(__file__),
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:10]


class _QuickCache(caching.FunctionCache):
    """Load compiled code without first loading the compiler, which takes a quarter of a second.

    This is the one use of Numba's private parts. A cache that fails only costs a compile.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError, EOFError, UnpicklingError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            try:
                super().save_overload(sig, data)
            except EOFError, UnpicklingError:
                self.flush()


class _CompileNotice(event.Listener):
    """Explain the first wait. Numba sends the event only when its cache misses."""

    shown = False

    def on_start(self, started: Any) -> None:
        if not self.shown and started.data["dispatcher"].__module__.startswith(_PACKAGE.name):
            self.shown = True
            notify("Compiling the kernels. This takes some seconds, and happens only once.")

    def on_end(self, ended: Any) -> None:
        give_back_memory()


event.register("numba:compile", _CompileNotice())
