"""Remote files on a loopback server, with a sign hook in Python."""

import json
import os
import re
import signal
import threading
import time
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import zarr

import quadrat as q
from support import PROGRAMS, coordinates, corners, python, read


class Server(ThreadingHTTPServer):
    """Serves a folder to requests that have the current token."""

    request_queue_size = 128

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.token = folder, 0
        self.is_awake, self.has_stalled = threading.Event(), threading.Event()
        self.is_awake.set()
        self.urls = [
            f"http://127.0.0.1:{self.server_port}/{path.name}" for path in sorted(folder.iterdir())
        ]

    def sign(self, url: str) -> str:
        return f"{url}?token={self.token}"

    def handle_error(self, *_: Any) -> None:
        """Clients that were stopped hang up."""


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        if not self.server.is_awake.is_set():
            self.server.has_stalled.set()
            self.server.is_awake.wait()
        name, _, query = self.path[1:].partition("?")
        if query != f"token={self.server.token}":
            return self.send_error(403)
        if not (self.server.folder / name).is_file():
            return self.send_error(404)
        whole = (self.server.folder / name).read_bytes()
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        body = whole[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(whole)}")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, *_: Any) -> None:
        pass


@pytest.fixture
def server(scenes: Path) -> Iterator[Server]:
    with Server(scenes / "image") as server:
        threading.Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
        yield server
        server.is_awake.set()
        server.shutdown()


def test_an_expired_signature_is_renewed(server: Server, data: q.Dataset, tmp_path: Path) -> None:
    remote = q.Remote(sign=server.sign)
    signed = q.Dataset(image=q.Image(server.urls), remote=remote)
    server.token += 1
    first, second = (q.Loader(q.RandomSampler(each, 16, count=40), 8) for each in (signed, data))
    assert corners(first) == corners(second)
    q.convert(server.urls[0], tmp_path / "copy.tif", remote=remote)
    assert np.array_equal(read(tmp_path / "copy.tif"), coordinates())


def test_a_failed_hook_is_reported(server: Server) -> None:
    def refuse(url: str) -> str:
        raise KeyError("no key for this bucket")

    with pytest.raises(q.ReadError, match=r"scene0.*KeyError.*no key for this bucket"):
        q.Dataset(image=q.Image(server.urls[0]), remote=q.Remote(sign=refuse))


def test_stac_items_become_a_layer(server: Server, tmp_path: Path) -> None:
    items = [
        {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": str(number),
            "geometry": None,
            "properties": {"datetime": f"202{number}-01-01T00:00:00Z", "eo:cloud_cover": number},
            "assets": {"data": {"href": url}},
        }
        for number, url in enumerate(server.urls)
    ]
    path = tmp_path / "items.json"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    stac = q.Stac(path, assets="data", where="eo:cloud_cover < 2")
    data = q.Dataset(image=q.Image(stac=stac), remote=q.Remote(sign=server.sign))
    batch = next(iter(q.Loader(q.GridSampler(data, 256), batch_size=4)))
    assert batch["meta"]["source"] == server.urls[:2]
    assert np.array_equal(batch["image"][0], coordinates())


def test_ctrl_c_stops_a_call_that_waits(server: Server) -> None:
    def interrupt() -> None:
        server.has_stalled.wait()
        os.kill(os.getpid(), signal.SIGINT)

    def open_data() -> q.Dataset:
        return q.Dataset(
            image=q.Image(server.urls), remote=q.Remote(sign=server.sign, timeout=3600)
        )

    data = open_data()
    loader = q.Loader(q.GridSampler(data, 64))
    for call in (open_data, data.stats, lambda: list(loader)):
        server.is_awake.clear()
        server.has_stalled.clear()
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt, daemon=True).start()
            call()
        server.is_awake.set()
        time.sleep(0.1)
    assert len(corners(loader)) == 64


def test_a_running_hook_holds_up_neither_a_drop_nor_the_exit(server: Server) -> None:
    ended = python("-Wignore", PROGRAMS / "slow_hook.py", *server.urls[:2])
    assert (ended.stdout, ended.stderr) == ("dropped\n", "")


def test_a_daemon_thread_that_the_exit_cuts_short_ends_in_silence(server: Server) -> None:
    ended = python(PROGRAMS / "after_hooks.py", server.urls[0])
    assert "Python is shutting down" in ended.stdout
    assert ended.stderr == ""


def test_a_store_that_has_gone_does_not_read_as_its_fill_value(
    server: Server, tmp_path: Path
) -> None:
    server.folder = tmp_path
    zarr.create_array(tmp_path / "a.zarr", shape=(8, 8), dtype="u1", fill_value=7)
    image = q.Image(f"http://127.0.0.1:{server.server_port}/a.zarr")
    grid = q.GridSampler(q.Dataset(image=image, remote=q.Remote(sign=server.sign)), 8)
    assert (q.Loader(grid).get(0, 0)["image"] == 7).all()
    (tmp_path / "a.zarr").rename(tmp_path / "moved.zarr")
    with pytest.raises(q.ReadError, match="has gone"):
        q.Loader(grid).get(0, 0)
