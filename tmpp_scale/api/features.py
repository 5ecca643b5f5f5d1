"""Make a store of features, from edges, from counts or from the user's own table."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.sources import as_paths
from tmpp_scale.io.stores import TEXT, Store, open_store, read_attrs
from tmpp_scale.io.times.clock import Duration, Length
from tmpp_scale.node_features.row_sort import Batch, merge_batches, shelve_batch, write_rows
from tmpp_scale.options import Options, PathName, ReadOptions, RunOptions, split_options
from tmpp_scale.results.counts import Counts, count
from tmpp_scale.results.profiles import Profiles
from tmpp_scale.roles.settings import define_features
from tmpp_scale.runtime.job import Job, start_job
from tmpp_scale.runtime.shelf import Shelf
from tmpp_scale.tables.counts import CountTable
from tmpp_scale.tables.features import Features, RowTable, summarise_rows
from tmpp_scale.tables.rows import Rows, share

_PROFILE_ROWS = 1 << 14


def features(
    edges: Any,
    every: Length | None = None,
    *,
    kind: str | None = None,
    output: PathName | None = None,
    scale: str | None = None,
    sources: int | None = None,
    seed: int | None = None,
    train: int | None = None,
    link_snapshots: bool = False,
    delta: Length | None = None,
    min_count: int | None = None,
    positionless: bool = False,
    ties: str | None = None,
    undirected: bool = False,
    like: Any = None,
    **options: Unpack[Options],
) -> Features:
    """Describe each node in each snapshot in which it is active.

    Args:
        edges: Edges as for `count`; counts that were made with `every`; or, for the kind "table",
            a table of node, snapshot and features, or an array [snapshot, node, feature].
        every: The length of a snapshot.
        kind: "engineered" (the default for edges), "refex", "tmpp" or "table".
        output: Where to keep the result as a Zarr store. Without it, the result is temporary.
        scale: For engineered features "max", "log" or "none"; for ReFeX "bins" or "none"; for
            TMPPs "none" or "sqrt". The first of each is the default.
        sources: How many sources betweenness is estimated from. By default it is exact in small
            snapshots and sampled in large ones.
        seed: Fixes which sources are sampled.
        train: How many snapshots ReFeX chooses its features on; by default three quarters.
        link_snapshots: Link each node to itself in the next snapshot, as the RegRole paper does
            for ReFeX. Features then depend on the future.
        delta: The delta of TMPPs; by default `every`.
        min_count: The fewest instances that give a node a TMPP in a snapshot.
        positionless: Sum each motif's positions.
        ties: As for `count`. Counts know their own.
        undirected: As for `count`.
        like: Features or roles, or their path, whose settings and ReFeX recipe are to be used.
        **options: How to read the edges and where to run; see `tmpp_scale.options`.
    """
    read_options, run_options = split_options(options)
    counts = _as_counts(edges)
    given = {
        "kind": kind or ("tmpp" if counts else "table" if getattr(edges, "ndim", 2) > 2 else None),
        "every": None if every is None else Duration.parse(every, "--every").text,
        "scale": scale,
        "sources": sources,
        "seed": seed,
        "train": train,
        "link_snapshots": link_snapshots or None,
        "delta": None if delta is None else Duration.parse(delta, "--delta").text,
        "min_count": min_count,
        "positionless": positionless or None,
        "ties": ties,
        "undirected": undirected or None,
    }
    like = like.store if hasattr(like, "store") else None if like is None else open_store(like)
    definition = define_features(given, like, has_snapshots=counts is not None)
    if counts is not None:
        if read_options or definition["kind"] != "tmpp":
            raise TmppError("counts give only --kind tmpp, and take no flags for reading edges")
        with start_job(output, run_options, scratch_bytes=1000 * counts.stored_rows) as job:
            return _from_counts(job, counts, definition)
    if definition["kind"] == "table":
        return _from_table(edges, definition, output, read_options, run_options)
    return _from_edges(edges, definition, like, output, read_options, run_options)


def as_features(source: Any, output: PathName | None, options: RunOptions) -> Features:
    """Take features as they are, or make temporary ones for a job that will write `output`."""
    if isinstance(source, RowTable):
        return source if isinstance(source, Features) else Features(source.store)
    if _stored_kind(source) == "roles":
        return Features(open_store((as_paths(source) or [])[0]))
    if not _as_counts(source) and (_stored_kind(source) or _is_named_as_a_store(source)):
        return Features(open_store((as_paths(source) or [])[0], "features"))
    # An output that is taken is refused now, and not after the reading.
    with start_job(output, {"force": options.get("force", False)}):
        pass
    running: Any = _beside(output, options)
    return features(source, kind="tmpp" if _as_counts(source) else "table", **running)


def _beside(output: PathName | None, options: RunOptions) -> RunOptions:
    """Options for a temporary result, which goes where the output's scratch files go."""
    folder = None if output is None else Path(output).expanduser().resolve().parent
    return {**options, "scratch": options.get("scratch") or folder}


def _stored_kind(source: Any) -> str | None:
    paths = as_paths(source) or []
    attrs = read_attrs(Path(paths[0]).expanduser()) if len(paths) == 1 else None
    return attrs["tmpp_kind"] if attrs else None


def _is_named_as_a_store(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix == ".zarr"


def _as_counts(source: Any) -> CountTable | None:
    if _stored_kind(source) == "counts":
        return Counts(open_store((as_paths(source) or [])[0]))
    return source if isinstance(source, CountTable) else None


def _from_edges(
    edges: Any,
    definition: dict[str, Any],
    like: Store | None,
    output: PathName | None,
    read_options: ReadOptions,
    run_options: RunOptions,
) -> Features:
    every = Duration.parse(definition["every"], "--every")
    source = EdgeInput(edges, read_options, [every])
    with source.start_job(output, run_options, "features", definition) as job:
        if definition["kind"] == "tmpp":
            delta = definition["delta"] = definition["delta"] or every.text
            options: Any = {**read_options, **_beside(output, run_options)}
            options |= {key: definition[key] for key in ("ties", "undirected") if definition[key]}
            if like is not None and "absent" in like.attrs:
                options["nodes"] = [*like.labels("node").cast(str), *like.attrs["absent"]]
            return _from_counts(job, count(edges, delta, every=every.text, **options), definition)

        from tmpp_scale.node_features.from_edges import graph_features

        coded = source.read(job)
        if not len(coded):
            raise TmppError("there are no edges between two different nodes, so no features")
        snapshots = Snapshots.over(coded, every)
        batches, names, summary = graph_features(job, coded, snapshots, definition)
        attrs = coded.attrs() | {"features": definition, "summary": summary}
        return _finish(job, batches, names, coded.labels, snapshots, attrs)


def _from_counts(job: Job, counts: CountTable, definition: dict[str, Any]) -> Features:
    if counts.settings["every"] is None:
        raise TmppError("these counts have no snapshots; count with --every")
    every = Duration.parse(counts.settings["every"], "--every")
    length = counts.clock.ticks(every)
    if length != counts.clock.ticks(Duration.parse(definition["every"] or every.text, "--every")):
        raise TmppError(f"these counts have snapshots of {every.text}, not {definition['every']}")
    for key in ("ties", "undirected"):
        if definition[key] not in (None, counted := counts.settings[key]):
            raise TmppError(
                f"these counts differ in `{key}` from the features that are asked for; count again"
            )
        definition[key] = counted
    chosen = counts.at(definition["delta"])._changed(by_snapshot=True)
    profiles = Profiles(chosen, definition["min_count"], definition["positionless"])
    definition |= {
        "every": every.text,
        "delta": counts.settings["deltas"][profiles.axis],
        "min_count": profiles.min_count,
        "positionless": profiles.positionless,
    }
    if counts.path is not None:
        job.scheduler.check_shared(counts.path)
    task = partial(_shelve_profiles, job.shelf, profiles, definition["scale"] == "sqrt")
    batches = job.map("Normalising", task, range(0, profiles.stored_rows, _PROFILE_ROWS))
    if not any(batch["rows"] for batch in batches):
        raise TmppError(
            f"no node is in {profiles.min_count} or more motif instances in any snapshot;"
            " raise --delta or lower --min-count"
        )
    starts = counts.store["snapshot_start"]
    attrs = {key: counts.store.attrs[key] for key in ("input", "clock")} | {"features": definition}
    attrs |= {"estimated": True} if counts.estimated else {}
    attrs |= {"absent": counts.store.attrs["absent"]} if counts.watched else {}
    snapshots = Snapshots(int(starts[0]), length, starts.shape[0])
    return _finish(job, batches, list(profiles.columns), counts.store["node"], snapshots, attrs)


def _shelve_profiles(shelf: Shelf, profiles: Profiles, root: bool, start: int) -> Batch:
    found = profiles.block(start, start + _PROFILE_ROWS)
    assert found.snapshots is not None
    values = np.sqrt(found.values) if root else found.values
    return shelve_batch(shelf, str(start), Rows(found.nodes, found.snapshots, values))


def _from_table(
    table: Any,
    definition: dict[str, Any],
    output: PathName | None,
    read_options: ReadOptions,
    run_options: RunOptions,
) -> Features:
    from tmpp_scale.node_features.from_table import estimate_bytes, read_own

    with start_job(output, run_options, scratch_bytes=3 * estimate_bytes(table)) as job:
        batches, names, labels, snapshots = read_own(job, table, read_options)
        return _finish(job, batches, names, labels, snapshots, {"features": definition})


def _finish(
    job: Job,
    batches: list[Batch],
    names: list[str],
    labels: Any,
    snapshots: Snapshots | int,
    attrs: dict[str, Any],
) -> Features:
    labels = share(job, "ids", labels)
    rows, tally = merge_batches(job, batches, len(names), labels)
    if not len(rows):
        raise TmppError("there are no features: every row is zero, or there are no rows")
    store = job.new_store("features", len(rows) * (4 * len(names) + 8))
    write_rows(job, store, rows, labels)
    covered = 1.0
    if isinstance(snapshots, Snapshots):
        store.put("snapshot_start", ["snapshot"], snapshots.starts())
        seen = attrs["input"]["last_tick"] + 1 - snapshots.start(snapshots.count - 1)
        covered, snapshots = min(1.0, float(seen / snapshots.length)), snapshots.count
    snapshot_rows = np.pad(tally, (0, snapshots - len(tally)))
    store.put("snapshot_rows", ["snapshot"], snapshot_rows)
    store.put("feature", ["feature"], np.array(names, TEXT))
    summary = summarise_rows(snapshot_rows, labels.shape[0], covered) | {"features": len(names)}
    attrs |= {
        "settings": {key: value for key, value in attrs["features"].items() if key != "recipe"},
        "last_snapshot_covered": covered,
        "summary": summary | attrs.get("summary", {}),
    }
    return Features(job.finish(store, attrs))
