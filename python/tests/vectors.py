"""Detectors that know the truth, and the judges of layers of objects and polygons."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import rasterio.features
import shapely
from affine import Affine
from numpy.typing import NDArray

import quadrat as q
from support import CRS, LEFT, PIXEL, TOP, write_raster

PLACE = Affine(PIXEL, 0, LEFT, 0, -PIXEL, TOP)
NODATA = 255
Detector = Callable[[q.Meta], dict[str, Any]]


def write_blank(path: Path, side: int = 256, **profile: Any) -> Path:
    return write_raster(path, np.ones((1, side, side), np.uint8), **profile)


def moved(shapes: Any, affine: Affine) -> Any:
    return shapely.transform(shapes, lambda points: np.column_stack(affine @ tuple(points.T)))


def random_boxes(seed: int, count: int, sides: tuple[int, int], side: int = 256) -> NDArray[Any]:
    random = np.random.default_rng(seed)
    sizes = random.uniform(*sides, (count, 2))
    corners = random.uniform(0, side - sizes)
    return np.hstack([corners, corners + sizes])


def layer_of(shapes: Any, place: Affine = PLACE, crs: Any = CRS, **fields: Any) -> Any:
    """Shapes, or rows of left, top, right and bottom, given in pixels."""
    shapes = np.asarray(shapes)
    shapes = shapely.box(*shapes.T) if shapes.ndim == 2 else shapes
    return geopandas.GeoDataFrame(fields, geometry=moved(shapes, place), crs=crs)


def read_layer(path: Path) -> Any:
    return (geopandas.read_parquet if path.suffix == ".parquet" else geopandas.read_file)(path)


def knowing(truth: Any, masks: bool = False, noise: float = 0) -> Detector:
    """Finds exactly what each window shows of a layer, or misses each edge by about `noise`."""

    def detect(meta: q.Meta) -> dict[str, Any]:
        _, height, width = meta.shape
        own = truth if meta.crs in (None, truth.crs) else truth.to_crs(meta.crs)
        shapes = moved(np.asarray(own.geometry), ~Affine(*meta.transform))
        shapes = shapely.intersection(shapes, shapely.box(0, 0, width, height))
        seen = shapely.area(shapes) > 1e-4
        boxes = shapely.bounds(shapes[seen])
        boxes += np.random.default_rng(meta.origin).normal(0, noise, boxes.shape)
        boxes = np.sort(boxes.clip(0, [width, height] * 2).reshape(-1, 2, 2), 1).reshape(-1, 4)
        found = {"boxes": boxes}
        for name, field in [("labels", "class"), ("scores", "score")]:
            if field in truth:
                found[name] = truth[field].to_numpy()[seen]
        if masks:
            rows, columns = np.indices((height, width)) + 0.5
            found["masks"] = shapely.contains_xy(shapes[seen][:, None, None], columns, rows)
        return found

    return detect


def stitched(
    sampler: q.Sampler, detect: Detector, path: Path, load: Any = None, **options: Any
) -> Any:
    with q.ObjectStitcher(sampler, path, force=True, **options) as stitcher:
        for batch in q.Loader(sampler, **{"batch_size": 16, "valid": True, **(load or {})}):
            stitcher.add(batch, [detect(meta) for meta in batch["meta"]])
    return read_layer(stitcher.finish())


def objects_of(layer: Any) -> Any:
    return layer.dissolve("object_id").reset_index()


def ious(truth: Any, layer: Any) -> NDArray[Any]:
    """For each true object, its IoU with the object that it overlaps most."""
    a, b = np.asarray(truth.geometry)[:, None], np.asarray(layer.to_crs(truth.crs).geometry)
    both = shapely.area(shapely.intersection(a, b))
    return np.asarray((both / (shapely.area(a) + shapely.area(b) - both)).max(1))


def assert_same(truth: Any, layer: Any, least: float = 0.9999) -> None:
    assert len(layer) == len(truth)
    assert ious(truth, layer).min() > least


def canonical(shapes: Any, classes: Any) -> list[tuple[int, str]]:
    """Without the points that lie on a straight edge."""
    plain = shapely.normalize(shapely.simplify(shapely.normalize(np.asarray(shapes)), 0))
    return sorted(zip(map(int, classes), shapely.to_wkt(plain), strict=True))


def assert_equals_gdal(layer: Any, values: NDArray[Any], place: Affine = PLACE) -> None:
    found = list(rasterio.features.shapes(values, values != NODATA, transform=place))
    theirs = [shapely.geometry.shape(shape) for shape, _ in found]
    assert layer.is_valid.all()
    assert canonical(layer.geometry, layer["class"]) == canonical(theirs, [it for _, it in found])
