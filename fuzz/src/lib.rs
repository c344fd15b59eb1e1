//! What the targets share: a folder to work in, and what a user would do with a dataset.

mod mutate;
mod offline;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub use mutate::{mutate_json, mutate_toml};
use quadrat::{Bytes, Config, Dataset, GridSampler, LoaderOptions, RandomSampler, Result, Sampler};

/// This process's copy of the files that `seeds.py` wrote. Nothing is written anywhere else.
pub fn folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = tempfile::tempdir().unwrap().keep().join("data");
        let data = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/data");
        // Saved indexes know files by their times.
        let copied = Command::new("cp").args(["-Rp", data]).arg(&folder).status().unwrap();
        assert!(copied.success(), "run fuzz/seeds.py first");
        folder
    });
    &FOLDER
}

pub fn put(name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder().join(name);
    _ = std::fs::remove_file(&path);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Four tiles on two dates, and a mask.
pub fn stored_config() -> Config {
    Config::load(folder().join("quadrat.toml")).unwrap()
}

/// Whether a path that has this byte might lead out of the folder, for quadrat or for GDAL.
pub fn leads_outside(byte: u8) -> bool {
    b"/\\:<".contains(&byte)
}

/// Other CRSs would test PROJ, which takes a long time over each.
pub fn is_usual_crs(crs: &serde_json::Value) -> bool {
    crs.is_null() || ["EPSG:32633", "EPSG:32632", "EPSG:4326"].iter().any(|usual| crs == usual)
}

/// Describes a dataset, and reads a window at random and the last one of a grid.
pub fn sample(data: &Dataset) -> Result<()> {
    let summary = data.summary(8)?;
    summary.to_string();
    read_last(&RandomSampler::new(8).count(1).build(data)?)?;
    // A grid's list of rows rightly grows with the data, to a third of the fuzzer's memory.
    if summary.pixels > 1 << 32 {
        return Ok(());
    }
    read_last(&GridSampler::new(8).build(data)?)
}

pub fn read_last(sampler: &Sampler) -> Result<()> {
    let loader = LoaderOptions::new().batch_size(1).memory(Bytes::mib(32)).build(sampler)?;
    loader.get(0, sampler.len() - 1).map(drop)
}
