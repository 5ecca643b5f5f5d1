"""Let a task that needs more than its share of the memory take the shares of other threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil

from tmpp_scale.runtime.budget import PROCESS_MEMORY, Budget
from tmpp_scale.runtime.scratch import Scratch

_SHARES: dict[Budget, tuple[threading.Lock, threading.Semaphore]] = {}


@contextmanager
def reserve(budget: Budget, scratch: Scratch, needed: int) -> Iterator[Budget]:
    """Wait for enough shares, or for all, and yield them as the budget of a process of one thread.

    Every task of the stage must call this. One that needs even more also gets the memory in which
    scratch arrays were held, so what fits depends on `total` alone.
    """
    shares = min(max(ceil(needed / budget.task), 1), budget.threads)
    queue, free = _SHARES.setdefault(
        budget, (threading.Lock(), threading.Semaphore(budget.threads))
    )
    with queue:
        for _ in range(shares):
            free.acquire()
    try:
        granted = shares * budget.task
        if needed > granted:
            scratch.spill()
            granted = budget.whole
        yield Budget(PROCESS_MEMORY + granted, 1)
    finally:
        free.release(shares)
