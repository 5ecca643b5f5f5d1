"""Choose a delta."""

from collections.abc import Sequence
from dataclasses import replace

from tmpp_scale.analysis.scales import try_deltas
from tmpp_scale.counting.engine import Settings
from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import (
    DaskClient,
    EdgeData,
    PathName,
    StorageOptions,
    Ties,
    Time,
    Where,
    split_options,
)
from tmpp_scale.results.scales import Scales
from tmpp_scale.runtime.storage.locations import with_storage_options


@with_storage_options
@with_shared_docs
def scales(
    edges: EdgeData,
    delta: Sequence[Length] | None = None,
    *,
    ties: Ties = "strict",
    undirected: bool = False,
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
    memory: str | int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: DaskClient | None = None,
    scratch: PathName | None = None,
    storage_options: StorageOptions | None = None,
) -> Scales:
    """Try a range of deltas on a bounded stretch of the stream, and suggest one.

    Parameters
    ----------
    delta : list of lengths, optional
        The deltas to try. By default there are up to 12, each a few times the last, up to
        half the time that the stretch spans.

    Returns
    -------
    Scales

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> edges = ts.simulate("scenario1")
    >>> ts.count(edges, ts.scales(edges).suggested).deltas
    ('3',)
    """
    read_options, run_options = split_options(locals())
    settings = Settings.parse(0 if delta is None else delta, ties, None, undirected)
    settings = replace(settings, deltas=()) if delta is None else settings
    source = EdgeInput(edges, read_options, settings.durations)
    with source.start_job(None, run_options) as job:
        coded = source.read(job)
        return Scales(*try_deltas(job, coded, settings), len(coded))
