"""From images and labels to building footprints: split, train, predict, score and draw.

    python examples/footprints.py data/image data/mask --building 5

It needs PyTorch, GeoPandas and Matplotlib.
"""

import argparse
from pathlib import Path

import torch
from torch import nn

import quadrat as q
import quadrat.torch
from pictures import draw_layer

SIZE = 64
NO_LABEL = -100


def make_net(bands: int, width: int = 16) -> nn.Module:
    net = nn.Sequential()
    for inputs, dilation in [(bands, 1), (width, 2), (width, 4), (width, 8), (width, 1)]:
        convolution = nn.Conv2d(inputs, width, 3, padding=dilation, dilation=dilation)
        net.extend([convolution, nn.BatchNorm2d(width), nn.ReLU()])
    return net.append(nn.Conv2d(width, 2, 1))


def train(net: nn.Module, loader: quadrat.torch.Loader) -> None:
    optimizer = torch.optim.AdamW(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=len(loader))
    loss = nn.CrossEntropyLoss(ignore_index=NO_LABEL)
    for batch in loader:
        optimizer.zero_grad()
        loss(net(batch["image"]), batch["mask"]).backward()
        optimizer.step()
        schedule.step()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", help="a file, a folder or a glob")
    parser.add_argument("masks", help="the same, of rasters or vectors")
    parser.add_argument("--building", type=int, default=1, help="the class of buildings")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("-o", "--output", type=Path, default=Path("run"), help="a folder")
    args = parser.parse_args()

    data = q.Dataset(image=q.Image(args.images), mask=q.Mask(args.masks))
    split = q.split.grid_cells(data, {"train": 0.6, "test": 0.4}, cell_size="128px", seed=0)
    stats = split["train"].stats()
    remap = {it: int(it == args.building) for it in data.stats().layers["mask"].classes}
    print(split)

    torch.manual_seed(0)
    net = make_net(len(stats.layers["image"].bands))
    # Buildings are rare, so every class gets the same share of the windows.
    count = 8 * args.steps
    windows = q.RandomSampler(split["train"], SIZE, count=count, balance="mask", jitter=24, seed=0)
    train(net, quadrat.torch.Loader(windows, 8, normalize=stats, remap={"mask": remap}, flips=True))

    (footprints,) = quadrat.torch.predict(
        net,
        data,
        args.output / "footprints.gpkg",
        size=256,
        overlap=64,
        normalize=stats,
        classes=True,
        class_names=["ground", "building"],
        ignore=0,
        min_area="10m2",
        simplify="1px",
        force=True,
    )

    # The labels as polygons too, so that each building counts once, whatever its size.
    labels = args.masks
    if not data.summary().layers["mask"].features:
        others = [it for it, is_building in remap.items() if not is_building]
        labels = q.polygonize(labels, args.output / "labels.gpkg", ignore=others, force=True).path
    buildings = q.Dataset(image=q.Image(args.images), buildings=q.Instances(labels))
    split.save(args.output / "split.geojson", force=True)
    test = q.Split.load(args.output / "split.geojson", buildings)["test"]
    print(q.evaluate(test, footprints))

    draw_layer(data, footprints, args.output / "footprints.png")
    print(f"wrote {footprints} and {args.output / 'footprints.png'}")


if __name__ == "__main__":
    main()
