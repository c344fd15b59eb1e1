"""Where the coordinates and the grid mapping of an array put it, judged by PROJ."""

from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import pytest
import xarray as xr
from rasterio import Affine

import quadrat as q

from .cf import samples, store

UTM = {"crs_wkt": pyproj.CRS(32633).to_wkt()}
SPHERE = {"earth_radius": 6371229.0}
HEIGHT = 35786023.0


def image(y: Any, x: Any, names: Any = ("y", "x"), mapping: Any = None, **of_axes: Any) -> Any:
    values = np.arange(len(y) * len(x), dtype="f4").reshape(len(y), len(x))
    axes = {name: (name, at, of_axes) for name, at in zip(names, (y, x), strict=True)}
    if mapping is None:
        return xr.Dataset({"v": (names, values)}, axes)
    return xr.Dataset({"v": (names, values, {"grid_mapping": "m"}), "m": ((), 0, mapping)}, axes)


def expect(path: Path, crs: Any, y: Any, x: Any, within: float = 1e-7, **layer: Any) -> None:
    """Each pixel, known by its value, lies at the longitude and latitude of its coordinates."""
    [sample] = samples(path, **layer)
    meta, values = sample["meta"], sample["image"][0].astype(int)
    rows, columns = np.indices(values.shape) + 0.5
    ours = pyproj.Transformer.from_crs(meta.crs, 4326, always_xy=True)
    judge = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    found = ours.transform(*Affine(*meta.transform[:6]) @ (columns, rows))
    wanted = judge.transform(np.take(x, values % len(x)), np.take(y, values // len(x)))
    assert values.size == len(x) * len(y)
    assert np.abs((np.subtract(found, wanted) + 180) % 360 - 180).max() < within


@pytest.mark.parametrize("lat", [40.5 + np.arange(4), 10 - np.arange(4) / 4])
@pytest.mark.parametrize("lon", [[3.0, 2, 1], [179.0, -180, -179], [359.0, 0, 1]])
def test_latitude_and_longitude_need_no_mapping(tmp_path: Path, lat: Any, lon: Any) -> None:
    expect(store(image(lat, lon, ("lat", "lon")), tmp_path), 4326, lat, lon)


@pytest.mark.parametrize(
    ("key", "north", "east"),
    [("units", "degrees_north", "degree_E"), ("standard_name", "latitude", "longitude")],
)
def test_axes_are_found_by_attributes(tmp_path: Path, key: str, north: str, east: str) -> None:
    lat, lon = [5.0, 6, 7], [20.0, 22]
    data = image(lat, lon, ("a", "b"))
    data.a.attrs[key], data.b.attrs[key] = north, east
    expect(store(data.transpose(), tmp_path, 2), 4326, lat, lon)


def test_single_floats_give_the_grid_that_they_were_rounded_from(tmp_path: Path) -> None:
    lat, lon = 49.5 - (np.arange(30) + 0.5) / 24, 350 + np.arange(50) / 10
    data = image(lat.astype("f4"), lon.astype("f4"), ("lat", "lon"))
    expect(store(data, tmp_path), 4326, lat, lon, within=1e-9)


def test_a_gaussian_grid_lies_within_a_fiftieth_of_a_pixel(tmp_path: Path) -> None:
    lat, lon = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(96)[0])), [0.0, 1.875]
    expect(store(image(lat, lon, ("lat", "lon")), tmp_path), 4326, lat, lon, within=1.875 / 50)


def test_coordinates_are_unpacked_and_taken_in_their_units(tmp_path: Path) -> None:
    y, x = 4000.635 - np.arange(4) / 100, 500.005 + np.arange(5) / 100
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": x[0], "_FillValue": -99}
    path = store(image(y, x, mapping=UTM, units="km"), tmp_path, x=packing)
    expect(path, 32633, y * 1000, x * 1000)


def test_coordinates_without_a_crs_take_the_assumed_one(tmp_path: Path) -> None:
    y, x = 4000.5 - np.arange(4), 500.5 + np.arange(5)
    path = store(image(y, x, units="km"), tmp_path)
    expect(path, 32633, y * 1000, x * 1000, assume_crs="EPSG:32633")


def test_metres_without_a_crs_stay_metres(tmp_path: Path) -> None:
    [sample] = samples(store(image([95.0, 85], [5.0, 15], units="m"), tmp_path))
    assert sample["meta"].transform == (10, 0, 0, 0, -10, 100)


def test_a_variable_that_names_no_mapping_takes_its_stores(tmp_path: Path) -> None:
    y, x = 4e6 - np.arange(4), 5e5 + np.arange(5)
    expect(store(image(y, x).assign(spatial_ref=((), 0, UTM)), tmp_path), 32633, y, x)


def origin(latitude: float, longitude: float) -> dict[str, float]:
    return {"latitude_of_projection_origin": latitude, "longitude_of_projection_origin": longitude}


CONE = {"latitude_of_projection_origin": 42.5, "longitude_of_central_meridian": -100.0}
POLE = {"straight_vertical_longitude_from_pole": -45.0}
MAPPINGS: list[tuple[str, dict[str, Any]]] = [
    ("albers_conical_equal_area", {**CONE, "standard_parallel": [29.5, 45.5]}),
    ("azimuthal_equidistant", {**origin(50, 10), **SPHERE}),
    ("lambert_azimuthal_equal_area", {**origin(52, 10), "false_easting": 4321.0}),
    ("lambert_conformal_conic", {**CONE, "standard_parallel": [25.0, 60.0], **SPHERE}),
    ("lambert_conformal_conic", {**CONE, "standard_parallel": 42.5}),
    ("lambert_cylindrical_equal_area", {"standard_parallel": 30.0}),
    ("mercator", {"longitude_of_projection_origin": 100.0, "standard_parallel": 20.0}),
    ("oblique_mercator", {**origin(46, 7), "azimuth_of_central_line": 60.0}),
    ("orthographic", {**origin(40, 20), **SPHERE}),
    ("polar_stereographic", {**POLE, "standard_parallel": -70.0}),
    ("polar_stereographic", {**POLE, **origin(90, 0), "scale_factor_at_projection_origin": 0.9}),
    ("sinusoidal", SPHERE),
    ("stereographic", {**origin(60, 5), "semi_major_axis": 6378e3, "semi_minor_axis": 6356e3}),
    ("transverse_mercator", {**CONE, "scale_factor_at_central_meridian": 0.9996}),
]


@pytest.mark.parametrize(("name", "parameters"), MAPPINGS)
def test_grid_mappings_need_no_wkt(tmp_path: Path, name: str, parameters: Any) -> None:
    y, x = 3e5 - 1e5 * np.arange(3), 2e5 + 1e5 * np.arange(4)
    mapping = {"grid_mapping_name": name, **parameters}
    expect(store(image(y, x, mapping=mapping), tmp_path), pyproj.CRS.from_cf(mapping), y, x)


def test_a_rotated_pole(tmp_path: Path) -> None:
    y, x = -2 + 0.44 * np.arange(3), 5 + 0.44 * np.arange(4)
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    mapping = {"grid_mapping_name": "rotated_latitude_longitude", **pole}
    data = image(y, x, ("rlat", "rlon"), mapping, units="degrees")
    expect(store(data, tmp_path), pyproj.CRS.from_cf(mapping), y, x)


def test_the_angles_of_a_geostationary_satellite(tmp_path: Path) -> None:
    y, x = 0.1 - 5.6e-5 * np.arange(3), -0.05 + 5.6e-5 * np.arange(4)
    view = {"perspective_point_height": HEIGHT, "sweep_angle_axis": "x", **origin(0, -75)}
    mapping = {"grid_mapping_name": "geostationary", **view}
    path = store(image(y, x, mapping=mapping, units="rad"), tmp_path)
    expect(path, pyproj.CRS.from_cf(mapping), y * HEIGHT, x * HEIGHT)


def with_tables(shear: float) -> Any:
    lon, lat = np.meshgrid(10.0 + np.arange(4), 50.0 - np.arange(3))
    tables = {"lat": (("y", "x"), lat + shear * lon), "lon": (("y", "x"), lon)}
    return image(range(3), range(4)).assign_coords(tables)


def test_tables_of_a_regular_grid_place_it(tmp_path: Path) -> None:
    expect(store(with_tables(0), tmp_path), 4326, 50.0 - np.arange(3), 10.0 + np.arange(4))


@pytest.mark.parametrize(
    "data",
    [with_tables(0.1), image(np.arange(40.0) + (np.arange(40) == 7) / 2, [1, 2], ("lat", "lon"))],
)
def test_other_grids_are_read_only_as_plain_pixels(tmp_path: Path, data: Any) -> None:
    path = store(data, tmp_path)
    with pytest.raises(q.DataError, match=r"`lat`.*voxel_size"):
        samples(path)
    assert np.array_equal(samples(path, voxel_size=[1, 1])[0]["image"][0], data.v)


def test_levels_of_a_map_are_bands(tmp_path: Path) -> None:
    data = image([1.0, 2], [5.0, 6], ("lat", "lon")).expand_dims(depth=[0.5, 10, 200])
    path = store(data * data.depth, tmp_path)
    assert samples(path)[0]["image"].shape == (3, 2, 2)
    assert samples(path, bands=["depth=200"])[0]["image"].max() == 600
    with pytest.raises(q.ConfigError, match=r"`number` and `depth`.*`axes`"):
        samples(store(data.expand_dims(number=[0, 1]), tmp_path))
