"""A table of Delta Lake: the live rows of its latest version, as its log has them."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl
lazy import deltalake

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.frames import STREAMED_ROWS, FrameTable, batch_rows, one_batch
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.table import ROW, Batch, Limits, Part, readable, require


class DeltaTable(FrameTable):
    """One task streams it, because the log does not promise each reader one order of files."""

    def __init__(self, file: InputFile) -> None:
        require("deltalake", "delta", file.place)
        scan = file.for_polars()
        scan["source"] = str(file.location)
        try:
            log = deltalake.DeltaTable(scan["source"], storage_options=scan.get("storage_options"))
        except (deltalake.exceptions.DeltaError, OSError) as error:
            cause = "" if "://" in file.place else f": {str(error).splitlines()[0]}"
            raise TmppError(f"the log of {file.place} cannot be read{cause}") from None
        super().__init__(pl.scan_delta(**scan, version=log.version()), file.place, scan=True)

    def parts(self, columns: Sequence[str], limits: Limits) -> list[Part]:
        kept = limits.filter(self._frame.lazy().with_row_index(ROW))
        wanted = kept.select(pl.nth([0, *(self.names.index(name) + 1 for name in columns)]))
        size = min(batch_rows(self, columns, limits.memory), STREAMED_ROWS)
        return [partial(_stream, wanted, self.rows, size, self.place)]


def _stream(frame: pl.LazyFrame, rows: int, size: int, place: str) -> Iterator[Batch]:
    """Each batch also spans the rows that the filter skipped before it."""
    start = 0
    with readable(place):
        for batch in frame.collect_batches(chunk_size=size):
            if len(batch):
                stop, own = batch[ROW][-1] + 1, batch.lazy().with_columns(pl.col(ROW) - start)
                yield from one_batch(own, start, stop - start, place)
                start = stop
        yield from one_batch(frame.clear(), start, rows - start, place)
