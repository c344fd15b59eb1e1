//! The ways into our own decoders for the targets in `fuzz/`. They pass GDAL and the HDF5 library
//! by, and exist only in builds for fuzzing and for tests.

use std::path::Path;

use serde_json::{Value, json};

use super::description::ArrayPath;
use super::{Decoder, Description, Header, Hints, Raster, container, netcdf, tiff};
use crate::geometry::{Window, X};
use crate::storage::{Address, FileVersion, Storage};

/// What a budget would allow one decode.
const BUDGET: usize = 8 << 20;

/// Describes `bytes` as a TIFF, and decodes the first and last blocks of each of its parts.
pub fn tiff(folder: &Path, bytes: &[u8]) {
    let fetch = &mut |at: u64, out: &mut [u8]| {
        out.copy_from_slice(&bytes[at as usize..][..out.len()]);
        Ok(())
    };
    let hints = Hints { axes: axes_for(bytes), overviews: true, ..Hints::default() };
    let Ok(Some(mut file)) = tiff::Tiff::open(&"input", bytes.len() as u64, fetch) else { return };
    let Ok(Some(own)) = file.first_image(&hints) else { return };
    let by_gdal = |_| Err(crate::Error::cancelled());
    let Ok(header) = file.all_pages(own.header, &hints, &by_gdal) else { return };
    let header = header.with_overviews_placed();
    if header.check().is_ok() {
        let path = folder.join("input.tif");
        read(&path, put(&path, bytes), header);
    }
}

/// The same for a NIfTI file, plain or in gzip.
pub fn nifti(folder: &Path, bytes: &[u8]) {
    let path = folder.join("input.nii");
    let version = put(&path, bytes);
    let hints = Hints { axes: axes_for(bytes), ..Hints::default() };
    if let Ok(own) = super::describe(&Storage::new(4, BUDGET), &Address::local(&path), &hints) {
        read(&path, version, own.header);
    }
}

/// Lists the sources of a VRT, without looking for them.
pub fn vrt(bytes: &[u8]) {
    super::fallback::named_in(&String::from_utf8_lossy(bytes));
}

/// What a user might say of its axes, chosen by its length.
fn axes_for(bytes: &[u8]) -> Option<String> {
    let choices = ["zyx", "tyx", "yxc", "czyx", "tzyx", "tcyx", "xzy", "tzcyx"];
    choices.get(bytes.len() % 16).map(|&axes| axes.into())
}

/// Decodes an HDF5 chunk, a Zarr chunk or a shard of four chunks, and says whether that worked.
/// The first eight bytes are the format, the type, the height and width less one, and four filters.
pub fn chunks(folder: &Path, bytes: &[u8]) -> bool {
    let Some((&[format, kind, height, width, ref filters @ ..], bytes)) =
        bytes.split_first_chunk::<8>()
    else {
        return false;
    };
    let (data_type, narrow, size) = [
        ("uint8", None, 1),
        ("uint16", None, 2),
        ("float32", Some("half"), 2),
        ("float32", None, 4),
        ("float64", None, 8),
        ("complex128", None, 16),
    ][usize::from(kind & 127) % 6];
    let filter = |number: &u8| match usize::from(number % 9) {
        0 => None,
        1 => Some(json!({ "shuffle": size })),
        n => Some(json!(["zlib", "gzip", "zstd", "lzf", "blosc", "fletcher32", "crc32c"][n - 2])),
    };
    let filters: Vec<Value> = filters.iter().filter_map(filter).collect();
    let (is_hdf5, is_shard) = (format & 3 == 0, format & 2 != 0);
    let chunk = [height, width].map(|side| i64::from(side) + 1);
    let shape = chunk.map(|side| side << u8::from(is_shard));
    let tiling = json!({
        "axes": "yx", "shape": shape, "chunk": chunk, "order": [0, 1], "data_type": data_type,
        "numbers": { "big_endian": kind > 127, "narrow": narrow }, "fill": [1, 0],
    });
    let encoding = if is_hdf5 {
        let index = json!({ "inline": [[0, bytes.len(), format >> 4]] });
        let stored = json!({ "chunked": { "filters": filters, "index": index } });
        json!({ "hdf5": { "path": "", "file": { "depth": 0 }, "tiling": tiling, "stored": stored } })
    } else {
        let sharding = is_shard.then(|| {
            json!({
                "chunks": [2, 2], "index_is_first": format & 1 != 0,
                "big_endian": format & 4 != 0, "has_checksum": format & 8 != 0,
            })
        });
        json!({ "zarr": {
            "path": "", "key": ["", "."], "tiling": tiling, "filters": filters, "sharding": sharding,
        } })
    };
    let encoding = serde_json::from_value(encoding).expect("it is as an index has it");
    let [shape, block] = [shape, chunk].map(|[y, x]| [1, y, x]);
    let header = Header::new(shape, 1, data_type.parse().expect("it is a type"), block, encoding);
    let path = folder.join("0.0");
    read(if is_hdf5 { &path } else { folder }, put(&path, bytes), header)
}

/// Describes and reads the first variables of `bytes`, a classic netCDF file.
pub fn netcdf(folder: &Path, bytes: &[u8]) {
    if !bytes.starts_with(b"CDF") {
        return;
    }
    let path = folder.join("input.nc");
    let version = put(&path, bytes);
    let (storage, outer) = (Storage::new(4, BUDGET), Address::local(&path));
    let Ok(file) = netcdf::open(&storage, &outer) else { return };
    _ = container::find(&*file, "");
    for name in file.members("").unwrap_or_default().into_iter().take(8) {
        _ = file.values(&name);
        let whole = ArrayPath { address: &outer, outer: outer.clone(), inner: String::new() };
        if let Ok(header) = container::describe(&*file, &whole, name, &Hints::default())
            && header.check().is_ok()
        {
            read(&path, version.clone(), header);
        }
    }
}

fn put(path: &Path, bytes: &[u8]) -> FileVersion {
    // Some file systems write a file out at once if it is emptied first.
    _ = std::fs::remove_file(path);
    std::fs::write(path, bytes).expect("the folder can be written");
    FileVersion::of_path(path).expect("it was just written")
}

/// Whether anything was decoded.
fn read(path: &Path, version: FileVersion, header: Header) -> bool {
    let description = Description { version, header };
    assert!(description.is_sound(), "a saved index would not keep {description:?}");
    let storage = Storage::new(4, BUDGET);
    let mut decoder = Decoder::default();
    let mut row = Vec::new();
    let Description { version, header } = description;
    let levels = [&header].into_iter().chain(header.overviews.iter().take(3));
    for header in levels.flat_map(|level| [level].into_iter().chain(level.mask.as_deref())) {
        let raster = Raster::new(Address::local(path), version.clone(), header.clone());
        let whole = Window::of_shape(header.shape);
        let tile = if header.is_direct { [1, 21, 37] } else { header.block };
        let last = whole.tile_numbers(tile).end;
        let last = std::array::from_fn(|axis| (last[axis] - 1) * tile[axis]);
        let first_bands = Vec::from_iter(0..header.bands.min(5));
        for (start, bands) in [([0; 3], &first_bands[..]), (last, &[header.bands - 1][..])] {
            let window = Window::new(start, tile).intersection(&whole);
            let promised = raster.decode_bytes(window.volume(), bands);
            if promised > BUDGET {
                continue;
            }
            _ = raster.extents(&storage, &window, bands);
            let Ok(pixels) = raster.decode(&storage, &window, bands, &mut decoder) else {
                continue;
            };
            assert!(pixels.bytes.len() <= promised);
            row.resize(window.len(X) * header.data_type.size(), 0);
            let [z, y, _] = window.end;
            for from in [window.start, [z - 1, y - 1, window.start[X]]] {
                pixels.copy_rows(bands.len() - 1, from, [&mut row[..]]);
            }
        }
    }
    !row.is_empty()
}
