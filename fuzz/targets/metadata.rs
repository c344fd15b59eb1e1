//! The documents of a Zarr store, or a STAC document: one JSON object that has each by its path.
#![no_main]

use quadrat::{Bytes, Config, Layer, Result, Stac};
use quadrat_fuzz::{folder, leads_outside, put, sample};
use serde_json::Value;

const DOCUMENTS: [&str; 12] = [
    "stac.json",
    "geo.zarr/zarr.json",
    "geo.zarr/0/zarr.json",
    "geo.zarr/0/.zarray",
    "geo.zarr/0/.zattrs",
    "geo.zarr/1/zarr.json",
    "geo.zarr/x/zarr.json",
    "geo.zarr/y/zarr.json",
    "geo.zarr/crs/zarr.json",
    "geo.zarr/time/zarr.json",
    "geo.zarr/ends/zarr.json",
    "geo.zarr/band/zarr.json",
];
/// Each is given as text.
const CHUNKS: [&str; 3] = ["geo.zarr/time/c.0", "geo.zarr/ends/c.0.0", "geo.zarr/band/c.0"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(documents) = serde_json::from_slice(bytes).ok().filter(stays_inside) {
        drop(open(&documents));
    }
});

fn open(documents: &Value) -> Result<()> {
    for name in ["crs", "time", "ends", "band"] {
        drop(std::fs::create_dir_all(folder().join("geo.zarr").join(name)));
    }
    for name in DOCUMENTS {
        match documents.get(name) {
            Some(document) => drop(put(name, document.to_string().as_bytes())),
            None => drop(std::fs::remove_file(folder().join(name))),
        }
    }
    for name in CHUNKS {
        match documents[name].as_str() {
            Some(chunk) => drop(put(name, chunk.as_bytes())),
            None => drop(std::fs::remove_file(folder().join(name))),
        }
    }
    let layer = match documents.get("stac.json") {
        Some(document) if document["assets"]["B4"]["alternate"].is_object() => {
            Layer::image([""; 0]).stac(Stac::new("stac.json").assets(["red"]).alternate("copy"))
        }
        Some(_) => Layer::image([""; 0]).stac(Stac::new("stac.json").assets(["red"])),
        None if documents.get("geo.zarr/1/zarr.json").is_some() => Layer::image(["geo.zarr"]),
        None => Layer::image(["geo.zarr/0"]),
    };
    sample(&Config::new().base(folder()).memory(Bytes::mib(32)).layer("image", layer).open()?)
}

fn stays_inside(value: &Value) -> bool {
    let is_address = |key: &str| ["href", "path", "asset"].contains(&key);
    let is_local = |text: &str| !text.bytes().any(leads_outside) && !text.contains("..");
    match value {
        Value::Array(items) => items.iter().all(stays_inside),
        Value::Object(members) => members.iter().all(|(key, value)| {
            value.as_str().filter(|_| is_address(key)).is_none_or(is_local) && stays_inside(value)
        }),
        _ => true,
    }
}

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    quadrat_fuzz::mutate_json(data, size, max_size, seed)
});
