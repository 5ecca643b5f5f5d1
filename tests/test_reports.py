import base64
import html
import io
import re
import shlex
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy.cluster import hierarchy
from support import TOY, run

import tmpp_scale as ts
from tmpp_scale.plots.style import render

ODD_NAMES = ["<script>alert(1)</script>", "$\\frac{a$", "-x'; echo \"", "東京\x07", "{{ 7 * 7 }}"]


def frame(edges):
    return pl.DataFrame(edges, ["source", "target", "time"], orient="row")


def pictures(page):
    """The texts in each picture, which must be well-formed."""
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    roots = [ElementTree.fromstring(base64.b64decode(text)) for text in found]
    return [[text.strip() for text in root.itertext()] for root in roots]


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def suggested_command(page):
    return shlex.split(html.unescape(re.search("<pre>(.*)</pre>", page)[1]))[1:]


def test_the_demo_ends_in_a_report_whose_command_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "5 clusters" in run("demo").stderr
    page = (tmp_path / "tmpp-demo/report.html").read_text(encoding="utf-8")
    assert page.count("Most typical members") == 5
    assert len(pictures(page)) == 5 + 4
    assert not re.search(r"<script|<link|https?://", page)
    assert len(run(*suggested_command(page)).stdout.splitlines()) > 1
    assert "--force" in run("demo", fails=True).stderr


def test_names_are_only_ever_text(tmp_path):
    rng = np.random.default_rng(0)
    edges = [(*rng.choice(ODD_NAMES, 2, replace=False), time) for time in range(200)]
    frame(edges).write_parquet(tmp_path / "edges.parquet")
    counts = ts.count(tmp_path / "edges.parquet", 10, output=tmp_path / "<b>&.zarr")
    page = ts.report(counts, tmp_path / "page.html", k=2).read_text(encoding="utf-8")
    assert "<script" not in page and "<b>" not in page
    assert all(name in html.unescape(page) for name in ODD_NAMES)
    assert {*ODD_NAMES[:3], "東京\\x07"} <= set(pictures(page)[1])


def test_a_payments_file_leads_to_an_odd_account_and_its_events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    usual = [(f"c{rng.integers(60)}", f"shop{rng.integers(30)}", 300 * at) for at in range(4000)]
    ring = [
        (f"-r{at}", f"-r{(at + 1) % 3}", 40_000 * lap + at) for lap in range(25) for at in range(3)
    ]
    payments = frame(usual + ring).select(
        booked=pl.from_epoch(pl.col("time") + 1_700_000_000), debtor="source", creditor="target"
    )
    payments.write_csv(tmp_path / "payments.csv")
    store, page = tmp_path / "counts.zarr", tmp_path / "report.html"
    run(
        "count",
        tmp_path / "payments.csv",
        "--columns",
        "debtor,creditor,booked",
        "--delta",
        "4h",
        "-o",
        store,
    )
    run("report", store, "-o", page)
    found = pl.read_csv(io.StringIO(run(*suggested_command(page.read_text("utf-8"))).stdout))
    assert len(found) == 25
    assert found.row(0)[1:4] == ("'-r0", "'-r1", "2023-11-14T22:13:20.000000")


@pytest.mark.parametrize(
    ("settings", "options", "said"),
    [
        ({"delta": 3, "undirected": True}, {}, "aab_1"),
        ({"delta": 3, "undirected": True}, {"positionless": True}, "positionless"),
        ({"delta": [3, 9], "every": 100}, {"k": 2, "method": "summary"}, "Instances by snapshot"),
        ({"delta": [3, 9]}, {"delta": 9, "positionless": True, "k": 1}, "delta = 9"),
        ({"delta": 3, "sample": 0.9}, {"k": 2}, "estimates"),
        ({"delta": 3, "nodes": [1, 2, 3, 14, 15]}, {"k": 2}, "watch list"),
    ],
    ids=str,
)
def test_every_kind_of_counts_gets_a_report(tmp_path, settings, options, said):
    counts = ts.count(ts.simulate("scenario2"), **settings)
    assert said in ts.report(counts, tmp_path / "page.html", **options).read_text("utf-8")


def test_a_report_keeps_the_choices_made_in_python(tmp_path):
    profiles = ts.count(ts.simulate("scenario2"), 3, every=500).profiles(positionless=True)
    page = ts.report(profiles, tmp_path / "profiles.html").read_text("utf-8")
    assert "20 positionless profiles" in page
    clusters = profiles.cluster(3, metric="hellinger")
    page = ts.report(clusters, tmp_path / "clusters.html").read_text("utf-8")
    assert "40 positionless profiles, one per node and snapshot, in 3 clusters" in page


def test_tiny_and_empty_counts(tmp_path):
    page = ts.report(ts.count(frame(TOY), 10), tmp_path / "page.html").read_text("utf-8")
    assert "Too few nodes" in page
    with pytest.raises(ts.TmppError, match="no motif instances"):
        ts.report(ts.count(frame(TOY), 1), tmp_path / "empty.html")
    with pytest.raises(ts.TmppError, match="force=True"):
        ts.report(ts.count(frame(TOY), 10), tmp_path / "page.html")
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


def test_heatmaps_put_each_count_in_its_cell():
    figure = ts.plots.profile(ts.count(frame(TOY), 10).profiles(), "C")
    filled = [
        np.argwhere(mesh.get_array().filled(0)).tolist() for mesh in figure.axes[0].collections
    ]
    assert filled == [[], [[2, 2]], [[3, 0], [3, 1]]]
    assert texts(figure).count("33%") == 3
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_key_has_every_motif_and_position():
    labels = texts(ts.plots.key())
    assert [label for label in labels if label.startswith("M")] == list(ts.MOTIFS)
    assert len(labels) == 36 + 3 * 36 + 104


def test_the_dendrogram_has_scipys_order_and_is_truncated_when_large():
    small = ts.count(ts.simulate("scenario1"), 5).profiles().cluster(2)
    order = hierarchy.dendrogram(small.linkage, no_plot=True)["ivl"]
    assert texts(ts.plots.dendrogram(small))[:20] == order
    large = ts.count(ts.simulate("demo"), 5).profiles().cluster(100)
    figure = ts.plots.dendrogram(large, branches=12)
    assert sum(int(name[1:-1]) if "(" in name else 1 for name in texts(figure)[:12]) == 300
    assert render(figure, "svg") == render(ts.plots.dendrogram(large, branches=12), "svg")
    assert "and 70 more" in repr(large) and "<table" in large._repr_html_()


@pytest.mark.parametrize("working_folder", ["/", "elsewhere"])
def test_no_page_names_a_folder(tmp_path, monkeypatch, working_folder):
    (tmp_path / "elsewhere").mkdir()
    (folder := tmp_path / "case-of-alice").mkdir()
    monkeypatch.chdir(tmp_path / working_folder)
    ts.simulate("scenario2").write_csv(edges := folder / "edges.csv")
    (watched := folder / "watched.txt").write_text("1\n2\n3\n14\n")
    counts = ts.count(edges, 3, every=300, nodes=watched, output=folder / "counts.zarr")
    roles = ts.regrole(counts, 2, output=folder / "roles.zarr")
    test = ts.significance(edges, 3, replicates=2, output=folder / "test.zarr")
    for result in (counts, roles, test):
        page = ts.report(result, folder / "page.html", force=True).read_text("utf-8")
        for text in (page, result._repr_html_()):
            assert "edges.csv" in text and "case-of-alice" not in text


def test_unusual_nodes_show_their_events_while_the_input_is_there(tmp_path):
    ring = [(90 + at, 90 + (at + 1) % 3, 40.0 * lap + at) for lap in range(20) for at in range(3)]
    edges = pl.concat([frame(ring), ts.simulate("scenario2")])
    edges.with_columns(id=pl.format("<t{}>", pl.int_range(pl.len()))).write_csv(
        path := tmp_path / "e.csv"
    )
    counts = ts.count(path, 3)

    def page(**options):
        return ts.report(counts, tmp_path / "page.html", force=True, **options).read_text("utf-8")

    kept = page(keep="id")
    assert "90 as M24_1" in kept and all(f"&lt;t{row}&gt;" in kept for row in range(3))
    edges[1:].write_csv(path)
    assert "no longer reads" in page()
    path.unlink()
    assert "as M24_1" not in page()
