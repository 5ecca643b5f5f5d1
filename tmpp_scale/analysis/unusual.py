"""Score how unlike all others a profile is.

The score is the mean distance to the nearest of a sample of profiles, times how far the profile can
be trusted. A few instances of a common position are chance, and of a rare one are telling.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from tmpp_scale.analysis.distances import Targets, to_points
from tmpp_scale.analysis.ranks import first
from tmpp_scale.analysis.samples import no_rows, sample
from tmpp_scale.errors import TmppError
from tmpp_scale.tables.counts import CountTable
from tmpp_scale.tables.rows import Rows
from tmpp_scale.tables.scan import Chunk, Scan, reserve

NEIGHBOURS, _COMPARED = 30, 2048
_HALF_TRUSTED, _RARE, _RARITY_POWER = 20, 1 / 3, 1.5
_BYTES_PER_ROW = 300


class OnlyOneNode(TmppError):
    """Nothing is unusual on its own."""


class Reference:
    """The profiles that others are compared with. Given their `nodes`, none meets its own."""

    def __init__(self, profiles: np.ndarray, nodes: np.ndarray | None = None) -> None:
        self.profiles, self._nodes = profiles, nodes
        self._targets = Targets(to_points(profiles, "hellinger"))
        self._near = min(NEIGHBOURS, max(len(profiles) // 8, 3), len(profiles) - 1)
        usual = np.maximum(profiles, 0).mean(axis=0) + 0.5 / len(profiles)
        # `usual @ usual` is how common the position of a random instance is.
        self._rarity = (_RARE * (usual @ usual) / usual) ** _RARITY_POWER

    @classmethod
    def draw(cls, scan: Scan[CountTable]) -> Reference:
        _, rows = sample(scan, _COMPARED)
        if rows.nodes[0] == rows.nodes[-1]:
            raise OnlyOneNode("only one node has a profile, so there is none to compare it with")
        return cls(rows.values, rows.nodes)

    def score(self, rows: Rows) -> np.ndarray:
        distance = np.empty(len(rows.nodes))
        for part, block in self._squared_distances(rows):
            block.partition(self._near - 1)
            distance[part] = np.sqrt(block[:, : self._near].clip(0, 1)).mean(axis=1)
        evidence = rows.instances * (1 + np.square(rows.values) @ self._rarity)
        return distance * evidence / (evidence + _HALF_TRUSTED)

    def describe(self, table: CountTable, rows: Rows) -> pl.DataFrame:
        """List rows with their scores, and where each most exceeds its neighbours."""
        usual = np.zeros_like(rows.values)
        for part, block in self._squared_distances(rows):
            for neighbours in np.argpartition(block, self._near - 1)[:, : self._near].T:
                usual[part] += self.profiles[neighbours] / self._near
        excess = to_points(rows.values, "hellinger") - to_points(usual, "hellinger")
        cells = np.arange(len(usual)), np.where(rows.values > 0, excess, -np.inf).argmax(axis=1)
        used, places = np.unique(cells[1], return_inverse=True)
        positions = pl.Series([table.columns[column] for column in used], dtype=pl.String)
        return table.listed(rows).with_columns(
            score=self.score(rows),
            position=positions.gather(places),
            share=rows.values[cells],
            usual_share=usual[cells],
            meaning=table.meanings(positions).gather(places),
        )

    def _squared_distances(self, rows: Rows) -> Iterator[tuple[slice, np.ndarray]]:
        among = np.isin(rows.nodes, [] if self._nodes is None else self._nodes)
        for part, block in self._targets.blocks(to_points(rows.values, "hellinger")):
            for row in np.flatnonzero(among[part]):
                block[row, self._nodes == rows.nodes[part][row]] = np.inf
            yield part, block


def unusual(scan: Scan[CountTable], n: int | None) -> pl.DataFrame:
    reference = Reference.draw(scan)
    if n is None:
        table = list_all(scan, partial(reference.describe, scan.table))
        return table.sort("score", "instances", descending=True, maintain_order=True)
    rows, _, _ = first(scan, "Comparing", partial(_lowest_first, reference), n)
    return reference.describe(scan.table, rows)


def list_all(scan: Scan[CountTable], describe: Callable[[Rows], pl.DataFrame]) -> pl.DataFrame:
    rows = scan.table.stored_rows
    reserve(
        scan.job.budget, rows * _BYTES_PER_ROW, f"a list of up to {rows:,} rows is held in memory"
    )
    table = pl.concat(scan.map("Comparing", partial(_list_chunk, scan.table, describe)))
    if table.is_empty():
        raise no_rows(scan.table)
    return table


def _list_chunk(
    table: CountTable, describe: Callable[[Rows], pl.DataFrame], chunk: Chunk
) -> pl.DataFrame:
    return pl.concat([describe(rows) for rows in table.blocks(chunk.rows)])


def _lowest_first(reference: Reference, rows: Rows) -> tuple[np.ndarray, None]:
    return -reference.score(rows), None
