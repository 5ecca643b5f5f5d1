"""Choose a delta."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from tmpp_scale.analysis.scales import try_deltas
from tmpp_scale.counting.engine import Settings
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import (
    EdgeData,
    EdgeOptions,
    Ties,
    split_options,
)
from tmpp_scale.public import public
from tmpp_scale.results.scales import Scales


@public
def scales(
    edges: EdgeData,
    delta: Sequence[Length] | None = None,
    *,
    ties: Ties = "strict",
    undirected: bool = False,
    **options: Unpack[EdgeOptions],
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
    read_options, run_options = split_options(**options)
    settings = Settings.parse(0 if delta is None else delta, ties, None, undirected)
    settings = replace(settings, deltas=()) if delta is None else settings
    source = EdgeInput(edges, read_options, settings.durations)
    with source.start_job(None, run_options) as job:
        coded = source.read(job)
        return Scales(*try_deltas(job, coded, settings), len(coded))
