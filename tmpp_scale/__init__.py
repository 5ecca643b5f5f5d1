"""Node roles in timestamped networks: temporal motif profiles at any scale."""

from tmpp_scale.version import __version__ as __version__
lazy from tmpp_scale import plots
lazy from tmpp_scale.api.count import count
lazy from tmpp_scale.api.demo import demo
lazy from tmpp_scale.api.events import events
lazy from tmpp_scale.api.explain import explain
lazy from tmpp_scale.api.features import features
lazy from tmpp_scale.api.motifs import list_motifs
lazy from tmpp_scale.api.open import open
lazy from tmpp_scale.api.prepare import prepare
lazy from tmpp_scale.api.regrole import regrole
lazy from tmpp_scale.api.report import report
lazy from tmpp_scale.api.scales import scales
lazy from tmpp_scale.api.significance import significance
lazy from tmpp_scale.api.simulate import role_graph, simulate
lazy from tmpp_scale.api.transformer import EventTransformer as EventTransformer
lazy from tmpp_scale.api.update import update
lazy from tmpp_scale.errors import TmppError
lazy from tmpp_scale.motifs.grid import COLUMNS, MOTIFS
lazy from tmpp_scale.results.clusters import Clusters
lazy from tmpp_scale.results.counts import Counts
lazy from tmpp_scale.results.events import Events
lazy from tmpp_scale.results.features import Features
lazy from tmpp_scale.results.model import ProfileModel
lazy from tmpp_scale.results.prepared import PreparedEdges
lazy from tmpp_scale.results.profiles import Profiles
lazy from tmpp_scale.results.roles import Roles
lazy from tmpp_scale.results.scales import Scales
lazy from tmpp_scale.results.significance import Significance
lazy from tmpp_scale.results.stability import Stability
lazy from tmpp_scale.results.stream import Stream
lazy from tmpp_scale.simulation.mulch import Mulch

# EventTransformer is left out, as it needs scikit-learn.
__all__ = [
    "COLUMNS",
    "MOTIFS",
    "Clusters",
    "Counts",
    "Events",
    "Features",
    "Mulch",
    "PreparedEdges",
    "ProfileModel",
    "Profiles",
    "Roles",
    "Scales",
    "Significance",
    "Stability",
    "Stream",
    "TmppError",
    "count",
    "demo",
    "events",
    "explain",
    "features",
    "list_motifs",
    "open",
    "plots",
    "prepare",
    "regrole",
    "report",
    "role_graph",
    "scales",
    "significance",
    "simulate",
    "update",
]
