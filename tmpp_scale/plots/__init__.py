"""Pictures of results. Each function returns a matplotlib figure."""

# A module would hide a function of the same name.
lazy from tmpp_scale.plots.deltas import scales
lazy from tmpp_scale.plots.diagrams import key, overview
lazy from tmpp_scale.plots.heatmaps import centroids, profile, shares, totals
lazy from tmpp_scale.plots.roles import backtest, role_features, role_path, role_shares, transitions
lazy from tmpp_scale.plots.significance import against_chance, z_scores
lazy from tmpp_scale.plots.timelines import timeline
lazy from tmpp_scale.plots.trees import dendrogram

__all__ = [
    "against_chance",
    "backtest",
    "centroids",
    "dendrogram",
    "key",
    "overview",
    "profile",
    "role_features",
    "role_path",
    "role_shares",
    "scales",
    "shares",
    "timeline",
    "totals",
    "transitions",
    "z_scores",
]
