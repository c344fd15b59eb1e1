//! The readers, each against the library that defines its format.

mod damage;
mod rasters;
mod reference;
#[cfg(feature = "remote")]
mod remote;
#[cfg(all(feature = "hdf5", feature = "zarr"))]
mod volumes;

use std::path::{Path, PathBuf};

use super::{Decoder, Header, Hints, Raster, describe};
use crate::error::Result;
use crate::geometry::{Window, X};
use crate::runtime::{Purpose, Random};
use crate::storage::{Address, Storage};

fn storage() -> Storage {
    Storage::new(16, 64 << 20)
}

fn random(seed: u64) -> Random {
    Random::new(Purpose::Sample, seed, 0, 0)
}

fn corpus(folder: &str) -> PathBuf {
    Path::new(&std::env::var_os("QUADRAT_CORPUS").expect("QUADRAT_CORPUS is not set")).join(folder)
}

/// A raster with overviews, from a description that was saved and loaded.
fn open_as(path: &Path, axes: Option<&str>) -> Result<Raster> {
    let address = Address::local(path);
    let hints = Hints { axes: axes.map(Into::into), overviews: true, ignore_control_points: true };
    let saved = serde_json::to_string(&describe(&storage(), &address, &hints)?).unwrap();
    let loaded: super::Description = serde_json::from_str(&saved).unwrap();
    assert!(loaded.is_sound(), "{address}");
    let super::Description { version, header } = loaded;
    assert_eq!(super::version(&storage(), &address)?, version, "{address}");
    Ok(Raster::new(address, version, header))
}

fn open(path: &Path) -> Result<Raster> {
    open_as(path, None)
}

/// The mask or an overview of `raster`.
fn part(raster: &Raster, header: &Header) -> Raster {
    Raster::new(raster.address.clone(), raster.version.clone(), header.clone())
}

/// The bands one after the other. A direct raster is read in windows that ignore its blocks.
fn read_bands(raster: &Raster, bands: &[usize]) -> Result<Vec<u8>> {
    read_step(raster, 0, bands)
}

fn read_step(raster: &Raster, step: u32, bands: &[usize]) -> Result<Vec<u8>> {
    let header = &raster.header;
    let storage = storage();
    let mut decoder = Decoder::default();
    let whole = header.at_step(step, &Window::of_shape(header.shape));
    let size = header.data_type.size();
    let mut out = vec![0; whole.volume() * bands.len() * size];
    let tile =
        if header.is_direct { header.shape.map(|side| side * 2 / 3 + 1) } else { header.block };
    for window in whole.tiles(tile).map(|tile| tile.intersection(&whole)) {
        let before = storage.bytes_read();
        let pixels = raster.decode(&storage, &window, bands, &mut decoder)?;
        assert!(pixels.bytes.len() <= raster.decode_bytes(window.volume(), bands));
        let read = storage.bytes_read() - before;
        if raster.reader() == "tiff" && !raster.address.is_remote() {
            let extents = raster.extents(&storage, &window, bands)?;
            assert!(read <= extents.iter().map(|it| it.range.end - it.range.start).sum());
        }
        for (band, out) in out.chunks_mut(whole.volume() * size).enumerate() {
            for ((z, y), span) in window.rows().zip(whole.spans(&window)) {
                let row = &mut out[span.start * size..span.end * size];
                pixels.copy_rows(band, [z, y, window.start[X]], [row]);
            }
        }
    }
    Ok(out)
}

fn read_all(raster: &Raster) -> Result<Vec<u8>> {
    read_bands(raster, &Vec::from_iter(0..raster.header.bands))
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(path).unwrap();
    change(&mut bytes);
    std::fs::write(path, bytes).unwrap();
}

/// The message with which `path` is refused, when opened or when read.
fn refusal(path: &Path) -> String {
    let read = open(path).and_then(|raster| read_all(&raster));
    let message = read.map(drop).expect_err(&path.to_string_lossy()).to_string();
    assert!(message.contains(&*path.to_string_lossy()), "{message}");
    message
}
