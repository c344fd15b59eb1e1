//! Wrong and absurd settings, each of which must get an error that names it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use quadrat::{
    Align, Bytes, Config, Dataset, GridSampler, Layer, Length, LoaderOptions, Normalize, Order,
    RandomSampler, Result, Weight,
};
use serde_json::json;

use crate::files::{Folder, Grid, UTM};
use crate::reading::{assert_fails, assert_warns, draw, try_read};

fn files() -> Folder {
    let (folder, grid) = (Folder::new(), Grid::utm(32, 10.0));
    folder.raster("a_2020.tif", grid, 2, None, |_, _, x| x as u8 % 2);
    let features = [
        (grid.rectangle([2.0, 2.0, 9.0, 9.0]), json!("oak")),
        (grid.point(20.0, 20.0), json!("ash")),
    ];
    folder.features("a.geojson", UTM, &features);
    folder
}

fn config(top: &str, image: &str, mask: &str) -> String {
    format!(
        "{top}\n[layers.image]\npaths = 'a_2020.tif'\n{image}
         [layers.mask]\npaths = 'a.geojson'\nclass_field = 'class'\n{mask}"
    )
}

fn sample(data: Result<Dataset>) -> Result<()> {
    try_read(&RandomSampler::new(8).count(2).build(&data?)?, LoaderOptions::new().cast(true))
        .map(drop)
}

/// Tries all cases before it fails. Each has the words that its error must have.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(cases: &[(T, &str)], attempt: impl Fn(&T) -> Result<()>) {
    let fault = |(case, words): &(T, &str)| match catch_unwind(AssertUnwindSafe(|| attempt(case))) {
        Ok(Err(error)) if error.to_string().contains(words) => None,
        Ok(outcome) => Some(format!("{case:?} lacks {words:?}: {outcome:?}")),
        Err(_) => Some(format!("{case:?} panics")),
    };
    let faults = Vec::from_iter(cases.iter().filter_map(fault));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn wrong_settings_of_the_dataset_are_refused() {
    let folder = files();
    let cases = [
        ("resoluton = 10", "line 1: unknown key `resoluton`; did you mean `resolution`?"),
        ("CRS = 'EPSG:4326'", "did you mean `crs`?"),
        ("[layer.other]", "did you mean `layers`?"),
        ("version = 2", "version"),
        ("version = -1", "line 1"),
        ("crs = 'EPSG:99999999'", "EPSG:99999999"),
        ("crs = ''", "CRS"),
        ("crs = 'EPSG:4326'\nresolution = 10", "units"),
        ("resolution = 0", "resolution"),
        ("resolution = -10", "resolution"),
        ("resolution = nan", "line 1"),
        ("resolution = 1e-300", "resolution"),
        ("resolution = [0.00001, 2]", "enlarged over 10000 times"),
        ("resolution = 1e300", "resolution"),
        ("resolution = [1, 2, 3]", "resolution"),
        ("overlap = 'mosiac'", "did you mean `mosaic`?"),
        ("memory = '1KiB'", "budget"),
        ("memory = '-1GiB'", "line 1"),
        ("region = 'none.gpkg'", "none.gpkg"),
        ("region = 'a_2020.tif'", "region"),
        ("manifest = 'none.csv'", "none.csv"),
        ("skip_unreadable = 'yes'", "line 1"),
        ("[layers.other]\npaths = 'a_2020.tif'", "kind"),
        ("[layers.other]\nkind = 'image'", "`paths`"),
        ("[layers.'../up']\nkind = 'image'", "cannot name a layer"),
        ("[layers.image_valid]\nkind = 'image'", "cannot name a layer"),
        ("[layers.boxes]\npaths = 'a_2020.tif'", "a_2020.tif"),
        ("[layers.other]\nkind = 'image'\npaths = 'a.geojson'", "a.geojson"),
        ("[layers.other]\nkind = 'mask'\npaths = ['a.geojson', 'a_2020.tif']", "two layers"),
        (
            "[layers.other]\nkind = 'mask'\npaths = 'a_2020.tif'\nholds = 'classes'\nscale = 2",
            "`scale`",
        ),
        ("[layers.other]\nkind = 'mask'\npaths = 'a.geojson'\nclass_field = 'clas'", "`class`?"),
        (
            "[layers.other]\nkind = 'mask'\npaths = 'a.geojson'\nclasses = { oak = 2 }",
            "class_field",
        ),
    ];
    assert_refused(&cases, |top| sample(folder.try_open(&config(top, "", ""))));
    assert_warns(folder.open(&config("resolution = 5e-3", "", "")).warnings(), &["`resolution`"]);
    assert_fails(folder.try_open(""), &["no image layer"]);
}

#[test]
fn wrong_settings_of_a_raster_layer_are_refused() {
    let folder = files();
    let cases = [
        ("band = [1]", "line 4: unknown key `band`; did you mean `bands`?"),
        ("quality = { band = 2, value = [1] }", "did you mean `values`?"),
        ("kind = 'imgae'", "did you mean `image`?"),
        ("resampling = 'lanczos'", "bilinear"),
        ("preset = 'sentinel2'", "did you mean `sentinel2-l2a`?"),
        ("preset = 'landsat-c2'", "as the preset"),
        ("bands = [0]", "band 0"),
        ("bands = [-1]", "band -1"),
        ("bands = [3]", "band 3"),
        ("bands = ['red']", "`red`"),
        ("filter = '('", "filter"),
        ("filter = 'b_'", "filter"),
        ("pattern = '*.tif'", "pattern"),
        (r"pattern = '(?<dat>\d+)'", "did you mean `date`?"),
        (r"pattern = '(?<date>\d\d)'", "`20`"),
        ("pattern = '(?<date>\\d+)'\ndate_format = '%Q%'", "date_format"),
        ("date_format = '%Y'", "date_format"),
        ("dates = 2", "dates"),
        ("dates = 0", "dates"),
        ("dates = -1", "line 4"),
        ("dates = 9000000000000", "dates"),
        ("size = 0", "size"),
        ("size = -8", "size"),
        ("size = 64", "size"),
        ("size = 9000000000000", "size"),
        ("size = [8, 8, 8]", "size"),
        ("size = []", "size"),
        ("size = 'all'", "size"),
        ("nodata = -1", "nodata"),
        ("nodata = nan", "nodata"),
        ("nodata = 'blank'", "nodata"),
        ("scale = inf", "line 4"),
        ("scale = [1, 2, 3]", "scale"),
        ("quality = { band = 2 }", "`values` or `bits`"),
        ("quality = { values = [1] }", "`band`"),
        ("quality = { band = 9, values = [1] }", "band 9"),
        ("quality = { band = 2, bits = [64] }", "bits"),
        ("quality = { band = 2, bits = [8] }", "bit 8"),
        ("voxel_size = 0", "voxel_size"),
        ("assume_crs = 'nowhere'", "nowhere"),
        ("buffer = '5m'", "`buffer`"),
        ("columns = ['a']", "`columns`"),
    ];
    assert_refused(&cases, |image| sample(folder.try_open(&config("", image, ""))));
}

#[test]
fn wrong_settings_of_a_vector_layer_are_refused() {
    let folder = files();
    let cases = [
        ("buffer = 5", "unit"),
        ("buffer = '-5m'", "-5m"),
        ("buffer = '1e300m'", "buffer"),
        ("where = 'class ='", "SQL"),
        ("where = \"class = 'elm'\"", "`where`"),
        ("table = 'other'", "`other`"),
        ("outside = 'unlabeled'", "did you mean `unlabelled`?"),
        ("outside = 'background'\nlabelled = 'a.geojson'", "`labelled`"),
        ("outside = 'unlabelled'\nbackground = 3", "`background`"),
        ("outside = 'unlabelled'\nnodata = 1", "nodata"),
        ("labelled = 'a.geojson'\nnodata = 0", "nodata"),
        ("labelled = 'none.shp'", "none.shp"),
        ("background = 9000000000000", "background"),
        ("classes = { oak = 9000000000000, ash = 1 }", "classes"),
        ("nodata = 0.5", "nodata"),
        ("resampling = 'mode'", "`resampling`"),
        ("voxel_size = 2", "`voxel_size`"),
    ];
    assert_refused(&cases, |mask| sample(folder.try_open(&config("", "", mask))));
}

#[test]
fn numbers_that_only_code_can_give_are_refused() {
    let folder = files();
    let image = || Layer::image([folder.path("a_2020.tif")]);
    let with = |layer| Config::new().layer("image", layer);
    let buffered = |length| {
        with(image()).layer("mask", Layer::mask([folder.path("a.geojson")]).buffer(length))
    };
    let cases = [
        (with(image()).resolution([f64::NAN]), "resolution"),
        (with(image()).resolution([f64::INFINITY]), "resolution"),
        (with(image().scale([f64::NAN])), "scale"),
        (with(image().offset([f64::INFINITY])), "offset"),
        (with(image().voxel_size([f64::NAN])), "voxel_size"),
        (with(image().origin([f64::NAN])), "origin"),
        (buffered(Length::Metres(f64::NAN)), "buffer"),
        (buffered(Length::Pixels(-1.0)), "buffer"),
    ];
    assert_refused(&cases, |config| sample(config.open()));
}

#[test]
fn wrong_settings_of_samplers_are_refused() {
    let folder = files();
    let (data, plain) = (folder.open(&config("", "", "")), || RandomSampler::new(8));
    let balanced = || plain().balance("mask");
    let cases = [
        (RandomSampler::new(0), "size"),
        (RandomSampler::new(33), "32 x 32"),
        (RandomSampler::new(usize::MAX), "size"),
        (RandomSampler::new(1 << 20).pad(true), "budget"),
        (plain().count(0), "count"),
        (plain().count(u64::MAX), "count"),
        (plain().order(Order::Pooled).mix(0), "mix"),
        (plain().min_valid(f64::NAN), "min_valid"),
        (plain().min_valid(90.0), "min_valid"),
        (plain().min_valid(0.5).valid_in(["maks"]), "did you mean `mask`?"),
        (plain().jitter(1), "jitter"),
        (balanced().jitter(u32::MAX), "jitter"),
        (plain().balance("image"), "mask"),
        (plain().centre_on("image"), "features"),
        (plain().shares([("oak", 1.0)]), "balance"),
        (balanced().shares([("oka", 1.0)]), "oak"),
        (balanced().shares([("9", 1.0)]), "does not occur"),
        (balanced().shares([("oak", f64::NAN)]), "share"),
        (balanced().shares([("oak", -1.0)]), "share"),
        (balanced().shares([("oak", 0.0)]), "share"),
        (balanced().order(Order::Pooled), "combined"),
        (balanced().align(Align::Block), "combined"),
        (balanced().weight_layer("image"), "combined"),
        (plain().file_weights([("a_", f64::INFINITY)]), "file_weights"),
        (plain().file_weights([("a_", 0.0)]), "weight of 0"),
        (plain().file_weights([("b_", 1.0)]), "file_weights"),
        (plain().file_weights([("a_", 1.0)]).weight(Weight::Area), "area"),
    ];
    assert_refused(&cases, |sampler| LoaderOptions::new().build(&sampler.build(&data)?).map(drop));
    let cases = [
        (GridSampler::new(8).stride(0), "stride"),
        (GridSampler::new(8).stride(usize::MAX), "stride"),
        (GridSampler::new(8).stride(quadrat::Size::all()), "stride"),
        (GridSampler::new(8).min_valid(-0.1), "min_valid"),
    ];
    assert_refused(&cases, |sampler| sampler.build(&data).map(drop));
    assert_eq!(draw(balanced().count(3).jitter(1 << 20), &data).len(), 3);
}

#[test]
fn wrong_settings_of_loaders_are_refused() {
    let folder = files();
    let sampler = RandomSampler::new([8, 4]).build(&folder.open(&config("", "", ""))).unwrap();
    let (plain, unit) = (LoaderOptions::new, || Normalize::new([0.0], [1.0]));
    let cases = [
        (plain().batch_size(0), "batch_size"),
        (plain().batch_size(usize::MAX), "batch_size"),
        (plain().memory(Bytes::mib(0)), "budget"),
        (plain().turns(true), "square"),
        (plain().counted(true), "grid"),
        (plain().normalize("mask", unit()), "normalised"),
        (plain().normalize("imag", unit()), "did you mean `image`?"),
        (plain().normalize("image", Normalize::new([0.0], [0.0])), "deviations"),
        (plain().normalize("image", Normalize::new([f64::NAN], [1.0])), "means"),
        (plain().normalize("image", Normalize::new([0.0; 3], [1.0])), "2 bands"),
        (plain().remap("image", [(1, 2)]), "remapped"),
    ];
    assert_refused(&cases, |options| options.build(&sampler).map(drop));
}
