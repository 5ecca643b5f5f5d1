"""The memory budget, and how it is shared between the process, its tasks and scratch arrays."""

import ctypes
import sys
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import polars as pl
import psutil
lazy from dask.utils import parse_bytes

from tmpp_scale.errors import TmppError

MB = 10**6
PROCESS_MEMORY = 330 * MB
"""Python with Polars, Numba and Zarr loaded, and what compiling the kernels leaves behind."""
SMALLEST_TASK = 120 * MB

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


class MoreMemory(Exception):
    """Its argument is how many bytes a task lacks. See `reserve.py`."""


@dataclass(frozen=True)
class Budget:
    """Bytes for one process that runs `threads` tasks at once and keeps `held` of scratch."""

    total: int
    threads: int
    held: int = 0
    shares: int = 1
    """In a task's own budget: the threads whose shares it has, and which it may therefore run."""
    can_grow: bool = False
    """In a task's own budget: whether `ask_for` can get it more."""

    @property
    def task(self) -> int:
        """What each running task may use."""
        return (self.total - PROCESS_MEMORY - self.held) // self.threads

    def alone(self) -> Budget:
        """The budget of a task that has every share."""
        return Budget(self.total, 1)

    def ask_for(self, needed: int) -> None:
        """Have the task begun again with more shares, unless it has enough, or all."""
        if self.can_grow and needed > self.task:
            raise MoreMemory(needed - self.task)

    def holding(self, size: int) -> Budget:
        """What is left once each task holds `size` bytes."""
        return replace(self, total=self.total - self.threads * size)

    def too_small(self, task_needs: float, reason: str) -> TmppError:
        """Build the error for a task that cannot be made to fit."""
        needed = PROCESS_MEMORY + (self.threads * task_needs) * (1.5 if self.held else 1)
        alone = " or fewer `workers`" if self.threads > 1 else ""
        return TmppError(f"{reason}: that needs `memory='{format_size(needed)}'`{alone}")


def out_of_memory(needs: float, reason: str) -> TmppError:
    """Build the error for a task that does not fit even with every share."""
    return TmppError(f"{reason}: that needs `memory='{format_size(PROCESS_MEMORY + needs)}'`")


def local_budget(memory: str | int | None, workers: int | None, scratch_bytes: int) -> Budget:
    """Share out one machine. Scratch data stays in memory if a third of the budget holds it."""
    total = parse_size(memory) if memory is not None else max(machine_memory() // 2, 512 * MB)
    third = (total - PROCESS_MEMORY) // 3
    # Polars has counted the cores that a container or a batch job leaves this process.
    threads = workers or pl.thread_pool_size()
    return shared_budget(total, threads, third if scratch_bytes <= third else 0)


def shared_budget(total: int, threads: int, held: int = 0) -> Budget:
    """Use as many of the threads as the memory allows, and refuse if that is none."""
    threads = min(threads, (total - PROCESS_MEMORY - held) // SMALLEST_TASK)
    budget = Budget(total, threads, held) if threads > 0 else Budget(total, 1)
    if budget.task < SMALLEST_TASK:
        raise budget.too_small(SMALLEST_TASK, f"{format_size(total)} is too little to run in")
    return budget


def give_back_memory() -> None:
    """Return freed blocks to the system. glibc keeps them, by hundreds of MB."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def machine_memory() -> int:
    """The memory of the machine, or less if a container or a batch job limits this process."""
    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_RSS"):
        limits += psutil.Process().rlimit(psutil.RLIMIT_RSS)
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if name := _LIMIT_FILES.get(controller):
            own = Path(group.lstrip("/"))
            files = (_GROUPS / controller / folder / name for folder in (own, *own.parents))
            texts = (file.read_text().strip() for file in files if file.exists())
            limits += (int(text) for text in texts if text.isdigit())
    return min(limit for limit in limits if limit > 0)


def parse_size(size: str | int) -> int:
    try:
        return parse_bytes(size)
    except ValueError, OverflowError:
        raise TmppError(f"`memory` {size!r} is not a size; write it like 2GB or 800MB") from None


def format_size(size: float) -> str:
    """Round up, so that the size shown can be given as the budget."""
    return f"{ceil(size / MB / 100) / 10:g}GB" if size >= 1000 * MB else f"{ceil(size / MB)}MB"
