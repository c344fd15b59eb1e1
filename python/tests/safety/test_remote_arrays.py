"""netCDF and HDF5 files are read by ranges, from a loopback server that counts."""

import re
import threading
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import h5py
import numpy as np
import pytest
import xarray as xr

import quadrat as q

pytestmark = pytest.mark.filterwarnings("ignore")


class Server(ThreadingHTTPServer):
    """Serves a folder as the bucket `data`, and keeps the length of each answer."""

    request_queue_size = 128

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.root = folder, f"http://127.0.0.1:{self.server_port}"
        self.sent: list[int] = []
        self.query: str | None = None
        self.answers_left = 10**9

    def handle_error(self, *_: Any) -> None:
        """Clients that were stopped hang up."""


def tag(path: Path) -> str:
    return f'"{path.stat().st_mtime_ns}"'


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        self.server.answers_left -= 1
        if self.server.query not in (None, url.query) or self.server.answers_left < 0:
            return self.send_error(403)
        if "list-type" in parse_qs(url.query):
            rows = (
                f"<Contents><Key>{path.name}</Key><Size>{path.stat().st_size}</Size><ETag>"
                f"{tag(path)}</ETag><LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
                for path in sorted(self.server.folder.iterdir())
            )
            return self.answer(
                200, f"<ListBucketResult>{''.join(rows)}</ListBucketResult>".encode()
            )
        path = self.server.folder / url.path.removeprefix("/data/")
        if not path.is_file():
            return self.send_error(404)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        with path.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        self.server.sent.append(len(body))
        span = f"bytes {first}-{first + len(body) - 1}/{path.stat().st_size}"
        return self.answer(206, body, ("Content-Range", span), ("ETag", tag(path)))

    def answer(self, status: int, body: bytes, *headers: tuple[str, str]) -> None:
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", str(len(body)))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with Server(tmp_path) as server:
        threading.Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
        yield server
        server.shutdown()


def write_cube(path: Path, year: int = 2020, form: Any = "NETCDF4", **storage: Any) -> Path:
    """About 6 MB."""
    values = np.random.default_rng(year).integers(0, 30_000, (24, 256, 512), "i2")
    days = np.datetime64(f"{year}-01-01", "ns") + np.arange(24) * np.timedelta64(1, "D")
    places = {"lat": np.arange(256) / 4, "lon": np.arange(512) / 4}
    data = xr.Dataset({"v": (("time", "lat", "lon"), values)}, {"time": days, **places})
    data.v.encoding.update(storage)
    data.to_netcdf(path, format=form, unlimited_dims=[] if "contiguous" in storage else ["time"])
    return path


def windows(data: q.Dataset, count: int = 4) -> list[tuple[Any, ...]]:
    (batch,) = q.Loader(q.RandomSampler(data, 16, count=count), count, attributes=True)
    return [
        (meta.time, meta.transform, meta.attributes, values.tolist())
        for meta, values in zip(batch["meta"], batch["x"], strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "storage"),
    [
        ("a.nc", {"form": "NETCDF3_64BIT"}),
        ("a.nc/v", {"contiguous": True}),
        ("a.nc/v", {"chunksizes": (1, 64, 64), "zlib": True, "complevel": 1}),
        ("a.h5/v", {"chunksizes": (1, 128, 256)}),
        ("a.h5", {"chunksizes": (1, 64, 64), "compression": "szip", "szip_coding": "ec"}),
    ],
)
def test_only_the_bytes_of_the_windows_are_fetched(
    server: Server, name: str, storage: dict[str, Any]
) -> None:
    path = write_cube(server.folder / name.split("/")[0], **storage)
    server.query = "token=1"
    remote = q.Remote(sign=lambda url: f"{url}?token=1")
    data = q.Dataset(x=q.Image(f"{server.root}/data/{name}"), remote=remote)
    assert windows(data) == windows(q.Dataset(x=q.Image(server.folder / name)))
    assert len(server.sent) < 50
    assert sum(server.sent) < path.stat().st_size / 8
    path.write_bytes(path.read_bytes())
    with pytest.raises(q.Error, match=r"/data/a\..*has changed"):
        windows(data, 40)


def test_a_bucket_is_searched_for_a_variable(server: Server, monkeypatch: Any) -> None:
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    for year in [2020, 2021]:
        write_cube(server.folder / f"{year}.nc", year, chunksizes=(1, 64, 64))
    xr.Dataset({"w": (("y", "x"), np.ones((2, 2)))}).to_netcdf(server.folder / "other.nc")
    remote = q.Remote(endpoint=server.root, region="us-east-1")
    data = q.Dataset(x=q.Image("s3://data/*.nc/v"), remote=remote)
    assert windows(data, 8) == windows(q.Dataset(x=q.Image(server.folder / "*.nc/v")), 8)


def test_a_request_that_fails_never_passes_for_missing_metadata(server: Server) -> None:
    write_cube(server.folder / "a.nc", chunksizes=(1, 64, 64))
    image = q.Image(f"{server.root}/data/a.nc/v")
    expected = windows(q.Dataset(x=image), 2)
    for answers in range(len(server.sent)):
        server.answers_left = answers
        try:
            assert windows(q.Dataset(x=image), 2) == expected
        except q.Error as error:
            assert "403" in str(error)


@pytest.mark.parametrize("options", [{}, {"libver": "v110"}, {"userblock_size": 512}])
def test_very_many_chunks_are_found(server: Server, options: dict[str, Any]) -> None:
    values = np.random.default_rng(0).integers(1, 255, (260, 520), "u1")
    values[:40] = 0
    with h5py.File(server.folder / "a.h5", "w", **options) as file:
        array = file.create_dataset("g/v", values.shape, "u1", chunks=(1, 2), maxshape=(260, None))
        array[40:] = values[40:]
    for root in [server.folder, f"{server.root}/data"]:
        data = q.Dataset(x=q.Image(f"{root}/a.h5/*/v"))
        for batch in q.Loader(q.RandomSampler(data, (2, 4), count=20)):
            _, y, x = batch["meta"][0].origin
            np.testing.assert_array_equal(batch["x"][0, 0], values[y : y + 2, x : x + 4])


def test_a_remote_file_does_not_draw_on_local_ones(server: Server) -> None:
    local = server.folder / "local.h5"
    with h5py.File(local, "w") as file:
        file["v"] = np.ones((4, 4), "u1")
    with h5py.File(server.folder / "a.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(str(local), "v")
        file.create_dataset("external", (4, 4), "u1", external=[(str(local), 0, 16)])
        layout = h5py.VirtualLayout((4, 4), "u1")
        layout[:] = h5py.VirtualSource(str(local), "v", (4, 4))
        file.create_virtual_dataset("virtual", layout)
    for name in ["linked", "external", "virtual"]:
        q.Dataset(x=q.Image(server.folder / "a.h5" / name))
        with pytest.raises(q.Error, match=r"leads nowhere|draws on other files"):
            q.Dataset(x=q.Image(f"{server.root}/data/a.h5/{name}"))
