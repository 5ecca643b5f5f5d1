"""Input in a real S3 server, or on a web server, reads as it does from a disk."""

import gzip
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import naive
import pytest
from support import cells, run
from test_formats import CSV, DATED, EDGES, EXPECTED, FILES, JSON, TABLE, as_dask, check, hive

import tmpp_scale as ts
from benchmarks import buckets
from tmpp_scale.edges.input import EdgeInput
from tmpp_scale.runtime.storage.locations import storage_at


def upload(folder, url):
    for path in folder.rglob("*"):
        if path.is_file():
            storage_at(url).put(str(path.relative_to(folder)), path.read_bytes())


@pytest.mark.parametrize("kind", ["CSV", "JSON lines", "zstd", "zip", "Excel", "Parquet", "Arrow"])
def test_formats(s3, kind):
    storage_at(s3).put("edges", FILES.get(kind, lambda: CSV)())
    check(lambda: f"{s3}/edges", scratch=f"{s3}/scratch")
    assert [*storage_at(s3).list()] == ["edges"]


def test_folders_globs_and_watch_lists(s3, tiny_pieces):
    parts = {"in/part-2.csv": TABLE[:40], "in/part-10.csv": TABLE[40:], "in-2/part-1.csv": TABLE}
    for name, part in parts.items():
        storage_at(s3).put(name, part.write_csv().encode())
    storage_at(s3).put("in/_SUCCESS", b"")
    storage_at(s3).put("watch.txt", b"3\n")
    ts.count(EDGES, 10, output=f"{s3}/in/earlier")
    for given in (f"{s3}/in", f"{s3}/in/", f"{s3}/i[n]/part-*.csv", f"{s3}/**/in/*.csv"):
        assert cells(ts.count(given, 10, ties="order")) == EXPECTED
    assert ts.count(EDGES, 10, nodes=f"{s3}/watch.txt").to_polars()["node"].to_list() == [3]
    with pytest.raises(OSError, match="none does not exist"):
        ts.count(f"{s3}/none", 10)
    with pytest.raises(ts.TmppError, match="holds no files"):
        ts.count(f"{s3}/*.parquet", 10)


def test_hive_delta_and_dask(s3, tmp_path):
    upload(hive(tmp_path / "hive", "parquet"), f"{s3}/hive")
    options = {"columns": "source,target,day", "since": "2024-02-29", "where": "kind <> 'wire'"}
    assert cells(ts.count(f"{s3}/hive", "1d", **options)) == cells(ts.count(DATED, "1d", **options))
    for _ in range(2):
        TABLE.write_delta(tmp_path / "delta", mode="overwrite")
    upload(tmp_path / "delta", f"{s3}/delta")
    assert cells(ts.count(f"{s3}/delta", 10)) == naive.counts(EDGES, 10)
    with pytest.raises(ts.TmppError, match="Delta Lake"):
        ts.count(f"{s3}/delta/*.parquet", 10)
    check(as_dask, scratch=f"{s3}/scratch")


@pytest.mark.parametrize("kind", ["Parquet", "zstd"])
def test_storage_options_reach_workers_and_stay_secret(
    s3, s3_server, client, tmp_path, monkeypatch, kind
):
    storage_at(s3).put("edges", FILES[kind]())
    options = {key.lower(): value for key, value in buckets.environment(s3_server.port).items()}
    del options["aws_ec2_metadata_disabled"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    with pytest.raises(PermissionError, match="denied") as refusal:
        ts.count(f"{s3}/edges", 10)
    assert "a-wrong-secret" not in str(refusal.value)
    counts = ts.count(
        f"{s3}/edges", 10, output=tmp_path / "out", storage_options=options, client=client
    )
    (node, column), count = max(cells(counts).items(), key=lambda cell: cell[1])
    assert len(ts.explain(counts, node, column, limit=None, storage_options=options)) == count
    assert buckets.SECRET not in (tmp_path / "out" / "zarr.json").read_text()


def test_an_object_that_changes_while_it_is_read(s3):
    storage_at(s3).put("edges.csv", CSV)
    source = EdgeInput(f"{s3}/edges.csv", {})
    storage_at(s3).put("edges.csv", CSV.replace(b"1", b"2"))
    with pytest.raises(ts.TmppError, match="changed while"), source.start_job(None, {}) as job:
        source.read(job)


class Signed(SimpleHTTPRequestHandler):
    def do_GET(self):
        if "private" in self.path and not self.path.endswith("?signature=s3cret"):
            return self.send_error(403)
        return super().do_GET()

    def log_message(self, *_):
        pass


def test_a_download_keeps_its_signature_to_itself(tmp_path):
    (tmp_path / "private.gz").write_bytes(gzip.compress(JSON))
    (tmp_path / "public.csv").write_bytes(CSV)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Signed, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, flags = f"http://127.0.0.1:{server.server_port}", ("--delta", 10, "--ties", "order")
        said = run("count", f"{url}/private.gz?signature=s3cret", *flags, "-o", tmp_path / "out")
        assert cells(ts.open(tmp_path / "out")) == EXPECTED
        assert "s3cret" not in said.stderr + (tmp_path / "out" / "zarr.json").read_text()
        for name, cause in (("private.gz?signature=s3cre", "denied"), ("none?s3cre", "not exist")):
            said = run("count", f"{url}/{name}", *flags, "-o", tmp_path / "no", fails=True)
            assert cause in said.stderr and "s3cre" not in said.stderr
        counts = ts.count(f"{url}/public.csv", 10)
        (node, column), count = max(cells(counts).items(), key=lambda cell: cell[1])
        assert len(ts.explain(counts, node, column, limit=None)) == count
        server.shutdown()
