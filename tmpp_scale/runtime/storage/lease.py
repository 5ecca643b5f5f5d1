"""A lock for storage that has none, and no clock in common with its users.

The holder keeps creating objects with rising numbers. Whoever sees no new one for long enough
creates the next, and only one of them can.
"""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol
from uuid import uuid4

from tmpp_scale.runtime.storage.base import Busy

_BEAT_SECONDS, _BEATS_TO_DIE = 2.0, 10


class _Place(Protocol):
    def create(self, key: str, data: bytes) -> bool: ...

    def list(self) -> dict[str, int]: ...

    def delete(self, keys: Iterable[str]) -> None: ...


class Lease:
    def __init__(self, place: _Place) -> None:
        self._place, self._token = place, uuid4().hex.encode()
        self._mutex, self._ended = threading.Lock(), threading.Event()
        self._number = self._latest()
        for _ in range(2 * _BEATS_TO_DIE if self._number else 0):
            time.sleep(_BEAT_SECONDS / 2)
            if (latest := self._latest()) > self._number:
                raise Busy
            if not latest:
                self._number = 0
                break
        self._advance()
        threading.Thread(target=self._beat, daemon=True).start()

    def check(self) -> None:
        with self._mutex:
            if self._ended.is_set():
                raise Busy
            self._advance(held=True)

    def release(self) -> None:
        with self._mutex:
            if not self._ended.is_set():
                self._ended.set()
                self._place.delete([str(self._number)])

    def _advance(self, held: bool = False) -> None:
        own, following = str(self._number), str(self._number + 1)
        created = self._place.create(following, self._token)
        # Whoever took over has deleted our last number, and perhaps the one after it too.
        present = self._place.list() if created else {}
        if (
            not created
            or max(map(int, present)) > self._number + 1
            or (held and own not in present)
        ):
            self._ended.set()
            self._place.delete([following] * created)
            raise Busy
        self._number += 1
        self._place.delete(present.keys() - {following})

    def _latest(self) -> int:
        return max(map(int, self._place.list()), default=0)

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT_SECONDS):
            with suppress(Busy, OSError):
                self.check()
