"""Results: named arrays with attributes, in a Zarr v3 group or in memory."""

import json
import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
import numpy.typing as npt
import polars as pl

from tmpp_scale.errors import TmppError
from tmpp_scale.io.row_parts import PARTED, PartedArray, RowParts
from tmpp_scale.io.zarr_array import Region, ZarrArray
from tmpp_scale.options import PathName, RunOptions
from tmpp_scale.runtime.arrays import LazyArray
from tmpp_scale.runtime.storage.base import PARTIAL, Storage
from tmpp_scale.runtime.storage.locations import Location, is_download, locate, storage_at
from tmpp_scale.runtime.storage.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from tmpp_scale.runtime.storage.workspace import work_folder
from tmpp_scale.version import __version__
lazy from tmpp_scale.runtime.job import Job, start_job

FORMAT_VERSION = 2
TEXT = np.dtypes.StringDType()
_BOOKKEEPING = ("files", "id", "pending")
_CHUNKS_PER_TASK, _TEXT_PER_CHUNK = 8, 1 << 22


class Store:
    """A group of arrays that `xarray.open_zarr` can read. Without storage they are NumPy's."""

    attrs: dict[str, Any]
    _manifest: Manifest

    def __init__(
        self, storage: Storage | None, manifest: Manifest, stamp: str | None = None
    ) -> None:
        self.storage = storage
        self.temporary = False
        """Whether it lasts only as long as it is used."""
        self._arrays: dict[str, Any] = {}
        self._extended: list[str] = []
        self._replaced: Storage | None = None
        self._parts: RowParts | None = None
        self._adopt(manifest, stamp)

    @classmethod
    def begin(cls, job: Job, kind: str, size: int) -> Store:
        """Begin a job's result. Without an output it stays in memory, if `size` bytes fit."""
        lasts = job.workspace.output is not None and job.interim_area is None
        fits = not lasts and job.budget.held >= max(size, 1)
        manifest = {"tmpp_kind": kind, "format_version": FORMAT_VERSION, "written_by": __version__}
        store = cls(None if fits else job.interim_area or job.workspace.draft, manifest)
        store._replaced = job.workspace.output
        return store

    @property
    def path(self) -> Location | None:
        return None if self.storage is None else locate(self.storage)

    @property
    def version(self) -> str | None:
        """Tells this result from any other that was or will be stored in its place."""
        return self._manifest.get("id", self._stamp)

    def create(
        self,
        name: str,
        dims: Mapping[str, int],
        dtype: npt.DTypeLike,
        chunks: Sequence[int] | None = None,
        quick: bool = False,
        extends: bool = False,
    ) -> None:
        """Add an array with the given named sizes.

        All of it must then be written, unless it `extends` that of the store which it replaces.
        """
        if self.storage is None:
            self._arrays[name] = np.zeros(tuple(dims.values()), dtype)
        else:
            old = self._replaced / name if extends and self._replaced else None
            ZarrArray.create(
                self.storage / name, dims, dtype, chunks or [*dims.values()], quick, old
            )
            self._extended += [name] * extends
            self._arrays[name] = self._in_draft(self.storage, name, extends)

    def link(self, name: str, array: object) -> None:
        """Add an array that lies elsewhere, to a store that is only a step on the way."""
        self._arrays[name] = array

    def put(self, name: str, dims: Sequence[str], values: np.ndarray) -> None:
        """Add a small array in one step."""
        self.create(name, dict(zip(dims, values.shape, strict=True)), values.dtype)
        self[name][...] = values

    def copy(self, job: Job, name: str, dims: Sequence[str], array: LazyArray, chunk: int) -> None:
        """Add an array that may be larger than memory."""
        sizes, rows = dict(zip(dims, array.shape, strict=True)), array.shape[0]
        if array.dtype == TEXT and rows > 1 << 10:
            length = np.strings.str_len(array[rows // 2 : rows // 2 + 64]).mean()
            chunk = min(chunk, int(_TEXT_PER_CHUNK / (length + 1)) + 1)
        self.create(name, sizes, array.dtype, (chunk, *array.shape[1:]))
        size = chunk * (_CHUNKS_PER_TASK if np.issubdtype(array.dtype, np.integer) else 1)
        task = partial(_copy_rows, array, self[name], size)
        job.stage(f"Writing {name}", task, range(0, rows, size))

    def finish(self, job: Job, attrs: Mapping[str, object]) -> Store:
        """Record what the store holds, and publish it at the job's output."""
        manifest = json.loads(json.dumps({**self.attrs, **attrs, "complete": True}))
        workspace, stamp = job.workspace, None
        if job.interim_area is not None:
            self._adopt(manifest, None)
            return self
        if (draft := self.storage) is not None:
            draft.delete([key for key in draft.list() if key.endswith(PARTIAL)])
            files = {name: array.check_complete() for name, array in self._arrays.items()}
            manifest |= {"files": files, "id": uuid4().hex}
            write_manifest(draft, manifest)
            if workspace.output is not None:
                workspace.publish(workspace.output, manifest, list(files), self._extended)
            self.storage, self._arrays = workspace.output or draft, {}
            stamp = self.storage.stamp(MANIFEST)
        self._adopt(manifest, stamp)
        self.temporary = workspace.output is None
        if self.temporary and draft is not None:
            # A result too large for memory lives in the work folder for as long as it is used.
            job.keeps_workspace = True
            workspace.scratch.remove()
            weakref.finalize(self, workspace.close, False)
        return self

    def verify(self, options: RunOptions) -> None:
        """Read every chunk, and refuse the store if one is damaged."""
        arrays = {name: self._open(name) for name in self._manifest.get("files", ())}
        chunks = [(name, at) for name, array in arrays.items() for at in array.chunk_places()]
        batches = [
            chunks[at : at + _CHUNKS_PER_TASK] for at in range(0, len(chunks), _CHUNKS_PER_TASK)
        ]
        with start_job(None, options) as job:
            job.stage("Checking", partial(_check_chunks, arrays), batches)

    def shared(self, job: Job) -> Store:
        """If it is in memory, put it where a cluster's tasks can read it by slices of rows."""
        if self.storage is not None or not job.executor.remote:
            return self
        store = Store(None, self._manifest)
        store._arrays = {name: job.share(array) for name, array in self._arrays.items()}
        return store

    def labels(self, name: str, rows: Region = slice(None)) -> pl.Series:
        """Read a one-dimensional array of integers or text."""
        return labels_from_numpy(self[name][rows]).alias(name)

    def __contains__(self, name: str) -> bool:
        return name in self._arrays or name in self._manifest.get("files", ())

    def __getitem__(self, name: str) -> Any:
        """A NumPy array, or one that reads like it."""
        if name not in PARTED or self._stamp is None or "row_blocks" not in self:
            return self.stored(name)
        self._parts = self._parts or RowParts(self.stored, self.stored("row_blocks")[:])
        return PartedArray(self._parts, name)

    def stored(self, name: str) -> Any:
        """An array with its rows as they lie in the store."""
        return self._open(name) if self._stamp is None else PublishedArray(self, name)

    def chunks(self, name: str) -> tuple[int, ...]:
        return self._open(name).chunks

    def read(self, name: str, region: Region) -> np.ndarray:
        """Never mix the arrays of two results, though another run may replace this one."""
        while True:
            stamp = self._stamp
            try:
                values = self._open(name)[region]
            except TmppError:
                if self._is_still(stamp):
                    raise
            else:
                if self._is_still(stamp):
                    return values

    def _is_still(self, stamp: str | None) -> bool:
        """Say whether the manifest is unchanged. If it has changed, it must be of this result."""
        assert self.storage is not None
        if (now := self.storage.stamp(MANIFEST)) == stamp:
            return True
        manifest = read_manifest(self.storage) or {}
        if (manifest | {"pending": None}) != (self._manifest | {"pending": None}):
            raise TmppError(f"{self.storage} was replaced or removed since it was opened")
        self._manifest, self._stamp, self._arrays = manifest, now, {}
        return False

    def _open(self, name: str) -> Any:
        if (array := self._arrays.get(name)) is None:
            assert self.storage is not None
            if (pending := self._manifest.get("pending")) and name in pending["arrays"]:
                draft = work_folder(self.storage) / pending["draft"]
                array = self._in_draft(draft, name, name in pending["extended"])
            self._arrays[name] = array = array or ZarrArray(self.storage / name)
        return array

    def _in_draft(self, draft: Storage, name: str, extends: bool) -> ZarrArray:
        replaced = self._replaced or self.storage
        return ZarrArray(draft / name, replaced / name if extends and replaced else None)

    def _adopt(self, manifest: Manifest, stamp: str | None) -> None:
        self._manifest, self._stamp = manifest, stamp
        self.attrs = {key: value for key, value in manifest.items() if key not in _BOOKKEEPING}


@dataclass(frozen=True)
class PublishedArray:
    """An array of a finished store on disk."""

    store: Store
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.store._open(self.name).shape

    @property
    def dtype(self) -> np.dtype:
        return self.store._open(self.name).dtype

    def __getitem__(self, region: Region) -> np.ndarray:
        return self.store.read(self.name, region)


def labels_to_numpy(labels: pl.Series) -> np.ndarray:
    """Convert node ids to the form in which a store keeps them."""
    return labels.to_numpy() if labels.dtype.is_integer() else np.array(labels.to_list(), TEXT)


def labels_from_numpy(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "iu":
        return pl.Series("node", values)
    return pl.Series("node", values.tolist(), pl.String)


def is_store(location: PathName) -> bool:
    """Whether a store is there, was begun there, or is meant by the name."""
    if is_download(location):
        return False
    storage = storage_at(location)
    if storage.name.endswith(".zarr") or storage.stamp(MANIFEST):
        return True
    return not storage.exists() and work_folder(storage).exists()


def find_store(source: object, kind: str | None = None) -> Store | None:
    """Open the store that a result or a path stands for. Return None for any other input."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if isinstance(store := getattr(source, "store", None), Store):
        return _of_kind(store, kind, store.storage or "this result")
    if isinstance(source, str | os.PathLike) and source and is_store(source):
        return open_store(source, kind)
    return None


def open_store(location: PathName, kind: str | None = None) -> Store:
    """Open a complete store, of the given kind if one is named."""
    storage = storage_at(location)
    stamp, manifest = storage.stamp(MANIFEST), read_manifest(storage)
    begun = stamp is None and work_folder(storage).exists()
    if begun or (manifest is not None and not manifest.get("complete")):
        raise TmppError(f"{location} is incomplete; repeat the command that began it to finish it")
    if not storage.exists():
        raise TmppError(f"{location} does not exist")
    if manifest is None:
        problem = "is missing" if stamp is None else "is damaged, or of another program"
        raise TmppError(f"{location} is not a tmpp store: {storage}/{MANIFEST} {problem}")
    if manifest["format_version"] > FORMAT_VERSION:
        raise TmppError(
            f"{location} was written by tmpp-scale {manifest['written_by']}; upgrade to it"
        )
    store = _of_kind(Store(storage, manifest, stamp), kind, location)
    try:
        for name in manifest["files"]:
            store._open(name).check_complete()
    except TmppError:
        if storage.stamp(MANIFEST) == stamp:
            raise
    return store if storage.stamp(MANIFEST) == stamp else open_store(location, kind)


def _of_kind(store: Store, kind: str | None, name: object) -> Store:
    if kind not in (None, store.attrs["tmpp_kind"]):
        raise TmppError(f"{name} holds {store.attrs['tmpp_kind']}, and {kind} are needed here")
    return store


def _copy_rows(source: LazyArray, target: Any, size: int, start: int) -> None:
    target[start : start + size] = source[start : start + size]


def _check_chunks(arrays: dict[str, ZarrArray], chunks: list[tuple[str, tuple[int, ...]]]) -> None:
    for name, place in chunks:
        arrays[name].check_chunk(place)
