"""Zip and tar archives stand for the files in them, as a folder does."""

import errno
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from tmpp_scale.errors import TmppError
from tmpp_scale.io.files import in_order, is_data
from tmpp_scale.io.formats.spool import NeedsScratch, Spool
from tmpp_scale.io.formats.text.file import TextFile
from tmpp_scale.io.input_file import InputFile

ZIP = b"PK\x03\x04"
MOST_MEMBERS = 100_000
_MOST_RATIO, _ANY_RATIO_BELOW = 200, 64 << 20


def is_archive(file: InputFile) -> bool:
    if file.start(len(ZIP)) == ZIP:
        with opened_zip(file) as archive:
            return not is_workbook(archive)
    return next(TextFile.at(file, None).chunks(512), b"")[257:262] == b"ustar"


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return bool({"[Content_Types].xml", "mimetype"} & {*archive.namelist()})


def unpack(file: InputFile, spool: Spool) -> list[InputFile]:
    if spool.storage is None or not spool.unpacks:
        raise NeedsScratch(f"{file.place} is an archive, which cannot be read here; unpack it")
    members, size = {}, 0
    with _undamaged(file):
        for number, (name, length, content) in enumerate(_members(file)):
            check_size(file, size := size + length, number)
            parts = [part for part in PurePosixPath(name).parts if part not in ("/", "..")]
            if {"_delta_log", ".hoodie"} & {*parts}:
                raise TmppError(f"{file.place} holds a table with a log; unpack it, and give that")
            if content and parts and is_data(parts):
                path = "/".join(parts)
                members[path] = spool.add(
                    f"{file.place}/{path}", partial(shutil.copyfileobj, content)
                )
    names = [name for name in members if is_data(name.split("/"), members)]
    if not names:
        raise TmppError(f"the archive {file.place} holds no files")
    for name in names:
        if is_archive(members[name]):
            raise TmppError(f"{members[name].place} is an archive within an archive; unpack it")
    return [members[name] for name in sorted(names, key=in_order)]


def check_size(file: InputFile, unpacked: int, members: int) -> None:
    if unpacked > max(_ANY_RATIO_BELOW, _MOST_RATIO * file.size) or members >= MOST_MEMBERS:
        raise TmppError(
            f"{file.place} unpacks to over {_MOST_RATIO} times its size or {MOST_MEMBERS:,} files,"
            " which is the limit; if that is right, unpack it yourself"
        )


@contextmanager
def opened_zip(file: InputFile) -> Iterator[zipfile.ZipFile]:
    with _undamaged(file), file.open() as raw, zipfile.ZipFile(raw) as archive:
        yield archive


def _members(file: InputFile) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """Yield each member's name and size, and its content if it is a plain file."""
    if file.start(len(ZIP)) == ZIP:
        with opened_zip(file) as archive:
            for entry in archive.infolist():
                plain = not entry.is_dir() and entry.external_attr >> 28 != 0o12  # nor a link
                with archive.open(entry) as content:
                    yield entry.filename, entry.file_size, content if plain else None
        return
    with TextFile.at(file, None).open() as raw, tarfile.open(fileobj=raw, mode="r|") as tar:
        for member in tar:
            yield member.name, member.size, tar.extractfile(member) if member.isfile() else None
        # An archive that is cut between two members ends without an error, and without its zeros.
        if tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE or any(tar.fileobj.read(512)):
            raise EOFError("it has no end")
        # The checksum of a compressed one follows its padding.
        raw.read(1 << 20)


@contextmanager
def _undamaged(file: InputFile) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Each decompressor has errors of its own, and only the system's carry a number.
        numbered = getattr(error, "errno", None) not in (errno.EINVAL, None)
        if numbered or isinstance(error, TmppError | ConnectionError):
            raise
        raise TmppError(
            f"{file.place} is an archive or a workbook, but damaged, locked or cut short: {error}"
        ) from None
