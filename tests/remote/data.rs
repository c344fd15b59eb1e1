//! Rasters written by GDAL, and the samples that they give.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use gdal::DriverManager;
use gdal::raster::{Buffer, RasterCreationOptions};
use gdal::spatial_ref::SpatialRef;
use quadrat::{Batch, Config, Layer, Loader, LoaderOptions, RandomSampler, Remote, Result};

use crate::mock::Request;

pub const SIDE: usize = 1536;
pub const TILE: usize = 128;
pub const WINDOW: usize = 48;
/// What stands for a signature in a URL.
pub const TOKEN: &str = "DUMMYTOKEN";

/// Noise, so that blocks hardly compress and none is like another.
pub fn pixel(x: usize, y: usize) -> u16 {
    ((y * 100_003 + x + 1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(17)
        .wrapping_mul(0x2545_f491_4f6c_dd1d)
        >> 48) as u16
}

/// A tiled square of 10 m pixels, whose first is `pixel(left, 0)` and lies that far east.
pub fn write_scene(path: &Path, side: usize, left: usize) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let options = ["TILED=YES", "BLOCKXSIZE=128", "BLOCKYSIZE=128", "COMPRESS=DEFLATE", "ZLEVEL=1"];
    let options = RasterCreationOptions::from_iter(options);
    let driver = DriverManager::get_driver_by_name("GTiff").unwrap();
    let mut file =
        driver.create_with_band_type_with_options::<u16, _>(path, side, side, 1, &options).unwrap();
    file.set_geo_transform(&[500_000.0 + 10.0 * left as f64, 10.0, 0.0, 4e6, 0.0, -10.0]).unwrap();
    file.set_spatial_ref(&SpatialRef::from_epsg(32632).unwrap()).unwrap();
    let pixels = (0..side * side).map(|at| pixel(left + at % side, at / side)).collect();
    let mut pixels = Buffer::new((side, side), pixels);
    file.rasterband(1).unwrap().write((0, 0), (side, side), &mut pixels).unwrap();
}

/// A folder with `scene.tif`.
pub struct Data(tempfile::TempDir);

impl Data {
    pub fn new() -> Self {
        let data = Self(tempfile::tempdir().unwrap());
        write_scene(&data.file("scene.tif"), SIDE, 0);
        data
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    pub fn translate(&self, options: &str, name: &str) {
        let mut command = Command::new("gdal_translate");
        command
            .current_dir(self.folder())
            .arg("-q")
            .args(options.split(' '))
            .args(["scene.tif", name]);
        assert!(command.status().unwrap().success());
    }

    /// The digest that the local file gives.
    pub fn local(&self, name: &str) -> u64 {
        digest(&image(self.file(name), Remote::new())).unwrap()
    }
}

pub fn image(path: impl AsRef<Path>, remote: Remote) -> Config {
    Config::new().layer("image", Layer::image([path])).remote(remote)
}

pub fn loader(config: &Config, count: u64) -> Result<Loader> {
    loader_with_threads(config, count, 2)
}

pub fn loader_with_threads(config: &Config, count: u64, threads: usize) -> Result<Loader> {
    let sampler =
        RandomSampler::new(WINDOW).count(count).seed(7).fixed(true).build(&config.open()?)?;
    LoaderOptions::new().batch_size(4).threads(threads).build(&sampler)
}

pub fn batches(config: &Config) -> Result<Vec<Batch>> {
    loader(config, 24)?.iter()?.collect()
}

/// Of the positions and pixels of some samples.
pub fn digest(config: &Config) -> Result<u64> {
    Ok(digest_of(&batches(config)?))
}

pub fn digest_of(batches: &[Batch]) -> u64 {
    assert!(!batches.is_empty());
    let mut hasher = DefaultHasher::new();
    for batch in batches {
        batch.meta.iter().for_each(|meta| meta.origin.hash(&mut hasher));
        batch.tensors.values().for_each(|tensor| tensor.as_bytes().hash(&mut hasher));
    }
    hasher.finish()
}

/// Whether it asks for pixels, rather than for the start of a file.
pub fn is_for_blocks(request: &Request) -> bool {
    request.range().is_some_and(|range| range.start > 0)
}

/// The files at or below a folder.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}
