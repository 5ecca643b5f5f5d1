"""Find the files that paths, globs and folders stand for."""

import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import is_store
from tmpp_scale.runtime.storage.locations import local_path
from tmpp_scale.runtime.storage.workspace import WORK_SUFFIX

_NOT_DATA = re.compile(
    r"(?i)[._]|~\$|(readme|licen[cs]e)(\.(md|txt|rst))?$|thumbs\.db|desktop\.ini"
)
_COPY = re.compile(r"(\.(gz|bz2|xz|zst|zip|bak|orig|old|tmp|part)|~)$")
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(paths: Sequence[str]) -> dict[Path, str]:
    """Expand globs and folders. Each file comes once, with the name to show in messages."""
    files: dict[Path, str] = {}
    for given in paths:
        path = local_path(given)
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
    elif is_store(path):
        raise TmppError(f"{path} is a store, which cannot be read here")
    else:
        for child in _in_order(path.iterdir()):
            ours = child.name.endswith(WORK_SUFFIX) or (child.is_dir() and is_store(child))
            # KONECT describes out.NAME in meta.NAME and README.NAME.
            kind, _, name = child.name.partition(".")
            note = kind in ("meta", "README") and child.with_name(f"out.{name}").exists()
            if not (ours or note or _NOT_DATA.match(child.name)):
                yield from _walk(child)


def _in_order(paths: Iterable[str | Path]) -> list[Path]:
    """Sort by name, with part-2 before part-10."""
    return sorted(
        map(Path, paths), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path))
    )
