"""Turn each block of rows into a run: checked edges, sorted by time, on ids of its own."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.blocks import Block, Part
from tmpp_scale.io.export import unescape
from tmpp_scale.io.frames import as_ids
from tmpp_scale.io.times.formats import TimeFormat
from tmpp_scale.io.times.numbers import Times
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.factorize import code_keys
from tmpp_scale.runtime.shelf import Shelf

_ID_SAMPLE_STEP = 4096
LISTS_CHECKED = 32
ASK_SPLIT = "`split_targets={!r}` makes an edge to each id, and `split_targets=''` takes it as one"


@dataclass(frozen=True)
class Run:
    """Describes the arrays `read.NAME.ends`, `read.NAME.time` and `ids.NAME` on the shelf."""

    name: str
    edges: int
    first: int
    last: int
    decimals: int
    self_loops: int
    skipped: int
    ids: int
    id_bytes: int
    integer_ids: bool
    id_sample: list
    zoned: bool | None
    """Whether dates had offsets from UTC."""
    rows: int = 0
    words: bool | None = False
    """What `ids.words_among_numbers` says of its ids."""
    lists: tuple[str, ...] = ()
    """The first few of its targets that could each be several ids."""


def read_part(
    shelf: Shelf, options: ReadOptions, item: tuple[str, Part, TimeFormat]
) -> list[dict[str, Any]]:
    name, part, time_format = item
    return [
        asdict(_make_run(shelf, f"{name}.{index}", block, time_format, options))
        for index, block in enumerate(part.blocks())
    ]


def time_order(time: np.ndarray) -> np.ndarray | None:
    """Return the order that sorts times stably, or None if they are sorted."""
    if (time[1:] >= time[:-1]).all():
        return None
    least, bits = time.min(), len(time).bit_length()
    if (int(time.max()) - int(least)).bit_length() + bits > 63:
        return np.argsort(time, kind="stable")
    # Sorting values is vectorised, and several times as fast as a stable argsort.
    packed = ((time - least) << bits) | np.arange(len(time))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def _make_run(
    shelf: Shelf, name: str, block: Block, time_format: TimeFormat, options: ReadOptions
) -> Run:
    read = len(block.time) + block.skipped
    block = _split_targets(block, options.get("split_targets"))
    ends, labels, missing = _code_ids(block, options)
    words = ids.words_among_numbers(labels.filter(~missing))
    times = time_format.read(block.time)
    keep: Any = slice(None)
    if missing.any() or not times.all_valid():
        bad = missing[ends].any(axis=1)
        if times.valid is not None:
            bad |= ~times.valid
        if not options.get("skip_bad_rows"):
            row = int(bad.argmax())
            raise _bad_row(block, row, missing[ends[row]], time_format)
        keep = ~bad
        used, renumbered = np.unique(ends[keep], return_inverse=True)
        ends, labels = renumbered.astype(np.uint32).reshape(-1, 2), labels.gather(used)
    lists = () if "split_targets" in options else _possible_lists(labels, ends[:, 1])
    if options.get("bipartite"):
        ends, labels = _part_sides(ends, labels)
    zoned = _check_zones(times, keep, block)
    time, decimals = times.ticks(keep)
    rows = len(time)

    chosen = None
    if (loops := ends[:, 0] == ends[:, 1]).any():
        chosen = np.flatnonzero(~loops)
        time = time.take(chosen)
    if (order := time_order(time)) is not None:
        chosen, time = order if chosen is None else chosen.take(order), time.take(order)
    shelf.put(f"read.{name}.ends", ends if chosen is None else ends.take(chosen, axis=0))
    shelf.put(f"read.{name}.time", time)

    integers = ids.as_integers(labels)
    labels = labels if integers is None else integers
    shelf.put(f"ids.{name}", packed := ids.pack(labels))
    return Run(
        name=name,
        edges=len(time),
        first=int(time[0]) if len(time) else 0,
        last=int(time[-1]) if len(time) else 0,
        decimals=decimals,
        self_loops=rows - len(time),
        skipped=block.skipped + len(block.time) - rows,
        ids=len(labels),
        id_bytes=packed.nbytes,
        integer_ids=integers is not None,
        id_sample=labels.gather_every(_ID_SAMPLE_STEP).to_list(),
        zoned=zoned,
        rows=read,
        words=words,
        lists=lists,
    )


def _split_targets(block: Block, separator: str | None) -> Block:
    """Give each of a row's targets a row of its own."""
    targets = block.target
    if targets.dtype == pl.List and not separator:
        raise TmppError(f"{block.locate(0)}: the target is a list; {ASK_SPLIT.format(',')}")
    if targets.dtype == pl.String and separator:
        each = pl.element().str.strip_chars(ids.PADDING)
        targets = targets.str.split(separator).list.eval(each.filter(each != ""))
    if targets.dtype != pl.List:
        return block
    spread = targets.to_frame("target").with_row_index().explode("target", empty_as_null=True)
    rows = spread["index"]

    def locate(row: int) -> str:
        return block.locate(rows[row])

    targets = as_ids(spread["target"], locate)
    return replace(
        block, source=block.source[rows], target=targets, time=block.time[rows], locate=locate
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


def _code_ids(block: Block, options: ReadOptions) -> tuple[np.ndarray, pl.Series, np.ndarray]:
    """Return the coded ends, the distinct ids, and which of those stand for no value."""
    source, target = block.source, block.target
    if source.dtype != target.dtype or source.has_nulls() or target.has_nulls():
        source, target = (column.cast(pl.String).fill_null("") for column in (source, target))
    codes, labels = ids.code_labels(pl.concat([source, target], rechunk=False))
    words = options.get("missing")
    if labels.dtype == pl.String:
        cleaned = labels.str.strip_chars(ids.PADDING) if block.padded else labels
        cleaned = unescape(cleaned) if block.escaped else cleaned
        merged, distinct = ids.merge_spellings(cleaned)
        codes, labels = merged.take(codes) if len(distinct) < len(labels) else codes, distinct
    missing = np.zeros(len(labels), bool)
    if labels.dtype == pl.String or words:
        missing = ids.find_missing(labels.cast(pl.String), words)
    ends = np.empty((len(source), 2), np.uint32)
    ends[:, 0], ends[:, 1] = codes[: len(source)], codes[len(source) :]
    return ends, labels, missing


def _bad_row(block: Block, row: int, missing: np.ndarray, time_format: TimeFormat) -> TmppError:
    advice = "--skip-bad-rows drops such rows"
    if missing.any():
        role, value = ("source", block.source[row]) if missing[0] else ("target", block.target[row])
        problem = f"the {role} is missing"
        if value is not None and str(value).strip():
            problem = f"the {role} {value!r} stands for a missing or damaged id"
            advice += ", and --missing '' takes every word as an id"
    elif (value := block.time[row]) is None or not str(value).strip():
        problem = "the time is missing"
    else:
        problem = f"the time {str(value)[:80]!r} cannot be read, where times are {time_format}"
        if time_format.kind == "numbers":
            problem += " below 9.2e18"
        advice = f"--time-format and --decimal say how times are written, and {advice}"
    return TmppError(f"{block.locate(row)}: {problem}; {advice}")


def _check_zones(times: Times, keep: Any, block: Block) -> bool | None:
    if times.zoned is None or not len(zoned := times.zoned[keep]):
        return None
    if zoned.all() != zoned.any():
        row = np.arange(len(times.zoned))[keep][(zoned != zoned[0]).argmax()]
        raise mixed_zones(block.locate(int(row)))
    return bool(zoned[0])


def mixed_zones(place: str) -> TmppError:
    return TmppError(
        f"{place}: some times have an offset from UTC and some have none, so their order is"
        " unknown; write them all in one way"
    )
