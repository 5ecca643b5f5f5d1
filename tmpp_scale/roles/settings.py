"""Check what was asked of features and of a fit, before any work begins."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.motifs.grid import UNDIRECTED

SCALES = {
    "engineered": ("max", "log", "none"),
    "refex": ("bins", "none"),
    "tmpp": ("none", "sqrt"),
    "table": ("none",),
}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "engineered": {"every": None, "sources": None, "seed": 0},
    "refex": {"every": None, "train": None, "link_snapshots": False},
    "tmpp": {
        "every": None,
        "delta": None,
        "min_count": 1,
        "positionless": False,
        "ties": None,
        "undirected": None,
    },
    "table": {},
}
PASSES = {"anchored": 200, "joint": 200, "paper": 500, "dynmf": 300}
INACTIVE = ("pinned", "masked", "zeros")
RANK, BETA = 6, 0.1
MOST_ROLES, MOST_BETA = 128, 1e6
_RANKS, _BETAS = (2, 3, 4, 5, 6, 8, 10, 12), (0.0, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0)


def define_features(
    given: dict[str, Any], like: Store | None, has_snapshots: bool
) -> dict[str, Any]:
    """Complete the settings that were given, from the defaults or from another store."""
    given = {key: value for key, value in given.items() if value is not None}
    if like is not None:
        if "features" not in like.attrs:
            raise TmppError(f"`like` takes features or roles, not {like.attrs['tmpp_kind']}")
        known = dict(like.attrs["features"])
        if known["kind"] == "tmpp":
            # Features of format 1 may say neither, but their names tell the direction.
            known.setdefault("ties", given.get("ties"))
            known.setdefault("undirected", like["feature"][:][0].startswith(UNDIRECTED.motifs))
        for key in given:
            if given[key] != known.get(key):
                raise TmppError(f"`{key}` differs from the store given as `like`; leave it out")
        return known
    kind = one_of("--kind", given.get("kind", "engineered"), tuple(SCALES))
    definition = {"kind": kind, "scale": SCALES[kind][0], **_DEFAULTS[kind]}
    for key in given.keys() - definition.keys():
        raise TmppError(f"{_flag(key)} does not apply to --kind {kind}")
    for key, least in (("sources", 1), ("train", 1), ("seed", 0), ("min_count", 0)):
        if key in given:
            given[key] = whole(_flag(key), given[key], least)
    definition |= given
    one_of(f"--scale for --kind {kind}", definition["scale"], SCALES[kind])
    if kind != "table" and not has_snapshots and definition["every"] is None:
        raise TmppError(
            "give the length of a snapshot, as in --every 30d, or --kind table for a table of"
            " your own features"
        )
    return definition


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

    @classmethod
    def parse(
        cls,
        width: int,
        rank: Any,
        beta: Any,
        method: str,
        inactive: str | None,
        seed: int,
        passes: int | None,
        random_starts: bool,
    ) -> Self:
        one_of("--method", method, tuple(PASSES))
        only = {"paper": "zeros", "dynmf": "pinned"}.get(method)
        inactive = one_of("--inactive", inactive or only or INACTIVE[0], INACTIVE)
        if only not in (None, inactive):
            raise TmppError(f"--method {method} goes only with --inactive {only}")
        if random_starts and method != "dynmf":
            raise TmppError("--random-starts goes only with --method dynmf")

        usual = [number for number in _RANKS if number <= width] or [1]
        ranks = _candidates("--rank", min(RANK, width) if rank is None else rank, usual, int)
        ranks = [whole("--rank", number, 1, MOST_ROLES) for number in ranks]
        if max(ranks) > width:
            raise TmppError(
                f"--rank {max(ranks)} is above the number of features, which is {width}"
            )
        default = 0.0 if method == "dynmf" else BETA
        betas = _candidates("--beta", default if beta is None else beta, _BETAS, float)
        for number in betas:
            if not 0 <= number <= MOST_BETA:
                raise TmppError(f"--beta must be from 0 to {MOST_BETA:,.0f}, not {number}")
        if method == "dynmf" and (any(betas) or len(ranks) > 1):
            raise TmppError("--method dynmf takes no --beta, and only one --rank")
        passes = whole("--passes", PASSES[method] if passes is None else passes, 1)
        chosen = tuple(ranks), tuple(map(float, betas))
        return cls(*chosen, method, inactive, whole("--seed", seed, 0), passes, random_starts)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        rest = (stored[key] for key in ("method", "inactive", "seed", "passes", "random_starts"))
        return cls((stored["rank"],), (stored["beta"],), *rest)

    def to_json(self, rank: int, beta: float) -> dict[str, Any]:
        rest = {key: value for key, value in vars(self).items() if key not in ("ranks", "betas")}
        return {"rank": rank, "beta": beta, **rest}


def one_of(flag: str, value: Any, choices: Sequence[str]) -> str:
    if value not in choices:
        raise TmppError(f"{flag} must be {' or '.join(choices)}, not {value!r}")
    return value


def whole(flag: str, value: Any, least: int, most: int | None = None) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= (most or np.inf):
        limit = f"from {least} to {most:,}" if most else f"of at least {least}"
        raise TmppError(f"{flag} must be a whole number {limit}, not {value!r}")
    return int(value)


def _candidates(flag: str, given: Any, usual: Sequence[Any], number: type) -> list[Any]:
    if isinstance(given, str):
        try:
            given = usual if given == "auto" else [number(word) for word in given.split(",")]
        except ValueError:
            raise TmppError(
                f"{flag} takes a number, several with commas between, or auto; not {given!r}"
            ) from None
    if not (found := sorted(set(np.atleast_1d(given).tolist()))):
        raise TmppError(f"give at least one {flag}")
    return found


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")
