"""Check a batch of rows, and code its ids and times."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.columns import EdgeColumns
from tmpp_scale.io.filters.span import TimeSpan
from tmpp_scale.io.table import ROW, Locate
from tmpp_scale.io.times.formats import TimeFormat
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.compiled.factorize import code_keys

LISTS_CHECKED = 32
ASK_SPLIT = "`split_targets={!r}` makes an edge to each id, and `split_targets=''` takes it as one"
ASK_SKIP = "`skip_bad_rows=True` drops such rows"
MIXED_ZONES = (
    "some times have an offset from UTC and some have none, so their order is unknown; write them"
    " all in one way"
)


@dataclass(frozen=True)
class CodedRows:
    """The good rows of a batch, in their order, self-loops included."""

    frame: pl.DataFrame
    """The rows as they were read, with one for each of several targets."""
    ends: np.ndarray
    """(rows, 2) uint32: places in `labels`."""
    labels: pl.Series
    time: np.ndarray
    decimals: int
    zoned: bool | None
    """Whether dates had offsets from UTC."""
    outside: int
    """How many rows lay outside the span of time."""
    skipped: int
    words: bool | None
    """What `ids.words_among_numbers` says of the ids."""
    lists: tuple[str, ...]
    """The first few targets that could each be several ids."""


@dataclass(frozen=True)
class RowCoder:
    """How the rows of one table become edges."""

    columns: EdgeColumns
    time_format: TimeFormat
    options: ReadOptions
    padded: bool = False
    escaped: bool = False
    span: TimeSpan | None = None

    def code(self, frame: pl.DataFrame, locate_row: Locate) -> CodedRows:
        """`frame` has the columns of the edges, and `ROW`."""

        def locate(at: int) -> str:
            return locate_row(frame[ROW][at])

        options, given = self.options, len(frame)
        times = self.time_format.read(self.columns.times(frame))
        if self.span and not (inside := self.span.contains(times)).all():
            frame, times = frame.filter(inside), times[inside]
        outside, frame = given - len(frame), self._split_targets(frame, locate)
        if (read := len(frame)) > given - outside:
            times = self.time_format.read(self.columns.times(frame))
        sides = [ids.as_ids(frame[name], locate) for name in self.columns[:2]]
        codes, labels, missing = ids.code_ids(
            sides, options.get("missing"), self.padded, self.escaped
        )
        ends = np.column_stack(np.split(codes, 2))
        words = ids.words_among_numbers(labels.filter(~missing))
        if missing.any() or not times.valid.all():
            good = ~missing[ends].any(axis=1) & times.valid
            if not options.get("skip_bad_rows"):
                at = int(good.argmin())
                raise TmppError(f"{locate(at)}: {self._problem(frame[at], missing[ends[at]])}")
            frame, times = frame.filter(good), times[good]
            used, renumbered = np.unique(ends[good], return_inverse=True)
            ends, labels = renumbered.astype(np.uint32).reshape(-1, 2), labels.gather(used)
        zoned = bool(times.zoned[0]) if self.time_format.is_date and len(frame) else None
        if zoned is not None and times.zoned.all() != times.zoned.any():
            raise TmppError(f"{locate(int((times.zoned != zoned).argmax()))}: {MIXED_ZONES}")
        lists = () if "split_targets" in options else _possible_lists(labels, ends[:, 1])
        if options.get("bipartite"):
            ends, labels = _part_sides(ends, labels)
        time, decimals = times.ticks()
        return CodedRows(
            frame, ends, labels, time, decimals, zoned, outside, read - len(time), words, lists
        )

    def _split_targets(self, frame: pl.DataFrame, locate: Locate) -> pl.DataFrame:
        targets, separator = frame[self.columns.target], self.options.get("split_targets")
        if targets.dtype == pl.List and not separator:
            raise TmppError(f"{locate(0)}: the target is a list; {ASK_SPLIT.format(',')}")
        if targets.dtype == pl.String and separator:
            each = pl.element().str.strip_chars(ids.PADDING)
            targets = targets.str.split(separator).list.eval(each.filter(each != ""))
        if targets.dtype != pl.List:
            return frame
        return frame.with_columns(targets).explode(targets.name, empty_as_null=True)

    def _problem(self, row: pl.DataFrame, missing: np.ndarray) -> str:
        at = [*missing, True].index(True)
        value = (row[self.columns.source], row[self.columns.target], self.columns.times(row))[at][0]
        role = ("source", "target", "time")[at]
        if value is None or not str(value).strip():
            return f"the {role} is missing; {ASK_SKIP}"
        if missing.any():
            return (
                f"the {role} {value!r} stands for a missing or damaged id; {ASK_SKIP}, and"
                " `missing=''` takes every word as an id"
            )
        limit = " below 9.2e18" if self.time_format.kind == "numbers" else ""
        return (
            f"the time {str(value)[:80]!r} cannot be read, where times are {self.time_format}"
            f"{limit}; `time_format` and `decimal` say how times are written, and {ASK_SKIP}"
        )


def _possible_lists(labels: pl.Series, targets: np.ndarray) -> tuple[str, ...]:
    if labels.dtype != pl.String or not (marked := labels.str.contains("[,;|]")).any():
        return ()
    marked &= pl.Series(np.bincount(targets, minlength=len(labels)) > 0)
    return tuple(labels.filter(marked).bottom_k(LISTS_CHECKED))


def _part_sides(ends: np.ndarray, labels: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Make two nodes of an id that is both a source and a target."""
    (sources, senders), (targets, receivers) = code_keys(ends[:, 0]), code_keys(ends[:, 1])
    names = labels.cast(pl.String)
    sides = [ids.SIDES[0] + names[ends[senders, 0]], ids.SIDES[1] + names[ends[receivers, 1]]]
    return np.column_stack([sources, targets + len(senders)]), pl.concat(sides)
