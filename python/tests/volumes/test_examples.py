"""The examples learn, and resume."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch

from support import torchrun

from .kit import ROOT

pytestmark = pytest.mark.filterwarnings(
    "ignore::quadrat.QuadratWarning", "ignore::rasterio.errors.NotGeoreferencedWarning"
)
TRAIN = [f"{ROOT}/examples/train.py", f"{ROOT}/data/image", f"{ROOT}/data/mask"]
BRIEFLY = ["--epochs", "2", "--samples", "48"]


def run_script(*arguments: str) -> None:
    """In this process, which has imported torch already."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", list(arguments))
        runpy.run_path(arguments[0], run_name="__main__")


def last_figures(output: str) -> list[float]:
    return [float(figure) for figure in re.findall(r"\d\.\d{3,}", output)[-2:]]


def test_the_microscopy_example_learns(capsys: pytest.CaptureFixture[str]) -> None:
    run_script(f"{ROOT}/examples/microscopy.py", "--steps", "60")
    iou, constant = last_figures(capsys.readouterr().out)
    assert iou > 2 * constant


def test_the_mri_example_learns(capsys: pytest.CaptureFixture[str]) -> None:
    run_script(f"{ROOT}/examples/mri.py", "--epochs", "5")
    error, without_net = last_figures(capsys.readouterr().out)
    assert error < without_net


def test_a_resumed_run_equals_an_unbroken_one() -> None:
    run_script(*TRAIN, *BRIEFLY, "-o", "unbroken")
    # In the first epoch, at its very end, and in the second.
    for steps in ("4", "2", "3"):
        run_script(*TRAIN, *BRIEFLY, "-o", "broken", "--stop-after", steps)
        assert not Path("broken/maps").exists()
    run_script(*TRAIN, *BRIEFLY, "-o", "broken")
    ours, theirs = (torch.load(f"{name}/checkpoint.pt")["net"] for name in ("unbroken", "broken"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)

    (path,) = Path("broken/maps").glob("*.tif")
    tiles = [rasterio.open(tile).bounds for tile in (ROOT / "data/image").glob("*.tif")]
    with rasterio.open(path) as predicted, rasterio.open("broken/map.png") as picture:
        assert predicted.bounds == (*np.min(tiles, axis=0)[:2], *np.max(tiles, axis=0)[2:])
        assert picture.read().shape == (3, *predicted.shape)


def test_torchrun_resumes_a_single_process() -> None:
    run_script(*TRAIN, *BRIEFLY, "--stop-after", "2")
    done = torchrun(2, *TRAIN, *BRIEFLY)
    assert done.stdout.count("val IoU") == 2
    # Two steps of 8 samples, then the other 32 and an epoch of 48 in steps of 16.
    assert torch.load("run/checkpoint.pt")["optimizer"]["state"][0]["step"] == 2 + 2 + 3
    assert Path("run/map.png").exists()
