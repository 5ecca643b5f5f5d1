"""Write the report that suits a store."""

from importlib import import_module
from inspect import Parameter, signature
from pathlib import Path
from typing import Any

import tmpp_scale
from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName
from tmpp_scale.runtime.files import check_output_file, replacing
from tmpp_scale.tables.stored import StoredResult
from tmpp_scale.tables.summary import summary_rows

# Each kind has a module of its name, with a function `sections(result, **options)`.
_TITLES = {
    "counts": "Temporal motif profiles",
    "roles": "Roles over time",
    "significance": "Motifs against chance",
}


def report(store: Any, output: PathName, *, force: bool = False, **options: Any) -> Path:
    """Write one self-contained HTML page about a result, and return its path.

    Args:
        store: Counts, their profiles or clusters, roles, a significance test, or a store's path.
        output: The page to write.
        force: Replace an existing page.
        **options: For counts: `k`, `metric`, `method`, `min_count`, `min_evidence`,
            `positionless`, `delta`, and the options of a run, such as `memory`.
    """
    from tmpp_scale.reports.page import Facts, Section, page

    result = store if isinstance(store, StoredResult) else tmpp_scale.open(store)
    kind = result.store.attrs["tmpp_kind"]
    if kind not in _TITLES:
        raise TmppError(f"{result.path} holds {kind}; a report needs {' or '.join(_TITLES)}")
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise TmppError(f"{output}: a report's name must end in .html")
    path = check_output_file(output, force)
    sections = import_module(f"tmpp_scale.reports.{kind}").sections
    given = {
        key: value for key, value in options.items() if value is not None and value is not False
    }
    known = signature(sections).parameters
    if all(parameter.kind != Parameter.VAR_KEYWORD for parameter in known.values()):
        for name in sorted(set(given) - set(known)):
            flag = "-k" if name == "k" else "--" + name.replace("_", "-")
            raise TmppError(f"{flag} does not apply to a report on {kind}")
    run = Section("The run", [Facts(list(summary_rows(result.store.attrs, folders=False)))])
    title = _TITLES[kind] + (f": {result.path.name}" if result.path else "")
    text = page(title, [*sections(result, **given), run])
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return path
