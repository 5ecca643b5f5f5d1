"""Write the report that suits a store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack, cast

from tmpp_scale.api.open import as_result
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store, find_store
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import (
    ClusterMethod,
    EdgeData,
    EdgeOptions,
    Metric,
    PathName,
    Ties,
    split_options,
)
from tmpp_scale.public import public
from tmpp_scale.reports.choices import Choices
from tmpp_scale.reports.page import Facts, Section, page
from tmpp_scale.runtime.storage.files import check_output_file, replacing
from tmpp_scale.runtime.storage.locations import Location
from tmpp_scale.tables.stored import StoredResult
from tmpp_scale.tables.summary import summary_rows
lazy from tmpp_scale.api.count import count
lazy from tmpp_scale.api.scales import scales
lazy from tmpp_scale.reports import counts, roles, significance

# A module loads with its kind's first report.
_PAGES = {"counts": lambda: counts, "roles": lambda: roles, "significance": lambda: significance}


@public
def report(
    store: StoredResult | EdgeData,
    output: PathName,
    *,
    k: int | None = None,
    metric: Metric | None = None,
    method: ClusterMethod | None = None,
    min_count: int | None = None,
    min_evidence: float | None = None,
    positionless: bool | None = None,
    delta: Length | None = None,
    keep: str | Sequence[str] | None = None,
    min_events: int | None = None,
    stability: bool | None = None,
    ties: Ties | None = None,
    force: bool = False,
    **options: Unpack[EdgeOptions],
) -> Location:
    """Write one self-contained HTML page about a result.

    Parameters
    ----------
    store : result, path or edges
        Counts, their profiles or clusters, roles, a significance test, or a store's path. Edges
        are counted first.
    output : path
        The page to write.
    method : {"auto", "exact", "summary"}, optional
        As for `Profiles.cluster`. Like `k` and `metric`, it applies to counts.
    min_count : int, optional
        Leave out the nodes that are in fewer instances; by default 10.
    delta : length, optional
        One of several deltas; by default the first, or for edges what `scales` suggests.
    min_events : int, optional
        Cluster only the nodes that take part in so many events; by default 20.
    stability : bool, optional
        Whether to test the clusters on two halves of the stream. By default that is done if the
        input is still there and has up to 20 million edges.

    Returns
    -------
    pathlib.Path
        The page.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> page = ts.report(ts.count(ts.simulate("scenario2"), 3), "report.html", k=2)
    >>> "Kinds of node" in page.read_text()
    True
    """
    reading, running = split_options(**options)
    chosen = min_count, min_evidence, positionless, delta, keep, min_events, stability
    choices, why = Choices(k, metric, method, *chosen), list[Section]()
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise TmppError(f"{output}: a report's name must end in .html")
    path, found = check_output_file(output, force), find_store(store)
    if found is None or found.attrs["tmpp_kind"] == "edges":
        given: dict[str, Any] = {"ties": ties or "strict", **reading, **running}
        if delta is None:
            tried = scales(cast(EdgeData, store), **given)
            delta, why = tried.suggested, [counts.delta_section(tried)]
        store = count(cast(EdgeData, store), delta, **given)
    elif reading or ties:
        raise TmppError(
            f"`{min(reading, default='ties')}` applies to edges, and not to a store of results"
        )
    result = store if isinstance(store, StoredResult) else as_result(cast(Store, found))
    kind = result.store.attrs["tmpp_kind"]
    if kind not in _PAGES:
        raise TmppError(f"{result.path} holds {kind}; a report needs edges, {' or '.join(_PAGES)}")
    module = _PAGES[kind]()
    for name in sorted(choices.given - module.CHOICES):
        raise TmppError(f"`{name}` does not apply to a report on {kind}")
    run = Section("The run", [Facts(list(summary_rows(result.store.attrs, folders=False)))])
    title = module.TITLE + (
        f": {result.path.name}" if result.path and not result.store.temporary else ""
    )
    text = page(title, [*module.sections(result, choices, running), *why, run])
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return path
