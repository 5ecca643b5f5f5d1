"""The keyword options that many functions share. The command line has a flag for each."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypedDict, cast

PathName = str | PathLike[str]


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


class RunOptions(TypedDict, total=False):
    """Where and within what limits a job runs. None of them changes its result."""

    memory: str | int | None
    workers: int | None
    scheduler: str | None
    client: Any
    scratch: PathName | None
    force: bool


class Options(ReadOptions, RunOptions, total=False):
    """The options of a function that reads edges."""


def split_options(options: Mapping[str, Any]) -> tuple[ReadOptions, RunOptions]:
    """Part the options that are set into those for reading and those for running."""
    if unknown := sorted(set(options) - set(Options.__annotations__)):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    given = {
        key: value
        for key, value in options.items()
        if value is not None and (value is not False or key in ("header", "bipartite"))
    }
    read = {key: given.pop(key) for key in ReadOptions.__annotations__ if key in given}
    return cast(ReadOptions, read), cast(RunOptions, given)
