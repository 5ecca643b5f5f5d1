"""Pictures of results. Each function returns a matplotlib figure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tmpp_scale.plots.diagrams import key as key
    from tmpp_scale.plots.diagrams import overview as overview
    from tmpp_scale.plots.heatmaps import centroids as centroids
    from tmpp_scale.plots.heatmaps import profile as profile
    from tmpp_scale.plots.heatmaps import shares as shares
    from tmpp_scale.plots.heatmaps import totals as totals
    from tmpp_scale.plots.roles import backtest as backtest
    from tmpp_scale.plots.roles import role_features as role_features
    from tmpp_scale.plots.roles import role_path as role_path
    from tmpp_scale.plots.roles import role_shares as role_shares
    from tmpp_scale.plots.roles import transitions as transitions
    from tmpp_scale.plots.significance import against_chance as against_chance
    from tmpp_scale.plots.significance import z_scores as z_scores
    from tmpp_scale.plots.timelines import timeline as timeline
    from tmpp_scale.plots.trees import dendrogram as dendrogram

# Matplotlib loads with the first picture. A module would hide a function of the same name.
_MODULE_OF = {
    "key": "diagrams",
    "overview": "diagrams",
    "centroids": "heatmaps",
    "profile": "heatmaps",
    "timeline": "timelines",
    "dendrogram": "trees",
    "shares": "heatmaps",
    "against_chance": "significance",
    "z_scores": "significance",
    "totals": "heatmaps",
    "backtest": "roles",
    "role_features": "roles",
    "role_path": "roles",
    "role_shares": "roles",
    "transitions": "roles",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)
