"""Ask whether motifs are more or less common than chance would make them."""

from collections.abc import Sequence
from typing import Literal, Unpack

from tmpp_scale.counting.engine import Settings
from tmpp_scale.counting.shuffled.null_models import NULLS
from tmpp_scale.counting.shuffled.plan import compare_with_null
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Duration, Length
from tmpp_scale.options import (
    EdgeData,
    EdgeOptions,
    Motifs,
    PathName,
    Ties,
    one_of,
    split_options,
    whole,
)
from tmpp_scale.public import public
from tmpp_scale.results.significance import Significance

MOST_REPLICATES = 100_000


@public
def significance(
    edges: EdgeData,
    delta: Length | Sequence[Length],
    *,
    null: Literal["local", "times", "targets"] = "local",
    block: Length | None = None,
    replicates: int = 99,
    seed: int = 0,
    output: PathName | None = None,
    ties: Ties = "strict",
    undirected: bool = False,
    motifs: Motifs | None = None,
    max_gap: Length | None = None,
    consecutive: bool = False,
    allow_slow: bool = False,
    force: bool = False,
    **options: Unpack[EdgeOptions],
) -> Significance:
    """Compare the totals, and each node's counts, with those of shuffled edges.

    Parameters
    ----------
    null : {"local", "times", "targets"}
        With "local", edges swap their times within blocks of time: who meets whom in each block is
        kept. With "times" they swap them over the whole stream. With "targets" they swap their
        targets: when each node sends is kept, and how much each receives.
    block : length, optional
        The length of the local null's blocks; by default one delta.
    replicates : int
        How many shuffles to count. The least p-value is 1 / (replicates + 1).
    seed : int
        Decides the shuffles.

    Returns
    -------
    Significance

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> test = ts.significance(ts.simulate("scenario2"), 3, null="targets", replicates=9)
    >>> test.totals_table().columns
    ['motif', 'observed', 'mean', 'sd', 'z', 'p', 'p_more', 'p_less', 'ratio', 'q']
    """
    read_options, run_options = split_options(force, **options)
    settings = Settings.parse(
        delta, ties, None, undirected, motifs, max_gap, consecutive, allow_slow
    )
    if one_of("`null`", null, NULLS) == "targets" and undirected:
        raise TmppError("edges without direction have no targets to shuffle; leave out `null`")
    test = null, whole("`replicates`", replicates, 2, MOST_REPLICATES), whole("`seed`", seed, 0)
    if block is not None and null != "local":
        raise TmppError("`block` goes only with `null='local'`")
    length = None if block is None else Duration.parse(block, "`block`")
    durations = [*settings.durations, *filter(None, [length])]
    source = EdgeInput(edges, read_options, durations, conditions=settings.conditions)
    with source.start_job(
        output, run_options, "significance", settings.to_json(), test, length
    ) as job:
        return Significance(compare_with_null(job, source.read(job), settings, *test, length))
