"""Servers on loopback that answer as a test tells them, and remember what they were asked."""

import json
import os
import re
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

import quadrat as q
from support import PATIENCE, coordinates, write_raster

SECRET = "DUMMYSECRET"
PIXELS = coordinates(256)
Answer = tuple[int, dict[str, str], bytes]


@dataclass
class Request:
    method: str
    host: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: Any


class Server(ThreadingHTTPServer):
    """As a proxy it stands in for hosts with names, and passes nothing on."""

    request_queue_size = 128

    def __init__(self, answer: Callable[[Request], Answer], keys: Path | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if keys:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(keys)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.answer = answer
        self.log: list[Request] = []
        self.url = f"{'https' if keys else 'http'}://127.0.0.1:{self.server_port}"

    def handle_error(self, *_: Any) -> None:
        """Clients that were stopped hang up."""


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = json.loads(self.rfile.read(int(headers.get("content-length", 0))) or "null")
        query = dict(parse_qsl(url.query))
        request = Request(self.command, headers["host"], url.path, query, headers, sent)
        self.server.log.append(request)
        status, headers, body = self.server.answer(request)
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass

    do_POST = do_GET  # noqa: N815


Serve = Callable[..., Server]


@pytest.fixture
def serve(monkeypatch: pytest.MonkeyPatch) -> Iterator[Serve]:
    """Starts servers. No key of the user's is left, and no request can leave loopback."""
    for name in list(os.environ):
        if re.match(r"AWS_|AZURE_|GOOGLE_|EARTHDATA_|PC_SDK_|.*_PROXY$", name.upper()):
            monkeypatch.delenv(name)
    with ExitStack() as stack:

        def start(
            answer: Callable[[Request], Answer], keys: Path | None = None, *, proxy: bool = False
        ) -> Server:
            server = stack.enter_context(Server(answer, keys))
            threading.Thread(target=partial(server.serve_forever, 0.005), daemon=True).start()
            stack.callback(server.shutdown)
            if proxy:
                for name in ("http_proxy", "https_proxy"):
                    monkeypatch.setenv(name, server.url)
            return server

        start(lambda _: status(403), proxy=True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield start


@pytest.fixture
def raster(tmp_path: Path) -> Callable[[Request], Answer]:
    """Answers with a range of one GeoTIFF, whatever the path, but has no sidecars."""
    whole = write_raster(tmp_path / "served" / "a.tif", PIXELS, compress=None).read_bytes()

    def answer(request: Request) -> Answer:
        if not request.path.endswith(".tif"):
            return status(404)
        first, last = map(int, re.findall(r"\d+", request.headers.get("range", "0-999999999")))
        body = whole[first : last + 1]
        sent = f"bytes {first}-{first + len(body) - 1}/{len(whole)}"
        return 206, {"Content-Range": sent, "ETag": '"1"'}, body

    return answer


def status(code: int, **headers: str) -> Answer:
    return code, {name.replace("_", "-"): value for name, value in headers.items()}, b""


def document(value: Any) -> Answer:
    return 200, {}, json.dumps(value).encode()


def item(day: int, href: str, **asset: Any) -> dict[str, Any]:
    return {
        "type": "Feature",
        "id": str(day),
        "collection": "c",
        "properties": {"datetime": f"2023-06-{day:02}T00:00:00Z"},
        "assets": {"data": {"href": href, **asset}},
    }


def listing(*keys: str) -> Answer:
    """S3's answer to a listing."""
    rest = "<Size>1</Size><LastModified>2020-01-01T00:00:00Z</LastModified>"
    entries = "".join(f"<Contents><Key>{key}</Key>{rest}</Contents>" for key in keys)
    return 200, {}, f"<ListBucketResult>{entries}</ListBucketResult>".encode()


def command(*arguments: object) -> tuple[int, str]:
    """The command's status, and all that it printed."""
    words = [sys.executable, "-m", "quadrat", *map(str, arguments)]
    ended = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    return ended.returncode, ended.stdout + ended.stderr


def opened(source: str | list[str] | q.Stac, **remote: Any) -> q.Dataset:
    image = q.Image(stac=source) if isinstance(source, q.Stac) else q.Image(source)
    return q.Dataset(image=image, remote=q.Remote(**remote))


def sources(data: q.Dataset) -> list[str]:
    """The file of each scene, all of whose pixels are read and must be right."""
    found = []
    for batch in q.Loader(q.GridSampler(data, 256), batch_size=1, threads=2):
        assert np.array_equal(batch["image"][0], PIXELS)
        found += batch["meta"]["source"]
    return found
