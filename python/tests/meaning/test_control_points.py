"""Scenes that are placed by ground control points or RPCs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import rasterio
from numpy.typing import NDArray
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer
from rasterio.warp import transform

import quadrat as q

from .scans import samples, whole

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
SIDE = 300
# Each pixel holds its row and column, counted from 1.
PIXELS = np.indices((SIDE, SIDE), dtype="u2") + 1


def ground(rows: Any, columns: Any, west: float, north: float) -> tuple[Any, Any]:
    """A swath that is turned and bent."""
    east = (columns + 0.3 * rows + 2e-4 * rows**2) / 1e3 / np.cos(np.radians(north))
    return (west + east + 180) % 360 - 180, north + (0.3 * columns - rows) / 1e3


def points(west: float = 12, north: float = 45) -> list[GroundControlPoint]:
    steps = range(0, SIDE + 1, 30)
    return [GroundControlPoint(r, c, *ground(r, c, west, north)) for r in steps for c in steps]


def write(path: Path, values: NDArray[Any] = PIXELS, **profile: Any) -> Path:
    crs = "EPSG:4326" if "gcps" in profile else None
    shape = (SIDE, SIDE, len(values))
    with rasterio.open(path, "w", "GTiff", *shape, crs, dtype=values.dtype, **profile) as file:
        file.write(values)
    return path


def check_places(path: Path, truth: Any) -> None:
    """Each pixel of the view shows the scene's pixel that lies there, and nearly all are shown."""
    (batch,) = q.Loader(q.GridSampler(q.Dataset(x=q.Image(path)), "all"), valid=True)
    values, meta = batch["x"][0], batch["meta"][0]
    np.testing.assert_array_equal(batch["x_valid"].squeeze(), values[0] > 0)
    assert len(np.unique(values[0] * np.uint32(1000) + values[1])) > 0.85 * SIDE**2
    rows, columns = (it[::97] for it in np.nonzero(values[0]))
    lon_lat = truth(*(values[:, rows, columns] - 0.5))
    x, y = ~rasterio.Affine(*meta.transform) * np.array(transform("EPSG:4326", meta.crs, *lon_lat))
    assert np.hypot(x - columns - 0.5, y - rows - 0.5).max() < 1


@pytest.mark.parametrize("corner", [(12, 45), (179.9, -17), (-40, 85)])
@pytest.mark.parametrize("layout", [{}, {"compress": "deflate", "tiled": True}])
def test_control_points_place_each_pixel(tmp_path: Path, corner: Any, layout: Any) -> None:
    path = write(tmp_path / "a.tif", gcps=points(*corner), **layout)
    check_places(path, lambda rows, columns: ground(rows, columns, *corner))


def test_a_value_does_not_depend_on_the_window(tmp_path: Path) -> None:
    path = write(tmp_path / "a.tif", gcps=points())
    view = whole(path)[0]
    for batch in q.Loader(q.RandomSampler(q.Dataset(x=q.Image(path)), 70, count=8, seed=0)):
        _, y, x = batch["meta"][0].origin
        np.testing.assert_array_equal(batch["x"][0], view[:, y : y + 70, x : x + 70])


@pytest.mark.parametrize(
    "options", [{}, {"RPB": "YES", "PROFILE": "BASELINE"}, {"RPCTXT": "YES", "PROFILE": "BASELINE"}]
)
def test_rpcs_place_a_scene_at_its_mean_height(tmp_path: Path, options: dict[str, Any]) -> None:
    one, line, sample = np.zeros((3, 20))
    one[0], line[[1, 2, 3, 7]], sample[[1, 2]] = 1, (0.2, -1, 0.1, 0.05), (1, 0.2)
    rpcs = RPC(
        900, 500, 45, 0.01, [*one], [*line], 150, 150, 12, 0.014, [*one], [*sample], 150, 150
    )
    path = write(tmp_path / "a.tif", rpcs=rpcs, **options)
    Path(f"{path}.aux.xml").unlink(missing_ok=True)
    with RPCTransformer(rpcs, rpc_pixel_error_threshold=0.01) as judge:
        check_places(path, lambda rows, columns: judge.xy(rows, columns, 900, offset="ul"))


@pytest.mark.parametrize("has_points", [True, False])
def test_a_mask_follows_its_scene(tmp_path: Path, has_points: bool) -> None:
    image = write(tmp_path / "a.tif", gcps=points())
    own: dict[str, Any] = {"gcps": points()[::-1]} if has_points else {}
    mask = write(tmp_path / "mask.tif", (PIXELS[:1] % 2 * 9).astype("u1"), **own)
    (batch,) = samples(x=q.Image(image), y=q.Mask(mask))
    np.testing.assert_array_equal(batch["y"].squeeze(), batch["x"][0, 0] % 2 * 9)


def test_labels_land_on_the_ground_and_not_in_pixels(tmp_path: Path) -> None:
    image = write(tmp_path / "a.tif", gcps=points())
    ring = [ground(r, c, 12, 45) for r, c in [(90, 50), (90, 80), (110, 80), (110, 50), (90, 50)]]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    (batch,) = samples(x=q.Image(image), y=q.Mask(tmp_path / "a.geojson"))
    labelled = batch["x"][0][:, batch["y"].squeeze() == 1]
    np.testing.assert_allclose([labelled.min(1), labelled.max(1)], [[91, 51], [110, 80]], atol=1)
    (tmp_path / "a.csv").write_text("image,xmin,ymin,xmax,ymax\na.tif,5,5,20,20\n")
    with pytest.raises(q.Error, match="ignore_control_points"):
        q.Dataset(x=q.Image(image), y=q.Boxes(tmp_path / "a.csv"))


def test_points_that_fit_a_transform_leave_the_pixels_alone(tmp_path: Path) -> None:
    corners = [GroundControlPoint(r, c, 12 + c / 1e3, 45 - r / 1e3) for r in (0, 9) for c in (0, 9)]
    (batch,) = samples(x=q.Image(write(tmp_path / "a.tif", gcps=corners)))
    np.testing.assert_array_equal(batch["x"][0], PIXELS)
    assert batch["meta"][0].transform == pytest.approx((1e-3, 0, 12, 0, -1e-3, 45), abs=1e-9)


def test_points_that_place_nothing_are_refused(tmp_path: Path) -> None:
    folded = [*points()[:-1], GroundControlPoint(0, 0, 13, 44)]
    for bad in [points()[:2], points()[:11], folded]:
        path = write(tmp_path / "a.tif", gcps=bad)
        with pytest.raises(q.Error, match=r"ground control points.*ignore_control_points"):
            whole(path)
        np.testing.assert_array_equal(whole(path, ignore_control_points=True)[0], PIXELS)
