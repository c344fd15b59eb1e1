"""Time the training of a U-Net on ResNet-18 in bfloat16, from any loader."""

import importlib
import time
from itertools import repeat
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import resnet18

from commands import Figures
from loader_timing import KEPT_ALIVE, endless

# The masks count their six classes from 1.
BANDS, CLASSES = 4, 7
WARM_UP_STEPS = 10


def convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        net = resnet18()
        stem = nn.Sequential(nn.Conv2d(BANDS, 64, 7, 2, 3, bias=False), net.bn1, net.relu)
        first = nn.Sequential(net.maxpool, net.layer1)
        self.down = nn.ModuleList([stem, first, net.layer2, net.layer3, net.layer4])
        widths = [(512 + 256, 256), (256 + 128, 128), (128 + 64, 64), (64 + 64, 32), (32, 16)]
        self.up = nn.ModuleList(
            nn.Sequential(*convolution(inputs, outputs), *convolution(outputs, outputs))
            for inputs, outputs in widths
        )
        self.head = nn.Conv2d(16, CLASSES, 3, padding=1)

    def forward(self, values: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            skips.append(values := stage(values))
        skips.pop()
        for stage in self.up:
            values = nn.functional.interpolate(values, scale_factor=2)
            values = stage(torch.cat([values, skips.pop()], 1) if skips else values)
        scores: Tensor = self.head(values)
        return scores


def count_gpus() -> Figures:
    return {"gpus": torch.cuda.device_count()}


def time_training(
    loader: str, seconds: float, arguments: dict[str, Any], device: str, repeats: bool = False
) -> Figures:
    """With `repeats`, every step takes the first batch, which is already on the device."""
    batches: Any = endless(importlib.import_module(loader).open_loader(**arguments))
    KEPT_ALIVE.append(batches)
    # Workers are forked before CUDA starts.
    first = next(batches)
    if repeats:
        batches = repeat({name: first[name].to(device) for name in ("image", "mask")})
    torch.backends.cudnn.benchmark = True
    net = UNet().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(net.parameters(), fused=True)

    def step() -> Tensor:
        batch = next(batches)
        image, mask = (batch[name].to(device, non_blocking=True) for name in ("image", "mask"))
        with torch.autocast(device, torch.bfloat16):
            scores = net(image.float().contiguous(memory_format=torch.channels_last))
            loss = nn.functional.cross_entropy(scores, mask.long().squeeze(1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    for _ in range(WARM_UP_STEPS):
        step().item()
    started, steps = time.perf_counter(), 1
    while time.perf_counter() - started < seconds:
        step()
        steps += 1
    # This waits for the device.
    step().item()
    return {"patches_per_s": steps * len(first["image"]) / (time.perf_counter() - started)}
