"""Draw the same sample of a table's rows, whatever the workers and the budget."""

from functools import partial

import numpy as np

from tmpp_scale.errors import TmppError
from tmpp_scale.tables.counts import CountTable
from tmpp_scale.tables.rows import Rows, scramble
from tmpp_scale.tables.scan import Chunk, Scan


class TooFewRows(TmppError):
    """A lower `min_count` might give enough."""


def sample(scan: Scan[CountTable], size: int, all_up_to: int = 0) -> tuple[int, Rows]:
    """Count the rows, and draw `size` of them, or all if there are at most `all_up_to`."""
    total, drawn = _draw(scan, 1.2 * max(size, all_up_to) / max(scan.table.stored_rows, 1))
    if not total:
        raise no_rows(scan.table)
    wanted = total if total <= all_up_to else min(size, total)
    if len(drawn.nodes) < wanted:
        _, drawn = _draw(scan, 1.2 * wanted / total)
    return total, drawn.take(np.sort(np.argsort(scramble(drawn.keys))[:wanted]))


def no_rows(table: CountTable) -> TooFewRows:
    """Say why a table is empty."""
    if table.estimated:
        return TooFewRows(
            "no node has enough instances and evidence in this sample; count with a larger"
            " `sample`, or lower `min_count` or `min_evidence`"
        )
    if not table.store.attrs["input"]["edges"] or (
        "totals" in table.store and not table.store["totals"][table.axis].any()
    ):
        return TooFewRows(
            f"there are no motif instances at delta {table.deltas[0]}, so no node has a profile"
        )
    if table.min_events:
        return TooFewRows(
            f"no node has {table.min_events:,} events of its own and is in {table.min_count:,}"
            " instances; lower `min_events` or `min_count`"
        )
    if table.min_count > 1:
        return TooFewRows(f"no node is in {table.min_count:,} instances or more; lower `min_count`")
    return TooFewRows("no node that was counted is in an instance, so none has a profile")


def _draw(scan: Scan[CountTable], rate: float) -> tuple[int, Rows]:
    found = scan.map("Reading profiles", partial(_draw_from_chunk, scan.table, rate))
    return sum(count for count, _ in found), Rows.join(drawn for _, drawn in found)


def _draw_from_chunk(table: CountTable, rate: float, chunk: Chunk) -> tuple[int, Rows]:
    count, drawn = 0, []
    for rows in table.blocks(chunk.rows):
        count += len(rows.nodes)
        drawn.append(rows.take(scramble(rows.keys) < rate * 2.0**53))
    return count, Rows.join(drawn)
