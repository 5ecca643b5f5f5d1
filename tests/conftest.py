from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings

from benchmarks import buckets
from benchmarks.harness import local_cluster

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def client():
    from distributed import Client

    with (
        local_cluster(memory_limit="2GB") as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not buckets.find_weed():
        pytest.skip("needs SeaweedFS: put weed on the PATH, or set TMPP_WEED")
    with buckets.s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The URL of an empty prefix in a real bucket, which the environment gives access to."""
    for name, value in buckets.environment(s3_server.port).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("tmpp_scale.runtime.storage.lease._BEAT_SECONDS", 0.2)
    return f"s3://{buckets.BUCKET}/{uuid4().hex}"


@pytest.fixture
def tiny_pieces(monkeypatch):
    """Shrink every block and window, so that a few dozen edges cross many cuts."""
    sizes = {
        "counting.three_edge.kernel._SMALLEST_CORE": 7,
        "counting.three_edge.crowded._BLOCK": 16,
        "counting.three_edge.kernel.INDEX_STEP": 2,
        "counting.plan.INDEX_STEP": 2,
        "counting.by_snapshot._SMALL_WINDOW": 14,
        "counting.by_snapshot._STACKED_EDGES": 30,
        "counting.plan._EDGES_PER_TASK": 45,
        "edges.windows._CORE_PER_HALO": 0.1,
        "counting.three_edge.counter._CACHED_EDGES": 3,
        "counting.three_edge.counter._STEP": 1,
        "counting.three_edge.counter._CORE_PER_HALO": 0.1,
        "counting.sums.ROW_CHUNK": 3,
        "counting.sums._KEYS_PER_TASK": 8,
        "edges.index.INDEX_STEP": 2,
        "edges.index._EDGES_PER_TASK": 16,
        "edges.edge_list.INDEX_STEP": 2,
        "io.formats.frames._FEWEST_ROWS": 11,
        "edges.nodes._IDS_PER_TASK": 4,
        "edges.nodes._SAMPLE_STEP": 2,
        "edges.intake.time_order._FEWEST_EDGES": 9,
        "edges.intake.time_order._EDGES_PER_RUN": 1,
        "io.formats.text.file._BLOCK_BYTES": 100,
        "io.formats.text.fields._SMALLEST_STRETCH": 30,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"tmpp_scale.{name}", size)
