"""Keep a batch's own rows, for results that join back to the input."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tmpp_scale.edges.input_rows import TICK, PackedRows, pack_frame
from tmpp_scale.edges.intake.batches import CodedRows, RowCoder
from tmpp_scale.io import ids
from tmpp_scale.io.export import unescape
from tmpp_scale.io.formats.text.values import blank_to_null, narrowest_type
from tmpp_scale.io.table import ROW
from tmpp_scale.runtime.scratch import Scratch


def pack_rows(
    scratch: Scratch, rows: CodedRows, coder: RowCoder, keep: Sequence[str]
) -> PackedRows:
    """Text is kept as it is written, since only the whole input tells its columns' types."""
    frame, (source, target, time) = rows.frame, coder.columns
    columns = {name: frame[name] for name in keep}
    if coder.padded:
        columns = {name: _tidy(values, coder.escaped) for name, values in columns.items()}
    decimal = coder.options.get("decimal")
    types = {
        name: narrowest_type(values, decimal) if coder.padded else values.dtype
        for name, values in columns.items()
    }
    for role, name in (("source", source), ("target", target)):
        values = ids.as_ids(frame[name], str)
        columns[role] = values = _tidy(values, coder.escaped) if coder.padded else values
        numbered = coder.padded and ids.as_integers(values) is not None
        types[role] = pl.Int64() if numbered else values.dtype
    types["time"], kind = pl.Null(), frame[time[0]].dtype
    native = coder.time_format.kind not in ("dates", "pattern") and not coder.padded
    if native and kind not in (pl.String, pl.Decimal) and len(time) == 1:
        columns["time"], types["time"] = frame[time[0]], kind
    packed = pack_frame(pl.DataFrame({"row": frame[ROW], TICK: rows.time, **columns}))
    data = scratch.put(np.frombuffer(packed, np.uint8))
    return PackedRows(data, pack_frame(pl.DataFrame(schema=types)), len(frame))


def _tidy(values: pl.Series, escaped: bool) -> pl.Series:
    if values.dtype != pl.String:
        return values
    return unescape(blank_to_null(values)) if escaped else blank_to_null(values)
