"""A Zarr array that changes while it is read, or between runs that share an index."""

import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from email.utils import formatdate
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import zarr

import quadrat as q

LAYOUTS: list[Any] = [{}, {"zarr_format": 2}, {"shards": (16, 16)}]
# A file's date comes from a clock that lags by up to a tick of the kernel's.
TICK = 0.02


def write(path: Path, value: int, **layout: Any) -> Any:
    values = np.full((32, 32), value, "u1")
    return zarr.create_array(path, data=values, chunks=(8, 8), overwrite=True, **layout)


def opened(path: Path | str) -> q.Loader:
    loader = q.Loader(q.GridSampler(q.Dataset(image=q.Image(path)), 8))
    assert (loader.get(0, 0)["image"] == 7).all()
    time.sleep(TICK)
    return loader


def swap(path: Path) -> None:
    shutil.rmtree(path)
    path.with_name("older.zarr").rename(path)


CHANGES: dict[str, Callable[[Path], object]] = {
    "made anew": lambda path: write(path, 9),
    "made empty": lambda path: write(path, 0),
    "written in place": lambda path: zarr.open_array(path).__setitem__(np.s_[24:], 9),
    "emptied in place": lambda path: zarr.open_array(path).__setitem__(np.s_[24:], 0),
    "swapped for an older one": swap,
    "deleted": shutil.rmtree,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_mid_run_is_an_error(tmp_path: Path, layout: Any, change: str) -> None:
    write(tmp_path / "older.zarr", 9, **layout)
    time.sleep(TICK)
    write(tmp_path / "a.zarr", 7, **layout)
    loader = opened(tmp_path / "a.zarr")
    CHANGES[change](tmp_path / "a.zarr")
    with pytest.raises(q.ReadError, match=r"a\.zarr.*has (changed|gone)"):
        loader.get(0, 15)


def test_a_chunk_that_keeps_an_old_date_or_leads_nowhere_is_an_error(tmp_path: Path) -> None:
    write(tmp_path / "older.zarr", 9)
    write(tmp_path / "a.zarr", 7)
    loader, last = opened(tmp_path / "a.zarr"), tmp_path / "a.zarr/c/3/3"
    shutil.copy2(tmp_path / "older.zarr/c/3/3", last)
    with pytest.raises(q.ReadError, match="has changed"):
        loader.get(0, 15)
    last.unlink()
    last.symlink_to("gone")
    with pytest.raises(q.ReadError, match=r"c/3/3: is a link"):
        opened(tmp_path / "a.zarr").get(0, 15)


def test_sparse_arrays_and_dates_in_the_future_are_no_change(tmp_path: Path) -> None:
    write(tmp_path / "a.zarr", 7)[16:] = 0
    for path in (tmp_path / "a.zarr").rglob("*"):
        os.utime(path, (4e9, 4e9))
    assert [batch["image"].max() for batch in opened(tmp_path / "a.zarr")] == [7] * 8 + [0] * 8


def test_a_shard_that_was_absent_is_read_afresh_by_the_next_dataset(tmp_path: Path) -> None:
    array, budget = write(tmp_path / "a.zarr", 0, shards=(16, 16)), q.Budget("64MiB")
    for value in (0, 5):
        array[:] = value
        grid = q.GridSampler(q.Dataset(image=q.Image(tmp_path / "a.zarr"), memory=budget), 8)
        assert q.Loader(grid).get(0, 0)["image"].max() == value


class Files(BaseHTTPRequestHandler):
    """Serves any local file, with its date."""

    def do_GET(self) -> None:
        path = Path(self.server.folder, self.path[1:])  # type: ignore[attr-defined]
        if not path.is_file():
            return self.send_error(404)
        whole, (first, last) = path.read_bytes(), re.findall(r"\d+", self.headers["Range"])
        body = whole[int(first) : int(last) + 1]
        self.send_response(206)
        self.send_header(
            "Content-Range", f"bytes {first}-{int(first) + len(body) - 1}/{len(whole)}"
        )
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.send_header("Last-Modified", formatdate(path.stat().st_mtime, usegmt=True))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, *_: Any) -> None:
        pass


@pytest.fixture
def url(tmp_path: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.folder = tmp_path  # type: ignore[attr-defined]
        threading.Thread(target=partial(server.serve_forever, 0.02), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("change", ["made anew", "made empty", "written in place", "deleted"])
def test_a_remote_change_in_mid_run_is_an_error(tmp_path: Path, url: str, change: str) -> None:
    write(tmp_path / "a.zarr", 7)[16:24] = 0
    loader = opened(f"{url}/a.zarr")
    assert loader.get(0, 8)["image"].max() == 0
    CHANGES[change](tmp_path / "a.zarr")
    # A server's dates are whole seconds.
    for path in tmp_path.rglob("*"):
        os.utime(path, (time.time() + 2,) * 2)
    with pytest.raises(q.ReadError, match=r"a\.zarr.*has (changed|gone)"):
        loader.get(0, 15)


@pytest.mark.parametrize("clock", [0, 3600])
def test_a_servers_dates_in_the_future_are_no_change(
    tmp_path: Path, url: str, clock: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    write(tmp_path / "a.zarr", 7)
    for path in tmp_path.rglob("*"):
        os.utime(path, (time.time() + 3600,) * 2)
    now = lambda _: formatdate(time.time() + clock, usegmt=True)  # noqa: E731
    monkeypatch.setattr(Files, "date_time_string", now)
    assert [batch["image"].max() for batch in opened(f"{url}/a.zarr")] == [7] * 16


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_saved_survey_does_not_outlive_new_labels(
    tmp_path: Path, url: str, is_remote: bool
) -> None:
    write(tmp_path / "a.zarr", 7)
    labels = write(tmp_path / "mask.zarr", 1)
    root = url if is_remote else tmp_path

    def classes() -> set[int]:
        layers: Any = {"image": q.Image(f"{root}/a.zarr"), "mask": q.Mask(f"{root}/mask.zarr")}
        data = q.Dataset(**layers, index=tmp_path / "index")
        loader = q.Loader(q.RandomSampler(data, 2, count=20, balance="mask"))
        return {int(batch["mask"].max()) for batch in loader}

    assert classes() == {1}
    time.sleep(TICK)
    labels[30, 30] = 2
    assert classes() == {1, 2}
