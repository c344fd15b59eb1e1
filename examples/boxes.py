"""From images and labelled objects to a layer of boxes: split, train, predict, score and draw.

    quadrat polygonize data/mask -o buildings.gpkg --ignore 0,1,2,3,4
    python examples/boxes.py data/image buildings.gpkg

It needs PyTorch, GeoPandas and Matplotlib.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

import quadrat as q
import quadrat.torch
from pictures import draw_layer

SIZE = 96
STRIDE = 4


class Detector(nn.Module):
    """Each cell says if it is near the middle of an object, and how far its four sides are."""

    def __init__(self, bands: int, width: int = 32) -> None:
        super().__init__()
        self.net = nn.Sequential()
        for inputs, stride, step in [(bands, 2, 1), (width, 2, 1), (width, 1, 2), (width, 1, 4)]:
            convolution = nn.Conv2d(inputs, width, 3, stride, padding=step, dilation=step)
            self.net.extend([convolution, nn.BatchNorm2d(width), nn.ReLU()])
        self.net.append(nn.Conv2d(width, 5, 3, padding=1))

    def cells(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The place of each cell, and in each sample its logit and its box."""
        outputs = self.net(images)
        y, x = torch.meshgrid(*map(torch.arange, outputs.shape[2:]), indexing="ij")
        places = STRIDE * (torch.stack([x, y], -1) + 0.5)
        sides = 2 * STRIDE * functional.softplus(outputs[:, 1:]).movedim(1, -1)
        boxes = torch.cat([places - sides[..., :2], places + sides[..., 2:]], -1)
        return places, outputs[:, 0], boxes

    def loss(self, images: Tensor, labels: list[Tensor]) -> Tensor:
        places, logits, boxes = self.cells(images)
        heat, wanted = torch.zeros_like(logits), torch.zeros_like(boxes)
        for sample, own in enumerate(labels):
            if len(own):
                middles, sides = (own[:, :2] + own[:, 2:]) / 2, own[:, 2:] - own[:, :2]
                distances = (places[:, :, None] - middles) / (sides / 4).clamp(min=STRIDE / 2)
                heat[sample], nearest = (-distances.square().sum(-1) / 2).exp().max(-1)
                wanted[sample] = own[nearest]
        errors = (boxes - wanted).abs().mean(-1) / STRIDE
        of_heat = functional.binary_cross_entropy_with_logits(logits, heat, reduction="sum")
        return (of_heat + (heat * (heat > 0.3) * errors).sum()) / (heat.sum() + 1)

    def forward(self, images: Tensor) -> list[dict[str, Tensor]]:
        """The boxes of each sample, as torchvision's detectors return them."""
        _, logits, boxes = self.cells(images)
        is_peak = (logits == functional.max_pool2d(logits, 5, 1, 2)) & (logits > -1)
        height, width = images.shape[2:]
        boxes = boxes.clamp(torch.zeros(4), torch.tensor([width, height] * 2))
        return [
            {"boxes": own[peaks], "scores": scores[peaks]}
            for own, scores, peaks in zip(boxes, logits.sigmoid(), is_peak, strict=True)
        ]


def train(detector: Detector, loader: quadrat.torch.Loader) -> None:
    optimizer = torch.optim.AdamW(detector.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=len(loader))
    for batch in loader:
        optimizer.zero_grad()
        detector.loss(batch["image"], batch["boxes"]).backward()
        optimizer.step()
        schedule.step()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", help="a file, a folder or a glob")
    parser.add_argument("objects", help="vectors, or a table of boxes")
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("-o", "--output", type=Path, default=Path("run"), help="a folder")
    args = parser.parse_args()

    data = q.Dataset(image=q.Image(args.images), boxes=q.Boxes(args.objects))
    split = q.split.grid_cells(data, {"train": 0.6, "test": 0.4}, cell_size="128px", seed=0)
    stats = split["train"].stats()
    print(split)

    torch.manual_seed(0)
    detector = Detector(len(stats.layers["image"].bands))
    windows = q.RandomSampler(split["train"], SIZE, count=8 * args.steps, seed=0)
    train(detector, quadrat.torch.Loader(windows, 8, normalize=stats, flips=True, turns=True))

    output = args.output / "boxes.gpkg"
    quadrat.torch.predict(
        detector, data, output, size=256, overlap=64, normalize=stats, boxes=True, force=True
    )
    print(q.evaluate(split["test"], output))

    draw_layer(data, output, args.output / "boxes.png")
    print(f"wrote {output} and {args.output / 'boxes.png'}")


if __name__ == "__main__":
    main()
