"""A sheet of an Excel or OpenDocument workbook. It is read whole, as its format demands."""

import re
import zipfile
from functools import partial
from typing import Any

import polars as pl
lazy import fastexcel

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.archives import ZIP, check_size, opened_zip
from tmpp_scale.io.formats.frames import FrameTable
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.table import IsHeader, distinct_names, require
from tmpp_scale.options import ReadOptions

MOST_CELLS = 50_000_000
_TITLE_ROWS = 30


def open_workbook(file: InputFile, options: ReadOptions, is_header: IsHeader) -> FrameTable:
    if file.start(len(ZIP)) == ZIP:
        with opened_zip(file) as archive:
            _check_extent(file, archive)
    require("fastexcel", "excel", file.place)
    try:
        book = fastexcel.read_excel(file.start(file.size))
        skip = options.get("skip_rows") or 0
        tops = {name: _top(book, name, skip) for name in book.sheet_names}
        filled = [name for name, top in tops.items() if any(map(any, top))]
        named = [name for name in filled if any(map(is_header, tops[name]))] or filled
        if len(named) != 1:
            raise TmppError(
                f"{file.place} has {len(named)} sheets that could hold the table"
                f" ({', '.join(named) or 'all are empty'}); save the one to read by itself"
            )
        top = tops[sheet := named[0]]
        header = _find_header(top, options.get("header"), is_header)
        first = skip + (0 if header is None else header + 1)
        frame = book.load_sheet(
            sheet, header_row=None, skip_rows=first, schema_sample_rows=None
        ).to_polars()
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise TmppError(
            f"{file.place} is a workbook that cannot be read: {str(error).splitlines()[0]}"
        ) from None
    names = [""] * frame.width if header is None else top[header]
    frame = pl.DataFrame(dict(zip(distinct_names(names), map(_whole_numbers, frame), strict=False)))
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null())) if frame.width else frame
    table = FrameTable(frame, f"{file.place}, sheet {sheet}")
    table.names = names[: frame.width]
    return table


def _top(book: Any, sheet: str, skip: int) -> list[list[str]]:
    cells = book.load_sheet(
        sheet, header_row=None, skip_rows=skip, n_rows=_TITLE_ROWS, dtypes="string"
    )
    return [[(cell or "").strip() for cell in row] for row in cells.to_polars().rows()]


def _find_header(top: list[list[str]], has_header: bool | None, is_header: IsHeader) -> int | None:
    first = next(at for at, row in enumerate(top) if any(row))
    if has_header is not None:
        return first if has_header else None
    words = len(top[first]) > 1 and not any(cell[:1].isdigit() for cell in top[first])
    return next((at for at, row in enumerate(top) if is_header(row)), first if words else None)


def _whole_numbers(values: pl.Series) -> pl.Series:
    """A sheet has only floats, with 15 digits. Longer ones stay floats, and are refused as ids."""
    whole = values.dtype.is_float() and ((values == values.floor()) & (values.abs() < 1e15)).all()
    return values.cast(pl.Int64) if whole else values


def _check_extent(file: InputFile, archive: zipfile.ZipFile) -> None:
    """The reader holds every cell from the first to the last, however few are filled."""
    check_size(file, sum(entry.file_size for entry in archive.infolist()), len(archive.namelist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            rows = columns = 0
            with archive.open(name) as sheet:
                for chunk in iter(partial(sheet.read, 1 << 22), b""):
                    letters = {*re.findall(rb' r="([A-Z]{2,})\d', chunk)}
                    columns = max(
                        columns, 26, *(int(x, 36) * 26 ** len(x) // 36 ** len(x) for x in letters)
                    )
                    rows = max([rows, *map(int, re.findall(rb'row r="(\d+)"', chunk))])
            if rows * columns > MOST_CELLS:
                raise TmppError(
                    f"{file.place} has a sheet that spans over {MOST_CELLS:,} cells, which is the"
                    " limit; delete its stray cells, or save it as CSV"
                )
