"""`Stream`: the values of `events`, for events as they happen."""

import io
import threading
from collections.abc import Sequence
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Self, cast

import numpy as np
import polars as pl

from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.per_event.columns import value_names, with_deltas
from tmpp_scale.counting.per_event.kernels.sweep import KEEP, SCORE
from tmpp_scale.counting.per_event.live.saved import read_stream, write_stream
from tmpp_scale.counting.per_event.live.scorer import Scorer
from tmpp_scale.counting.per_event.live.table import Batch, read_batch
from tmpp_scale.counting.per_event.live.times import read_any_time, read_plain_time
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import EdgeData, NodeId, PathName, ReadOptions, Ties, that_are_set
from tmpp_scale.runtime.storage.files import check_output_file, replacing

type Time = int | float | Decimal | str | date | timedelta | np.number | np.datetime64


class Stream:
    """Score events as they happen, from the last `delta` of events alone.

    The values equal those of `events` on the same rows, however the rows are split into calls.
    Older events and quiet nodes are forgotten. Threads may share a stream, and it pickles.

    Parameters
    ----------
    delta : number, str, timedelta or a list of them
        How far back an event sees, such as ``3600`` or ``"7d"``.
    ties : {"strict", "order"}
        Whether an event sees nothing at its own time, or the events that came before it.
    undirected : bool
        Fold the 36 motifs into the five that have no direction.
    columns : str or sequence, optional
        The source, the target and the time in the tables that `extend` is given.
    bipartite : bool, optional
        Whether sources and targets are two kinds of node, with ids of their own.
    time_unit : str, optional
        What numeric times count: "s", "ms", "us", "ns" and so on.
    time_format : str, optional
        A strftime pattern for times that are text.
    decimal : {".", ","}, optional
        The decimal mark of times that are text.
    missing : sequence of str, optional
        The ids that are refused, in place of the usual NULL and others.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> stream = ts.Stream(delta=10)
    >>> for event in [("a", "b", 1), ("b", "c", 2), ("c", "a", 3)]:
    ...     values = stream.push(*event)
    >>> [name for name, value in zip(stream.columns, values) if value][0]
    'M24'
    """

    def __init__(
        self,
        delta: Length | Sequence[Length],
        *,
        ties: Ties = "strict",
        undirected: bool = False,
        columns: str | Sequence[str | int] | None = None,
        bipartite: bool | None = None,
        time_unit: str | None = None,
        time_format: str | None = None,
        decimal: str | None = None,
        missing: Sequence[str] | None = None,
    ) -> None:
        options = cast(ReadOptions, that_are_set(locals(), ReadOptions))
        self._adopt(Scorer(Settings.parse(delta, ties, undirected=undirected), options))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of an event's values. With several deltas, each ends in its delta."""
        return self._columns

    @property
    def held(self) -> int:
        """How many events the stream holds."""
        return len(self._scorer)

    def push(self, source: NodeId, target: NodeId, time: Time) -> np.ndarray:
        """Score an event, and keep it.

        Parameters
        ----------
        source : int or str
            The id of its sender.
        target : int or str
            The id of its receiver.
        time : number, str, datetime or timedelta
            When it happened, which must not be before the last event.

        Returns
        -------
        numpy.ndarray
            Its int64 values, named by `columns`.

        Raises
        ------
        TmppError
            If the event is late or cannot be read. The stream is then as it was.
        """
        return self._score(source, target, time, True)

    def peek(self, source: NodeId, target: NodeId, time: Time) -> np.ndarray:
        """Return what `push` would, and change nothing.

        Parameters
        ----------
        source : int or str
        target : int or str
        time : number, str, datetime or timedelta
        """
        return self._score(source, target, time, False)

    def extend(self, table: EdgeData) -> pl.DataFrame:
        """Score the rows of a table, and keep them.

        Parameters
        ----------
        table : Polars, pandas or Arrow table, or rows of (source, target, time)
            Events in any order, none of them before the stream's last.

        Returns
        -------
        polars.DataFrame
            The rows in their order: ``row``, which counts all events of the stream, ``source``,
            ``target``, ``time`` and `columns`.

        Raises
        ------
        TmppError
            If any row is late or cannot be read. The stream is then as it was.
        """
        batch = self._read(table)
        with self._lock:
            first, values = self._scorer.rows, self._extend(batch)
        rows = pl.Series("row", np.arange(first, first + len(batch.keys)))
        return pl.DataFrame([rows, *batch.keys, *pl.DataFrame(values, self.columns, orient="row")])

    def save(self, path: PathName, *, force: bool = False) -> None:
        """Write a file that `load` opens, in this version and in later ones.

        Parameters
        ----------
        path : path
            The file, which appears whole or not at all. It is a Parquet table.
        force : bool
            Replace the file if it exists.
        """
        with replacing(check_output_file(path, force)) as draft, self._lock:
            write_stream(self._scorer, draft)

    @classmethod
    def load(cls, path: PathName) -> Self:
        """Go on from a file that `save` wrote. Unlike a pickle, it cannot run code."""
        stream = cls.__new__(cls)
        stream._adopt(read_stream(Path(path).expanduser().read_bytes(), str(path)))
        return stream

    def __getstate__(self) -> bytes:
        with self._lock:
            write_stream(self._scorer, file := io.BytesIO())
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self._adopt(read_stream(state, "the pickle"))

    def __copy__(self) -> Self:
        stream = type(self).__new__(type(self))
        with self._lock:
            stream._adopt(self._scorer.copy())
        return stream

    def __repr__(self) -> str:
        scorer = self._scorer
        deltas = ", ".join(delta.text for delta in scorer.settings.deltas)
        last = f" up to {scorer.clock.format(scorer.span[1])}" if scorer.span else ""
        return f"<Stream at delta {deltas}: holds {self.held:,} of {scorer.rows:,} events{last}>"

    def _adopt(self, scorer: Scorer) -> None:
        settings, options = scorer.settings, scorer.options
        self._scorer, self._lock = scorer, threading.RLock()
        deltas = [delta.text for delta in settings.deltas]
        self._columns = with_deltas(value_names(settings.undirected), deltas)
        self._plain_times = not (options.get("time_format") or options.get("decimal"))

    def _read(self, table: EdgeData) -> Batch:
        return read_batch(table, self._scorer.options)

    def _extend(self, batch: Batch, score: bool = True) -> np.ndarray:
        """Keep a batch, and return its values [row, column] if it is to be scored."""
        with self._lock:
            values = self._scorer.score_many(batch.events, KEEP | SCORE * score)
        if score and batch.order is not None:
            values[batch.order] = values.copy()
        return values

    def _score(self, source: NodeId, target: NodeId, time: Time, keep: bool) -> np.ndarray:
        scorer = self._scorer
        # The first time gets all of a batch's checks, such as whether 20240131 is a date.
        moment = self._plain_times and scorer.span and read_plain_time(time)
        moment = moment or read_any_time(time, scorer.options)
        names = scorer.nodes.name(source, 0), scorer.nodes.name(target, 1)
        with self._lock:
            return scorer.score_one(*names, moment, keep)
