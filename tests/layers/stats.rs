//! Statistics against brute force, and normalising with them.

use std::collections::BTreeMap;

use quadrat::{BandStats, Dataset, GridSampler, LoaderOptions, Split, Splitter};
use serde_json::json;

use crate::files::{Folder, Grid, UTM, noise};
use crate::reading::read;

const WIDTH: usize = 700;
/// The first column of the part `test`.
const BORDER: usize = 300;

fn value(band: usize, y: usize, x: usize) -> Option<f64> {
    let value = f64::from(noise(band, y, x)) * [1.0, -0.125][band] + x as f64;
    (noise(7, y / 3, x / 3) > 200).then_some(value)
}

fn class(y: usize, x: usize) -> u16 {
    noise(8, y, x / 5) % 4
}

/// Two files that overlap, so that counting each file's pixels would be wrong.
fn scene(folder: &Folder) -> (Dataset, Split) {
    let grid = Grid::utm(0, 10.0).shaped(40, WIDTH);
    for (start, width) in [(0, 600), (500, 200)] {
        let (name, own) =
            (format!("image/{start}.tif"), grid.shaped(40, width).moved(start as f64, 0.0));
        folder.raster(&name, own, 2, Some(-9999.0), |band, y, x| {
            value(band, y, start + x).unwrap_or(-9999.0) as f32
        });
    }
    folder.raster("mask.tif", grid, 1, Some(3.0), |_, y, x| class(y, x));
    let part = |name, left: usize, right: usize| {
        (grid.rectangle([left as f64, 0.0, right as f64, 40.0]), json!(name))
    };
    folder.features("parts.geojson", UTM, &[part("train", 0, BORDER), part("test", BORDER, WIDTH)]);
    let data = folder.open(
        "layers.image = { paths = 'image', scale = 2, offset = 1 }\nlayers.mask.paths = 'mask.tif'",
    );
    let splitter = Splitter::polygons(folder.path("parts.geojson")).part_field("class");
    let split = splitter.split(&data).unwrap();
    (data, split)
}

fn pixels(columns: std::ops::Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    columns.flat_map(|x| (0..40).map(move |y| (y, x)))
}

fn sorted(band: usize, columns: std::ops::Range<usize>) -> Vec<f64> {
    let valid = pixels(columns).filter_map(|(y, x)| value(band, y, x));
    let mut values = Vec::from_iter(valid.map(|value| value * 2.0 + 1.0));
    values.sort_by(f64::total_cmp);
    values
}

fn mean_and_std(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares = values.iter().map(|value| (value - mean).powi(2));
    (mean, (squares.sum::<f64>() / values.len() as f64).sqrt())
}

fn assert_describes(band: &BandStats, values: &[f64]) {
    let (mean, std) = mean_and_std(values);
    assert!((band.mean - mean).abs() < 1e-8 && (band.std - std).abs() < 1e-8, "{band:?}");
    assert_eq!([band.min, band.max], [values[0], values[values.len() - 1]]);
    assert_eq!(band.percentiles.len(), 9);
    for (&share, found) in &band.percentiles {
        let exact = values[((values.len() - 1) as f64 * f64::from(share) / 100.0).round() as usize];
        assert!((found - exact).abs() <= exact.abs() * 0.000_25, "{share}%: {found}, not {exact}");
    }
}

#[test]
fn figures_of_each_part_equal_brute_force() {
    let folder = Folder::new();
    let (data, split) = scene(&folder);
    let [train, test] = ["train", "test"].map(|name| split.part(name).unwrap());
    for (data, columns) in [(data, 0..WIDTH), (train, 0..BORDER), (test, BORDER..WIDTH)] {
        let stats = data.stats().unwrap();
        let (image, mask) = (&stats.layers["image"], &stats.layers["mask"]);
        for band in 0..2 {
            let values = sorted(band, columns.clone());
            assert_describes(&image.bands[band], &values);
            assert_eq!(
                [image.valid, image.invalid],
                [values.len(), columns.len() * 40 - values.len()].map(|n| n as u64)
            );
        }
        let mut classes = BTreeMap::new();
        pixels(columns).for_each(|(y, x)| *classes.entry(class(y, x).into()).or_default() += 1);
        assert_eq!(Some(mask.invalid), classes.remove(&3));
        assert_eq!(mask.classes, classes);
    }
}

#[test]
fn the_test_part_is_normalised_with_the_train_parts_figures() {
    let folder = Folder::new();
    let (_, split) = scene(&folder);
    let options =
        LoaderOptions::new().normalize_with(&split.part("train").unwrap().stats().unwrap());
    let figures = [0, 1].map(|band| mean_and_std(&sorted(band, 0..BORDER)));
    let sampler = GridSampler::new([40, WIDTH - BORDER]).build(&split.part("test").unwrap());
    let expected = |band: usize, y, x| {
        let (mean, std) = figures[band];
        value(band, y, BORDER + x).map_or(0.0, |value| (value * 2.0 + 1.0 - mean) / std)
    };
    read(sampler, options)[0]["image"].assert_near(1e-5, expected);

    #[cfg(feature = "cli")]
    {
        split.save(folder.path("split.geojson"), false).unwrap();
        let run = |arguments| {
            let all = format!("{arguments} --config quadrat.toml --split split.geojson");
            folder.run(env!("CARGO_BIN_EXE_quadrat"), &all)
        };
        run("sample --part test --size 40,400 --normalize train -o chips");
        folder.pixels("chips/image/000000.tif").assert_near(1e-5, expected);
        let report: BTreeMap<String, BTreeMap<String, quadrat::Stats>> =
            serde_json::from_str(&run("stats --json")).unwrap();
        assert_describes(
            &report["parts"]["test"].layers["image"].bands[1],
            &sorted(1, BORDER..WIDTH),
        );
    }
}

#[test]
fn every_date_counts_and_features_are_counted_by_class() {
    let (folder, grid) = (Folder::new(), Grid::utm(8, 10.0));
    folder.flat("image/2019.tif", grid, 10);
    folder.flat("image/2020.tif", grid, 30);
    let points = [(1.0, 5), (3.0, 5), (5.0, 7), (50.0, 7)];
    folder.features("a.geojson", UTM, &points.map(|(x, class)| (grid.point(x, 2.0), json!(class))));
    for (stack, views) in [("", 2), (", dates = 2", 1)] {
        let data = folder.open(&format!(
            r"layers.image = {{ paths = 'image', pattern = '(?<date>\d+)' {stack} }}
              layers.boxes = {{ paths = 'a.geojson', class_field = 'class' }}"
        ));
        let stats = data.stats().unwrap();
        let image = &stats.layers["image"];
        assert_eq!(image.valid, 128);
        assert_describes(&image.bands[0], &[[10.0; 64], [30.0; 64]].concat());
        assert_eq!(stats.layers["boxes"].classes, [(5, 2 * views), (7, views)].into());
    }
}
