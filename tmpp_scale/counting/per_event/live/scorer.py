"""The state of a stream: a history for each delta, on shared node numbers and one clock."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.per_event.columns import value_names
from tmpp_scale.counting.per_event.history import History
from tmpp_scale.counting.per_event.kernels.sweep import KEEP, SCORE
from tmpp_scale.counting.per_event.live.nodes import NodeNumbers
from tmpp_scale.counting.per_event.live.times import DURATIONS, NUMBERS, Moment
from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Clock, check_unit
from tmpp_scale.io.times.numbers import choose_decimals, rescale
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.compiled.factorize import code_keys

_CHUNK = 1 << 16


class Coded(NamedTuple):
    """Events in time order, whose `ends` are indexes into `names`."""

    names: np.ndarray
    """Of `str` objects."""
    ends: np.ndarray
    ticks: np.ndarray
    decimals: int
    kind: str


class Scorer:
    """Every check comes before the first change, so a refusal leaves it as it was."""

    def __init__(self, settings: Settings, options: ReadOptions) -> None:
        self.settings, self.options = settings, options
        self.nodes = NodeNumbers(options)
        self.kind = ""
        self.clock = Clock(unit=check_unit(options.get("time_unit")))
        self.span: tuple[int, int] | None = None
        """The ticks of the first and the last event."""
        self.rows = 0
        """How many events it has been given."""
        self._histories: list[History] = []
        self._shape = len(settings.deltas), len(value_names(settings.undirected))
        self._ends, self._tick = np.zeros((1, 2), np.uint32), np.zeros(1, np.int64)

    def __len__(self) -> int:
        return max(map(len, self._histories), default=0)

    def score_one(self, source: str, target: str, time: Moment, keep: bool) -> np.ndarray:
        tick, decimals, kind = time
        clock = self._clock_for(tick, tick, decimals, kind)
        if clock is not self.clock:
            if not keep and (self.span is None or clock.decimals < self.clock.decimals):
                return self.copy().score_one(source, target, time, True)
            self._set_clock(clock, kind)
        self._tick[0] = tick = rescale(clock.decimals - decimals, tick)
        nodes, ends = self.nodes, self._ends
        if keep:
            self._reserve(2)
            ends[0, 0], ends[0, 1] = nodes.number(source), nodes.number(target)
            self.span = self.span[0] if self.span else tick, tick
            self.rows += 1
        else:
            ends[0, 0] = nodes.known.get(source, 0)
            ends[0, 1] = nodes.known.get(target, source != target)
        out = np.zeros((self._shape[0], 1, self._shape[1]), np.int64)
        for axis, history in enumerate(self._histories):
            history.run_one(ends, self._tick, SCORE | KEEP * keep, out[axis])
        return out.reshape(-1)

    def score_many(self, events: Coded, mode: int = KEEP | SCORE) -> np.ndarray:
        """Keep the events, and return their values [event, column] if the mode says so."""
        count = len(events.ticks)
        out = np.zeros((self._shape[0], count if mode & SCORE else 0, self._shape[1]), np.int64)
        if count:
            first, last = int(events.ticks[0]), int(events.ticks[-1])
            self._set_clock(self._clock_for(first, last, events.decimals, events.kind), events.kind)
            ticks = rescale(self.clock.decimals - events.decimals, events.ticks)
            self.span = self.span[0] if self.span else int(ticks[0]), int(ticks[-1])
            self.rows += count
            ends = np.empty((count, 2), np.uint32)
            # Nodes are numbered a chunk at a time, so that a long table reuses numbers too.
            for start in range(0, count, _CHUNK):
                stop = min(start + _CHUNK, count)
                codes = events.ends[start:stop].reshape(-1)
                local, firsts = code_keys(codes)
                self._reserve(len(firsts))
                numbers = self.nodes.numbers(events.names[codes[firsts]])
                ends[start:stop] = numbers[local].reshape(-1, 2)
                for axis, history in enumerate(self._histories):
                    history.run(ends[:stop], ticks[:stop], mode, out[axis], start)
        return out[0] if len(out) == 1 else np.hstack(list(out))

    def held(self) -> Coded:
        """The events within the longest delta of the last."""
        ends, ticks = np.empty((0, 2), np.uint32), np.empty(0, np.int64)
        if self._histories:
            ends, ticks = max(self._histories, key=len).held()
        return Coded(self.nodes.names, ends, ticks, self.clock.decimals, self.kind)

    def restore(self, held: Coded, span: tuple[int, int] | None, rows: int) -> None:
        """Make a new scorer go on from another's `held` events and `span`."""
        if span:
            self._set_clock(self._clock_for(*span, held.decimals, held.kind), held.kind)
            self.score_many(held, KEEP)
            self.span = span
        self.rows = rows

    def copy(self) -> Scorer:
        other = Scorer(self.settings, self.options)
        other.restore(self.held(), self.span, self.rows)
        return other

    def compare(self, events: Coded) -> tuple[int, int]:
        """Whether the first of the events is after (> 0) or before its own first, and its last."""
        if self.span is None or not len(events.ticks):
            return 0, 0
        self._check_kind(events.kind)
        start = int(events.ticks[0]) * 10**self.clock.decimals
        first, last = (start - tick * 10**events.decimals for tick in self.span)
        return first, last

    def _check_kind(self, kind: str) -> None:
        if kind != self.kind:
            raise TmppError(f"the stream's times are {self.kind}, but these are {kind}")

    def _clock_for(self, first: int, last: int, decimals: int, kind: str) -> Clock:
        """Check the ticks of new events, and return a clock that holds them and the old ones."""
        clock, span = self.clock, self.span
        if span is None:
            unit = clock.unit if kind == NUMBERS else "s"
            clock = Clock(0, kind not in (NUMBERS, DURATIONS), unit)
            for delta in self.settings.deltas:
                delta.check(clock.dates, unit, last / 10**decimals)
        else:
            self._check_kind(kind)
            shift = clock.decimals - decimals
            if shift >= 0 and span[1] <= first * 10**shift and last * 10**shift < 2**63:
                return clock
        if max(-first, last + 1) > 2**63 * 10**decimals:
            raise TmppError("times must lie between -9.2e18 and 9.2e18")
        least = span[0] // 10**clock.decimals if span else first // 10**decimals
        chosen = choose_decimals(max(decimals, clock.decimals), least, last // 10**decimals)
        if span and rescale(chosen - decimals, first) < rescale(chosen - clock.decimals, span[1]):
            raise TmppError(
                f"an event at {replace(clock, decimals=decimals).format(first)} is earlier than"
                f" the stream's last, at {clock.format(span[1])}; events must come in time order"
            )
        return clock if chosen == clock.decimals else replace(clock, decimals=chosen)

    def _set_clock(self, clock: Clock, kind: str) -> None:
        """Begin the histories, or build them anew in other ticks."""
        if clock is self.clock:
            return
        held, shift = self.held(), clock.decimals - self.clock.decimals
        self.clock, self.kind = clock, kind
        self.span = self.span and (rescale(shift, self.span[0]), rescale(shift, self.span[1]))
        strict, undirected = self.settings.ties == "strict", self.settings.undirected
        self._histories = [
            History(clock.whole_ticks(delta), strict, undirected, len(self.nodes.names), 0)
            for delta in self.settings.deltas
        ]
        for history in self._histories:
            history.keep(held.ends, rescale(shift, held.ticks))

    def _reserve(self, count: int) -> None:
        if len(self.nodes.free) < count:
            active = np.logical_or.reduce([history.active() for history in self._histories])
            if added := self.nodes.reclaim(active, count):
                for history in self._histories:
                    history.add_nodes(added)
