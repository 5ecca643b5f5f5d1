"""What a user can choose about a report."""

from collections.abc import Sequence
from typing import NamedTuple

from tmpp_scale.io.times.clock import Length
from tmpp_scale.options import ClusterMethod, Metric
from tmpp_scale.tables.counts import CountTable


class Choices(NamedTuple):
    """A module of this folder names those that apply to its page as `CHOICES`."""

    k: int | None
    metric: Metric | None
    method: ClusterMethod | None
    min_count: int | None
    min_evidence: float | None
    positionless: bool | None
    delta: Length | None
    keep: str | Sequence[str] | None
    min_events: int | None
    stability: bool | None

    @property
    def given(self) -> set[str]:
        return {name for name, value in self._asdict().items() if value is not None}

    def view[Table: CountTable](self, table: Table) -> tuple[Table, list[str]]:
        """Apply the choices, keep one delta, and return what the reader must know of that view."""
        first, *others = table.at(self.delta).each_delta()
        notes, deltas = table.caveats, " or ".join(view.deltas[0] for view in others)
        if others:
            notes.append(
                f"This page is about delta {first.deltas[0]}. For {deltas}, choose a delta."
            )
        selection = first.selection.changed(
            self.min_count, self.positionless, self.min_evidence, self.min_events
        )
        return first.showing(selection), notes
