"""A whole analysis that needs no data: simulate, count, cluster and report."""

from tmpp_scale.api.count import count
from tmpp_scale.api.report import report
from tmpp_scale.errors import TmppError
from tmpp_scale.io.export import write_table
from tmpp_scale.options import PathName
from tmpp_scale.results.clusters import Clusters
from tmpp_scale.runtime.storage.files import check_output_file
from tmpp_scale.runtime.storage.locations import local_path
from tmpp_scale.simulation.mulch import Mulch

DELTA = 5
_FILES = ("edges.csv", "blocks.csv", "clusters.csv", "report.html")


def demo(output: PathName = "tmpp-demo", *, force: bool = False) -> Clusters:
    """Find the five kinds of node in a simulated network.

    Parameters
    ----------
    output : path
        A folder. It gets edges.csv, blocks.csv (the true kinds), counts.zarr, clusters.csv and
        report.html.
    force : bool
        Replace those of an earlier demo.

    Returns
    -------
    Clusters

    Examples
    --------
    >>> import tmpp_scale as ts
    >>> ts.demo("tmpp-demo").k
    5
    """
    folder = local_path(output)
    if folder.exists() and not folder.is_dir():
        raise TmppError(f"{folder} is a file; give the name of a folder")
    edges, blocks, table, page = (check_output_file(folder / name, force) for name in _FILES)
    if (store := folder / "counts.zarr").exists() and not force:
        raise TmppError(f"{store} exists; replace it with `force=True`")
    model = Mulch.load("demo")
    write_table([model.simulate()], edges, force)
    write_table([model.blocks()], blocks, force)
    counts = count(edges, DELTA, output=store, force=force)
    clusters = counts.profiles().cluster()
    clusters.export(table, force=force)
    report(clusters, page, force=force)
    return clusters
