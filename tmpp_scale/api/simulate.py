"""Draw networks in which each node's kind is known."""

import polars as pl

from tmpp_scale.options import PathName
from tmpp_scale.simulation.mulch import Mulch
from tmpp_scale.simulation.role_graph import USUAL_NODES, RoleGraph, draw_role_graph


def simulate(
    model: PathName | Mulch = "demo",
    *,
    seed: int = 0,
    nodes: int | None = None,
    duration: float | None = None,
) -> pl.DataFrame:
    """Draw edges from a MULCH model, in time that is linear in their number.

    Parameters
    ----------
    model : str, path or Mulch
        A `Mulch`, a JSON file of its arguments, or "demo", "scenario1" or "scenario2".
    seed : int
        The same seed gives the same edges.
    nodes : int, optional
        Grow or shrink the blocks to this many nodes, each as active as before.
    duration : float, optional
        Replace the model's duration.

    Returns
    -------
    polars.DataFrame
        `source`, `target` and `time`, in time order.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.simulate("scenario1")["source"].n_unique()
    20
    """
    return Mulch.load(model).resized(nodes, duration).simulate(seed)


def role_graph(
    *, nodes: int | None = None, snapshots: int = 20, change: float = 0.02, seed: int = 0
) -> RoleGraph:
    """Draw the RegRole paper's network of cliques, stars and bridges, whose nodes change roles.

    Parameters
    ----------
    nodes : int, optional
        About how many; by default 100. Per 100 there are 4 cliques of about 11, 3 stars of about
        12, and 20 bridges, each between a member of a clique and the centre of a star.
    snapshots : int
        How many.
    change : float
        The probability that a node takes another role between two snapshots.
    seed : int
        The same seed gives the same network.

    Returns
    -------
    edges : polars.DataFrame
        `source`, `target` and `time`, which is the snapshot.
    roles : polars.DataFrame
        The truth: `node`, `snapshot` and `role`.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> edges, truth = ts.role_graph(snapshots=3)
    >>> sorted(truth["role"].unique())
    ['bridge', 'centre', 'clique', 'leaf']
    """
    return draw_role_graph(USUAL_NODES if nodes is None else nodes, snapshots, change, seed)
