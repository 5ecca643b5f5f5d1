"""Make a store of features, from edges, from counts or from the user's own table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store, find_store
from tmpp_scale.io.times.clock import Duration
from tmpp_scale.node_features.from_counts import count_snapshots, profile_features
from tmpp_scale.node_features.settings import Definition, define_features
from tmpp_scale.node_features.store import write_features
from tmpp_scale.options import EdgeData, Frame, PathName, ReadOptions, RunOptions
from tmpp_scale.runtime.job import start_job
from tmpp_scale.tables.counts import as_counts
from tmpp_scale.tables.features import FeatureTable
from tmpp_scale.tables.node_table import NodeTable
lazy from tmpp_scale.node_features.from_edges import graph_features
lazy from tmpp_scale.node_features.from_table import estimate_bytes, read_own

type FeatureData = NodeTable | PathName | Sequence[PathName] | Frame | np.ndarray


def build_features(
    data: EdgeData | FeatureData,
    definition: Definition,
    like: Store | None,
    output: PathName | None,
    read_options: ReadOptions,
    run_options: RunOptions,
) -> Store:
    if counts := as_counts(data):
        if read_options or definition["kind"] != "tmpp":
            raise TmppError("counts give only `kind='tmpp'`, and take no options for reading edges")
        with start_job(output, run_options, scratch_bytes=1000 * counts.stored_rows) as job:
            return profile_features(job, counts, definition)
    if definition["kind"] == "table":
        with start_job(output, run_options, scratch_bytes=3 * estimate_bytes(data)) as job:
            return write_features(job, *read_own(job, data, read_options), {"features": definition})
    source = EdgeInput(data, read_options, [Duration.parse(definition["every"], "`every`")])
    with source.start_job(output, run_options, "features", definition) as job:
        if definition["kind"] != "tmpp":
            return graph_features(job, source.read(job), definition)
        counts = count_snapshots(data, read_options, _beside(output, run_options), definition, like)
        return profile_features(job, counts, definition)


def as_features(data: FeatureData, output: PathName | None, options: RunOptions) -> FeatureTable:
    """Take features as they are, or make temporary ones for a job that will write `output`."""
    if not (counts := as_counts(data)) and (store := find_store(data)):
        kind = "roles" if store.attrs["tmpp_kind"] == "roles" else "features"
        return FeatureTable(find_store(data, kind) or store)
    # An output that is taken is refused now, and not after the reading.
    with start_job(output, {"force": options.get("force", False)}):
        pass
    definition = define_features(data, {"kind": "tmpp" if counts else "table"}, None)
    return FeatureTable(build_features(data, definition, None, None, {}, _beside(output, options)))


def _beside(output: PathName | None, options: RunOptions) -> RunOptions:
    """Options for a temporary result, which goes where the output's scratch files go."""
    folder = None if output is None else Path(output).expanduser().resolve().parent
    return {**options, "scratch": options.get("scratch") or folder}
