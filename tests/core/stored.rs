//! Files that earlier releases wrote still open, and those of later ones are refused.

use std::time::{Duration, UNIX_EPOCH};

use quadrat::{
    Config, Dataset, ErrorKind, Layer, LoaderOptions, RandomSampler, Split, Splitter, State,
};
use serde_json::Value;

use crate::support::*;

/// A copy of the files of version 1. The rasters get the time that the saved index knows them by.
fn copy() -> Folder {
    let folder = Folder::new();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1/.");
    assert!(folder.command("cp -R").args([stored, "."]).status().unwrap().success());
    let time = UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    rasters(&folder).iter().for_each(|name| folder.set_time(name, time));
    folder
}

/// The same, with the saved index of version 2.
fn copy_with_index() -> Folder {
    let folder = copy();
    std::fs::remove_dir_all(folder.at("index")).unwrap();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v3/index");
    assert!(folder.command("cp -R").args([stored, "."]).status().unwrap().success());
    folder
}

/// Replaces the version of one file of a saved index of version 2.
fn set_version(folder: &Folder, name: &str, version: &str) {
    let name = format!("index/{name}");
    let json = zstd::decode_all(std::fs::File::open(folder.at(&name)).unwrap()).unwrap();
    let rest = json.strip_prefix(b"{\"version\":2").unwrap();
    let json = [b"{\"version\":", version.as_bytes(), rest].concat();
    folder.put(&name, zstd::encode_all(&json[..], 1).unwrap());
}

fn blank(folder: &Folder) {
    rasters(folder).iter().for_each(|name| folder.blank(name));
}

fn rasters(folder: &Folder) -> Vec<String> {
    let of_layer =
        |layer| entries(folder.at(layer)).into_iter().map(move |name| format!("{layer}/{name}"));
    ["image", "mask"].into_iter().flat_map(of_layer).collect()
}

fn open(folder: &Folder) -> quadrat::Result<Dataset> {
    Config::load(folder.at("quadrat.toml"))?.open()
}

/// Whether `whole` has all that `part` has.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, value)| whole.get(key).is_some_and(|own| holds(own, value)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len()
                && whole.iter().zip(part).all(|(own, value)| holds(own, value))
        }
        // Degrees may differ in their last digits from one version of PROJ to the next.
        (Value::Number(own), Value::Number(value)) => {
            (own.as_f64().unwrap() - value.as_f64().unwrap()).abs() < 1e-7
        }
        _ => whole == part,
    }
}

#[test]
fn split_files_open_whole() {
    let folder = copy();
    let data = open(&folder).unwrap();
    // Of four tiles of 32 by 32 pixels, on two dates.
    let splits: [(&str, &[u64]); 4] = [
        ("cells", &[12 * 256 * 2, 4 * 256 * 2]),
        ("file", &[3 * 1024 * 2, 1024 * 2]),
        ("polygons", &[38 * 64 * 2, 22 * 64 * 2]),
        ("time", &[4096, 4096]),
    ];
    for (kind, pixels) in splits {
        let name = format!("by-{kind}.geojson");
        let split = Split::load(folder.at(&name), &data).unwrap();
        assert_eq!(split.summary().by.to_string(), kind);
        let found = split.names().map(|part| split.part(part).unwrap().summary(1).unwrap().pixels);
        assert_eq!(Vec::from_iter(found), pixels, "{kind}");
        let [mut stored, again]: [Value; 2] =
            [folder.text(&name), split.to_geojson().unwrap()].map(|text| text.parse().unwrap());
        // GDAL spells a CRS in its own way.
        stored["quadrat"].as_object_mut().unwrap().remove("crs");
        stored["quadrat"]["version"] = 3.into();
        assert!(holds(&again, &stored), "{kind}: {again}");
    }
}

#[test]
fn split_files_of_version_2_open_as_they_were_written() {
    let tiles = Config::load("tests/stored/v1/quadrat.toml").unwrap().open().unwrap();
    // Of four tiles of 32 by 32 pixels of a metre, on two dates.
    let splits: [(&str, &Dataset, &[u64]); 5] = [
        ("by-cells", &tiles, &[]),
        ("by-file", &tiles, &[(3 * 1024 - 2 * 4 * 32 - 16) * 2, 28 * 28 * 2]),
        ("by-polygons", &tiles, &[]),
        ("by-time", &tiles, &[4096, 4096]),
        ("globe", &globe(), &[]),
    ];
    for (name, data, pixels) in splits {
        let path = format!("tests/stored/v2/{name}.geojson");
        let split = Split::load(&path, data).unwrap();
        let found = split.names().map(|part| split.part(part).unwrap().summary(1).unwrap().pixels);
        assert!(pixels.is_empty() || found.eq(pixels.iter().copied()), "{name}");
        let [mut stored, again]: [Value; 2] =
            [std::fs::read_to_string(&path).unwrap(), split.to_geojson().unwrap()]
                .map(|text| text.parse().unwrap());
        stored["quadrat"]["version"] = 3.into();
        if name == "globe" {
            // Versions of PROJ draw cells differently at a pole. Rows and columns define them.
            for cell in stored["features"].as_array_mut().unwrap() {
                cell.as_object_mut().unwrap().remove("geometry");
            }
        }
        assert!(holds(&again, &stored), "{name}: {again}");
        let apart = split.audit().unwrap().pairs[0].distance.unwrap();
        assert!(apart >= split.summary().buffer * 0.999, "{name}");
    }
}

#[test]
fn a_split_file_of_version_3_opens_as_it_was_written_and_numbers_the_classes() {
    let config = Config::load("tests/stored/v3/quadrat.toml").unwrap();
    let path = "tests/stored/v3/by-cells.geojson";
    let split = Split::load(path, &config.open().unwrap()).unwrap();
    let found = split.names().map(|part| split.part(part).unwrap().summary(1).unwrap().pixels);
    assert_eq!(Vec::from_iter(found), [12 * 256 * 2, 4 * 256 * 2]);
    let [stored, again]: [Value; 2] =
        [std::fs::read_to_string(path).unwrap(), split.to_geojson().unwrap()]
            .map(|text| text.parse().unwrap());
    assert!(stored["quadrat"]["version"] == 3 && holds(&again, &stored), "{again}");

    let folder = copy();
    let crops = std::fs::read_to_string("tests/stored/v3/crops.geojson").unwrap();
    let mask = Layer::mask([folder.put("crops.geojson", crops.replace("oats", "wheat"))]);
    let without_oats = config.layer("mask", mask.class_field("crop")).open().unwrap();
    let numbers = |data: &Dataset| {
        let classes = &data.summary(1).unwrap().layers["mask"].classes;
        ["rye", "wheat"].map(|name| classes[name])
    };
    assert_eq!(numbers(&without_oats), [1, 2]);
    assert_eq!(numbers(&Split::load(path, &without_oats).unwrap().part("val").unwrap()), [2, 3]);
}

fn globe() -> Dataset {
    Config::new().layer("image", Layer::image(["tests/stored/v1/globe.tif"])).open().unwrap()
}

#[test]
fn the_cells_of_a_globe_of_version_1_keep_their_parts() {
    let path = "tests/stored/v1/globe.geojson";
    let stored: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
    let split = Split::load(path, &globe()).unwrap();
    let properties =
        |features: &[Value]| Value::from_iter(features.iter().map(|it| it["properties"].clone()));
    assert!(holds(
        &properties(&features(&split)),
        &properties(stored["features"].as_array().unwrap())
    ));
    assert!(!split.audit().unwrap().has_leak);
}

#[test]
fn a_config_keeps_every_key() {
    let path = "tests/stored/v1/every-key.toml";
    let mut stored: Value = toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    stored["base"] = "tests/stored/v1/data".into();
    // Lengths may have a unit, so they are serialised as text.
    stored["resolution"] = "10,20".into();
    stored["layers"]["volume"]["voxel_size"] = "40,4,4".into();
    stored["layers"]["volume"]["origin"] = "0,8,16".into();
    let loaded = serde_json::to_value(Config::load(path).unwrap()).unwrap();
    assert!(holds(&loaded, &stored), "{loaded:#}");
}

/// What the headers say, and the cells of a split that needs both surveys.
fn indexed(folder: &Folder, has_index: bool) -> quadrat::Result<(Value, Vec<Value>)> {
    let config = Config::load(folder.at("quadrat.toml"))?;
    let data = if has_index { config.index("index") } else { config }.open()?;
    let splitter = Splitter::cells(shares("3,1")).cells_across(4).valid_area(true).balance("mask");
    Ok((serde_json::to_value(data.summary(8)?.layers).unwrap(), features(&splitter.split(&data)?)))
}

#[test]
fn a_saved_index_stands_in_for_headers_and_pixels() {
    let folder = copy_with_index();
    let wanted = indexed(&folder, false).unwrap();
    blank(&folder);
    assert_eq!(indexed(&folder, true).unwrap(), wanted);
}

#[test]
fn a_saved_index_of_version_1_is_made_again() {
    let folder = copy();
    let wanted = indexed(&folder, false).unwrap();
    assert_eq!(indexed(&folder, true).unwrap(), wanted);
    blank(&folder);
    assert_eq!(indexed(&folder, true).unwrap(), wanted);
}

/// Only an old reading could make sense of rasters that were blanked.
#[test]
fn a_saved_index_of_version_1_brings_no_old_reading_back() {
    let mut folders = vec![copy()];
    // Nor does any one file of that version, even with the name and the form of today.
    for name in entries("tests/stored/v3/index") {
        let folder = copy_with_index();
        set_version(&folder, &name, "1");
        folders.push(folder);
    }
    assert_eq!(folders.len(), 4);
    for folder in folders {
        blank(&folder);
        assert_says(&refusal(ErrorKind::Read, indexed(&folder, true)), &[".tif"]);
    }
}

#[test]
fn a_loader_state_resumes() {
    let folder = copy();
    let split = Split::load(folder.at("by-cells.geojson"), &open(&folder).unwrap()).unwrap();
    let sampler =
        RandomSampler::new(8).count(40).seed(9).build(&split.part("train").unwrap()).unwrap();
    let loader = LoaderOptions::new().batch_size(4).build(&sampler).unwrap();
    loader.set_epoch(2);
    let unbroken = record(&all(&loader));
    loader.load_state(&folder.text("state.json").parse().unwrap()).unwrap();
    assert_eq!(record(&all(&loader)), unbroken[12..]);
}

#[test]
fn a_later_version_of_each_is_refused_with_the_remedy() {
    let folder = copy();
    let later = |text: String| text.replace("\"version\":1", "\"version\":9,\"novelty\":[]");
    let data = open(&folder).unwrap();
    let split = folder.put("later.geojson", later(folder.text("by-cells.geojson")));
    let config = folder.text("quadrat.toml").replace("version = 1", "version = 9\nnovelty = true");
    let mut refusals = vec![
        refusal(ErrorKind::Config, Split::load(split, &data)),
        refusal(ErrorKind::Config, Config::load(folder.put("later.toml", config))),
        refusal(ErrorKind::Config, later(folder.text("state.json")).parse::<State>()),
    ];
    for name in entries("tests/stored/v3/index") {
        let folder = copy_with_index();
        set_version(&folder, &name, "9,\"novelty\":[]");
        let line =
            "quadrat split --config quadrat.toml --index index --valid-area --balance mask -o out";
        refusals.push(folder.ends_with(1, line).1);
    }
    assert_eq!(refusals.len(), 6);
    refusals.iter().for_each(|message| assert_says(message, &["version 9", "upgrade quadrat"]));
}
