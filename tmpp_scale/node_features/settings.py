"""Check what was asked of features, before any work begins."""

from collections.abc import Mapping
from typing import Any

from tmpp_scale.edges.snapshots import Snapshots
from tmpp_scale.errors import TmppError
from tmpp_scale.io.stores import Store
from tmpp_scale.io.times.clock import Duration
from tmpp_scale.io.times.grid import Grid
from tmpp_scale.motifs.families import THREE_EDGE, spell_out
from tmpp_scale.motifs.grid import UNDIRECTED
from tmpp_scale.options import one_of, whole
from tmpp_scale.tables.counts import as_counts
from tmpp_scale.tables.features import FeatureTable

type Definition = dict[str, Any]
"""The settings of features, as their store keeps them."""

_DEFINED_BY = ("motifs", "max_gap", "consecutive")
"""These are False where the counts are known to be without them, and None while that is open."""
COUNTED_BY = ("ties", "undirected", *_DEFINED_BY)
"""The settings that TMPPs take over from their counts."""
_SCALES = {
    "engineered": ("balanced", "max", "log", "none"),
    "refex": ("bins", "none"),
    "tmpp": ("none", "sqrt"),
    "table": ("none",),
}
_GRID = {"every": None, "origin": None}
_DEFAULTS: dict[str, Definition] = {
    "engineered": {**_GRID, "sources": None, "seed": 0},
    "refex": {**_GRID, "train": None, "link_snapshots": False},
    "tmpp": dict.fromkeys((*_GRID, "delta", "min_count", "positionless", *COUNTED_BY)),
    "table": {},
}
_KEYS = {"kind", "scale"}.union(*_DEFAULTS.values())


def define_features(data: object, arguments: Mapping[str, Any], like: Store | None) -> Definition:
    """Complete the settings among the `arguments`, from the defaults or from another store."""
    known = ((key, arguments[key]) for key in sorted(_KEYS & arguments.keys()))
    given = {key: value for key, value in known if value is not None and value is not False}
    counts = as_counts(data)
    if counts or getattr(data, "ndim", 2) > 2:
        given.setdefault("kind", "tmpp" if counts else "table")
    if grid := Grid.parse(given.get("every")):
        given["every"] = grid.length.text
    if "origin" in given:
        given["origin"] = str(given["origin"]).strip()
    for key in given.keys() & {"delta", "max_gap"}:
        given[key] = Duration.parse(given[key], f"`{key}`").text
    if "motifs" in given:
        chosen = spell_out(given["motifs"])
        given["motifs"] = chosen != (THREE_EDGE,) and list(chosen)
    if like is not None:
        return _taken_from(like, given)
    kind = one_of("`kind`", given.get("kind", "engineered"), _SCALES)
    definition = {"kind": kind, "scale": _SCALES[kind][0], **_DEFAULTS[kind]}
    for key in given.keys() - definition.keys():
        raise TmppError(f"`{key}` does not apply to `kind={kind!r}`")
    for key, least in (("sources", 1), ("train", 1), ("seed", 0), ("min_count", 0)):
        if key in given:
            given[key] = whole(f"`{key}`", given[key], least)
    definition |= given
    one_of(f"`scale` for `kind={kind!r}`", definition["scale"], _SCALES[kind])
    if kind != "table" and not counts and definition["every"] is None:
        raise TmppError(
            "give the length of a snapshot, as in `every='30d'`, or `kind='table'` for a table of"
            " your own features"
        )
    return definition


def _taken_from(like: Store, given: Definition) -> Definition:
    if "features" not in like.attrs:
        raise TmppError(f"`like` takes features or roles, not {like.attrs['tmpp_kind']}")
    known = dict(like.attrs["features"])
    if known["kind"] == "tmpp":
        # Features of format 1 may say neither, but their names tell the direction.
        known.setdefault("ties", given.get("ties"))
        known.setdefault("undirected", FeatureTable(like).motif_set == UNDIRECTED)
        known = dict.fromkeys(_DEFINED_BY, False) | known
    for key in given:
        if given[key] != known.get(key):
            raise TmppError(f"`{key}` differs from the store given as `like`; leave it out")
    return (
        known
        if known["kind"] == "table"
        else known | Snapshots.of(like.attrs).fixed_grid().to_json()
    )
