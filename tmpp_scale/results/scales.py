"""What a range of deltas gave."""

import polars as pl

from tmpp_scale.analysis.scales import suggest
from tmpp_scale.results.small_table import SmallTable


class Scales(SmallTable):
    """A row for each delta that was tried. Get it from `scales`.

    `nodes` is how many of the nodes with 20 events are in 10 instances. `excess` is their instances
    over those with shuffled times. `reliability` is the correlation of their profiles between two
    halves of the stream, and `shuffled_reliability` the same with shuffled times.

    Parameters
    ----------
    table : polars.DataFrame
        The rows.
    used : int
        How many consecutive edges were counted.
    edges : int
        How many there are.

    Attributes
    ----------
    suggested : str
        The delta to take.
    verdict : str
        Why, in plain words.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.scales(ts.simulate("scenario2"), [0.1, 3]).to_polars()["delta"].to_list()
    ['0.1', '3']
    """

    def __init__(self, table: pl.DataFrame, used: int, edges: int) -> None:
        self.suggested, reason = suggest(table)
        stretch = f" This rests on {used:,} edges from the middle of the stream." * (used < edges)
        super().__init__(table, f"The suggested delta is {self.suggested}: {reason}.{stretch}")
