//! Landsat and Sentinel-2 products, laid out as their makers do.

use quadrat::{GridSampler, LoaderOptions};

use crate::files::{Folder, Grid};
use crate::reading::{read, whole, with_valid};

#[test]
fn landsat_gives_reflectance_and_kelvin_without_clouds() {
    let (folder, grid) = (Folder::new(), Grid::utm(8, 30.0));
    let name = |band| format!("scene/LC08_L2SP_026033_20200704_20200913_02_T1_{band}");
    for (band, value) in [("SR_B2", 10_000), ("SR_B4", 20_000), ("ST_B10", 44_000), ("ST_QA", 1)] {
        let value = |_, y, _| if y == 0 { 0u16 } else { value };
        folder.raster(&name(format!("{band}.TIF")), grid, 1, None, value);
    }
    // Column n has bit n: fill, dilated cloud, cirrus, cloud, shadow, snow, clear and water.
    folder.raster(&name("QA_PIXEL.TIF".into()), grid, 1, Some(1.0), |_, _, x| 1u16 << x);
    for other in ["MTL.txt", "MTL.json", "thumb_small.jpeg"] {
        folder.write(&name(other.into()), "{}");
    }
    let preset = "[layers.image]\npaths = 'scene'\npreset = 'landsat-c2'\n";
    for (setting, values, first_clear) in [
        ("", [0.075, 0.35], 5),
        ("bands = ['ST_B10', 'SR_B2']", [299.392_88, 0.075], 5),
        ("quality = {}", [0.075, 0.35], 0),
    ] {
        let data = folder.open(&format!("{preset}{setting}"));
        assert!(data.warnings().is_empty(), "{:?}", data.warnings());
        let sample = whole(&data, LoaderOptions::new().cast(true));
        assert_eq!(sample.meta.time.as_deref(), Some("2020-07-04"));
        assert_eq!(sample["image"].shape, [2, 8, 8]);
        sample["image"]
            .assert_near(1e-4, |band, y, x| values[band] * f64::from(y > 0 && x >= first_clear));
    }
}

/// A product with a reflectance of 0.2 in B02, 0.3 in B8A and 0.4 in B01. `class` is the scene
/// classification of each 20 m column.
fn sentinel(folder: &Folder, product: &str, date: &str, added: u16, class: fn(usize) -> u16) {
    for (band, pixel, value) in [
        ("B02", 10, 2000),
        ("TCI", 10, 1),
        ("B02", 20, 9000),
        ("B8A", 20, 3000),
        ("SCL", 20, 0),
        ("B01", 60, 4000),
        ("SCL", 60, 1),
    ] {
        let value = |_, _, x| if value == 0 { class(x) } else { value + added };
        folder.raster("band.tif", Grid::utm(240 / pixel, pixel as f64), 1, None, value);
        let path = folder.path(&format!(
            "{product}/GRANULE/L2A_T15SXD/IMG_DATA/R{pixel}m/T15SXD_{date}T170851_{band}_{pixel}m.jp2"
        ));
        let driver = gdal::DriverManager::get_driver_by_name("JP2OpenJPEG").unwrap();
        let options = "REVERSIBLE=YES QUALITY=100".parse().unwrap();
        let band = gdal::Dataset::open(folder.path("band.tif")).unwrap();
        band.create_copy(&driver, path, &options).unwrap();
    }
    folder.write(&format!("{product}/manifest.safe"), "");
    folder.write(&format!("{product}/GRANULE/L2A_T15SXD/QI_DATA/MSK_CLDPRB_20m.jp2"), "");
}

fn safe(date: &str, baseline: &str) -> String {
    format!("all/S2A_MSIL2A_{date}T170851_N{baseline}_R112_T15SXD_20230101T000000.SAFE")
}

const SENTINEL: &str = "[layers.image]\npaths = 'all'\npreset = 'sentinel2-l2a'";

#[test]
fn sentinel_gives_the_same_reflectance_under_every_baseline() {
    let folder = Folder::new();
    let class = |x| x as u16;
    sentinel(&folder, &safe("20190601", "0212"), "20190601", 0, class);
    sentinel(&folder, &safe("20190611", "0500"), "20190611", 1000, class);
    sentinel(&folder, &safe("20220601", "0400"), "20220601", 1000, class);
    sentinel(&folder, "all/renamed", "20200601", 1000, class);
    folder.write("all/renamed/MTD_MSIL2A.xml", "<PROCESSING_BASELINE>05.00</PROCESSING_BASELINE>");
    sentinel(&folder, "all/bare-new", "20220125", 1000, class);
    let data = folder.open(SENTINEL);
    assert_eq!(data.summary(8).unwrap().layers["image"].band_names, ["B01", "B02", "B8A"]);
    let samples = read(GridSampler::new(24).build(&data), with_valid().cast(true));
    assert_eq!(samples.len(), 5);
    let is_clear = |x: usize| f64::from([2, 4, 5, 6, 7, 11].contains(&(x / 2)));
    for sample in samples {
        println!("{}", sample.meta.source);
        assert_eq!(sample.meta.transform[0], 10.0);
        sample["image_valid"].assert_is(|_, _, x| is_clear(x));
        sample["image"].assert_near(1e-6, |band, _, x| [0.4, 0.2, 0.3][band] * is_clear(x));
    }
    for (band, mean) in data.stats().unwrap().layers["image"].bands.iter().zip([0.4, 0.2, 0.3]) {
        assert!((band.mean - mean).abs() < 1e-7 && band.std < 1e-6, "{band:?}");
    }
}

#[test]
fn a_mosaic_never_gives_one_baseline_the_offset_of_another() {
    let folder = Folder::new();
    sentinel(&folder, &safe("20190601", "0212"), "20190601", 0, |_| 4);
    sentinel(&folder, &safe("20190601", "0500"), "20190601", 1000, |x| if x < 6 { 4 } else { 9 });
    let data = folder.open(&format!("overlap = 'mosaic'\n{SENTINEL}"));
    let samples = read(GridSampler::new(24).build(&data), with_valid().cast(true));
    let [sample] = &samples[..] else { panic!("{} samples", samples.len()) };
    assert_eq!(sample["image_valid"].count(0.0), 0);
    sample["image"].assert_near(1e-6, |band, _, _| [0.4, 0.2, 0.3][band]);
}
