"""Turn what the user gave as edges into open tables, and tell how their times are written."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.blocks import Table
from tmpp_scale.io.columns import ASK_SIDES, are_one_kind
from tmpp_scale.io.frames import FrameTable, readable, to_polars
from tmpp_scale.io.stores import WORK_SUFFIX, read_attrs
from tmpp_scale.io.text.dialect import NUMBER
from tmpp_scale.io.text.file import TextFile, open_text
from tmpp_scale.io.text.shapes import check_same_spelling
from tmpp_scale.io.times.formats import TimeFormat, possible_formats, settle
from tmpp_scale.options import ReadOptions
from tmpp_scale.runtime.budget import SMALLEST_TASK

_NOT_DATA = re.compile(
    r"(?i)[._]|~\$|(readme|licen[cs]e)(\.(md|txt|rst))?$|thumbs\.db|desktop\.ini"
)
_COPY = re.compile(r"(\.(gz|bz2|xz|zst|zip|bak|orig|old|tmp|part)|~)$")
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_BYTES_PER_ROW = {"plain": 16, "compressed": 5}


@dataclass(frozen=True)
class Sources:
    """Open tables, each with the format of its times. Tables without rows are left out."""

    tables: list[tuple[Table, TimeFormat]]
    files: list[Path]
    rows: int
    """About how many rows they have."""


def as_paths(edges: Any) -> list[str] | None:
    """Return the paths that `edges` gives, or None if it is a table."""
    items = edges if isinstance(edges, list | tuple) else [edges]
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return None


def open_sources(edges: Any, options: ReadOptions) -> Sources:
    if (options.get("skip_rows") or 0) < 0:
        raise TmppError("`skip_rows` must not be negative")
    paths = as_paths(edges)
    files = {} if paths is None else find_files(paths)
    if paths is None:
        frame = to_polars(edges, options)
        rows = frame.height if isinstance(frame, pl.DataFrame) else None
        opened: list = [(FrameTable(frame, "the table", rows, options), rows or 0)]
    else:
        opened = [_open_file(path, place, options) for path, place in files.items()]
    tables = [table for table, _ in opened if table is not None]
    for table in tables:
        _check_ids(table, options)
    formats = _choose_formats(tables, options)
    return Sources(list(zip(tables, formats, strict=True)), [*files], sum(n for _, n in opened))


def find_files(paths: Sequence[str]) -> dict[Path, str]:
    """Expand globs and folders. Each file comes once, with the name to show in messages."""
    files: dict[Path, str] = {}
    for given in paths:
        if re.match(r"[A-Za-z][\w+.-]+://", given):
            raise TmppError(f"{given} is a URL, and only files can be read; download it first")
        path = Path(given).expanduser()
        matches = [path] if path.exists() else _in_order(glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not matches or not given:
            raise TmppError(f"{given or repr(given)}: no such file or folder")
        found = [file for match in matches for file in _walk(match)]
        if not found:
            raise TmppError(f"{given} holds no files")
        for file in found:
            files.setdefault(file.resolve(), str(file))
    _check_all_are_live(files)
    return files


def _check_all_are_live(files: dict[Path, str]) -> None:
    """Refuse files among which some rows would be read twice."""
    for path, place in files.items():
        if (plain := path.with_name(_COPY.sub("", path.name) or "_")) != path and plain in files:
            raise TmppError(f"{place} looks like a copy of {files[plain]}; name the files to read")
    for folder in {folder for path in files for folder in path.parents} if len(files) > 1 else ():
        for log, kind in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise TmppError(
                    f"{folder} is a table of {kind}, whose files also hold rows that were removed;"
                    " pass the table as a Polars lazy frame"
                )


def _walk(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif not path.is_dir():
        raise TmppError(f"{path} is not a regular file; save the edges to one first")
    elif attrs := read_attrs(path):
        raise TmppError(f"{path} is a store of {attrs['tmpp_kind']}, which cannot be read here")
    else:
        for child in _in_order(path.iterdir()):
            ours = child.name.endswith(WORK_SUFFIX) or read_attrs(child)
            # KONECT describes out.NAME in meta.NAME and README.NAME.
            kind, _, name = child.name.partition(".")
            note = kind in ("meta", "README") and child.with_name(f"out.{name}").exists()
            if not (ours or note or _NOT_DATA.match(child.name)):
                yield from _walk(child)


def _in_order(paths: Any) -> list[Path]:
    """Sort by name, with part-2 before part-10."""
    return sorted(
        map(Path, paths), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path))
    )


def _open_file(path: Path, place: str, options: ReadOptions) -> tuple[Table | None, int]:
    with path.open("rb") as file:
        magic = file.read(8)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise TmppError(f"{place} is an archive or a workbook; unpack it, or save it as CSV")
    with readable(place):
        if magic.startswith(b"PAR1"):
            frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        elif magic.startswith(b"ARROW1"):
            frame = pl.scan_ipc(path, glob=False, hive_partitioning=False)
        elif magic.startswith(b"\xff\xff\xff\xff"):
            frame = pl.read_ipc_stream(path.read_bytes()).lazy()
        else:
            text = TextFile.at(path, place, options.get("encoding"))
            per_row = _BYTES_PER_ROW["compressed" if text.compressed else "plain"]
            return open_text(text, options), path.stat().st_size // per_row
        rows = frame.select(pl.len()).collect().item()
    return FrameTable(frame, place, rows, options) if rows else None, rows


def _check_ids(table: Table, options: ReadOptions) -> None:
    sources, targets = ([str(x) for x in ids.drop_nulls()] for ids in table.id_sample)
    if table.id_types[0] in (pl.Null, pl.String) and table.id_types[-1] in (pl.Null, pl.String):
        check_same_spelling(sources, targets, table.place)
    # The same name on both sides is surely one node, but each side may count from 1.
    numbered = all(any(map(NUMBER.fullmatch, side)) for side in (sources, targets))
    if numbered and options.get("bipartite") is None and not are_one_kind(*table.columns[:2]):
        source, target, _ = table.columns
        raise TmppError(
            f"{table.place}: {source!r} and {target!r} may number two kinds of node; {ASK_SIDES}"
        )


def _choose_formats(tables: list[Table], options: ReadOptions) -> list[TimeFormat]:
    possible = [possible_formats(table.time_sample, options, table.place) for table in tables]
    proved = {candidates[0] for candidates in possible if len(candidates) == 1}
    formats = []
    for table, candidates in zip(tables, possible, strict=True):
        # Files that are read together are written alike, unless they prove otherwise.
        known = [candidate for candidate in candidates if candidate in proved]
        if len(known) != 1:
            alike = [t for t, own in zip(tables, possible, strict=True) if own == candidates]
            known = [settle(candidates, _time_columns([table] if known else alike), table.place)]
            proved.add(known[0])
        formats.append(known[0])
        if (formats[0].kind == "numbers", formats[0].is_date) != (
            known[0].kind == "numbers",
            known[0].is_date,
        ):
            raise TmppError(
                f"the times are {formats[0]} in {tables[0].place}, but {known[0]} in {table.place}"
            )
    return formats


def _time_columns(tables: list[Table]) -> Iterator[pl.Series]:
    for table in tables:
        for part in table.parts(SMALLEST_TASK, whole=True):
            for block in part.blocks():
                yield block.time.cast(pl.String)
