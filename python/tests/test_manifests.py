"""Manifests of rasters."""

from pathlib import Path

import numpy as np
import pytest

import quadrat as q
from support import coordinates, write_raster


@pytest.fixture(autouse=True)
def _with_two_images(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_raster(Path(f"{name}.tif"), coordinates(32))
    for number in (1, 2):
        write_raster(Path(f"mask{number}.tif"), np.full((1, 32, 32), number, np.uint8))
    Path("rows.csv").write_text("image,mask\na.tif,mask1.tif\nb.tif,mask2.tif\n")


def test_the_first_image_must_come_from_the_manifest() -> None:
    with pytest.raises(q.ConfigError, match="must come from the manifest"):
        q.Dataset(image=q.Image("?.tif"), mask=q.Mask(), manifest="rows.csv")


def test_settings_for_the_names_of_files_are_refused() -> None:
    with pytest.raises(q.ConfigError, match="`filter` applies only to the files of `paths`"):
        q.Dataset(image=q.Image(filter="a"), manifest="rows.csv")


def test_a_saved_survey_follows_masks_that_change_rows() -> None:
    def sources_of_class_1() -> set[str]:
        data = q.Dataset(image=q.Image(), mask=q.Mask(), manifest="rows.csv", index="index")
        (batch,) = q.Loader(q.RandomSampler(data, 8, count=8, balance="mask", shares={1: 1}), 8)
        return {Path(meta.source).name for meta in batch["meta"]}

    assert sources_of_class_1() == {"a.tif"}
    Path("rows.csv").write_text("image,mask\na.tif,mask2.tif\nb.tif,mask1.tif\n")
    assert sources_of_class_1() == {"b.tif"}
