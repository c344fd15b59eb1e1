"""The examples that go from files to a scored deliverable learn, and draw it."""

import re
import runpy
import sys
from pathlib import Path

import PIL.Image
import pytest
import timm

import quadrat as q
from support import ROOT
from vectors import read_layer

pytestmark = pytest.mark.filterwarnings("ignore::quadrat.QuadratWarning")
IMAGES, MASKS = ROOT / "data/image", ROOT / "data/mask"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")

    def run(name, *arguments):
        """Its scores, by their titles."""
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(ROOT / f"examples/{name}.py", run_name="__main__")
        assert PIL.Image.open(f"run/{name}.png").convert("RGB").getcolors(1000) is None
        found = re.findall(r"^([A-Za-z][\w ]*?) +(\d\.\d+)", capsys.readouterr().out, re.MULTILINE)
        return {title: float(value) for title, value in found}

    return run


def test_footprints(run):
    assert run("footprints", IMAGES, MASKS, "--building", 5, "--steps", 200)["F1"] > 0.3
    layer = read_layer(Path("run/footprints.gpkg"))
    assert set(layer["name"]) == {"building"} and layer["area"].min() >= 10


def test_boxes(run):
    labels = q.polygonize(MASKS, "buildings.gpkg", ignore=range(5)).path
    assert run("boxes", IMAGES, labels, "--steps", 600)["F1"] > 0.3


def test_embeddings(run, monkeypatch):
    create = timm.create_model

    def without_download(_, **settings):
        return create("resnet18", **settings | {"pretrained": False})

    monkeypatch.setattr(timm, "create_model", without_download)
    # One class everywhere would score about 0.1.
    assert run("embeddings", IMAGES, MASKS, "--steps", 200)["mean IoU"] > 0.25
