"""Public data with known bad accounts, and schemes to plant in it."""

from pathlib import Path

import numpy as np
import polars as pl

SCHEMES = {
    **{f"ring of {n}": [(at, (at + 1) % n) for at in range(n)] for n in (3, 4, 5)},
    "mule": [*((payer, 0) for payer in range(2, 10)), (0, 1)],
    "scatter-gather": [*((0, at) for at in range(2, 8)), *((at, 1) for at in range(2, 8))],
}
_MAIN_ACTORS = {"mule": 1, "scatter-gather": 2}


def bitcoin(shared: Path) -> tuple[pl.DataFrame, set[int]]:
    """Bitcoin OTC. A bad account has two negative ratings or more, and a negative mean."""
    names = ["source", "target", "rating", "time"]
    table = pl.read_csv(
        shared / "data/soc-sign-bitcoinotc.csv.gz", has_header=False, new_columns=names
    )
    rating = pl.col("rating")
    bad = table.filter((((rating < 0).sum() >= 2) & (rating.mean() < 0)).over("target"))
    return table.drop("rating"), set(bad["target"])


def amlsim(shared: Path) -> tuple[pl.DataFrame, set[int]]:
    """IBM's simulated payments, by day, and the accounts of its planted schemes."""
    table = pl.read_csv(shared / "data/amlsim-transactions.csv.gz")
    accounts = pl.read_csv(shared / "data/amlsim-accounts.csv.gz")
    edges = table.select(source="sourceNodeId", target="targetNodeId", time="time")
    return edges, set(accounts.filter(isFraud=1)["nodeid"])


def planted(
    edges: pl.DataFrame, scheme: str, laps: int, seed: int, new_accounts: bool = True
) -> tuple[pl.DataFrame, list[list[int]]]:
    """Add five copies of a scheme, each run `laps` times. Return each copy's main actors too.

    They use new accounts, or existing ones that have 2 to 20 events.
    """
    random, steps = np.random.default_rng(seed), SCHEMES[scheme]
    events = np.bincount(edges.select("source", "target").to_numpy().ravel())
    quiet = random.permutation(np.flatnonzero((events >= 2) & (events <= 20)))
    pool = np.arange(50) + len(events) if new_accounts else quiet[:50]
    copies = pool.reshape(5, 10)[:, : np.max(steps) + 1].tolist()
    rows = [
        (own[u], own[v], round(start) + 600.0 * step)
        for own in copies
        for start in random.uniform(edges["time"].min(), edges["time"].max(), laps)
        for step, (u, v) in enumerate(steps)
    ]
    actors = [own[: _MAIN_ACTORS.get(scheme)] for own in copies]
    return edges.vstack(pl.DataFrame(rows, edges.schema, orient="row")), actors
