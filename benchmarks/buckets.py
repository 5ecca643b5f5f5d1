"""An S3 server on loopback, and a proxy before it that counts requests and injects faults."""

import http.client
import json
import os
import random
import shutil
import socket
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BUCKET, KEY, SECRET = "bucket", "dummy-key-id", "dummy-secret-value"
HOST = "127.0.0.1"


@dataclass(frozen=True)
class Server:
    port: int
    pid: int


def find_weed() -> str | None:
    """SeaweedFS's program, from $TMPP_WEED or the PATH."""
    return shutil.which(os.environ.get("TMPP_WEED", "weed"))


def environment(port: int) -> dict[str, str]:
    """Without keys, or with the metadata service on, a client would look beyond loopback."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def s3_server(folder: Path) -> Iterator[Server]:
    """Run SeaweedFS with one bucket, and its data in `folder`."""
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    keys = folder / "keys.json"
    keys.write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    flags = f"""-ip={HOST} -ip.bind={HOST} -master.telemetry=false -master.volumeSizeLimitMB=512
        -volume.max=60 -volume.preStopSeconds=0 -s3 -s3.port.iceberg=0""".split()
    flags += [f"-dir={folder}", f"-s3.config={keys}", *(f"-{n}={p}" for n, p in ports.items())]
    with (folder / "log.txt").open("w") as log:
        process = subprocess.Popen(
            [find_weed(), "server", *flags], stdout=log, stderr=log, cwd=folder
        )
    try:
        _make_bucket(ports["s3.port"], ports["filer.port"])
        yield Server(ports["s3.port"], process.pid)
    finally:
        process.kill()
        process.wait()


class Proxy(ThreadingHTTPServer):
    """Fails a `share` of the requests: throttled, in error, or dropped before or after the work."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, upstream: int, share: float = 0) -> None:
        super().__init__((HOST, 0), _Relay)
        self.upstream, self.share, self.random = upstream, share, random.Random(0)
        self.seen: Counter[str] = Counter()
        self.on_request: Callable[[str, str], None] = lambda method, path: None
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """Killed clients leave broken connections."""


class _Relay(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Proxy

    def relay(self) -> None:
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen[self.command] += 1
        proxy.on_request(self.command, self.path)
        failing = proxy.random.random() < proxy.share
        fault = proxy.random.choice([503, 500, "unsent", "unanswered"]) if failing else None
        proxy.seen["faults"] += failing
        status, headers, data = fault, [("Content-Length", "0")], b""
        if fault in (None, "unanswered"):
            upstream = http.client.HTTPConnection(HOST, proxy.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            status, headers, data = reply.status, dict(reply.getheaders()), reply.read()
            if headers.pop("Transfer-Encoding", None):
                headers["Content-Length"] = str(len(data))
            upstream.close()
        if isinstance(fault, str):
            self.close_connection = True
            return
        self.send_response_only(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


def _free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def _make_bucket(s3_port: int, filer_port: int) -> None:
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        with suppress(OSError):
            socket.create_connection((HOST, s3_port)).close()
            filer = http.client.HTTPConnection(HOST, filer_port)
            filer.request("POST", f"/buckets/{BUCKET}/")
            if filer.getresponse().status < 300:
                return
        time.sleep(0.2)
    raise TimeoutError("SeaweedFS did not start")
