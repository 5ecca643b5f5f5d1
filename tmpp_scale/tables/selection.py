"""Which part of a store of counts a view shows."""

from dataclasses import dataclass, replace

from tmpp_scale.errors import TmppError
from tmpp_scale.options import whole


@dataclass(frozen=True)
class Selection:
    """None stands for a choice that has not been made, so that each job can have its default."""

    axis: int | None = None
    """The place in the store of the only delta that is shown."""
    overall: bool = False
    positionless: bool = False
    min_count: int | None = None
    min_evidence: float | None = None
    min_events: int | None = None
    statistic: str = "z"
    """What a significance test shows."""

    def changed(
        self,
        min_count: int | None = None,
        positionless: bool | None = None,
        min_evidence: float | None = None,
        min_events: int | None = None,
    ) -> Selection:
        """Take the choices that are given, and keep the others."""
        if min_evidence is not None and not min_evidence >= 0:
            raise TmppError(f"`min_evidence` must not be negative, and is {min_evidence}")
        return replace(
            self,
            min_count=self.min_count if min_count is None else whole("`min_count`", min_count, 0),
            min_events=self.min_events
            if min_events is None
            else whole("`min_events`", min_events, 0),
            positionless=self.positionless if positionless is None else positionless,
            min_evidence=self.min_evidence if min_evidence is None else min_evidence,
        )


EVERYTHING = Selection()
