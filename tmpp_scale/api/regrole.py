"""Find roles over time."""

from collections.abc import Sequence
from typing import Literal, Unpack

from tmpp_scale.node_features.build import FeatureData
from tmpp_scale.options import (
    PathName,
    Resources,
    StorageOptions,
    resources,
)
from tmpp_scale.public import public
from tmpp_scale.results.roles import Roles
from tmpp_scale.roles.fit import fit_roles
from tmpp_scale.roles.settings import Settings


@public
def regrole(
    features: FeatureData,
    rank: int | Sequence[int] | str | None = None,
    beta: float | Sequence[float] | str | None = None,
    *,
    method: Literal["anchored", "joint", "paper", "dynmf"] = "anchored",
    inactive: Literal["pinned", "masked", "zeros"] | None = None,
    output: PathName | None = None,
    seed: int = 0,
    passes: int | None = None,
    random_starts: bool = False,
    storage_options: StorageOptions | None = None,
    force: bool = False,
    **options: Unpack[Resources],
) -> Roles:
    """Find roles that mean the same in all snapshots, and how nodes move between them.

    Parameters
    ----------
    features : Features, Counts, path, table or array
        Features, counts with snapshots, a table of node, snapshot and features, or an array
        [snapshot, node, feature].
    rank : int, list of int or "auto", optional
        The number of roles; by default 6, or the number of features if that is less.
    beta : float, list of float or "auto", optional
        The weight of the penalty on ‖U_{t-1} M - U_t‖²; by default 0.1. Given "auto" or several
        values for `rank` or `beta`, the error of held-out forecasts chooses.
    method : {"anchored", "joint", "paper", "dynmf"}
        Roles first and then transitions, both at once, the paper's updates, or DyNMF.
    inactive : {"pinned", "masked", "zeros"}, optional
        What a node is where it has no row: pinned at weights of zero, masked from the objective,
        or features of zero with free weights.
    seed : int
        Fixes the roles and their order.
    passes : int, optional
        The most iterations in each stage of the fit.
    random_starts : bool
        Start DyNMF at random in each snapshot, not from the roles of the last.

    Returns
    -------
    Roles

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.regrole(ts.features(ts.role_graph().edges, every=1), rank=4)
    >>> model.columns, bool(model.explained > 0.95)
    (('role_1', 'role_2', 'role_3', 'role_4'), True)
    """
    settings = Settings.parse(rank, beta, method, inactive, seed, passes, random_starts)
    return Roles(fit_roles(features, settings, output, resources(force, **options)))
