"""Let a task that needs more than its share of the memory take the shares of other threads."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import ceil

from tmpp_scale.runtime.budget import PROCESS_MEMORY, Budget, MoreMemory
from tmpp_scale.runtime.scratch import Scratch

_SHARES: dict[Budget, tuple[threading.Lock, threading.Semaphore]] = {}


def run_growing[Result](
    budget: Budget, scratch: Scratch, needed: int, task: Callable[[Budget], Result]
) -> Result:
    """Run a task in what it reserves, and again in at least twice that if it asks for more."""
    while True:
        with reserve(budget, scratch, needed) as granted:
            try:
                return task(granted)
            except MoreMemory as lack:
                needed = granted.task + max(lack.args[0], granted.task)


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
        granted, whole = shares * budget.task, budget.alone().task
        if needed > granted:
            scratch.spill()
            granted = whole
        yield Budget(PROCESS_MEMORY + granted, 1, shares=shares, can_grow=granted < whole)
    finally:
        free.release(shares)
