"""Outputs replace nothing but their own kind, and leave nothing behind."""

import os
import shutil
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
    changes: list[dict[str, Any]] = [{"size": 16}, {"classes": True}]
    for settings in changes:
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


def test_a_model_is_known_by_what_it_does() -> None:
    torch = pytest.importorskip("torch")
    from quadrat.torch import predict

    def run(model: Any, **settings: Any) -> list[Path]:
        return predict(
            model, q.Dataset(image=q.Image("data")), "maps", size=32, progress=False, **settings
        )

    hooked = torch.nn.Identity()
    hooked.register_forward_hook(lambda _, inputs, outputs: outputs.sigmoid())
    for first, same, other in [
        (torch.nn.Identity(), torch.nn.Identity(), hooked),
        (lambda x: x, lambda x: x * 1.00001, lambda x: x * 1.02),
        (lambda x: x > 0.5, lambda x: ~(x <= 0.5), lambda x: x > 0.55),
    ]:
        made = run(first, force=True)
        with pytest.warns(q.QuadratWarning, match="finished already"):
            assert run(same) == made
        with pytest.raises(q.WriteError, match="another model"):
            run(other)
    for unknown in [torch.zeros_like, torch.rand_like]:
        run(unknown, force=True)
        with pytest.raises(q.WriteError, match="model_name"):
            run(unknown)
        run(unknown, force=True, model_name="mine")
        with pytest.warns(q.QuadratWarning, match="finished already"):
            run(unknown, model_name="mine")


def stitch(output: str, image: str = "data", **settings: Any) -> None:
    with q.Stitcher(
        q.GridSampler(q.Dataset(image=q.Image(image)), 16), output, **settings
    ) as stitcher:
        for batch in q.Loader(stitcher.sampler, 8) if stitcher.sampler else ():
            stitcher.add(batch, batch["image"])


def test_resume_needs_to_know_the_model() -> None:
    stitch("maps", resume=True)
    with pytest.raises(q.WriteError, match="model_name"):
        stitch("maps", resume=True)
    # Another rank may have been quicker.
    stitch("maps", resume=True, rank=1, world_size=2)


@pytest.mark.parametrize("name", ["map.tif", "map.nii", "map.nii.gz"])
def test_resume_refuses_a_truncated_map(name: str) -> None:
    shape = (40, 48) if name.endswith("tif") else (20, 40, 48)
    zarr.create_array("in.zarr", data=np.random.default_rng(0).integers(0, 999, shape, "i2"))
    for _ in range(2):
        stitch(name, "in.zarr", resume=True, model_name="a", write=q.WriteOptions(block=16))
    os.truncate(name, Path(name).stat().st_size - 20)
    with pytest.raises(q.Error, match="truncated"):
        stitch(name, "in.zarr", resume=True, model_name="a")


@pytest.mark.parametrize(
    "source",
    ["GTIFF_DIR:1:data/a.tif", "GTIFF_RAW:data/a.tif", "vrt://data/a.tif?bands=1", "inner.vrt"],
)
def test_every_name_that_leads_into_a_file_is_that_input(source: str) -> None:
    for name, text in [("inner.vrt", "/vsisubfile/0,data/a.tif"), ("a.vrt", source)]:
        inner = f"<SimpleSource><SourceFilename>{text}</SourceFilename></SimpleSource>"
        band = f'<VRTRasterBand band="1">{inner}</VRTRasterBand>'
        Path(name).write_text(f'<VRTDataset rasterXSize="64" rasterYSize="64">{band}</VRTDataset>')
    for path in ["a.vrt", "GTIFF_DIR:1:data/a.tif"]:
        with pytest.raises(q.ConfigError, match="input"):
            q.convert(path, "data/a.tif", force=True)
        with pytest.raises(q.ConfigError, match="input"):
            q.Stitcher(q.GridSampler(q.Dataset(image=q.Image(path)), 64), "data/a.tif", force=True)


@pytest.mark.parametrize("lost", [".", "output/0/c/0"])
def test_a_store_that_lost_chunks_on_its_way_is_not_written(lost: str) -> None:
    writer = q.Writer("out.zarr", (64, 64), "uint8", write=q.WriteOptions(block=32), threads=1)
    writer.write((0, 0), ONES[:, :32])
    (folder,) = partial_folders()
    while not all(
        p.exists() and p.stat().st_size for p in (folder / f"output/0/c/0/{x}" for x in "01")
    ):
        os.sched_yield()
    shutil.rmtree(folder / lost)
    writer.write((32, 0), ONES[:, 32:])
    with pytest.raises(q.WriteError, match="deleted"):
        writer.finish()
    assert names() == ["data"]


def test_outputs_stay_where_they_were_named() -> None:
    grid = q.GridSampler(q.Dataset(image=q.Image(Path("data").absolute())), 64)
    with q.Writer("own.tif", (8, 8), "uint8"), q.Stitcher(grid, "map.zarr") as stitcher:
        Path("below").mkdir()
        os.chdir("below")
        for batch in q.Loader(grid):
            stitcher.add(batch, batch["image"])
    assert not names()
    os.chdir("..")
    assert names() == ["below", "data", "map.zarr", "own.tif"]
