"""Prints how close `suggest` comes to known ranges: the table of docs/distance.md.

Arguments choose rows, from 0.
"""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import quadrat as q
from fields import MODELS, field, range_of_halves
from support import write_raster

# The shape, the range and the number of seeds. Of the long line, only a part is read.
CASES = [((1024, 1024), reach, 10) for reach in (8, 20, 50, 100)]
CASES += [((1, 1 << 22), reach, 5) for reach in (1000, 5000)]


def ratios(folder: Path, shape: tuple[int, int], reach: int, seed: int, model: str) -> list[float]:
    """The measured range over the true one: of a field, of that with noise, and of its halves."""
    values = field(shape[shape[0] == 1 :], reach, seed, model).reshape(shape)
    noisy = values + 0.7 * np.random.default_rng([seed, 1]).normal(size=values.shape)
    layout: dict[str, Any] = {"compress": None, "tiled": False, "crs": None}
    data = q.Dataset(
        plain=q.Image(write_raster(folder / "plain.tif", values[None], **layout)),
        noisy=q.Image(write_raster(folder / "noisy.tif", noisy[None], **layout)),
        halves=q.Mask(write_raster(folder / "halves.tif", (values[None] > 0).view("u1"), **layout)),
    )
    truths = {"plain": reach, "noisy": reach, "halves": range_of_halves(reach, model)}
    found = q.split.suggest(data, seed=seed)
    return [(found.layers[name].range or 0) / truth for name, truth in truths.items()]


def main() -> None:
    warnings.simplefilter("ignore", q.QuadratWarning)
    with tempfile.TemporaryDirectory() as folder:
        for shape, reach, seeds in [CASES[int(row)] for row in sys.argv[1:]] or CASES:
            cases = [(seed, model) for seed in range(1000, 1000 + seeds) for model in MODELS]
            found = np.ravel([ratios(Path(folder), shape, reach, *case) for case in cases])
            least, median, most = np.percentile(found, [0, 50, 100])
            within = np.sum(abs(found - 1) <= 0.3)
            row = f"{within} of {len(found)} | {median:.2f} | {least:.2f} to {most:.2f}"
            print(f"| {shape[0]:,} by {shape[1]:,} | {reach:,} | {row} |", flush=True)


if __name__ == "__main__":
    main()
