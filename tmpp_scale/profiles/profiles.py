"""A node's profile is its counts over their sum."""

from tmpp_scale.counting.table import CountTable, Rows, check_min_count


class Profiles(CountTable):
    """The profiles of the nodes that are in at least `min_count` instances."""

    def __init__(self, counts: CountTable, min_count: int, positionless: bool) -> None:
        vars(self).update(vars(counts))
        self.min_count = max(1, counts.min_count, check_min_count(min_count))
        self.positionless = positionless or counts.positionless

    def block(self, start: int, stop: int | None = None) -> Rows:
        rows = super().block(start, stop)
        return rows._replace(values=rows.values / rows.sums[:, None])
