"""Write the report that suits a store."""

from collections.abc import Sequence
from pathlib import Path

from tmpp_scale.api.open import open
from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.errors import TmppError
from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import (
    ClusterMethod,
    DaskClient,
    Metric,
    PathName,
    StorageOptions,
    resources,
)
from tmpp_scale.reports.choices import Choices
from tmpp_scale.reports.page import Facts, Section, page
from tmpp_scale.runtime.storage.files import check_output_file, replacing
from tmpp_scale.runtime.storage.locations import Location, with_storage_options
from tmpp_scale.tables.stored import StoredResult
from tmpp_scale.tables.summary import summary_rows
lazy from tmpp_scale.reports import counts, roles, significance

# A module loads with its kind's first report.
_PAGES = {"counts": lambda: counts, "roles": lambda: roles, "significance": lambda: significance}


@with_storage_options
@with_shared_docs
def report(
    store: StoredResult | PathName,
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
    memory: str | int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: DaskClient | None = None,
    scratch: PathName | None = None,
    storage_options: StorageOptions | None = None,
    force: bool = False,
) -> Location:
    """Write one self-contained HTML page about a result.

    Parameters
    ----------
    store : result or path
        Counts, their profiles or clusters, roles, a significance test, or a store's path.
    output : path
        The page to write.
    method : {"auto", "exact", "summary"}, optional
        As for `Profiles.cluster`. Like `k` and `metric`, it applies to counts.
    min_count : int, optional
        Leave out the nodes that are in fewer instances; by default 10.
    delta : length, optional
        One of several deltas; by default the first.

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
    options = resources(locals())
    choices = Choices(k, metric, method, min_count, min_evidence, positionless, delta, keep)
    result = store if isinstance(store, StoredResult) else open(store)
    kind = result.store.attrs["tmpp_kind"]
    if kind not in _PAGES:
        raise TmppError(f"{result.path} holds {kind}; a report needs {' or '.join(_PAGES)}")
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise TmppError(f"{output}: a report's name must end in .html")
    path, module = check_output_file(output, force), _PAGES[kind]()
    for name in sorted(choices.given - module.CHOICES):
        raise TmppError(f"`{name}` does not apply to a report on {kind}")
    run = Section("The run", [Facts(list(summary_rows(result.store.attrs, folders=False)))])
    title = module.TITLE + (f": {result.path.name}" if result.path else "")
    text = page(title, [*module.sections(result, choices, options), run])
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return path
