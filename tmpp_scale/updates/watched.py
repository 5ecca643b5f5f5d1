"""Carry a store's watch list over to later edges."""

from tmpp_scale.counting.watched.plan import ABSENT_KEPT
from tmpp_scale.counting.watched.watch_list import WatchList
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.job import Job
from tmpp_scale.updates.join import Joined


def watch_list_of(store: Store) -> WatchList | None:
    """With the ids that no node has had so far."""
    if "absent" not in store.attrs:
        return None
    absent = store.labels("absent").to_list() if "absent" in store else store.attrs["absent"]
    if "absent" not in store and len(absent) >= ABSENT_KEPT:
        raise TmppError(f"{store.path} does not hold its whole watch list; make it again")
    return WatchList.read([*store.labels("node").cast(str), *absent])


def watched_numbers(job: Job, joined: Joined, watch_list: WatchList) -> LazyArray:
    """The place of each of the store's nodes among those that are watched now."""
    numbers, _, _ = watch_list.find(job, joined.edges)
    return job.share(numbers.searchsorted(joined.numbers[:]))
