"""Trains a small net to find the pixels whose mask is not 0, then maps the whole scene.

    python examples/train.py data/image data/mask
    torchrun --nproc-per-node 2 examples/train.py data/image data/mask

Ctrl-C saves a checkpoint after the step under way. The same command then goes on from the next
sample, with any number of ranks.
"""

import argparse
import os
import signal
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import nn

import quadrat as q
import quadrat.torch

SIZE = 64
LEARNING_RATE = 0.01
IGNORE = -1  # What masks hold where they or the image have no data.


def make_net(bands: int, width: int = 24, patch: int = 4) -> nn.Module:
    """Dilated convolutions between a layer that reads each patch and one that paints it."""
    net = nn.Sequential(nn.Conv2d(bands, width, patch, stride=patch), nn.ReLU())
    for dilation in (1, 2, 4):
        net.extend([nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation), nn.ReLU()])
    net.extend([nn.Conv2d(width, patch * patch, 1), nn.PixelShuffle(patch)])
    for layer in net:
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_uniform_(layer.weight)
    return net


def loss_of(logits: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Cross-entropy plus Dice, which keeps a rare class from being ignored."""
    truth, known = (mask > 0).float(), (mask != IGNORE).float()
    chance = logits.sigmoid() * known
    dice = (2 * (chance * truth).sum() + 1) / ((chance + truth).sum() + 1)
    return nn.functional.binary_cross_entropy_with_logits(logits, truth, known) + 1 - dice


def summed(values: torch.Tensor) -> torch.Tensor:
    """The sum over all ranks."""
    if dist.is_initialized():
        dist.all_reduce(values)
    return values


@torch.no_grad()
def score(net: nn.Module, loader: quadrat.torch.Loader) -> str:
    """The net's IoU, and that of answering yes everywhere. Answering no scores 0."""
    pixels = torch.zeros(4, dtype=torch.int64, device=loader.device)
    for batch in loader:
        # `counted` marks each pixel just once, where windows overlap and where ranks are padded.
        counted = batch["counted"] & (batch["mask"] != IGNORE)
        outcomes = 2 * (batch["mask"] > 0) + (net(batch["image"])[:, 0] > 0)
        pixels += outcomes[counted].bincount(minlength=4)
    _, mistaken, missed, found = summed(pixels)
    iou, constant = found / (found + missed + mistaken), (found + missed) / pixels.sum()
    return f"val IoU {iou:.3f} (best constant {constant:.3f})"


def draw(args: argparse.Namespace, stats: q.Stats, path: Path) -> None:
    """The scene, up to 1,024 pixels a side: found in green, missed in blue, mistaken in red."""
    data = q.Dataset(
        image=q.Image(args.images), mask=q.Mask(args.masks), map=q.Mask(args.output / "maps")
    )
    loader = q.Loader(q.GridSampler(data, 1024, pad=True), normalize=stats, ignore=0, valid=True)
    scene = loader.get(0, 0)
    grey = (110 + 45 * scene["image"].mean(axis=0)).clip(0, 255)[..., None]
    outcomes, valid = 2 * (scene["mask"] > 0) + scene["map"], scene["image_valid"]
    colours = np.array([(0, 0, 0), (255, 60, 40), (40, 120, 255), (60, 220, 60)])
    pixels = np.where(outcomes[..., None] > 0, 0.4 * grey + 0.6 * colours[outcomes], grey)
    path.write_bytes(png(pixels[valid.any(axis=1)][:, valid.any(axis=0)].astype(np.uint8)))


def png(rgb: NDArray[np.uint8]) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">4sIIB4B", b"IHDR", rgb.shape[1], rgb.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rgb))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND")


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """An event that Ctrl-C or a scheduler's SIGTERM sets, in place of ending the process."""
    stop = threading.Event()
    handlers = {n: signal.signal(n, lambda *_: stop.set()) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def train(args: argparse.Namespace, device: torch.device) -> None:
    rank = dist.get_rank() if dist.is_initialized() else 0

    def say(text: str) -> None:
        if rank == 0:
            print(text, flush=True)

    # Every rank works out the same split from the same seed.
    data = q.Dataset(image=q.Image(args.images), mask=q.Mask(args.masks))
    split = q.split.grid_cells(data, {"train": 0.75, "val": 0.25}, size=SIZE, seed=0)
    say(f"{split}\n")
    stats = split["train"].stats()
    windows = q.RandomSampler(split["train"], SIZE, count=args.samples, seed=0)
    training = quadrat.torch.Loader(
        windows, args.batch_size, device=device, normalize=stats, ignore=IGNORE, flips=True
    )
    grid = q.GridSampler(split["val"], SIZE)
    validation = quadrat.torch.Loader(
        grid, args.batch_size, device=device, normalize=stats, ignore=IGNORE, counted=True
    )

    torch.manual_seed(0)
    net = make_net(len(stats.layers["image"].bands)).to(device)
    optimizer = torch.optim.AdamW(net.parameters())
    checkpoint = args.output / "checkpoint.pt"
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        net.load_state_dict(saved["net"])
        optimizer.load_state_dict(saved["optimizer"])
        training.load_state_dict(saved["loader"])
        say(f"resuming from {checkpoint}")
    model = nn.parallel.DistributedDataParallel(net) if dist.is_initialized() else net

    def save() -> None:
        if rank == 0:
            args.output.mkdir(parents=True, exist_ok=True)
            state = {"net": net.state_dict(), "optimizer": optimizer.state_dict()}
            draft = checkpoint.with_suffix(".tmp")
            torch.save(state | {"loader": training.state_dict()}, draft)
            draft.replace(checkpoint)

    steps = 0
    with stop_on_signals() as stop:
        for epoch in range(training.epoch, args.epochs):
            for batch in training:
                # The schedule follows the samples, so it needs no state and suits any world size.
                progress = (epoch + (batch["meta"][0].index - rank) / args.samples) / args.epochs
                optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - progress)
                optimizer.zero_grad()
                torch.autograd.backward(loss_of(model(batch["image"])[:, 0], batch["mask"]))
                optimizer.step()
                steps += 1
                # All ranks must stop at the same step.
                wants_to_stop = stop.is_set() or steps == args.stop_after
                if summed(torch.tensor(int(wants_to_stop), device=device)):
                    save()
                    say(f"stopped in epoch {epoch + 1}; run it again to go on")
                    return
            save()
            say(f"epoch {epoch + 1}: {score(net, validation)}")

    maps = args.output / "maps"
    chances = nn.Sequential(net, nn.Sigmoid())
    quadrat.torch.predict(
        chances, data, maps, size=256, overlap=64, normalize=stats, classes=True, force=True
    )
    if dist.is_initialized():
        dist.barrier()
    if rank == 0:
        draw(args, stats, args.output / "map.png")
        say(f"wrote {maps} and {args.output / 'map.png'}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", help="a file, a folder or a glob")
    parser.add_argument("masks", help="the same, of rasters or vectors")
    parser.add_argument("-o", "--output", type=Path, default=Path("run"), help="a folder")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--samples", type=int, default=2400, help="in an epoch, over all ranks")
    parser.add_argument("--batch-size", type=int, default=8, help="for each rank")
    parser.add_argument("--stop-after", type=int, metavar="STEPS", help="as if by Ctrl-C")
    args = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        train(args, device)
    except q.Error as error:
        raise SystemExit(f"error: {error}") from None
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


if __name__ == "__main__":
    main()
