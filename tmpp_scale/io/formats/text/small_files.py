"""Read many small text files that begin alike as one, since each table has a fixed cost."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO

from tmpp_scale.io.formats.hive import keys_of
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.table import IsHeader

_FEWEST_FILES, _SMALL, _JOINED = 32, 1 << 18, 4 << 20
# pandas writes 0, 1, 2 above columns without names.
_NUMBERS = re.compile(rb"(?!0.1.2\b)(\d[\d.]*[ \t,;|]){2,}\d[\d.]*\r?\n")


@dataclass(frozen=True)
class JoinedFiles(InputFile):
    """One header, then the rest of each file and a line end."""

    members: tuple[InputFile, ...] = ()
    header: bytes = b""

    def open(self) -> IO[bytes]:
        return io.BytesIO(b"".join([self.header, *self._bodies()]))

    def name_line(self, line: int) -> str:
        for member, body in zip(self.members, self._bodies(), strict=True):
            if line - bool(self.header) <= (lines := len(body.splitlines())):
                return member.name_line(line)
            line -= lines
        return self.place

    def _bodies(self) -> Iterator[bytes]:
        return (file.start(file.size)[len(self.header) :] + b"\n" for file in self.members)


def join_small_files(files: list[InputFile], is_header: IsHeader) -> list[InputFile]:
    """Files are alike if they begin with the same header, or with numbers in the same places."""
    if len(files) < _FEWEST_FILES:
        return files
    joined: list[InputFile] = []
    for line, group in groupby(files, _first_line):
        alike, names = [*group], re.split(r"[\t,;|]", line.decode(errors="replace").strip())
        has_header = is_header(names if len(names) > 1 else names[0].split())
        if len(alike) == 1 or not (has_header or _NUMBERS.fullmatch(line)):
            joined += alike
            continue
        header = line if has_header else b""
        step = _JOINED // max(file.size for file in alike)
        for start in range(0, len(alike), step):
            first, *_ = members = tuple(alike[start : start + step])
            size = len(header) + sum(file.size - len(header) + 1 for file in members)
            joined.append(
                JoinedFiles(first.location, first.place, size, "", False, members, header)
            )
    return joined


def _first_line(file: InputFile) -> bytes:
    """Empty for a file that must stand alone. Among numbers, only their places count."""
    if (
        file.size > _SMALL
        or file.is_delta
        or not isinstance(file.location, Path)
        or keys_of(file.place)
    ):
        return b""
    line, end, _ = file.start(1 << 12).partition(b"\n")
    if not end or re.search(rb"[{\0]", line):
        return b""
    return re.sub(rb"[\d.]+", b"9", line + end) if _NUMBERS.fullmatch(line + end) else line + end
