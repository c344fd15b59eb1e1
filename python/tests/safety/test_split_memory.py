"""A split's cells count against the budget."""

import re
from pathlib import Path

import numpy as np
import pytest

import quadrat as q
from support import write_raster


def test_a_small_budget_is_refused_with_the_size_that_would_do(tmp_path: Path) -> None:
    image = q.Image(write_raster(tmp_path / "a.tif", np.ones((1, 240, 240), "u1")))
    small = q.Dataset(image=image, memory="1MiB")
    with pytest.raises(q.errors.BudgetError, match="3600 cells") as refusal:
        q.split.grid_cells(small, cells_across=60)
    enough = re.findall(r"at least (\d+MiB)", str(refusal.value))[0]
    split = q.split.grid_cells(q.Dataset(image=image, memory=enough), cells_across=60)
    split.save(tmp_path / "split.geojson")
    assert (tmp_path / "split.geojson").read_text() == split.to_geojson()
    with pytest.raises(q.errors.BudgetError, match="3600 cells"):
        q.Split.load(tmp_path / "split.geojson", small)
