//! Configs: loaded as they are, and opened if they name nothing outside the folder.
#![no_main]

use quadrat::{Bytes, Config, Remote, Result};
use quadrat_fuzz::{folder, is_usual_crs, leads_outside, put, sample};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(open(bytes)));

fn open(bytes: &[u8]) -> Result<()> {
    quadrat::redact(&String::from_utf8_lossy(bytes));
    let config = Config::load(put("input.toml", bytes))?;
    let mut settings = serde_json::to_value(&config).unwrap();
    let is_harmless = |layer: &Value| {
        stays_inside(&layer["paths"])
            && stays_inside(&layer["labelled"])
            && layer["stac"].is_null()
            && is_usual_crs(&layer["assume_crs"])
    };
    // A manifest has paths of its own, and any file may be named as one.
    if !settings["layers"].as_object().unwrap().values().all(is_harmless)
        || !stays_inside(&settings["region"])
        || !(settings["manifest"].is_null() || settings["manifest"] == "crops.csv")
        || !is_usual_crs(&settings["crs"])
    {
        return Ok(());
    }
    settings["index"] = Value::Null;
    let config: Config = serde_json::from_value(settings).unwrap();
    sample(&config.base(folder()).remote(Remote::default()).memory(Bytes::mib(32)).open()?)
}

fn stays_inside(paths: &Value) -> bool {
    match paths {
        Value::Array(paths) => paths.iter().all(stays_inside),
        Value::String(path) => !path.bytes().any(leads_outside),
        _ => true,
    }
}

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    quadrat_fuzz::mutate_toml(data, size, max_size, seed)
});
