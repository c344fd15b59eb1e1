"""An image has exactly one mask and its own boxes, in the place and the unit that they state."""

import json

import nibabel
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
import rasterio
import zarr
from rasterio.transform import from_origin

import quadrat as q
from support import CRS, LEFT, TOP, write_boxes, write_raster

from .cubes import on_the_map, samples, save

pytestmark = pytest.mark.filterwarnings("ignore")


def filled(value, side=8):
    return np.full((1, side, side), value, "u1")


def picture(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "PNG", 8, 8, 1, dtype="uint8") as file:
        file.write(filled(value))


def pairs(data):
    return [(sample["image"].max(), sample["mask"].max()) for sample in samples(data)]


def test_folders_decide_among_masks_of_one_name(tmp_path):
    for part, value in (("train", 1), ("val", 2)):
        picture(tmp_path / "images" / part / "1.png", value)
        picture(tmp_path / "masks" / part / "1.png", value)
    train, masks = q.Image(tmp_path / "images/train"), q.Mask(tmp_path / "masks")
    assert pairs(q.Dataset(image=train, mask=masks)) == [(1, 1)]
    assert pairs(q.Dataset(image=q.Image(tmp_path / "images"), mask=masks)) == [(1, 1), (2, 2)]
    picture(tmp_path / "loose" / "1.png", 3)
    with pytest.raises(q.Error, match=r"train/1\.png and .*val/1\.png suit .*loose/1\.png"):
        q.Dataset(image=q.Image(tmp_path / "loose"), mask=masks)
    with pytest.raises(q.Error, match="no partner"):
        q.Dataset(image=train, mask=q.Mask(tmp_path / "masks/val"))


def test_two_masks_of_one_ground_need_a_choice(tmp_path):
    image = q.Image(write_raster(tmp_path / "image.tif", filled(1)))
    for name, value in (("draft", 2), ("final", 3)):
        write_raster(tmp_path / "masks" / f"{name}.tif", filled(value))
    layers = {"image": image, "mask": q.Mask(tmp_path / "masks")}
    for overlap in (None, "separate"):
        with pytest.raises(q.Error, match=r"draft\.tif and .*final\.tif cover"):
            q.Dataset(**layers, overlap=overlap)
    assert pairs(q.Dataset(**layers, overlap="mosaic")) == [(1, 3)]


def test_hidden_images_need_a_choice_but_overlapping_tiles_do_not(tmp_path):
    for number, column in enumerate((0, 30, 32)):
        write_raster(tmp_path / f"{number}.tif", filled(number, 32), column)
    q.Dataset(image=q.Image(tmp_path))
    write_raster(tmp_path / "3.tif", filled(3, 32))
    with pytest.raises(q.Error, match=r"0\.tif is hidden .*3\.tif"):
        q.Dataset(image=q.Image(tmp_path))
    found = samples(q.Dataset(image=q.Image(tmp_path), overlap="separate"), 32)
    assert sorted(sample["image"].max() for sample in found) == [0, 1, 2, 3]


def test_boxes_lie_only_on_the_image_that_they_name(tmp_path):
    for name in ("a/1", "a/2", "b/1"):
        picture(tmp_path / f"{name}.png", 1)
    header = "image,xmin,ymin,xmax,ymax\n"
    (tmp_path / "all.csv").write_text(header + "a/2.png,1,1,3,3\nb/1.png,4,4,6,6\n")
    boxes = q.Boxes(tmp_path / "all.csv", outside="background")
    found = samples(q.Dataset(image=q.Image(tmp_path / "a"), boxes=boxes))
    assert [sample["boxes"].tolist() for sample in found] == [[], [[1, 1, 3, 3]]]
    (tmp_path / "other.csv").write_text(header + "plot.png,1,1,3,3\n")
    with pytest.raises(q.Error, match=r"plot\.png"):
        q.Dataset(image=q.Image(tmp_path / "a/1.png"), boxes=q.Boxes(tmp_path / "other.csv"))


def test_images_without_features_need_a_choice(tmp_path):
    for number in range(3):
        write_raster(tmp_path / "image" / f"{number}.tif", filled(1), column=100 * number)
    image = q.Image(tmp_path / "image")
    # The image between the two features lies inside their bounds.
    labels = write_boxes(tmp_path / "l.geojson", [((1, 1, 3, 3), {}), ((201, 1, 203, 3), {})])
    with pytest.raises(q.Error, match=r"no feature on 1 file .*1\.tif.*`outside`"):
        q.Dataset(image=image, mask=q.Mask(labels))
    assert len(samples(q.Dataset(image=image, mask=q.Mask(labels, outside="background")))) == 3
    assert len(samples(q.Dataset(image=image, boxes=q.Boxes(labels, outside="unlabelled")))) == 2

    (tmp_path / "each").mkdir()
    for number, features in enumerate([[((1, 1, 3, 3), {})], [], []]):
        write_boxes(tmp_path / "each" / f"{number}.geojson", features)
    assert pairs(q.Dataset(image=image, mask=q.Mask(tmp_path / "each"))) == [(1, 1), (1, 0), (1, 0)]


def test_labels_on_the_map_are_never_pixels(tmp_path):
    picture(tmp_path / "1.png", 1)
    ring = [[2.0, 3.0], [2.01, 3.0], [2.01, 3.01], [2.0, 3.0]]
    (tmp_path / "degrees.geojson").write_text(
        json.dumps({"type": "Polygon", "coordinates": [ring]})
    )
    write_boxes(tmp_path / "metres.geojson", [((1, 1, 3, 3), {})])
    for name in ("degrees", "metres"):
        with pytest.raises(q.Error, match="has map coordinates"):
            q.Dataset(image=q.Image(tmp_path / "1.png"), mask=q.Mask(tmp_path / f"{name}.geojson"))


def test_a_file_keeps_its_own_coordinates(tmp_path):
    columns = np.arange(8, dtype="u1") * np.ones((1, 8, 1), "u1")
    image = q.Image(write_raster(tmp_path / "image.tif", columns))
    same = write_raster(tmp_path / "same.tif", columns, crs=None)
    (sample,) = samples(q.Dataset(image=image, mask=q.Mask(same)))
    assert (sample["mask"] == columns[0]).all()
    shifted = write_raster(tmp_path / "shifted.tif", columns + 4, column=4, crs=None)
    with pytest.raises(q.Error, match="assume_crs"):
        q.Dataset(image=image, mask=q.Mask(shifted))
    for sample in samples(q.Dataset(image=image, mask=q.Mask(shifted, assume_crs=CRS)), 4):
        assert (sample["mask"] == sample["image"][0]).all()


VOXELS = np.random.default_rng(0).integers(0, 99, (8, 8, 8), dtype="u1")


def volume(path, size, unit=None):
    array = zarr.create_array(path, data=VOXELS)
    array.attrs.update({"voxel_size": [size] * 3} | ({"units": [unit] * 3} if unit else {}))
    return path


@pytest.mark.parametrize(
    ("image", "mask"),
    [((0.5,), (0.5, "um")), ((0.5, "um"), (0.5,)), ((8,), (0.008, "um")), ((2, "mm"), (2e3, "um"))],
)
def test_a_unit_on_one_layer_does_not_move_the_other(tmp_path, image, mask):
    image, mask = volume(tmp_path / "i.zarr", *image), volume(tmp_path / "m.zarr", *mask)
    (sample,) = samples(q.Dataset(image=q.Image(image), mask=q.Mask(mask)))
    assert (sample["mask"] == VOXELS).all()


def test_voxels_that_no_unit_makes_alike_are_refused(tmp_path):
    image, mask = volume(tmp_path / "i.zarr", 500), volume(tmp_path / "m.zarr", 0.5, "mm")
    with pytest.raises(q.Error, match="voxel_size"):
        q.Dataset(image=q.Image(image), mask=q.Mask(mask))
    (sample,) = samples(q.Dataset(image=q.Image(image, voxel_size="500um"), mask=q.Mask(mask)))
    assert (sample["mask"] == VOXELS).all()


def test_sizes_take_units(tmp_path):
    scan = q.Image(volume(tmp_path / "scan.zarr", 0.75, "mm"), resampling="average")
    (sample,) = samples(q.Dataset(image=scan, resolution="1.5mm"), "all")
    assert sample["image"].shape[1:] == (4, 4, 4)
    (sample,) = samples(q.Dataset(image=scan, resolution="0.3cm,1500,750um"), "all")
    assert sample["image"].shape[1:] == (2, 4, 8)

    place = from_origin(LEFT, TOP, 10, 10)
    feet = write_raster(tmp_path / "feet.tif", filled(1, 64), crs="EPSG:2263", transform=place)
    first = samples(q.Dataset(image=q.Image(feet), resolution="12m"))[0]
    assert first["meta"].transform[0] == pytest.approx(12 * 3937 / 1200)

    place = from_origin(10, 50, 1, 1)
    degrees = write_raster(tmp_path / "degrees.tif", filled(1), crs="EPSG:4326", transform=place)
    for path in (degrees, volume(tmp_path / "bare.zarr", 1)):
        with pytest.raises(q.Error, match="resolution"):
            q.Dataset(image=q.Image(path), resolution="2m")


def test_the_summary_says_what_was_understood(tmp_path):
    for year in (2019, 2020):
        path = write_raster(tmp_path / "image" / f"{year}.tif", filled(1))
        with rasterio.open(path, "r+") as file:
            file.scales, file.offsets, file.units = [0.5], [year], ["K"]
        write_raster(tmp_path / "mask" / f"{year}.tif", filled(1))
    image = q.Image(tmp_path / "image", pattern=r"(?<date>\d{4})")
    summary = q.Dataset(image=image, mask=q.Mask(tmp_path / "mask")).summary()
    layer = summary.layers["image"]
    assert (layer.units, layer.packings) == (["K"], [[[0.5, 2019]], [[0.5, 2020]]])
    assert [pair.partners["mask"] for pair in summary.pairs] == [
        [f"{tmp_path}/mask/{year}.tif ({year})"] for year in (2019, 2020)
    ]
    assert "stored x 0.5 + 2019" in str(summary)


def test_an_image_has_the_vector_labels_of_its_own_name(tmp_path):
    (tmp_path / "labels").mkdir()
    for year in (2019, 2020):
        write_raster(tmp_path / "image" / f"t_{year}.tif", filled(year - 2018))
        features = [((1, 1, 3, 3), {"code": year - 2018})]
        write_boxes(tmp_path / "labels" / f"t_{year}.geojson", features)
    mask = q.Mask(tmp_path / "labels", class_field="code")
    apart = q.Dataset(image=q.Image(tmp_path / "image"), mask=mask, overlap="separate")
    dated = q.Dataset(image=q.Image(tmp_path / "image", pattern=r"(?<date>\d{4})"), mask=mask)
    assert pairs(apart) == pairs(dated) == [(1, 1), (2, 2)]


def test_an_object_that_two_tiles_list_is_one(tmp_path):
    (tmp_path / "labels").mkdir()
    for name, column, boxes in [
        ("a", 0, [(2, 1, 6, 3), (1, 5, 2, 6)]),
        ("b", 4, [(4, 1, 6, 3), (9, 5, 11, 7)]),
    ]:
        write_raster(tmp_path / "image" / f"{name}.tif", filled(1), column)
        write_boxes(tmp_path / "labels" / f"{name}.geojson", [(box, {}) for box in boxes])
    labels = {"boxes": q.Boxes(tmp_path / "labels"), "ids": q.Instances(tmp_path / "labels")}
    (sample,) = samples(q.Dataset(image=q.Image(tmp_path / "image"), **labels), (8, 12))
    assert sample["boxes"].round().tolist() == [[2, 1, 6, 3], [1, 5, 2, 6], [9, 5, 11, 7]]
    assert np.bincount(sample["ids"].ravel())[1:].tolist() == [8, 1, 4]


def test_a_table_names_the_images_beside_it(tmp_path):
    for part, side in (("train", 3), ("val", 5)):
        picture(tmp_path / part / "1.png", 1)
        rows = f"image,xmin,ymin,xmax,ymax\n1.png,1,1,{side},{side}\n"
        (tmp_path / part / "boxes.csv").write_text(rows)
    data = q.Dataset(image=q.Image(tmp_path / "*/1.png"), boxes=q.Boxes(tmp_path / "*/boxes.csv"))
    assert [sample["boxes"][0, 2] for sample in samples(data)] == [3, 5]
    with pytest.raises(q.Error, match="no image pairs"):
        q.Dataset(image=q.Image(tmp_path / "val/1.png"), boxes=q.Boxes(tmp_path / "train/*.csv"))


def test_labels_that_could_lie_in_two_ways_are_refused(tmp_path):
    for name, affine in (("scan", np.diag([-0.8, -0.8, 2.5, 1])), ("labels", np.eye(4))):
        nibabel.save(nibabel.Nifti1Image(VOXELS, affine), tmp_path / f"{name}.nii")
    labels = q.Mask(tmp_path / "labels.nii")
    with pytest.raises(q.Error, match="identity"):
        q.Dataset(image=q.Image(tmp_path / "scan.nii"), mask=labels)
    q.Dataset(image=q.Image(tmp_path / "labels.nii"), mask=labels)

    picture(tmp_path / "mask.png", 1)
    rising = save(on_the_map(filled(1)[0]).sortby("lat"), tmp_path / "rising.nc")
    with pytest.raises(q.Error, match="either way up"):
        q.Dataset(image=q.Image(rising), mask=q.Mask(tmp_path / "mask.png"))


def test_labels_of_a_photograph_that_exif_turns_need_a_choice(tmp_path):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 3
    PIL.Image.new("L", (8, 8), 9).save(tmp_path / "a.jpg", exif=exif)
    PIL.Image.new("L", (8, 8), 1).save(tmp_path / "a.png")
    image, mask = tmp_path / "a.jpg", q.Mask(tmp_path / "a.png")
    assert samples(q.Dataset(image=q.Image(image)))
    with pytest.raises(q.DataError, match=r"a\.jpg.*EXIF.*ignore_orientation"):
        q.Dataset(image=q.Image(image), mask=mask)
    assert pairs(q.Dataset(image=q.Image(image, ignore_orientation=True), mask=mask)) == [(9, 1)]


def test_the_stored_numbers_of_a_packed_mask_are_not_taken_for_classes(tmp_path):
    labels = nibabel.Nifti1Image(np.arange(64.0).reshape(4, 4, 4) % 3, np.diag([2, 2, 2, 1]))
    labels.set_data_dtype("u1")
    labels.to_filename(path := tmp_path / "a.nii")
    with pytest.raises(q.DataError, match="scale or an offset"):
        q.Dataset(image=q.Image(path), mask=q.Mask(path, holds="classes"))
