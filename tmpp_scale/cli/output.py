"""Where commands put their tables and pictures."""

import sys
from collections.abc import Callable

import click
lazy import polars as pl

import tmpp_scale as ts
from tmpp_scale.cli.messages import with_flags
lazy from tmpp_scale.io.export import check_table, write_table
lazy from tmpp_scale.plots.style import check_picture, save
lazy from tmpp_scale.runtime.storage.locations import storage_at
lazy from tmpp_scale.tables.stored import StoredResult
lazy from tmpp_scale.tables.summary import printable

_FRAME_ROWS = 1 << 18


def check_tables(force: bool, output: str | None, *others: str | None) -> None:
    """Refuse bad names before any long work. Of the `others`, None is one that is not wanted."""
    names = [output, *(name for name in others if name is not None)]
    paths = [check_table(name, force) for name in names]
    if len({path and str(storage_at(path)) for path in paths}) < len(paths):
        raise click.UsageError("each table needs a place of its own")


def drawer(picture: str | None, force: bool) -> Callable[..., None]:
    """Check a picture's name now, and return a function that draws a plot of some name there."""
    if picture is None:
        return lambda *_: None
    path = check_picture(picture, force)
    return lambda plot, *subject: save(getattr(ts.plots, plot)(*subject), path)


def write(table: pl.DataFrame, output: str | None, source: StoredResult | None = None) -> None:
    """Write a table whose name has been checked, with what its `source` says of itself."""
    frames = table.iter_slices(_FRAME_ROWS) if len(table) else [table]
    write_table(frames, output, True, source.metadata if source else None)


def show(table: pl.DataFrame, output: str | None, source: StoredResult | None = None) -> None:
    """Like `write`, in aligned columns if a person is reading it."""
    if output is None and sys.stdout.isatty():
        click.echo(_aligned(table))
    else:
        write(table, output, source)
    if source:
        warn(source)


def summarise(result: StoredResult | ts.Events, err: bool = True) -> None:
    """Describe a result. Its advice names options as messages do."""
    click.echo(with_flags(repr(result)), err=err)


def warn(source: StoredResult) -> None:
    for caveat in source.caveats:
        click.echo(caveat, err=True)


def _aligned(table: pl.DataFrame) -> str:
    columns = []
    for series in table:
        rounded = series.dtype.is_float() and not series.name.startswith(("time", "snapshot"))
        cells = [
            series.name,
            *("" if x is None else f"{x:.3f}" if rounded else printable(str(x)) for x in series),
        ]
        pad, width = str.rjust if series.dtype.is_numeric() else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
