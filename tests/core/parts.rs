//! Windows lie inside their part, and parts share no ground.

use std::collections::BTreeSet;

use gdal::spatial_ref::{AxisMappingStrategy, SpatialRef};
use gdal::vector::{Geometry, LayerAccess, ToGdal};
use quadrat::{
    Dataset, GridSampler, Layer, LoaderOptions, Overlap, RandomSampler, Resampling, Split, Splitter,
};

use crate::support::*;

/// Every window lies in its part's cells, as GDAL reads them from the split file.
#[track_caller]
fn assert_inside(folder: &Folder, split: &Split, size: usize, epsg: u32) {
    split.save(folder.at("split.geojson"), true).unwrap();
    let mut plane = SpatialRef::from_epsg(epsg).unwrap();
    plane.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    let file = gdal::Dataset::open(folder.at("split.geojson")).unwrap();
    for name in split.names() {
        let mut layer = file.layer(0).unwrap();
        layer.set_attribute_filter(&format!("part = '{name}'")).unwrap();
        let grown = |cell: &Geometry| cell.transform_to(&plane).unwrap().buffer(0.01, 1).unwrap();
        let cells = layer.features().map(|cell| grown(cell.geometry().unwrap()));
        let ground = cells.reduce(|all, cell| all.union(&cell).unwrap()).unwrap();
        for window in outlines(&split.part(name).unwrap(), size, epsg) {
            assert!(ground.contains(&window.to_gdal().unwrap()), "{name}: {window:?}");
        }
    }
}

#[test]
fn windows_keep_to_their_cells_and_the_buffer_on_ragged_mosaics() {
    for seed in 0..8 {
        let mut dice = Dice::new(seed);
        let folder = Folder::of_patches(&dice.patches(5, 90, 50..110));
        let (size, buffer) = (dice.roll(4..12) as usize, [0, dice.roll(1..90)][seed as usize % 2]);
        let splitter = Splitter::cells(shares("60,20,20")).size(size).seed(seed);
        let splitter = splitter.cell_size(length(&format!("{}m", dice.roll(90..300))));
        let split = splitter.buffer(length(&format!("{buffer}m"))).split(&folder.mosaic()).unwrap();
        assert_inside(&folder, &split, size, Raster::EPSG);
        assert_apart(&split, size, buffer as f64, Raster::EPSG);
    }
}

#[test]
fn dates_neighbours_and_another_zone_share_no_ground_between_parts() {
    let folder = Folder::new();
    let tile = Raster { corner: [766_000.0, 4e6], ..Raster::new(160, 160) };
    for year in 2018..2021 {
        tile.coordinates(folder.at(&format!("image/tile_{year}.tif")));
    }
    tile.at(80, 0).coordinates(folder.at("image/neighbour_2019.tif"));
    folder.run("gdalwarp -q -t_srs EPSG:32633 image/tile_2018.tif image/zone_2019.tif");
    let mosaic = folder.config().overlap(Overlap::Mosaic);
    let dated = mosaic.clone().layer("image", Layer::image(["image"]).pattern(r"(?<date>\d{4})"));
    for config in [dated, folder.config().overlap(Overlap::Separate), mosaic] {
        for buffer in [0.0, 75.0] {
            let splitter = Splitter::cells(shares("60,20,20")).cell_size(length("400m")).size(16);
            let split = splitter
                .buffer(quadrat::Length::Metres(buffer))
                .split(&config.open().unwrap())
                .unwrap();
            assert_inside(&folder, &split, 16, Raster::EPSG);
            assert_apart(&split, 16, buffer, Raster::EPSG);
            let audit = split.audit().unwrap();
            assert!(
                !audit.has_leak
                    && audit.pairs.iter().all(|pair| pair.distance >= Some(buffer * 0.999))
            );
        }
    }
}

#[test]
fn a_buffer_is_in_metres_on_the_ground_where_pixels_are_degrees_or_stretched() {
    let rasters = [
        Raster { corner: [9.0, 60.0], pixel: 1e-4, epsg: 4326, ..Raster::new(300, 150) },
        Raster {
            corner: [1_001_875.0, 8_399_737.0],
            pixel: 20.0,
            epsg: 3857,
            ..Raster::new(160, 160)
        },
    ];
    for raster in rasters {
        let folder = Folder::new();
        raster.coordinates(folder.at("image/a.tif"));
        let splitter =
            Splitter::cells(shares("60,40")).cells_across(5).size(8).buffer(length("60m"));
        assert_apart(&splitter.split(&folder.open()).unwrap(), 8, 60.0, Raster::EPSG);
    }
}

#[test]
fn data_across_the_antimeridian_splits_like_any_other() {
    let folder = Folder::new();
    let raster = Raster { corner: [287_000.0, 5_650_000.0], epsg: 32601, ..Raster::new(400, 200) };
    raster.coordinates(folder.at("image/east.tif"));
    for has_two_zones in [false, true] {
        if has_two_zones {
            folder.run("gdalwarp -q -t_srs EPSG:32660 image/east.tif image/west.tif");
        }
        let data = folder.config().overlap(Overlap::Separate).open().unwrap();
        let splitter =
            Splitter::cells(shares("50,50")).cells_across(6).size(16).buffer(length("50m"));
        let split = splitter.split(&data).unwrap();
        assert_inside(&folder, &split, 16, 32601);
        assert_apart(&split, 16, 50.0, 32601);
        assert_eq!(cells(&Split::load(folder.at("split.geojson"), &data).unwrap()), cells(&split));

        let (file, mut cut) = (gdal::Dataset::open(folder.at("split.geojson")).unwrap(), 0);
        for feature in file.layer(0).unwrap().features() {
            let geometry = feature.geometry().unwrap();
            assert!(geometry.is_valid() && geometry.area() < 1e-3, "{geometry:?}");
            let bounds = geometry.envelope();
            assert!([bounds.MinX, bounds.MaxX].iter().all(|x| (179.9..=180.0).contains(&x.abs())));
            cut += usize::from(geometry.geometry_name() == "MULTIPOLYGON");
        }
        assert!(cut >= 3);
    }
}

/// The pixels that a layer of coordinates shows as valid, in the windows that hug a part's border.
fn shown(part: &Dataset, layer: &str, pad: bool) -> BTreeSet<[i64; 2]> {
    let samplers = [
        GridSampler::new(8).stride(3).pad(pad).build(part),
        RandomSampler::new(8).count(200).pad(pad).build(part),
    ];
    let mut seen = BTreeSet::new();
    for sampler in samplers {
        for batch in all(&LoaderOptions::new().valid(true).build(&sampler.unwrap()).unwrap()) {
            let (array, valid) =
                (batch.array::<u16>(layer).unwrap(), &batch.tensors[&format!("{layer}_valid")]);
            let (xs, ys) = array.as_slice().unwrap().split_at(array.len() / 2);
            for ((&x, &y), &flag) in xs.iter().zip(ys).zip(valid.as_bytes()) {
                assert!(flag == 1 || (pad && (x, y) == (0, 0)));
                seen.extend((flag == 1).then_some([x, y].map(i64::from)));
            }
        }
    }
    seen
}

#[test]
fn a_wider_layer_keeps_to_the_part_and_the_buffer_with_or_without_padding() {
    let patches = [Patch::square([0, 0], 120)];
    let folder = Folder::of_patches(&patches);
    let data = folder.config().layer("context", Layer::image(["image"]).size(20)).open().unwrap();
    let splitter = Splitter::cells(shares("50,50")).cell_size(length("30px")).size(8);
    let split = splitter.buffer(length("4px")).split(&data).unwrap();
    for pad in [false, true] {
        let [train, val] = ["train", "val"].map(|name| {
            let seen = shown(&split.part(name).unwrap(), "context", pad);
            assert!(seen.is_subset(&ground_of(&split, name, &patches)));
            seen
        });
        // Pixels that are a buffer apart have four others between them.
        let is_near =
            |[x, y]: [i64; 2]| (x.abs() - 1).max(0).pow(2) + (y.abs() - 1).max(0).pow(2) < 16;
        let near: Vec<_> = Patch::square([-4, -4], 9).pixels().filter(|&by| is_near(by)).collect();
        assert!(
            train
                .iter()
                .all(|at| near.iter().all(|by| !val.contains(&[at[0] + by[0], at[1] + by[1]])))
        );
    }
}

#[test]
fn no_pixel_of_a_resampled_layer_reaches_two_parts() {
    let folder = Folder::of_square(120);
    let coarse = Raster { pixel: 37.0, corner: [499_950.0, 4_000_020.0], ..Raster::new(36, 36) };
    coarse.write(folder.at("coarse.tif"), 1, |_, _| 0f32);
    for (resampling, radius) in
        [(Resampling::Nearest, 0.5), (Resampling::Bilinear, 1.0), (Resampling::Cubic, 2.0)]
    {
        let layer = Layer::image(["coarse.tif"]).resampling(resampling);
        let data = folder.config().layer("coarse", layer).open().unwrap();
        let split = Splitter::cells(shares("50,50"))
            .cell_size(length("40px"))
            .size(8)
            .split(&data)
            .unwrap();
        let drawn_on = |[x, y]: [i64; 2]| {
            let centre =
                [x as f64 * 10.0 + 55.0, y as f64 * 10.0 + 25.0].map(|metres| metres / 37.0);
            let around = Patch::square(centre.map(|at| at as i64 - 2), 5).pixels();
            around.filter(move |at| {
                (0..2).all(|axis| (at[axis] as f64 + 0.5 - centre[axis]).abs() < radius)
            })
        };
        let [train, val] = ["train", "val"].map(|name| {
            BTreeSet::from_iter(
                shown(&split.part(name).unwrap(), "image", false).into_iter().flat_map(drawn_on),
            )
        });
        assert!(train.is_disjoint(&val), "{resampling}");
    }
}

#[test]
fn parts_of_files_that_touch_or_overlap_share_no_ground() {
    for (step, buffer) in [(40, 0.0), (40, 55.0), (33, 0.0), (33, 30.0)] {
        let patches =
            Vec::from_iter((0..12).map(|at| Patch::square([at % 4 * step, at / 4 * step], 40)));
        let folder = Folder::of_patches(&patches);
        for overlap in [Overlap::Mosaic, Overlap::Separate] {
            let splitter =
                Splitter::files(shares("50,25,25")).size(8).buffer(quadrat::Length::Metres(buffer));
            let split = splitter.split(&folder.config().overlap(overlap).open().unwrap()).unwrap();
            assert_apart(&split, 8, buffer, Raster::EPSG);
            assert!(!split.audit().unwrap().has_leak);
        }
    }
}

#[test]
fn a_part_can_be_split_again() {
    let patches = [Patch::square([0, 0], 120)];
    let folder = Folder::of_patches(&patches);
    let splitter = Splitter::cells(shares("60,40")).cell_size(length("20px"));
    let outer = splitter.split(&folder.open()).unwrap();
    let inner =
        splitter.cell_size(length("15px")).size(8).split(&outer.part("train").unwrap()).unwrap();
    let [train, val] =
        ["train", "val"].map(|name| shown(&inner.part(name).unwrap(), "image", false));
    assert!(
        train.is_disjoint(&val) && (&train | &val).is_subset(&ground_of(&outer, "train", &patches))
    );
}
