"""Outputs replace nothing but their own kind, and leave nothing behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio
import zarr

import quadrat as q
from support import LEFT, PATIENCE, coordinates, read, write_boxes, write_raster

ONES = np.ones((1, 64, 64), np.uint8)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    write_raster(Path("data/a.tif"), ONES)


def partial_folders() -> list[Path]:
    return list(Path().glob(".quadrat-*.partial"))


def names() -> list[str]:
    return sorted(path.name for path in Path().iterdir())


def chips(data: q.Dataset, folder: str, force: bool = False) -> int:
    return q.Loader(q.GridSampler(data, 32)).write_chips(folder, force=force)


@pytest.mark.parametrize("name", ["out.tif", "out.zarr"])
@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("force", [False, True])
def test_the_slower_of_two_writers_fails(name: str, earlier: bool, force: bool) -> None:
    if earlier and force:
        q.convert("data/a.tif", name)
    elif earlier and name.endswith("zarr"):
        Path(name).mkdir()
    first, second = (q.Writer(name, (8, 8), "uint8", force=force) for _ in range(2))
    first.write((0, 0), np.full((8, 8), 7, np.uint8))
    first.finish()
    with pytest.raises(q.WriteError, match="already exists"):
        second.finish()
    kept: Any = read(name) if name.endswith("tif") else zarr.open_array(f"{name}/0")[...]
    assert (kept == 7).all()
    assert not partial_folders()


@pytest.mark.parametrize("added", ["labels", "mask", "1/labels", "data/notes.txt", "notes.txt"])
def test_force_keeps_a_store_that_holds_other_work(added: str) -> None:
    write = q.WriteOptions(block=16, overviews=2)
    for _ in range(2):
        q.convert("data/a.tif", "out.zarr", write=write, force=True)
    if added.endswith("txt"):
        Path("out.zarr", added).write_text("mine")
    else:
        zarr.create_array(f"out.zarr/{added}", data=ONES[0])
    with pytest.raises(q.WriteError, match=added):
        q.convert("data/a.tif", "out.zarr", force=True)
    assert Path("out.zarr", added).exists()


def test_force_keeps_a_foreign_store_a_zipped_one_and_outputs_among_chips() -> None:
    zarr.open_group("theirs.zarr").create_array("data", data=ONES[0])
    Path("zipped.zarr").write_text("PK")
    for name in ["theirs.zarr", "zipped.zarr"]:
        with pytest.raises(q.WriteError, match="not replaced"):
            q.convert("data/a.tif", name, force=True)
    data = q.Dataset(image=q.Image("data"))
    chips(data, "chips")
    chips(data, "chips", force=True)
    write_raster(Path("chips/predicted/000000.tif"), ONES)
    with pytest.raises(q.WriteError, match="predicted"):
        chips(data, "chips", force=True)


@pytest.mark.parametrize(
    ("paths", "filter", "output", "is_refused"),
    [
        ("data", None, "data/new/map.tif", True),
        ("data", None, "link/map.zarr", True),
        ("data", None, "data/.maps/map.tif", False),
        ("data", "^a", "data/map.tif", False),
        ("data/*.tif", None, "data/map.tif", True),
        ("data/*.tif", None, "data/maps/map.tif", False),
        ("data/a*", None, "data/map.tif", False),
        ("**/a*.tif", None, "maps/deep/all.tif", True),
        ("d*", None, "done/map.tif", True),
        ("data/a.tif", None, "data/map.tif", False),
    ],
)
def test_an_output_is_refused_just_where_a_later_run_would_read_it(
    paths: str, filter: str | None, output: str, is_refused: bool
) -> None:
    def files() -> int:
        data = q.Dataset(image=q.Image(paths, filter=filter), overlap="separate")
        return len(q.GridSampler(data, 64))

    Path("link").symlink_to("data")
    grid = q.GridSampler(q.Dataset(image=q.Image(paths, filter=filter)), 64)
    if is_refused:
        with pytest.raises(q.ConfigError, match="later runs"):
            q.Stitcher(grid, output)
    else:
        q.Stitcher(grid, output)
    q.convert("data/a.tif", output)
    assert files() == 1 + is_refused


def test_chips_splits_and_copies_keep_out_of_inputs() -> None:
    Path("labels").mkdir()
    write_boxes(Path("labels/a.geojson"), [((0, 0, 60, 60), {})])
    data = q.Dataset(image=q.Image("data"), mask=q.Mask("labels"))
    with pytest.raises(q.ConfigError, match="input"):
        chips(data, "data/chips")
    split = q.split.grid_cells(data, {"train": 0.5, "val": 0.5}, cell_size="16px", size=8)
    split.save("data/split.geojson")
    for path in ["labels/split.geojson", "data/a.tif"]:
        with pytest.raises(q.ConfigError, match="input"):
            split.save(path, force=True)
    source = '<SourceFilename relativeToVRT="1">data/a.tif</SourceFilename>'
    band = f'<VRTRasterBand band="1"><SimpleSource>{source}</SimpleSource></VRTRasterBand>'
    Path("a.vrt").write_text(f'<VRTDataset rasterXSize="64" rasterYSize="64">{band}</VRTDataset>')
    with pytest.raises(q.ConfigError, match="input"):
        q.convert("a.vrt", "data/a.tif", force=True)
    with pytest.raises(q.ConfigError, match="URL"):
        q.convert("a.vrt", "s3://bucket/a.tif")
    q.convert("data/a.tif", "a.zarr")
    with pytest.raises(q.ConfigError, match="input"):
        q.convert("a.zarr/data", "a.zarr/copy.zarr")


def test_old_sidecars_do_not_attach_to_a_new_file_and_those_of_others_stay() -> None:
    stale = "<PAMDataset><GeoTransform>1,1,0,1,0,-1</GeoTransform></PAMDataset>"
    Path("map.tif.aux.xml").write_text(stale)
    write_raster(Path("map.tif.ovr"), ONES[:, ::2, ::2] * 9)
    for name in ["map.tfw", "map.wld", "map.png", "map.tab"]:
        Path(name).write_text("1\n0\n0\n-1\n5\n5\n")
    q.convert("data/a.tif", "map.tif")
    with rasterio.open("map.tif") as file:
        assert (file.transform.c, file.files) == (LEFT, ["map.tif"])
    assert names() == ["data", "map.png", "map.tab", "map.tif", "map.wld"]
    with pytest.raises(q.WriteError, match=r"map\.wld"):
        q.Writer("map.tif", (8, 8), "uint8", force=True)


WRITER = """
import sys, quadrat as q
with q.Writer(sys.argv[1], (8, 8), "uint8"):
    print(flush=True)
    sys.stdin.read()
"""


def start_writer(name: str) -> "subprocess.Popen[bytes]":
    def heed_hangups() -> None:
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    run = subprocess.Popen([sys.executable, "-c", WRITER, name], preexec_fn=heed_hangups, **pipes)
    assert run.stdout is not None
    run.stdout.readline()
    return run


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_still_ends_python_but_leaves_nothing(number: int) -> None:
    with start_writer("out.tif") as run:
        assert partial_folders()
        run.send_signal(number)
        assert run.wait(PATIENCE) == -number
    assert names() == ["data"]


@pytest.mark.parametrize("nohup", [False, True])
def test_a_hangup_stops_the_command_in_good_order_unless_it_is_ignored(nohup: bool) -> None:
    def set_hangups() -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN if nohup else signal.SIG_DFL)

    count = 300 if nohup else 10**7
    command = f"-m quadrat sample --image data --size 8 --count {count} -o chips".split()
    with subprocess.Popen([sys.executable, *command], preexec_fn=set_hangups) as run:
        while not partial_folders() and run.poll() is None:
            os.sched_yield()
        for _ in range(2):
            run.send_signal(signal.SIGHUP)
        assert run.wait(PATIENCE) == (0 if nohup else 130)
    assert names() == ["chips"] * nohup + ["data"]


def test_a_later_run_removes_the_folder_of_a_dead_one_only() -> None:
    with start_writer("live.tif") as live, start_writer("dead.tif") as dead:
        dead.kill()
        dead.wait()
        assert len(partial_folders()) == 2
        q.convert("data/a.tif", "later.tif")
        assert len(partial_folders()) == 1
        live.communicate()
    assert names() == ["data", "later.tif", "live.tif"]


def test_a_resumed_prediction_keeps_only_its_own_maps() -> None:
    torch = pytest.importorskip("torch")
    from quadrat.torch import predict

    def model(seed: int, last: Any = torch.nn.ReLU) -> Any:
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Conv2d(2, 1, 1), last())

    def times(gain: float) -> Any:
        return lambda images: images * gain

    def run(net: Any, output: str = "maps", **settings: Any) -> list[Path]:
        settings = {"size": 32, "progress": False, **settings}
        return predict(net, q.Dataset(image=q.Image("scenes")), output, **settings)

    write_raster(Path("scenes/a.tif"), coordinates(32))
    (first,) = run(model(0))
    run(times(1), "scaled")
    made = first.stat().st_mtime_ns
    write_raster(Path("scenes/b.tif"), coordinates(32), 100)
    for other in [model(1), model(0, torch.nn.Tanh)]:
        with pytest.raises(q.WriteError, match="another model"):
            run(other)
    with pytest.raises(q.WriteError, match="another model"):
        run(times(2), "scaled")
    with pytest.raises(q.WriteError, match="another model"):
        run(model(0), normalize={"image": (1, 2)})
    for settings in [{"size": 16}, {"classes": True}]:
        with pytest.raises(q.WriteError, match="other settings"):
            run(model(0), **settings)
    assert len(run(model(0))) == len(run(times(1), "scaled")) == 2
    assert first.stat().st_mtime_ns == made
    write_raster(Path("scenes/b.tif"), coordinates(32) + 1, 100)
    with pytest.raises(q.WriteError, match=r"b\.tif.*other data"):
        run(model(0))
    write_raster(first, ONES)
    with pytest.raises(q.WriteError, match="does not say"):
        run(model(0))
