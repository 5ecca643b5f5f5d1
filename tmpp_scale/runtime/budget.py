"""The memory budget, and how it is shared between the process, its tasks and scratch arrays."""

from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import psutil
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from tmpp_scale.errors import TmppError

MB = 10**6
PROCESS_MEMORY = 330 * MB
"""Python with Polars, Numba and Zarr loaded, and what compiling the kernels leaves behind."""
SMALLEST_TASK = 120 * MB

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Budget:
    """Bytes for one process that runs `threads` tasks at once and keeps `held` of scratch."""

    total: int
    threads: int
    held: int = 0

    @property
    def task(self) -> int:
        """What each running task may use."""
        return (self.total - PROCESS_MEMORY - self.held) // self.threads

    def holding(self, size: int) -> Budget:
        """What is left once each task holds `size` bytes."""
        return replace(self, total=self.total - self.threads * size)

    def too_small(self, task_needs: float, reason: str) -> TmppError:
        """Build the error for a task that cannot be made to fit."""
        needed = PROCESS_MEMORY + (self.threads * task_needs) * (1.5 if self.held else 1)
        alone = " or fewer `workers`" if self.threads > 1 else ""
        return TmppError(f"{reason}: that needs `memory='{format_size(needed)}'`{alone}")


def local_budget(memory: str | int | None, workers: int | None, scratch_bytes: int) -> Budget:
    """Share out one machine. Scratch data stays in memory if a third of the budget holds it."""
    total = parse_size(memory) if memory is not None else max(machine_memory() // 2, 512 * MB)
    if workers is not None and workers < 1:
        raise TmppError(f"`workers` must be at least 1, not {workers}")
    free = total - PROCESS_MEMORY
    held = free // 3 if scratch_bytes <= free // 3 else 0
    threads = min(workers or CPU_COUNT, (free - held) // SMALLEST_TASK)
    return check_budget(Budget(total, threads, held) if threads > 0 else Budget(total, 1))


def check_budget(budget: Budget) -> Budget:
    """Refuse a budget in which no task can run."""
    if budget.task < SMALLEST_TASK:
        raise budget.too_small(
            SMALLEST_TASK, f"{format_size(budget.total)} is too little to run in"
        )
    return budget


def machine_memory() -> int:
    """The memory of the machine, or of the container if that is less."""
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def parse_size(size: str | int) -> int:
    try:
        return parse_bytes(size)
    except ValueError, OverflowError:
        raise TmppError(f"`memory` {size!r} is not a size; write it like 2GB or 800MB") from None


def format_size(size: float) -> str:
    """Round up, so that the size shown can be given as the budget."""
    return f"{ceil(size / MB / 100) / 10:g}GB" if size >= 1000 * MB else f"{ceil(size / MB)}MB"
