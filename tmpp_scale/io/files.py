"""Find the files that paths, URLs, globs and folders stand for."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tmpp_scale.errors import TmppError
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.stores import is_store
from tmpp_scale.options import PathName
from tmpp_scale.runtime.storage.bucket import Bucket
from tmpp_scale.runtime.storage.locations import is_download, locate
from tmpp_scale.runtime.storage.workspace import WORK_SUFFIX

_NOT_DATA = re.compile(
    r"(?i)[._]|~\$|(readme|licen[cs]e)(\.(md|txt|rst))?$|thumbs\.db|desktop\.ini"
    rf"|.*{re.escape(WORK_SUFFIX)}$"
)
_COPY = re.compile(r"(\.(gz|bz2|xz|zst|zip|bak|orig|old|tmp|part)|~)$")
_DELTA_LOG = "_delta_log"
_TABLE_LOGS = {_DELTA_LOG: "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def is_stream(given: PathName) -> bool:
    """Whether it can be read only once: standard input, a pipe or a download."""
    name = os.fspath(given)
    return name == "-" or is_download(name) or Path(name).is_fifo()


def find_files(paths: Sequence[PathName]) -> list[InputFile]:
    """Expand globs and folders. Each file comes once."""
    files: dict[str, InputFile] = {}
    for given in paths:
        if not os.fspath(given):
            raise TmppError("'': no such file or folder")
        place = locate(given)
        found = [*(_in_bucket(place) if isinstance(place, Bucket) else _on_disk(place))]
        if not found:
            raise TmppError(f"{given} holds no files")
        for file in found:
            files.setdefault(str(file.location), file)
    for name, file in files.items():
        if (plain := _COPY.sub("", name)) != name and plain in files:
            raise TmppError(
                f"{file.place} looks like a copy of {files[plain].place}; name the files to read"
            )
    local = [file.location for file in files.values() if isinstance(file.location, Path)]
    for folder in {folder for path in local for folder in path.parents} if len(local) > 1 else ():
        for log, kind in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise _not_its_files(str(folder), kind)
    return [*files.values()]


def is_data(parts: Sequence[str], siblings: Collection[str] = ()) -> bool:
    """Whether a file below a folder is read with it. `parts` is its path from there."""
    # KONECT describes out.NAME in meta.NAME and README.NAME.
    kind, _, name = parts[-1].partition(".")
    note = kind in ("meta", "README") and "/".join([*parts[:-1], f"out.{name}"]) in siblings
    return not note and not any(map(_NOT_DATA.match, parts))


def in_order(name: object) -> list[str]:
    """A key that sorts by name, with part-2 before part-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name)).split("/")


def _on_disk(path: Path) -> Iterator[InputFile]:
    matches = [str(path)] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    if not matches:
        raise TmppError(f"{path}: no such file or folder")
    for match in sorted(matches, key=in_order):
        yield from _walk(Path(match))


def _walk(path: Path) -> Iterator[InputFile]:
    if path.is_file() or (path / _DELTA_LOG).is_dir():
        yield InputFile.on_disk(path, str(path), is_delta=path.is_dir())
    elif not path.is_dir():
        raise TmppError(f"{path} is not a regular file; save the edges to one first")
    elif is_store(path):
        raise TmppError(f"{path} is a store, which cannot be read here")
    else:
        names = {child.name for child in path.iterdir()}
        for name in sorted(names, key=in_order):
            if is_data([name], names) and not ((path / name).is_dir() and is_store(path / name)):
                yield from _walk(path / name)


def _in_bucket(place: Bucket) -> Iterator[InputFile]:
    fixed, magic, _ = [*re.split(r"([*?\[])", place.key, maxsplit=1), "", ""][:3]
    root = replace(place, key=fixed.rpartition("/")[0] if magic else fixed)
    with root.client() as client:
        listed = client.list(root.key, chunk_size=1000).collect()
    if not listed and not magic:
        with root.client() as client:
            found = client.head(root.key)
        yield InputFile(root, str(root), found["size"], found["e_tag"])
    objects = {each["path"].removeprefix(root.key).lstrip("/"): each for each in listed}
    for log, kind in _TABLE_LOGS.items():
        logs = [name for name in objects if re.search(rf"(^|/){log.replace('*', '.*')}(/|$)", name)]
        if logs and logs[0].startswith(_DELTA_LOG) and not magic:
            yield InputFile(root, str(root), 0, max(logs), is_delta=True)
            return
        if logs:
            raise _not_its_files(str(root), kind)
    stores = tuple(name.removesuffix("zarr.json") for name in objects if name.endswith("zarr.json"))
    for name in sorted(objects, key=in_order):
        path, each = PurePosixPath(objects[name]["path"]), objects[name]
        matched = not magic or any(at.full_match(place.key) for at in (path, *path.parents))
        if matched and name and is_data(name.split("/"), objects) and not name.startswith(stores):
            yield InputFile(root / name, str(root / name), each["size"], each["e_tag"])


def _not_its_files(folder: str, kind: str) -> TmppError:
    advice = "give its own folder" if kind == "Delta Lake" else "pass it as a Polars lazy frame"
    return TmppError(
        f"{folder} holds a table of {kind}, whose files also have rows that were removed; {advice}"
    )
