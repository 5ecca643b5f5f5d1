"""Input that cannot be read in place is first copied to scratch space, as ordinary files."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import urlsplit
from uuid import uuid4

import polars as pl
lazy import dask
lazy import obstore

from tmpp_scale.errors import TmppError
from tmpp_scale.io.formats.frames import PandasTable, from_pandas
from tmpp_scale.io.input_file import InputFile
from tmpp_scale.io.table import readable, require
from tmpp_scale.options import PathName
from tmpp_scale.runtime.storage.base import Storage
from tmpp_scale.runtime.storage.bucket import Bucket
from tmpp_scale.runtime.storage.locations import is_download

_ROWS_PER_RECORD_BATCH = 1 << 16


class NeedsScratch(TmppError):
    """The input can be opened only once a job has begun."""


@dataclass(frozen=True)
class Spool:
    """Files get names of our own, so no name in an archive can lead out of the folder."""

    storage: Storage | None = None
    unpacks: bool = True
    """Archives are unpacked only in a job's scratch space."""

    def add(self, place: str, write: Callable[[IO[bytes]], object]) -> InputFile:
        if self.storage is None:
            raise NeedsScratch(f"{place} cannot be read here; save it as a plain file")
        name = f"input-{uuid4().hex}"
        if isinstance(self.storage, Bucket):
            with self.storage.client() as client:
                with obstore.open_writer(client, (self.storage / name).key) as writer:
                    write(cast(IO[bytes], writer))
                found = client.head((self.storage / name).key)
            return InputFile(self.storage / name, place, found["size"], found["e_tag"])
        self.storage.put(name)
        with (path := Path(self.storage) / name).open("wb") as file:
            write(file)
        return InputFile.on_disk(path, place)

    def add_stream(self, given: PathName) -> InputFile:
        if os.fspath(given) == "-":
            return self.add("standard input", lambda to: shutil.copyfileobj(sys.stdin.buffer, to))
        if is_download(given):
            return self.add(public_name(given), lambda to: _download(os.fspath(given), to))

        def copy(to: IO[bytes]) -> None:
            with Path(given).open("rb") as pipe:
                shutil.copyfileobj(pipe, to)

        return self.add(os.fspath(given), copy)

    def add_arrow(self, stream: object, place: str = "the table") -> InputFile:
        def write(to: IO[bytes]) -> None:
            with readable(place):
                frame = pl.scan_arrow_c_stream(stream)
                frame.sink_ipc(to, compression="lz4", record_batch_size=_ROWS_PER_RECORD_BATCH)

        return self.add(place, write)

    def add_dask(self, frame: Any) -> list[InputFile]:
        """Dask computes the partitions, wherever its own scheduler runs them."""
        if self.storage is None:
            raise NeedsScratch("a Dask data frame cannot be read here; compute it first")
        parts = enumerate(frame.to_delayed(), 1)
        return [*dask.compute(*(dask.delayed(_add_partition)(self, *part) for part in parts))]


def public_name(url: PathName) -> str:
    """A URL without its password and its signature."""
    parts = urlsplit(os.fspath(url))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _add_partition(spool: Spool, number: int, partition: Any) -> InputFile:
    frame = from_pandas(PandasTable(partition, "").frame)
    return spool.add(
        f"partition {number}",
        lambda to: frame.write_ipc(to, compression="lz4", record_batch_size=_ROWS_PER_RECORD_BATCH),
    )


def _download(url: str, to: IO[bytes]) -> None:
    require("obstore", "cloud", public_name(url))
    options: Any = {"allow_http": url.lower().startswith("http:"), "timeout": "1day"}
    try:
        for chunk in obstore.store.HTTPStore(url, client_options=options).get("").stream():
            to.write(chunk)
    except (obstore.exceptions.BaseError, FileNotFoundError) as error:
        raise Bucket(public_name(url), "").reworded(error) from None
