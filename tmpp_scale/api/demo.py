"""A whole analysis that needs no data: simulate, count, cluster and report."""

from pathlib import Path

import tmpp_scale as ts
from tmpp_scale.analysis.clusters import Clusters
from tmpp_scale.errors import TmppError
from tmpp_scale.io.export import write_table
from tmpp_scale.options import PathName
from tmpp_scale.runtime.files import check_output_file

DELTA = 5
_FILES = ("edges.csv", "blocks.csv", "clusters.csv", "report.html")


def demo(output: PathName = "tmpp-demo", *, force: bool = False) -> Clusters:
    """Find the five kinds of node in a simulated network, and return the clusters.

    The folder `output` gets edges.csv, blocks.csv (the true kinds), counts.zarr, clusters.csv
    and report.html.
    """
    folder = Path(output).expanduser()
    if folder.exists() and not folder.is_dir():
        raise TmppError(f"{folder} is a file; give the name of a folder")
    edges, blocks, table, page = (check_output_file(folder / name, force) for name in _FILES)
    if (store := folder / "counts.zarr").exists() and not force:
        raise TmppError(f"{store} exists; replace it with --force")
    model = ts.Mulch.load("demo")
    write_table([model.simulate()], edges, force)
    write_table([model.blocks()], blocks, force)
    counts = ts.count(edges, DELTA, output=store, force=force)
    clusters = counts.profiles(min_count=10).cluster()
    clusters.export(table, force=force)
    ts.report(clusters, page, force=force)
    return clusters
