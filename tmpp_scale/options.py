"""The keyword options that many functions share. The command line has a flag for each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from math import inf
from numbers import Integral
from os import PathLike
from typing import Literal, Protocol, TypedDict, Unpack, cast

lazy import pandas as pd
lazy import polars as pl
lazy from distributed import Client

from tmpp_scale.errors import TmppError

USUAL_MIN_COUNT, USUAL_MIN_EVENTS = 10, 20
"""The instances and the own events that a profile needs to be compared with others, by default."""


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


PathName = str | PathLike[str]
# These aliases load their libraries only if something asks for their values.
type DaskClient = Client
type Frame = pl.DataFrame | pl.LazyFrame | pd.DataFrame | ArrowStream
type EdgeData = PathName | Sequence[PathName] | Frame | Sequence[Sequence[object]]
type StorageOptions = Mapping[str, str | bool]
type Where = str | pl.Expr
type Time = str | int | float | date
type Motifs = str | Iterable[str] | Mapping[str, str]
type NodeId = str | int
type Ties = Literal["strict", "order"]
type Metric = Literal["euclidean", "hellinger"]
type ClusterMethod = Literal["auto", "exact", "summary"]


class ReadOptions(TypedDict, total=False):
    """How to read edges. None is needed for a file that is unambiguous."""

    columns: str | Sequence[str | int] | None
    separator: str | None
    header: bool | None
    skip_rows: int | None
    bipartite: bool | None
    split_targets: str | None
    time_unit: str | None
    time_format: str | None
    decimal: str | None
    encoding: str | None
    missing: Sequence[str] | None
    skip_bad_rows: bool
    largest_scc: bool
    where: Where | None
    since: Time | None
    until: Time | None


class Resources(TypedDict, total=False):
    """Where and within what limits a job runs. None of them changes its result."""

    memory: str | int | None
    workers: int | None
    scheduler: str | None
    client: DaskClient | None
    scratch: PathName | None


class RunOptions(Resources, total=False):
    """Those of a job that writes a result."""

    force: bool


class EdgeOptions(ReadOptions, Resources, total=False):
    """Those of every function that takes edges."""

    storage_options: StorageOptions | None


# A public function takes a group as `**options`, and passes it to one of the next two. Type
# checkers show its names from the class, and Jedi from the function that it is passed to.


def resources(
    force: bool = False,
    /,
    *,
    memory: str | int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: DaskClient | None = None,
    scratch: PathName | None = None,
) -> RunOptions:
    return cast(RunOptions, that_are_set(locals(), RunOptions))


def split_options(
    force: bool = False,
    /,
    *,
    columns: str | Sequence[str | int] | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    bipartite: bool | None = None,
    split_targets: str | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    skip_bad_rows: bool = False,
    where: Where | None = None,
    since: Time | None = None,
    until: Time | None = None,
    largest_scc: bool = False,
    storage_options: StorageOptions | None = None,
    **running: Unpack[Resources],
) -> tuple[ReadOptions, RunOptions]:
    return cast(ReadOptions, that_are_set(locals(), ReadOptions)), resources(force, **running)


def one_of[Choice](name: str, value: Choice, choices: Collection[str]) -> Choice:
    """Check an option. `name` is how a message calls it, as "`metric`"."""
    if not isinstance(value, str) or value not in choices:
        raise TmppError(f"{name} must be {' or '.join(choices)}, not {value!r}")
    return value


def whole(name: str, value: object, least: int, most: int | None = None) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= (
        inf if most is None else most
    ):
        limit = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise TmppError(f"{name} must be a whole number {limit}, not {value!r}")
    return int(value)


def that_are_set(arguments: Mapping[str, object], group: type) -> dict[str, object]:
    return {
        name: value
        for name in group.__annotations__
        if (value := arguments.get(name)) is not None
        and (value is not False or name in ("header", "bipartite"))
    }
