"""Say what a choice of motifs stands for."""

import polars as pl

from tmpp_scale.docstrings import with_shared_docs
from tmpp_scale.motifs.families import FAMILIES, choose_set
from tmpp_scale.motifs.patterns import letter
from tmpp_scale.motifs.wording import describe
from tmpp_scale.options import Motifs


@with_shared_docs
def list_motifs(motifs: Motifs | None = None, *, undirected: bool = False) -> pl.DataFrame:
    """List the columns that some motifs give, or without `motifs` the families.

    Returns
    -------
    polars.DataFrame
        A row per column: `column`, its motif's `pattern`, its `node` there and its `meaning`.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.list_motifs("relay=a>b b>c").row(1)
    ('relay_2', 'a>b b>c', 'b', 'passes on: it receives from A, then it sends to B')
    """
    if motifs is None:
        sets = {name: choose_set(name, undirected) for name in FAMILIES}
        sizes = [(name, len(own.motifs), len(own.columns)) for name, own in sets.items()]
        table = pl.DataFrame(sizes, ["family", "motifs", "columns"], orient="row")
        return table.with_columns(meaning=pl.Series(FAMILIES.values()))
    rows = [
        (column, pattern.text, letter(position), describe(pattern, position))
        for pattern in choose_set(motifs, undirected).patterns
        for position, column in enumerate(pattern.columns, 1)
    ]
    return pl.DataFrame(rows, ["column", "pattern", "node", "meaning"], orient="row")
