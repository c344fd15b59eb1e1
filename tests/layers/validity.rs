//! Nodata, masks and quality bands, and all that they govern.

use std::collections::BTreeSet;

use quadrat::{Dataset, GridSampler, LoaderOptions, Order, RandomSampler};

use crate::files::{Folder, Grid, noise};
use crate::reading::{
    assert_fails, assert_share, assert_warns, draw, random, read, tiles, whole, with_valid,
};

const PAIR: &str = "layers.image.paths = 'image.tif'\nlayers.mask.paths = 'mask.tif'";

fn triangle(folder: &Folder) -> Dataset {
    let grid = Grid::utm(200, 10.0);
    folder.raster("image.tif", grid, 2, Some(0.0), |_, y, x| u16::from(x > y));
    folder.flat("mask.tif", grid, 3);
    folder.open(PAIR)
}

#[test]
fn no_window_falls_below_the_valid_share() {
    let folder = Folder::new();
    let data = triangle(&folder);
    for order in [Order::Random, Order::Pooled] {
        let samples = draw(RandomSampler::new(20).count(500).min_valid(0.9).order(order), &data);
        let most = samples.iter().map(|sample| sample["image"].count(0.0) / 2).max().unwrap();
        assert!((1..=40).contains(&most), "{most} pixels are nodata");
    }
}

#[test]
fn labels_over_nodata_take_the_ignore_value() {
    let folder = Folder::new();
    let sample = whole(&triangle(&folder), LoaderOptions::new().ignore(-100));
    sample["mask"].assert_is(|_, y, x| if x > y { 3.0 } else { -100.0 });
}

#[test]
fn the_valid_share_is_exact_across_overlapping_files() {
    let (folder, grid) = (Folder::new(), Grid::utm(150, 10.0));
    let has =
        |file, y: usize, x: usize| noise(file, y / 37, x / 41) < 600 && noise(file, y, x) > 20;
    folder.raster("a.tif", grid.shaped(150, 100), 1, Some(0.0), |_, y, x| u8::from(has(0, y, x)));
    let right = grid.shaped(150, 90).moved(60.0, 0.0);
    folder.raster("b.tif", right, 1, Some(0.0), |_, y, x| u8::from(has(1, y, x + 60)));
    let is_valid = |y, x| (x < 100 && has(0, y, x)) || (x >= 60 && has(1, y, x));
    let data = folder.open("layers.image.paths = ['a.tif', 'b.tif']");
    for (size, share, needed) in [(10, 0.55, 55), (10, 1.0, 100), (80, 0.6, 3840)] {
        let starts = || (0..=150 - size).step_by(5);
        let passes = |&[top, left]: &[usize; 2]| {
            (0..size * size).filter(|at| is_valid(top + at / size, left + at % size)).count()
                >= needed
        };
        let expected = starts().flat_map(|y| starts().map(move |x| [y, x])).filter(passes);
        let sampler = GridSampler::new(size).stride(5).min_valid(share).build(&data);
        let found = read(sampler, LoaderOptions::new().batch_size(50)).into_iter().map(|sample| {
            let [x, y] = grid.pixel([sample.meta.transform[2], sample.meta.transform[5]]);
            [y.round() as usize, x.round() as usize]
        });
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{share} of {size}");
    }
}

#[test]
fn random_windows_reach_every_position_that_is_valid_enough() {
    let folder = Folder::new();
    let is_valid = |y, x| noise(0, y, x) < 700;
    folder.raster("a.tif", Grid::utm(14, 10.0), 1, Some(0.0), |_, y, x| u8::from(is_valid(y, x)));
    let passes =
        |&[y, x]: &[usize; 2]| (0..16).filter(|at| is_valid(y + at / 4, x + at % 4)).count() >= 12;
    let expected = BTreeSet::from_iter((0..121).map(|at| [at / 11, at % 11]).filter(passes));
    let data = folder.open("layers.image.paths = 'a.tif'");
    let samples = draw(RandomSampler::new(4).count(1500).min_valid(0.75), &data);
    assert_eq!(BTreeSet::from_iter(samples.iter().map(|sample| sample.origin())), expected);
    let upper = expected.iter().filter(|[y, _]| *y < 5).count() as f64 / expected.len() as f64;
    assert_share(&samples, upper, |sample| sample.origin()[0] < 5);
    assert_fails(RandomSampler::new(14).min_valid(0.99).build(&data), &["min_valid"]);
    assert_fails(GridSampler::new(14).min_valid(0.99).build(&data), &["min_valid"]);
}

#[test]
fn valid_in_picks_the_layers_that_count() {
    let (folder, grid) = (Folder::new(), Grid::utm(32, 10.0));
    folder.raster("image.tif", grid, 1, Some(0.0), |_, y, _| u8::from(y < 16));
    folder.raster("mask.tif", grid, 1, Some(255.0), |_, _, x| if x < 8 { 1u8 } else { 255 });
    let data = folder.open(PAIR);
    for (layers, count) in [(&[][..], 8), (&["mask"], 4), (&["image", "mask"], 2)] {
        let sampler = GridSampler::new(8).min_valid(1.0).valid_in(layers).build(&data);
        assert_eq!(sampler.unwrap().len(), count);
    }
}

#[test]
fn holes_are_filled_from_the_file_below_and_zeros_survive() {
    let (folder, grid) = (Folder::new(), Grid::utm(32, 10.0));
    let nodata = [-3.4e38f32, f32::NAN, -9999.0];
    let is_hole = |file, y, x| noise(file, y, x) < 500;
    let value = |file: usize, y, x| f32::from(noise(9, y, x) % 2) * (file + 1) as f32;
    for turn in 0..3 {
        for file in 0..3 {
            let own = nodata[(file + turn) % 3];
            folder.raster(&format!("all/{file}.tif"), grid, 1, Some(own.into()), |_, y, x| {
                if is_hole(file, y, x) { own } else { value(file, y, x) }
            });
        }
        assert_fails(
            folder.try_open("layers.image.paths = 'all'"),
            &["0.tif is hidden", "separate"],
        );
        let data = folder.open("overlap = 'mosaic'\nlayers.image.paths = 'all'");
        let sample = &read(GridSampler::new(32).build(&data), with_valid())[0];
        let top = |y, x| (0..3).rev().find(|&file| !is_hole(file, y, x));
        let fill = nodata[(2 + turn) % 3];
        sample["image"]
            .assert_is(|_, y, x| top(y, x).map_or(fill, |file| value(file, y, x)).into());
        sample["image_valid"].assert_is(|_, y, x| top(y, x).is_some().into());
    }
}

#[test]
fn files_that_differ_in_nodata_are_reported_and_each_is_obeyed() {
    let (folder, grid) = (Folder::new(), Grid::utm(8, 10.0));
    for (name, column, nodata) in [("all/a.tif", 0.0, -9999i16), ("all/b.tif", 8.0, -1)] {
        let value = |_, y, _| if y < 4 { nodata } else { 5 };
        folder.raster(name, grid.moved(column, 0.0), 1, Some(nodata.into()), value);
    }
    let data = folder.open("layers.image.paths = 'all'");
    assert_warns(data.warnings(), &["nodata", "-9999", "-1"]);
    let sample = &read(GridSampler::new([8, 16]).build(&data), with_valid())[0];
    sample["image_valid"].assert_is(|_, y, _| (y >= 4).into());
}

#[test]
fn overlapping_ground_is_drawn_once_unless_files_are_separate() {
    let (folder, grid) = (Folder::new(), Grid::utm(40, 10.0));
    folder.flat("all/a.tif", grid, 1);
    folder.flat("all/b.tif", grid.moved(20.0, 0.0), 2);
    let is_shared = |sample: &crate::reading::Sample| {
        (20.0..40.0).contains(&grid.pixel(Grid::of(&sample.meta).centre(0, 0))[0])
    };
    let mosaic = random(&folder.open("layers.image.paths = 'all'"), 1, 1500);
    assert_share(&mosaic, 1.0 / 3.0, is_shared);
    assert_share(&mosaic, 2.0 / 3.0, |sample| sample["image"].values == [2.0]);
    let separate =
        random(&folder.open("overlap = 'separate'\nlayers.image.paths = 'all'"), 1, 1500);
    assert_share(&separate, 0.5, is_shared);
    assert_share(&separate, 0.5, |sample| sample["image"].values == [2.0]);
}

#[test]
fn mask_bands_and_alpha_mark_pixels_and_stay_out_of_kernels() {
    let (folder, grid) = (Folder::new(), Grid::utm(32, 10.0));
    let is_valid = |y: usize, x: usize| noise(0, y / 4, x / 4) < 600;
    folder.raster("four.tif", grid, 4, None, |band, y, x| match (band, is_valid(y, x)) {
        (3, is_valid) => 255 * u8::from(is_valid),
        (_, true) => 100,
        (_, false) => 7,
    });
    let three = "-q -b 1 -b 2 -b 3 -mask 4 four.tif";
    folder.run("gdal_translate", "-q -colorinterp red,green,blue,alpha four.tif alpha.tif");
    folder.run("gdal_translate", "-q alpha.tif alpha.png");
    folder
        .run("gdal_translate", &format!("{three} inner.tif --config GDAL_TIFF_INTERNAL_MASK YES"));
    folder.run("gdal_translate", &format!("{three} outer.tif --config GDAL_TIFF_INTERNAL_MASK NO"));
    for file in ["alpha.tif", "alpha.png", "inner.tif", "outer.tif"] {
        for (setting, factor) in [("", 1), ("resolution = 5", 2)] {
            println!("{file} {setting}");
            let config =
                format!("{setting}\nlayers.image = {{ paths = '{file}', bands = [1, 2] }}");
            let sample = whole(&folder.open(&config), with_valid().cast(true));
            let is_valid = |y, x| f64::from(is_valid(y / factor, x / factor));
            sample["image_valid"].assert_is(|_, y, x| is_valid(y, x));
            sample["image"].assert_is(|_, y, x| 100.0 * is_valid(y, x));
        }
    }
}

#[test]
fn nodata_in_one_band_is_enough_unless_it_is_black_or_white() {
    let (folder, grid) = (Folder::new(), Grid::utm(3, 10.0).shaped(1, 3));
    for (own, setting, expected) in [
        (-9999, "", [1.0, 0.0, 0.0]),
        (0, "", [1.0, 1.0, 0.0]),
        (255, "", [1.0, 1.0, 0.0]),
        (-9999, "nodata = 'none'", [1.0; 3]),
        (-9999, "nodata = 5", [0.0, 0.0, 1.0]),
    ] {
        let value = |band, _, x| if band < x { own } else { 5i16 };
        folder.raster("a.tif", grid, 2, Some(own.into()), value);
        let data = folder.open(&format!("[layers.image]\npaths = 'a.tif'\n{setting}"));
        assert_eq!(whole(&data, with_valid())["image_valid"].values, expected, "{own} {setting}");
    }
}

#[test]
fn a_quality_band_governs_sampling_statistics_and_labels() {
    let (folder, grid) = (Folder::new(), Grid::utm(32, 10.0));
    let quality = |y: usize, x: usize| [0u16, 4, 1, 0b1010_0000][y / 16 * 2 + x / 16];
    folder.raster("image.tif", grid, 2, None, |band, y, x| quality(y, x) + [100, 0][band]);
    folder.flat("mask.tif", grid, 3);
    let data = folder.open(&format!(
        "{PAIR}\nlayers.image.bands = 1\nlayers.image.quality = {{ band = 2, values = [4], bits = [5] }}"
    ));
    let sample = whole(&data, LoaderOptions::new().ignore(255));
    sample["image"].assert_is(|_, y, x| f64::from(quality(y, x) + 100));
    sample["mask"].assert_is(|_, _, x| if x < 16 { 3.0 } else { 255.0 });
    let clear = draw(RandomSampler::new(8).count(200).min_valid(1.0), &data);
    assert_eq!(clear.iter().map(|sample| sample.origin()[1]).max(), Some(8));
    let stats = &data.stats().unwrap().layers["image"];
    assert_eq!((stats.valid, stats.invalid, stats.bands[0].mean as f32), (512, 512, 100.5));
}

#[test]
fn clouds_fall_through_to_a_clear_file_and_never_use_its_quality() {
    let (folder, grid) = (Folder::new(), Grid::utm(32, 10.0));
    let is_cloudy = |scene, y: usize, x: usize| [y, x][scene] >= 16;
    for scene in 0..2 {
        folder.flat(&format!("all/s{scene}_red.tif"), grid, 10 + scene as u16);
        folder.raster(&format!("all/s{scene}_qa.tif"), Grid::utm(16, 20.0), 1, None, |_, y, x| {
            u8::from(is_cloudy(scene, y * 2, x * 2))
        });
    }
    let data = folder.open(
        r"overlap = 'mosaic'
          [layers.image]
          paths = 'all'
          pattern = '_(?<band>\w+)\.tif'
          quality = { band = 'qa', values = [1] }",
    );
    let sample = &read(GridSampler::new(32).build(&data), with_valid())[0];
    sample["image"].assert_is(|_, y, x| if x >= 16 && y < 16 { 10.0 } else { 11.0 });
    sample["image_valid"].assert_is(|_, y, x| (x < 16 || y < 16).into());
    assert_eq!(tiles(&data, 32)[0]["image"], sample["image"]);
}
