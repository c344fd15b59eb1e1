//! The saved index.

use quadrat::{ErrorKind, GridSampler, RandomSampler};
use serde_json::{Value, json};

use crate::support::*;

const SPLIT: &str =
    "quadrat split --image image --mask mask --index index --valid-area --balance mask";

fn folder() -> Folder {
    let folder = Folder::of_patches(&[0, 64, 128].map(|x| Patch::square([x, 0], 64)));
    Raster::new(192, 64).write(folder.at("mask/a.tif"), 1, |_, [x, y]| u8::from(x < y));
    folder
}

#[test]
fn a_second_start_reads_no_header_and_no_pixel_even_after_a_move() {
    let folder = folder();
    folder.run(&format!("{SPLIT} -o first.geojson"));
    ["image/00.tif", "image/01.tif", "image/02.tif", "mask/a.tif"]
        .iter()
        .for_each(|name| folder.blank(name));
    refusal(ErrorKind::Read, folder.config().open());
    let moved = Folder::new();
    for name in ["image", "mask", "index"] {
        std::fs::rename(folder.at(name), moved.at(name)).unwrap();
    }
    moved.run(&format!("{SPLIT} -o second.geojson"));
    assert_eq!(moved.text("second.geojson"), folder.text("first.geojson"));
}

#[test]
fn changed_added_and_removed_files_are_noticed() {
    let folder = folder();
    let open = || folder.config().index("index").open().unwrap();
    let of_class =
        |class: u8| RandomSampler::new(8).balance("mask").shares([(class, 1.0)]).build(&open());
    of_class(1).unwrap();
    refusal(ErrorKind::Data, of_class(2));
    // Of the same length, so that only its time tells.
    Raster::new(192, 64).write(folder.at("mask/a.tif"), 1, |_, [x, y]| 2 * u8::from(x < y));
    folder.set_time("mask/a.tif", std::time::UNIX_EPOCH);
    of_class(2).unwrap();

    let windows = || positions(&GridSampler::new(64).build(&open()).unwrap());
    std::fs::remove_file(folder.at("image/00.tif")).unwrap();
    std::fs::remove_file(folder.at("image/01.tif")).unwrap();
    assert_eq!(windows(), [[128, 0]]);
    Raster::new(64, 64).at(100, 0).coordinates(folder.at("image/02.tif"));
    Raster::new(64, 64).coordinates(folder.at("image/new.tif"));
    assert_eq!(windows(), [[100, 0], [0, 0]]);
}

#[test]
fn several_processes_may_start_at_once() {
    let folder = folder();
    let start = |rank| folder.command(&format!("{SPLIT} -o {rank}.geojson")).spawn().unwrap();
    for child in Vec::from_iter((0..6).map(start)) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    folder.run(&format!("{SPLIT} -o 6.geojson"));
    assert!((0..6).all(|rank| folder.text(&format!("{rank}.geojson")) == folder.text("6.geojson")));
    let saved = entries(folder.at("index"));
    assert!(saved.len() == 3 && saved.iter().all(|name| name.ends_with(".json.zst")), "{saved:?}");
}

#[test]
fn a_damaged_index_is_named_with_the_remedy() {
    let folder = folder();
    let config = folder.config().index("index");
    config.open().unwrap();
    let bytes = std::fs::read(folder.at("index/headers.json.zst")).unwrap();
    folder.put("index/headers.json.zst", &bytes[..bytes.len() - 9]);
    assert_says(&refusal(ErrorKind::Read, config.open()), &["headers.json.zst", "delete it"]);
}

/// Changes the content of each file of the index whose name starts with `start`.
fn edit(folder: &Folder, start: &str, change: impl Fn(&mut Value)) {
    for name in entries(folder.at("index")).iter().filter(|name| name.starts_with(start)) {
        let path = folder.at("index").join(name);
        let json = zstd::decode_all(std::fs::File::open(&path).unwrap()).unwrap();
        let mut file: Value = serde_json::from_slice(&json).unwrap();
        change(&mut file["content"]);
        std::fs::write(path, zstd::encode_all(file.to_string().as_bytes(), 1).unwrap()).unwrap();
    }
}

#[test]
fn entries_that_contradict_themselves_are_made_again() {
    let folder = folder();
    let samples = || {
        let data = folder.config().index("index").open().unwrap();
        let sampler = RandomSampler::new(8).count(32).balance("mask").build(&data).unwrap();
        record(&all(&quadrat::LoaderOptions::new().build(&sampler).unwrap()))
    };
    let wanted = samples();
    for (pointer, value) in [
        ("/meaning", json!({ "scaling": [[2, 0], [3, 0]] })),
        ("/block/1", json!(0)),
        ("/shape/0", json!(2)),
        ("/alpha", json!(9)),
        ("/grid/depth/step", json!(0)),
        ("/encoding/tiff/samples", json!(0)),
        ("/encoding/tiff/numbers/narrow", json!("half")),
        ("/encoding/tiff/table", json!({ "inline": [] })),
        ("/encoding/tiff/table", json!({ "stored": [[u64::MAX, 4], [8, 0]] })),
    ] {
        edit(&folder, "headers", |files| {
            *files["mask/a.tif"]["header"].pointer_mut(pointer).unwrap() = value.clone();
        });
        assert_eq!(samples(), wanted, "{pointer}");
    }
    for amount in [-1.0, 1e308] {
        edit(&folder, "survey", |survey| survey["counts"][0]["amount"] = json!(amount));
        assert_eq!(samples(), wanted, "{amount}");
    }
}
