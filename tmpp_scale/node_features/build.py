"""Make a store of features, from edges, from counts or from the user's own table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np

from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.errors import TmppError
from tmpp_scale.io.sources import Source
from tmpp_scale.io.stores import Store, find_store
from tmpp_scale.io.times.grid import Grid
from tmpp_scale.node_features.from_counts import (
    count_profiles,
    profile_features,
    send_profiles,
    watched_ids,
)
from tmpp_scale.node_features.settings import COUNTED_BY, Definition, define_features
from tmpp_scale.node_features.store import write_features
from tmpp_scale.options import EdgeData, Frame, PathName, ReadOptions, RunOptions
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.tables.counts import as_counts
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.node_table import NodeTable
from tmpp_scale.tables.scan import Scan, scanning, scanning_within
lazy from tmpp_scale.node_features.from_edges import graph_features
lazy from tmpp_scale.node_features.from_table import estimate_bytes, read_own

_BYTES_PER_PROFILE, _DAY = 1000, 86_400

type FeatureData = NodeTable | PathName | Sequence[PathName] | Frame | np.ndarray


class _Source(NamedTuple):
    """Counts or the user's table, as a job must know them before it starts."""

    build: Callable[[Job], Store]
    scratch_bytes: int
    recipe: object
    """What names the data and the settings, or None if they cannot be recognised again."""


def build_features(
    data: EdgeData | FeatureData,
    definition: Definition,
    like: Store | None,
    output: PathName | None,
    read_options: ReadOptions,
    run_options: RunOptions,
    allow_slow: bool,
    tail: bool,
) -> Store:
    if definition["kind"] == "table" or as_counts(data):
        build, scratch_bytes, recipe = _source(data, definition, read_options)
        with start_job(output, run_options, recipe=recipe, scratch_bytes=scratch_bytes) as job:
            return build(job)
    settings, watched = counted_by(definition, allow_slow), watched_ids(like)
    edges = EdgeInput(data, read_options, settings.durations[::-1], conditions=settings.conditions)
    with edges.start_job(output, run_options, "features", definition, watched, tail) as job:
        coded = replace(edges.read(job), keeps_tail=tail and output is not None)
        if definition["kind"] != "tmpp":
            return graph_features(job, coded, definition)
        return profile_features(
            job, count_profiles(job, coded, settings, watched, definition), coded
        )


def counted_by(definition: Definition, allow_slow: bool = False) -> Settings:
    """How edges are counted for features of motifs. Other kinds have only the snapshots of it."""
    grid = Grid.from_json(definition)
    assert grid is not None
    usual_delta = f"{grid.length.amount // _DAY}d" if grid.months else grid.length.text
    delta, ties = definition.get("delta") or usual_delta, definition.get("ties") or "strict"
    own = {key: definition[key] for key in COUNTED_BY[1:] if definition.get(key)}
    return Settings.parse(delta, ties, grid, **own, allow_slow=allow_slow)


@contextmanager
def scanning_features(
    data: FeatureData,
    options: RunOptions,
    rank: int,
    filled: bool,
    output: PathName | None,
    settings: object,
) -> Iterator[Scan[FeatureTable]]:
    """Like `scanning`. From counts or a table, the job first makes the features."""
    counts = as_counts(data)
    if not counts and (store := find_store(data)):
        if "features" not in store.attrs:
            raise TmppError(
                f"{store.path} holds {store.attrs['tmpp_kind']}, and features are needed here"
            )
        with scanning(
            FeatureTable(store), options, rank, filled, output=output, settings=settings
        ) as scan:
            yield scan
        return
    definition = define_features(data, {"kind": "tmpp" if counts else "table"}, None)
    build, scratch_bytes, recipe = _source(data, definition, {})
    recipe = recipe and [recipe, settings]
    with start_job(output, options, recipe=recipe, scratch_bytes=2 * scratch_bytes) as job:
        with job.interim():
            table = FeatureTable(build(job))
        with scanning_within(job, table, rank, filled) as scan:
            yield scan


def _source(data: EdgeData | FeatureData, definition: Definition, options: ReadOptions) -> _Source:
    if counts := as_counts(data):
        if options or definition["kind"] != "tmpp":
            raise TmppError("counts give only `kind='tmpp'`, and take no options for reading edges")

        def build(job: Job) -> Store:
            return profile_features(job, send_profiles(job, counts, definition))

        recipe = counts.path and [counts.store.version, astuple(counts.selection), definition]
        return _Source(build, _BYTES_PER_PROFILE * counts.stored_rows, recipe)

    def read(job: Job) -> Store:
        return write_features(job, *read_own(job, data, options), {"features": definition})

    stamps = Source(data).stamps
    return _Source(read, 3 * estimate_bytes(data), [stamps, options] if stamps else None)
