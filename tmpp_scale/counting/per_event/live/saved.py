"""Save a stream as a Parquet table of the events that it holds, with its settings beside them."""

import hashlib
import json
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.per_event.live.scorer import Coded, Scorer
from tmpp_scale.errors import TmppError
from tmpp_scale.io import ids
from tmpp_scale.io.table import readable

FORMAT = 1
_KEY = "tmpp_stream"


def write_stream(scorer: Scorer, file: Path | IO[bytes]) -> None:
    held, settings = scorer.held(), scorer.settings
    names = pl.Series(held.names.tolist(), dtype=pl.String)
    header = {
        "format": FORMAT,
        "deltas": [delta.text for delta in settings.deltas],
        "ties": settings.ties,
        "undirected": settings.undirected,
        "options": scorer.options,
        "times": held.kind,
        "decimals": held.decimals,
        "span": scorer.span,
        "rows": scorer.rows,
    }
    events = pl.DataFrame(
        {"source": names[held.ends[:, 0]], "target": names[held.ends[:, 1]], "tick": held.ticks}
    )
    header["digest"] = _digest(header, events)
    events.write_parquet(file, metadata={_KEY: json.dumps(header)})


def read_stream(data: bytes, place: str) -> Scorer:
    with readable(place):
        if (text := pl.read_parquet_metadata(data).get(_KEY)) is None:
            raise TmppError(f"{place} is not a saved stream")
        try:
            header = json.loads(text)
        except ValueError:
            header = {}
        if header.get("format", FORMAT) > FORMAT:
            raise TmppError(f"{place} was saved by a later version; upgrade tmpp-scale")
        events = pl.read_parquet(data)
    if header.pop("digest", None) != _digest(header, events):
        raise TmppError(f"{place} is damaged: it does not match its checksum")
    settings = Settings.parse(header["deltas"], header["ties"], undirected=header["undirected"])
    scorer = Scorer(settings, header["options"])
    codes, names = ids.code_labels(pl.concat([events["source"], events["target"]]))
    ends, ticks = np.column_stack(np.split(codes, 2)), events["tick"].to_numpy(writable=True)
    held = Coded(names.to_numpy(), ends, ticks, header["decimals"], header["times"])
    scorer.restore(held, header["span"] and tuple(header["span"]), header["rows"])
    return scorer


def _digest(header: dict[str, object], events: pl.DataFrame) -> str:
    """Parquet has no checksums of its own here, and the kernel trusts its input."""
    rows = [header, *(column.to_list() for column in events)]
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()
