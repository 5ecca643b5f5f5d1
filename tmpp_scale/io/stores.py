"""Results: named arrays with attributes, in a Zarr v3 folder or in memory."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tmpp_scale import __version__
from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName

FORMAT_VERSION = 1
WORK_SUFFIX = ".tmpp-work"
TEXT = np.dtypes.StringDType()


class Store:
    """A group of arrays that `xarray.open_zarr` can read. Without a path they are NumPy's.

    Tasks that write at the same time must each write whole chunks of their own.
    """

    def __init__(self, path: Path | None, attrs: Mapping[str, Any]) -> None:
        self.path = path
        self.attrs = dict(attrs)
        self._arrays: dict[str, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.path, self.attrs), {"_arrays": {} if self.path else self._arrays}

    @classmethod
    def new(cls, kind: str, path: Path | None) -> Store:
        """Begin a store, or go on with one that was begun. It stays incomplete until `seal`."""
        store = cls(path, {})
        store._write_attrs(
            {"tmpp_kind": kind, "format_version": FORMAT_VERSION, "written_by": __version__},
            complete=False,
        )
        return store

    def seal(self, attrs: Mapping[str, Any]) -> None:
        """Record what the store holds, and that it is whole."""
        files = {}
        if self.path is not None:
            for left_by_a_kill in list(self.path.rglob("*.partial")):
                left_by_a_kill.unlink()
            files = {item.name: _count_files(item) for item in self.path.iterdir() if item.is_dir()}
        self._write_attrs(json.loads(json.dumps({**attrs, "files": files})), complete=True)

    def create(
        self, name: str, dims: Mapping[str, int], dtype: Any, chunks: Sequence[int] | None = None
    ) -> Any:
        """Add an array of zeros with the given named sizes, or open it when resuming."""
        shape = tuple(dims.values())
        if self.path is None:
            self._arrays[name] = np.zeros(shape, dtype)
        elif name not in self:
            import zarr
            from zarr.codecs import ZstdCodec

            self._arrays[name] = zarr.create_array(
                self.path / name,
                shape=shape,
                dtype=dtype,
                chunks=tuple(
                    max(1, min(pair)) for pair in zip(chunks or shape, shape, strict=True)
                ),
                dimension_names=tuple(dims),
                compressors=ZstdCodec(level=1, checksum=True),
                # Every chunk is written, so that a lost one cannot pass for zeros.
                config={"write_empty_chunks": True},
            )
        return self[name]

    def put(self, name: str, dims: Sequence[str], values: np.ndarray) -> None:
        """Add a small array in one step."""
        self.create(name, dict(zip(dims, values.shape, strict=True)), values.dtype)[...] = values

    def labels(self, name: str, rows: Any = slice(None)) -> pl.Series:
        """Read a one-dimensional array of integers or text."""
        return labels_from_numpy(self[name][rows]).alias(name)

    def __contains__(self, name: str) -> bool:
        return name in self._arrays or bool(self.path and (self.path / name / "zarr.json").exists())

    def __getitem__(self, name: str) -> Any:
        if name not in self._arrays and self.path is not None:
            import zarr

            self._arrays[name] = zarr.open_array(self.path / name, mode="r+").with_config(
                {"write_empty_chunks": True}
            )
        return self._arrays[name]

    def moved_to(self, path: Path) -> None:
        """Follow the folder to its new name."""
        self.path, self._arrays = path, {}

    def _write_attrs(self, attrs: Mapping[str, Any], complete: bool) -> None:
        self.attrs |= {**attrs, "complete": complete}
        if self.path is not None:
            import zarr

            zarr.open_group(self.path, mode="a", zarr_format=3).attrs.put(self.attrs)


def labels_to_numpy(labels: pl.Series) -> np.ndarray:
    """Convert node ids to the form in which a store keeps them."""
    return labels.to_numpy() if labels.dtype.is_integer() else np.array(labels.to_list(), TEXT)


def labels_from_numpy(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "iu":
        return pl.Series("node", values)
    return pl.Series("node", values.tolist(), pl.String)


def read_attrs(path: Path) -> dict[str, Any] | None:
    """Return the attributes of a store of ours, or None if `path` is anything else."""
    try:
        attrs = json.loads((path / "zarr.json").read_bytes())["attributes"]
        return attrs if "tmpp_kind" in attrs else None
    except OSError, ValueError, KeyError, TypeError:
        return None


def open_store(location: PathName, kind: str | None = None) -> Store:
    """Open a complete store, of the given kind if one is named."""
    path = Path(location).expanduser().resolve()
    attrs = read_attrs(path)
    begun = attrs is None and not path.exists() and work_folder(path).exists()
    if begun or (attrs is not None and not attrs.get("complete")):
        raise TmppError(f"{location} is incomplete; repeat the command that began it to finish it")
    if attrs is None:
        raise TmppError(
            f"{location} {'is not a tmpp store' if path.exists() else 'does not exist'}"
        )
    if attrs["format_version"] > FORMAT_VERSION:
        raise TmppError(
            f"{location} was written by tmpp-scale {attrs['written_by']}; upgrade to it"
        )
    if kind not in (None, attrs["tmpp_kind"]):
        raise TmppError(f"{location} holds {attrs['tmpp_kind']}, and {kind} are needed here")
    # Zarr reads a missing chunk as zeros, so a copy that was cut short must be caught here.
    for name, files in attrs["files"].items():
        if _count_files(path / name) < files:
            raise TmppError(f"{location} is damaged: files of its array {name!r} are missing")
    return Store(path, attrs)


def work_folder(output: Path) -> Path:
    """Where a result is built, until it is whole."""
    return output.with_name(output.name + WORK_SUFFIX)


def _count_files(array: Path) -> int:
    return sum(len(files) for _, _, files in os.walk(array))
