"""The MULCH model of Soliman, Zhao, Huang, Paul and Xu (2022): a Hawkes process on node pairs."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tmpp_scale.errors import TmppError
from tmpp_scale.options import PathName, whole
from tmpp_scale.simulation.cascades import EXCITATIONS, REVERSES, Cascades, excited_pairs
from tmpp_scale.simulation.presets import PRESETS

MOST_EVENTS, MOST_NODES, MOST_BLOCKS = 200_000_000, 100_000_000, 1000
_PARAMETERS = ("sizes", "mu", "alpha", "beta", "weights", "duration")
_TIME_DIGITS = 12


class Mulch:
    """A stable MULCH model. Nodes are numbered from 0, block by block.

    A rate is one number, or a table by [source block, target block].

    Parameters
    ----------
    sizes : sequence of int
        The number of nodes in each block.
    mu : rate
        The base rate of each ordered pair of nodes.
    alpha : mapping of str to rate, optional
        For each excitation, how many events one event adds to each pair that it excites. The names
        are self, reciprocal, turn_continuation, generalised_reciprocity, allied_continuation and
        allied_reciprocity. The table's cell is the excited pair's.
    beta : float or sequence of float
        The rate at which an excitation decays, or several for a sum of exponentials.
    weights : array_like, optional
        The share of each beta, for all or by block pair. They are equal by default.
    duration : float
        Events lie between 0 and this time.

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> model = ts.Mulch([2, 3], mu=0.01, alpha={"self": 0.5}, duration=100)
    >>> model
    MULCH model: 5 nodes in 2 blocks, about 40 events in a duration of 100
    >>> model.simulate(seed=1).columns
    ['source', 'target', 'time']
    """

    def __init__(
        self,
        sizes: Sequence[int],
        mu: ArrayLike,
        alpha: Mapping[str, ArrayLike] | None = None,
        beta: ArrayLike = 1.0,
        weights: ArrayLike | None = None,
        duration: float = 1000.0,
    ) -> None:
        self.sizes = _check_sizes(sizes)
        pairs = (len(self.sizes),) * 2
        self.mu = _numbers("mu", mu, pairs)
        alpha = alpha or {}
        if not isinstance(alpha, Mapping) or set(alpha) - set(EXCITATIONS):
            raise TmppError(f"alpha must map names to rates; its names: {', '.join(EXCITATIONS)}")
        self.alpha = {name: _numbers(name, alpha.get(name, 0), pairs) for name in EXCITATIONS}
        self.beta = _numbers("beta", beta).reshape(-1)
        self.duration = float(_numbers("duration", duration, ()))
        if not (len(self.beta) and self.beta.all() and self.duration):
            raise TmppError("beta and duration must be above 0")
        equal = 1 / len(self.beta)
        self.weights = _numbers(
            "weights", equal if weights is None else weights, (*pairs, len(self.beta))
        )
        if not np.allclose(self.weights.sum(axis=-1), 1):
            raise TmppError("weights must sum to 1, with one for each beta")
        self._check_stable()

    @classmethod
    def load(cls, model: PathName | Mulch) -> Mulch:
        """Return a preset, or read a model.

        Parameters
        ----------
        model : str, path or Mulch
            "demo", "scenario1", "scenario2", or a JSON file of the arguments of `Mulch`.
        """
        if isinstance(model, Mulch):
            return model
        if model in PRESETS:
            return cls(**PRESETS[str(model)])
        path = Path(model).expanduser()
        if not path.is_file():
            raise TmppError(f"{model} is neither a file nor a preset ({', '.join(PRESETS)})")
        try:
            given = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise TmppError(f"{model} is not JSON: {error}") from None
        if not isinstance(given, dict) or not {"sizes", "mu"} <= set(given) <= set(_PARAMETERS):
            raise TmppError(
                f"{model} must have the keys sizes and mu, and no others but"
                f" {', '.join(_PARAMETERS[2:])}"
            )
        return cls(**given)

    def resized(self, nodes: int | None = None, duration: float | None = None) -> Mulch:
        """Change the duration, or the number of nodes while each stays as active as it was.

        Parameters
        ----------
        nodes : int, optional
            Grow or shrink the blocks to this many nodes.
        duration : float, optional
            The new duration.
        """
        sizes, mu, alpha = self.sizes, self.mu, self.alpha
        if nodes is not None:
            nodes = whole("`nodes`", nodes, len(sizes), MOST_NODES)
            spare = np.cumsum([0, *(sizes - 1 if sizes.max() > 1 else sizes)])
            sizes = 1 + np.diff(spare * (nodes - len(sizes)) // spare[-1])
            mu = mu * self.sizes.sum() / nodes
            before, after = excited_pairs(self.sizes), excited_pairs(sizes)
            alpha = {
                name: alpha[name] * _by_excited_pair(name, old / np.maximum(new, 1))
                for name, old, new in zip(EXCITATIONS, before, after, strict=True)
            }
        duration = self.duration if duration is None else duration
        return Mulch(sizes.tolist(), mu, alpha, self.beta, self.weights, duration)

    def blocks(self) -> pl.DataFrame:
        """Each node's block: the truth that a clustering should find."""
        block = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return pl.DataFrame({"node": np.arange(len(block)), "block": block})

    def expected_events(self) -> np.ndarray:
        """The events by block pair at the stationary rate, which a run approaches from below."""
        same, reverse = self._branching()
        base = self._base_events()
        return (base * (1 - same.T) + base.T * reverse.T) / (
            (1 - same) * (1 - same.T) - reverse * reverse.T
        )

    def simulate(self, seed: int = 0) -> pl.DataFrame:
        """Draw a network, as the columns `source`, `target` and `time`, in time order.

        Parameters
        ----------
        seed : int
            The same seed gives the same edges.
        """
        random = np.random.default_rng(whole("`seed`", seed, 0))
        if not (expected := self.expected_events().sum()) <= MOST_EVENTS:
            raise TmppError(
                f"the model makes about {expected:.3g} events, and the limit is {MOST_EVENTS:,}"
            )
        cascades = Cascades(self.sizes, self._children(), self.beta, self.weights, self.duration)
        source, target, time = cascades.draw(self._base_events(), random)
        # Short decimals are read back faster than all 17 digits.
        time = time.round(_TIME_DIGITS - int(np.ceil(np.log10(self.duration))))
        edges = pl.DataFrame({"source": source, "target": target, "time": time})
        return edges.sort("time", maintain_order=True).cast({pl.Int32: pl.Int64})

    def __repr__(self) -> str:
        return (
            f"MULCH model: {self.sizes.sum():,} nodes in {len(self.sizes)} blocks, about"
            f" {self.expected_events().sum():,.0f} events in a duration of {self.duration:g}"
        )

    def _base_events(self) -> np.ndarray:
        return self.mu * (np.outer(self.sizes, self.sizes) - np.diag(self.sizes)) * self.duration

    def _children(self) -> np.ndarray:
        """One event's mean number of children, by [excitation, its own block pair]."""
        alphas = [_by_excited_pair(name, alpha) for name, alpha in self.alpha.items()]
        return np.array(alphas) * excited_pairs(self.sizes)

    def _branching(self) -> tuple[np.ndarray, np.ndarray]:
        """An event's children in its own block pair, and in the reverse pair."""
        children = self._children()
        return children[~REVERSES].sum(axis=0), children[REVERSES].sum(axis=0)

    def _check_stable(self) -> None:
        # Only a block pair and its reverse excite each other, so this is a 2x2 spectral radius.
        same, reverse = self._branching()
        with np.errstate(all="ignore"):
            radius = (same + same.T) / 2 + np.sqrt((same - same.T) ** 2 / 4 + reverse * reverse.T)
        if not radius.max() < 1 - 1e-9:
            a, b = np.unravel_index(radius.argmax(), radius.shape)
            raise TmppError(
                f"the model is unstable: from block {a} to block {b}, each event sets off"
                f" {radius.max():.3g} more, and that must be below 1; lower alpha"
            )


def _by_excited_pair(excitation: str, table: np.ndarray) -> np.ndarray:
    """Go between the block pair of an event and that of the pairs which it excites."""
    return table.T if REVERSES[EXCITATIONS.index(excitation)] else table


def _numbers(name: str, given: ArrayLike, shape: tuple[int, ...] | None = None) -> np.ndarray:
    try:
        values = np.asarray(given, float)
        # A list would be spread over the rows of a table of rates, which nobody means.
        if values.ndim == 1 and len(shape or ()) == 2:
            raise ValueError
        values = values if shape is None else np.broadcast_to(values, shape)
    except TypeError, ValueError, OverflowError:
        table = f" or a table of {' x '.join(map(str, shape))}" if shape else ""
        raise TmppError(f"{name} must be a number{table}") from None
    if not (np.isfinite(values) & (values >= 0)).all():
        raise TmppError(f"{name} must be finite and not negative")
    return values


def _check_sizes(given: Sequence[int]) -> np.ndarray:
    sizes = _numbers("sizes", given).reshape(-1)
    if not len(sizes) or (sizes < 1).any() or (sizes % 1).any():
        raise TmppError("sizes must give each block a whole number of nodes, at least 1")
    if sizes.sum() > MOST_NODES or len(sizes) > MOST_BLOCKS:
        raise TmppError(f"a model may have {MOST_NODES:,} nodes in {MOST_BLOCKS:,} blocks at most")
    return sizes.astype(np.int64)
