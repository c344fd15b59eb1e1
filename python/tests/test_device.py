"""The way to a device. It is taken to the CPU too, and to a GPU where there is one."""

import json
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import rasterio
import torch
import zarr

import quadrat as q
import quadrat.torch
from quadrat.torch._device import Device
from support import open_scenes, read, write_boxes, write_raster, write_scenes

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


class Recording(Device):
    """A device that is the CPU, and notes what is asked of it."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.registered, self.ever, self.copies = {}, [], []

    def _register(self, allocation):
        self.registered[allocation.address] = allocation.size
        self.ever.append(allocation.address)
        return True

    def _unregister(self, allocation):
        del self.registered[allocation.address]

    def _copy(self, tensor):
        offsets = ((tensor.data_ptr() - at, size) for at, size in self.registered.items())
        is_pinned = any(0 <= offset <= size - tensor.nbytes for offset, size in offsets)
        self.copies.append((tensor.dtype, is_pinned, threading.current_thread()))
        self._begun.append((torch.empty_like(tensor), tensor, tensor.clone()))
        return self._begun[-1][0].copy_(tensor)

    @contextmanager
    def _copying(self):
        self._begun = []
        yield
        for _, source, before in self._begun:
            assert source.numpy().tobytes() == before.numpy().tobytes()
        self._begun = []


class ThroughDevice(quadrat.torch.Loader):
    def _has_device(self):
        return True

    def _device(self):
        casts = {} if self.transform else json.loads(self._core.casts_left())
        self.last = Recording(self.device, casts, self._built.get("valid", False))
        return self.last


def loader_on(device, *arguments, **options):
    kind = ThroughDevice if device == "cpu" else quadrat.torch.Loader
    return kind(*arguments, device=device, **options)


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("packed"), np.random.default_rng(0)
    image = random.integers(1, 60_000, (3, 96, 96), dtype=np.uint16)
    image[:, 20:50, 30:60] = 0
    with rasterio.open(write_raster(folder / "image.tif", image, nodata=0), "r+") as file:
        file.scales, file.offsets = (1e-4, 2e-4, 1), (-0.1, 0, 3)
    heights = np.where(image[:1] % 7, image[:1] / 9, np.nan).astype("f4")
    mask = random.integers(0, 5, (1, 96, 96), dtype=np.uint8)
    return q.Dataset(
        image=q.Image(folder / "image.tif"),
        heights=q.Image(write_raster(folder / "heights.tif", heights)),
        mask=q.Mask(write_raster(folder / "mask.tif", mask, nodata=4)),
        boxes=q.Boxes(write_boxes(folder / "boxes.geojson", [((10, 10, 70, 60), {})])),
    )


def assert_same(ours, theirs, device):
    for batch, expected in zip(list(ours), theirs, strict=True):
        assert batch.pop("meta") == expected.pop("meta")
        torch.testing.assert_close(
            batch, expected, rtol=0, atol=0, equal_nan=True, check_device=False
        )
        assert batch["image"].device.type == device


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("sampling", [{}, {"rotate": 90, "views": 2}])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cast": True},
        {"cast": True, "valid": True, "flips": True, "turns": True},
        {"normalize": {"image": ([1, 2, 3], [0.3, 0.7, 900])}, "ignore": 255},
        {"cast": True, "remap": {"mask": {1: 70_000}}},
        {"cast": True, "intensity": q.Intensity(gain=0.1, noise=0.1)},
        {"cast": True, "transform": lambda sample, seed: sample | {"seed": torch.tensor(seed)}},
    ],
)
def test_batches_are_those_of_the_cpu(packed, device, sampling, options):
    sampler = q.RandomSampler(packed, 32, count=22, **sampling)
    theirs = quadrat.torch.Loader(sampler, 4, **options)
    assert_same(loader_on(device, sampler, 4, **options), theirs, device)


@pytest.mark.parametrize("device", DEVICES)
def test_volumes_and_files_with_unlike_scales(tmp_path, device):
    values = np.random.default_rng(1).integers(0, 999, (2, 12, 40, 40), dtype=np.int16)
    zarr.create_array(tmp_path / "a.zarr", data=values, dimension_names=list("czyx"))
    for number in range(2):
        path = write_raster(tmp_path / f"flat/{number}.tif", values[:, 0], 50 * number)
        with rasterio.open(path, "r+") as file:
            file.scales = (1 + number, 0.5)
    for path, size in [("a.zarr", (4, 8, 8)), ("flat", 8)]:
        sampler = q.RandomSampler(q.Dataset(image=q.Image(tmp_path / path)), size, count=16)
        options = {"normalize": {"image": ([5, 6], [7, 8])}}
        theirs = quadrat.torch.Loader(sampler, 4, **options)
        assert_same(loader_on(device, sampler, 4, **options), theirs, device)


def test_stored_types_cross_from_reused_buffers_on_another_thread(data):
    loader = ThroughDevice(q.RandomSampler(data, 200, count=800), 8, cast=True, threads=2)
    for batch in loader:
        assert (batch["image"].dtype, batch["mask"].dtype) == (torch.float32, torch.int64)
    types, pinned, threads = zip(*loader.last.copies, strict=True)
    assert torch.uint16 in types and not {torch.float32, torch.int64} & set(types)
    assert all(pinned) and threading.current_thread() not in threads
    assert len(loader.last.ever) < len(types) / 5
    assert not loader.last.registered


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scene"), 1, side=96)


def predicted(model, scene, path, **options):
    quadrat.torch.predict(model, open_scenes(scene), path, size=32, batch_size=2, **options)
    return read(path)


@pytest.mark.parametrize("device", DEVICES)
def test_flips_average_the_mirror_images(scene, tmp_path, device):
    def model(images):
        return (
            images + torch.arange(32.0, device=device) + torch.arange(32.0, device=device)[:, None]
        )

    found = predicted(model, scene, tmp_path / "map.tif", flips=True, device=device)
    assert (found == np.indices((96, 96)) + 31).all()


@pytest.mark.parametrize("device", DEVICES)
def test_autocast(scene, tmp_path, device):
    net = torch.nn.Conv2d(2, 1, 1, bias=False, device=device)
    torch.nn.init.constant_(net.weight, 3)
    found = predicted(net, scene, tmp_path / "map.tif", autocast=torch.bfloat16)
    exact = 3.0 * torch.from_numpy(np.indices((96, 96)).sum(axis=0))
    assert (found[0] == exact.bfloat16().float().numpy()).all() and (
        found[0] != exact.numpy()
    ).any()


@pytest.mark.parametrize("device", DEVICES)
def test_a_model_may_write_each_output_over_the_last(scene, tmp_path, device):
    own = torch.empty(2, 2, 32, 32, device=device)

    def model(images):
        own.fill_(-1)
        return own[: len(images)].copy_(images)

    found = predicted(model, scene, tmp_path / "map.tif", device=device)
    assert (found == np.indices((96, 96))).all()


def test_the_next_forward_pass_overlaps_the_stitching(scene, tmp_path, monkeypatch):
    calls, second, add = [], threading.Event(), q.Stitcher.add

    def model(images):
        calls.append(len(images))
        if len(calls) == 2:
            second.set()
        return images

    def waiting(*arguments):
        assert second.wait(60)
        add(*arguments)

    monkeypatch.setattr(q.Stitcher, "add", waiting)
    assert (predicted(model, scene, tmp_path / "map.tif") == np.indices((96, 96))).all()


def test_a_buffer_that_the_loader_has_given_up_is_unpinned(data):
    loader = q.Loader(q.RandomSampler(data, 200, count=800), 8, threads=1)
    device, batches = Recording(torch.device("cpu"), {}, False), loader._core.iter(True)
    for _ in range(10):
        # Of these, it keeps the buffers of only one.
        for batch in [batches.next() for _ in range(5)]:
            device.pin(batch)
    assert len(device.ever) > 60 and len(device.registered) < 24
