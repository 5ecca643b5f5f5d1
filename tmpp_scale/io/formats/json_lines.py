"""A file with one JSON object on each line."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.text.file import Blocks, TextFile
from tmpp_scale.io.formats.text.values import narrowest_type
from tmpp_scale.io.table import HEAD_ROWS, ROW, Batch, BrokenRow, Limits, Part, readable
from tmpp_scale.runtime.compiled.jit import kernel

DEEPEST = 64
_SAMPLE_BYTES, _BYTES_PER_ROW = 1 << 20, 40
_BOM = "\ufeff".encode()


def is_json(file: TextFile) -> bool:
    top = next(file.chunks(512), b"").removeprefix(_BOM)
    if re.match(rb'\s*(\[\s*[\[{]|\{\s*\n\s*")', top):
        raise TmppError(
            f"{file.place} is JSON, but only JSON lines are read: one object on each line"
        )
    return bool(re.match(rb'\s*\{\s*"[^"]*"\s*:', top))


class JsonLinesTable:
    """Its columns are the keys of its first MiB."""

    typed, comments = True, ""

    def __init__(self, file: TextFile, skip_bad_rows: bool) -> None:
        self.place, self.rows = file.place, file.estimate_size() // _BYTES_PER_ROW
        self._lines = _Lines(file, skip_bad_rows)
        _, top = next(file.line_blocks(_SAMPLE_BYTES))
        sample = self._lines.parse(top, 0, None).cast({pl.Null: pl.String})
        self.head, self.schema = sample.head(HEAD_ROWS), sample.schema
        self.names: Sequence[str] = sample.columns

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        schema = {name: self.schema[name] for name in columns}
        shares = self._lines.file.shares(0, limits)
        return [partial(self._lines.batches, schema, limits, blocks) for blocks in shares]


@dataclass(frozen=True)
class _Lines:
    file: TextFile
    skip_bad_rows: bool

    def batches(
        self, schema: dict[str, pl.DataType], limits: Limits, blocks: Blocks
    ) -> Iterator[Batch]:
        for offset, data in blocks():
            frame, locate = self.parse(data, offset, schema), partial(self._locate, data, offset)
            rows = limits.filter(frame.lazy().with_row_index(ROW))
            yield Batch(rows, len(frame), self.file.place, locate)

    def parse(
        self, data: bytes, offset: int, schema: dict[str, pl.DataType] | None
    ) -> pl.DataFrame:
        data = data.removeprefix(_BOM)
        # Polars would overflow its stack.
        if (at := _too_deep(np.frombuffer(data, np.uint8), DEEPEST)) >= 0:
            raise TmppError(
                f"{self.file.locate(offset + at)} nests deeper than the limit of {DEEPEST}"
            )
        try:
            return pl.read_ndjson(data, schema=schema, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            lines = self.file.decode(data, offset).split("\n")
        data = "\n".join(self._checked(line, offset, at) for at, line in enumerate(lines)).encode()
        if schema is None or not data.strip():
            with readable(self.file.place):
                return (
                    pl.read_ndjson(data, infer_schema_length=None)
                    if data.strip()
                    else pl.DataFrame(schema=schema)
                )
        # A value is of another type than those at the top of the file.
        loose = {name: kind if kind.is_nested() else pl.String() for name, kind in schema.items()}
        with readable(self.file.place):
            frame = pl.read_ndjson(data, schema=loose)
        return pl.DataFrame([_as_meant(frame[name], kind) for name, kind in schema.items()])

    def _checked(self, line: str, offset: int, number: int) -> str:
        try:
            # Python writes NaN, which is not JSON.
            if not line.strip() or isinstance(row := json.loads(line, parse_constant=_none), dict):
                return json.dumps(row) if re.search("NaN|Infinity", line) else line.strip()
        except ValueError:
            pass
        if self.skip_bad_rows:
            return "{}"
        raise BrokenRow(f"{self.file.locate(offset, number)}: this is not a whole JSON object")

    def _locate(self, data: bytes, offset: int, row: int) -> str:
        filled = (number for number, line in enumerate(data.split(b"\n")) if line.strip())
        return self.file.locate(offset, next(islice(filled, row, None)))


def _none(constant: str) -> None:
    return None


def _as_meant(text: pl.Series, kind: pl.DataType) -> pl.Series:
    if kind.is_numeric() and (numbers := narrowest_type(text, None)).is_numeric():
        return text.cast(numbers, strict=False)
    return text == "true" if kind == pl.Boolean else text


@kernel
def _too_deep(text: np.ndarray, deepest: int) -> int:
    """Return where the nesting first exceeds `deepest`, or -1."""
    line_feed, quote, backslash, opening, closing = 10, 34, 92, 123, 125
    depth, quoted, escaped = 0, False, False
    for at in range(len(text)):
        # Brackets and braces differ in one bit.
        byte, folded = text[at], text[at] | 32
        if byte == line_feed:
            depth, quoted = 0, False
        elif byte == quote and not escaped:
            quoted = not quoted
        elif not quoted:
            depth += (folded == opening) - (folded == closing)
            if depth > deepest:
                return at
        escaped = byte == backslash and not escaped
    return -1
