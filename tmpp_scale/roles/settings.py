"""Check what was asked of a fit, before any work begins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.options import one_of, whole

PASSES = {"anchored": 200, "joint": 200, "paper": 500, "dynmf": 300}
INACTIVE = ("pinned", "masked", "zeros")
RANK, BETA = 6, 0.1
MOST_ROLES, MOST_BETA = 128, 1e6
_STORED = ("method", "inactive", "seed", "passes", "random_starts")
_RANKS, _BETAS = (2, 3, 4, 5, 6, 8, 10, 12), (0.0, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0)


@dataclass(frozen=True)
class Settings:
    """What is fitted. Where there are several ranks or betas, held-out error chooses."""

    ranks: tuple[int, ...]
    betas: tuple[float, ...]
    method: str
    inactive: str
    seed: int
    passes: int
    random_starts: bool = False
    usual_ranks: bool = False
    """Whether the user left the ranks to us, so that those above the features can be dropped."""

    @classmethod
    def parse(
        cls,
        rank: int | Sequence[int] | str | None,
        beta: float | Sequence[float] | str | None,
        method: str,
        inactive: str | None,
        seed: int,
        passes: int | None,
        random_starts: bool,
    ) -> Self:
        one_of("`method`", method, tuple(PASSES))
        only = {"paper": "zeros", "dynmf": "pinned"}.get(method)
        inactive = one_of("`inactive`", inactive or only or INACTIVE[0], INACTIVE)
        if only not in (None, inactive):
            raise TmppError(f"`method={method!r}` goes only with `inactive={only!r}`")
        if random_starts and method != "dynmf":
            raise TmppError("`random_starts` goes only with `method='dynmf'`")

        ranks = _candidates("`rank`", RANK if rank is None else rank, _RANKS, int)
        ranks = [whole("`rank`", number, 1, MOST_ROLES) for number in ranks]
        default = 0.0 if method == "dynmf" else BETA
        betas = _candidates("`beta`", default if beta is None else beta, _BETAS, float)
        for number in betas:
            if not 0 <= number <= MOST_BETA:
                raise TmppError(f"`beta` must be from 0 to {MOST_BETA:,.0f}, not {number}")
        if method == "dynmf" and (any(betas) or len(ranks) > 1):
            raise TmppError("`method='dynmf'` takes no `beta`, and only one `rank`")
        passes = whole("`passes`", PASSES[method] if passes is None else passes, 1)
        chosen = tuple(ranks), tuple(map(float, betas))
        seed, usual = whole("`seed`", seed, 0), rank is None or str(rank) == "auto"
        return cls(*chosen, method, inactive, seed, passes, random_starts, usual)

    def for_width(self, width: int) -> Self:
        """There can be no more roles than features."""
        if max(self.ranks) > width and not self.usual_ranks:
            raise TmppError(
                f"`rank={max(self.ranks)}` is above the number of features, which is {width}"
            )
        return replace(self, ranks=tuple(rank for rank in self.ranks if rank <= width) or (width,))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls((stored["rank"],), (stored["beta"],), *(stored[key] for key in _STORED))

    def to_json(self, rank: int, beta: float) -> dict[str, Any]:
        return {"rank": rank, "beta": beta} | {key: getattr(self, key) for key in _STORED}


def _candidates[N: (int, float)](
    name: str, given: N | Sequence[N] | str, usual: Sequence[N], number: type[N]
) -> list[N]:
    if isinstance(given, str):
        try:
            given = usual if given == "auto" else [number(word) for word in given.split(",")]
        except ValueError:
            raise TmppError(
                f"{name} takes a number, several with commas between, or auto; not {given!r}"
            ) from None
    if not (found := sorted(set(np.atleast_1d(given).tolist()))):
        raise TmppError(f"give at least one {name}")
    return found
