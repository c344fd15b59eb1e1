"""Trains a net to reconstruct MRI slices from undersampled multi-coil k-space.

    python examples/mri.py          # on synthetic scans, which needs `pip install h5py`
    python examples/mri.py SCANS    # on a folder of HDF5 files

Each file has the arrays `kspace` (slices, coils, y, x) and `reconstruction_rss` (slices, y, x), and
the attribute `max`. Files differ in slices, coils and width.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import quadrat as q
import quadrat.torch

AXES = (-2, -1)


def make_data(folder: Path) -> Path:
    """Eight scans of random ellipses."""
    import h5py

    rng = np.random.default_rng(0)
    for number in range(8):
        slices, coils, width = 6 + number % 3, 3 + number % 2, 48 + 4 * (number % 3)
        y, x = np.ogrid[-32:32, -width // 2 : width // 2]
        body = np.zeros((slices, 1, 64, width))
        for _ in range(8):
            top, left = rng.uniform(-12, 12, (2, slices, 1, 1, 1))
            tall, wide = rng.uniform(3, 12, (2, slices, 1, 1, 1))
            body += rng.random() * (np.hypot((y - top) / tall, (x - left) / wide) < 1)
        angle = 2 * np.pi * np.arange(coils)[:, None, None] / coils
        seen = body * np.exp((y * np.sin(angle) + x * np.cos(angle)) / 48 + 1j * angle)
        kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(seen, AXES), norm="ortho"), AXES)
        target = np.linalg.norm(seen, axis=1)[:, 8:56, width // 2 - 24 : width // 2 + 24]
        with h5py.File(folder / f"scan{number}.h5", "w") as file:
            file["kspace"] = kspace.astype(np.complex64)
            file["reconstruction_rss"] = target.astype(np.float32)
            file["mask"] = (np.arange(width) % 2 == 0).astype(np.float32)
            file.attrs["max"] = target.max()
            file.attrs["patient_id"] = f"patient{number // 2}"
    return folder


def undersample(sample: dict[str, Any], seed: int) -> dict[str, Any]:
    """Keeps the middle columns and a third of the rest, and makes an image of the target's size."""
    kspace, target, meta = sample["kspace"], sample["target"], sample["meta"]
    # A ragged batch pads each array at its end, so first cut it back to its true shape.
    kspace = kspace[tuple(map(slice, meta.shapes["kspace"]))]
    target = target[tuple(map(slice, meta.shapes["target"]))]
    width = kspace.shape[-1]
    kept = torch.from_numpy(np.random.default_rng(seed).random(width) < 1 / 3)
    kept |= (torch.arange(width) - width // 2).abs() <= 0.04 * width
    coils = torch.fft.ifft2(torch.fft.ifftshift(kspace * kept, AXES), norm="ortho")
    image = torch.fft.fftshift(coils, AXES).abs().norm(dim=0, keepdim=True)
    for axis in AXES:
        side = target.shape[axis]
        image = image.narrow(axis, (image.shape[axis] - side) // 2, side)
    return {"image": image / meta.attributes["max"], "target": target / meta.attributes["max"]}


def train(folder: Path, epochs: int) -> None:
    data = q.Dataset(
        kspace=q.Image(folder / "*.h5/kspace", axes="zcyx"),
        target=q.Image(folder / "*.h5/reconstruction_rss"),
    )
    split = q.split.files(data, {"train": 0.75, "val": 0.25})
    print(f"{split}\n")

    def slices(part: str) -> quadrat.torch.Loader:
        sampler = q.GridSampler(split[part], ("all", "all"), shuffle=part == "train")
        return quadrat.torch.Loader(sampler, 4, ragged=True, attributes=True, transform=undersample)

    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv2d(1, 16, 5, padding=2), nn.ReLU(), nn.Conv2d(16, 1, 5, padding=2, bias=False)
    )
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.003)
    training = slices("train")
    for _ in range(epochs):
        for batch in training:
            loss = nn.functional.l1_loss(batch["image"] + net(batch["image"]), batch["target"])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()

    before, after = [], []
    with torch.no_grad():
        for batch in slices("val"):
            errors = batch["image"] - batch["target"]
            before.append(errors.abs().mean(dim=AXES))
            after.append((errors + net(batch["image"])).abs().mean(dim=AXES))
    print(f"val error {torch.cat(after).mean():.4f} (with no net {torch.cat(before).mean():.4f})")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scans", nargs="?", type=Path)
    parser.add_argument("--epochs", type=int, default=15)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        train(args.scans or make_data(Path(folder)), args.epochs)


if __name__ == "__main__":
    main()
