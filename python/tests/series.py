"""Dated scenes with clouds, whose pixels NumPy knows."""

from pathlib import Path

import numpy as np

import quadrat as q
from support import LEFT, PIXEL, TOP, write_raster

PATTERN = r"(?<date>\d{8})\.tif$"
CLOUD = q.Quality(3, values=[1])


class Series:
    """`values` has the axes date, band, y and x, and `is_clear` all but the band."""

    def __init__(self, folder: Path, dates, side=96, seed=0, dtype=np.uint16, **profile):
        random = np.random.default_rng(seed)
        self.folder, self.dates = folder, np.array(dates, "datetime64[D]")
        self.values = random.integers(1, 250, (len(dates), 2, side, side)).astype(dtype)
        self.is_clear = random.random((len(dates), side, side)) > random.random((len(dates), 1, 1))
        for date, values, is_clear in zip(self.dates, self.values, self.is_clear, strict=True):
            bands = np.concatenate([values, ~is_clear[None]]).astype(dtype)
            write_raster(folder / f"s_{str(date).replace('-', '')}.tif", bands, **profile)

    def image(self, **settings):
        return q.Image(self.folder, pattern=PATTERN, bands=[1, 2], quality=CLOUD, **settings)

    def number(self, date):
        return int(np.flatnonzero(self.dates == np.datetime64(date))[0])

    def masked(self, meta):
        """All dates in a sample's window, with NaN for clouds."""
        return np.where(cut(self.is_clear, meta)[:, None], cut(self.values, meta), np.nan)


def cut(values, meta):
    (_, y, x), (_, height, width) = meta.origin, meta.shape
    return values[..., y : y + height, x : x + width]


def every(days, count, first="2020-01-05"):
    return np.datetime64(first) + days * np.arange(count)


def point(row, column):
    return LEFT + (column + 0.5) * PIXEL, TOP - (row + 0.5) * PIXEL


def samples(sampler, **options):
    """Through an iterator, which may read otherwise than `get` does."""
    batches = q.Loader(sampler, 1 if options.pop("alone", False) else 4, **options)
    return [
        {name: values[number] for name, values in batch.items()}
        for batch in batches
        for number in range(len(batch["meta"]))
    ]
