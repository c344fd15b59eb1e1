"""Draw the README's picture: a split of the sample in data/, beside windows of its train part.

Needs Pillow, and the `quadrat` command on the path or in QUADRAT.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
SPLIT = "split -o split.geojson --map split.png"
SAMPLE = "sample --split split.geojson --part train --count 9 -o chips --preview samples.png"


def draw(folder: Path) -> tuple[Image.Image, Image.Image]:
    quadrat = os.environ.get("QUADRAT", "quadrat")
    data = ["--config", str(ROOT / "data/quadrat.toml"), "--size", "64"]
    for command in (SPLIT, SAMPLE):
        subprocess.run([quadrat, *command.split(), *data], cwd=folder, check=True)
    return Image.open(folder / "split.png"), Image.open(folder / "samples.png")


def main() -> None:
    with TemporaryDirectory() as folder:
        split, samples = draw(Path(folder))
        split.thumbnail((split.width, samples.height), Image.Resampling.LANCZOS)
        picture = Image.new("RGB", (split.width + samples.width, samples.height), "white")
        picture.paste(split)
        picture.paste(samples, (split.width, 0))
    picture.save(ROOT / "docs/images/split.png", optimize=True)


if __name__ == "__main__":
    main()
