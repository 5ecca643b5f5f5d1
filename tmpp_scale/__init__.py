"""Node roles in timestamped networks: temporal motif profiles at any scale."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tmpp_scale import plots as plots
    from tmpp_scale.counts import Counts as Counts
    from tmpp_scale.counts import count as count
    from tmpp_scale.demos import demo as demo
    from tmpp_scale.errors import TmppError as TmppError
    from tmpp_scale.motifs import COLUMNS as COLUMNS
    from tmpp_scale.motifs import MOTIFS as MOTIFS
    from tmpp_scale.nulls.testing import Significance as Significance
    from tmpp_scale.nulls.testing import significance as significance
    from tmpp_scale.opening import open as open
    from tmpp_scale.prepared import PreparedEdges as PreparedEdges
    from tmpp_scale.prepared import prepare as prepare
    from tmpp_scale.profiles.clusters import Clusters as Clusters
    from tmpp_scale.profiles.explaining import explain as explain
    from tmpp_scale.profiles.profiles import Profiles as Profiles
    from tmpp_scale.reports.writing import report as report
    from tmpp_scale.roles.extracting import features as features
    from tmpp_scale.roles.feature_table import Features as Features
    from tmpp_scale.roles.fitting import regrole as regrole
    from tmpp_scale.roles.model import Roles as Roles
    from tmpp_scale.simulation.mulch import Mulch as Mulch
    from tmpp_scale.simulation.mulch import simulate as simulate
    from tmpp_scale.simulation.role_graph import role_graph as role_graph

# Each name loads its module when it is first used, so importing the package costs nothing.
_EXPORTS = {
    "counts": ("Counts", "count"),
    "demos": ("demo",),
    "prepared": ("PreparedEdges", "prepare"),
    "errors": ("TmppError",),
    "motifs": ("COLUMNS", "MOTIFS"),
    "nulls.testing": ("Significance", "significance"),
    "opening": ("open",),
    "profiles.clusters": ("Clusters",),
    "profiles.explaining": ("explain",),
    "profiles.profiles": ("Profiles",),
    "reports.writing": ("report",),
    "roles.extracting": ("features",),
    "roles.feature_table": ("Features",),
    "roles.fitting": ("regrole",),
    "roles.model": ("Roles",),
    "simulation.mulch": ("Mulch", "simulate"),
    "simulation.role_graph": ("role_graph",),
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF, "plots", "__version__"])
