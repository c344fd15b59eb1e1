"""From images to the embeddings of a pretrained model, and from those to a map of classes.

    python examples/embeddings.py data/image data/mask

The images' first bands must be red, green and blue. It needs timm, GeoPandas and Matplotlib, and
downloads a ResNet-18 of 47 MB from Hugging Face.
"""

import argparse
from pathlib import Path

import timm
import torch
from torch import nn

import quadrat as q
import quadrat.torch
from pictures import draw_panels, first_window, stretched

MODEL = "hf-hub:timm/resnet18.a1_in1k"
# The pixels along the side of a token of its second stage.
PATCH = 8


def embed(images: str, path: Path) -> None:
    net = timm.create_model(MODEL, pretrained=True, features_only=True, out_indices=[2])
    # Its features are 0 or more, with no upper bound, and `int8` needs one.
    encoder = nn.Sequential(net, First(), nn.Tanh())
    data = q.Dataset(image=q.Image(images, bands=[1, 2, 3]))
    quadrat.torch.predict(
        encoder,
        data,
        path,
        size=256,
        overlap=64,
        normalize=data.stats(),
        output_scale=1 / PATCH,
        int8=1,
        force=True,
    )


class First(nn.Module):
    def forward(self, stages: list[torch.Tensor]) -> torch.Tensor:
        return stages[0]


def train(probe: nn.Module, loader: quadrat.torch.Loader) -> None:
    optimizer = torch.optim.AdamW(probe.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.05, total_steps=len(loader))
    for batch in loader:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(probe(batch["tokens"]), batch["mask"])
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("images", help="a file, a folder or a glob")
    parser.add_argument("masks", help="the same, of rasters or vectors")
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("-o", "--output", type=Path, default=Path("run"), help="a folder")
    args = parser.parse_args()

    store, classes = args.output / "tokens.zarr", args.output / "classes.tif"
    embed(args.images, store)

    # The store is a layer like any other, and the labels are read on its grid. A token has seen the
    # ground around it, so a buffer keeps the parts apart.
    data = q.Dataset(tokens=q.Image(store / "data"), mask=q.Mask(args.masks))
    parts = {"train": 0.6, "test": 0.4}
    split = q.split.grid_cells(data, parts, cell_size="32px", buffer="6px", seed=0)
    stats = split["train"].stats()
    print(split)

    torch.manual_seed(0)
    probe = nn.Conv2d(len(stats.layers["tokens"].bands), max(stats.layers["mask"].classes) + 1, 1)
    windows = q.RandomSampler(split["train"], 8, count=16 * args.steps, seed=0)
    train(probe, quadrat.torch.Loader(windows, 16, cast=True))

    quadrat.torch.predict(probe, data, classes, size=64, classes=True, force=True)
    print(q.evaluate(split["test"], classes))

    image = first_window(q.Dataset(image=q.Image(args.images)), 128 * PATCH)[0]
    tokens = torch.from_numpy(first_window(data, 128)[0])
    components = torch.pca_lowrank(tokens.flatten(0, 1), 3)[0].unflatten(0, tokens.shape[:2])
    panels = {
        "Image": stretched(image),
        "First three components of the embeddings": stretched(components.numpy()),
        "Classes from a linear probe": first_window(q.Dataset(map=q.Image(classes)), 128)[0],
    }
    draw_panels(panels, args.output / "embeddings.png")
    print(f"wrote {store}, {classes} and {args.output / 'embeddings.png'}")


if __name__ == "__main__":
    main()
