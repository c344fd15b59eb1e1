//! Damaged rasters give an error that names them, and never a panic.

use std::fs;
use std::path::PathBuf;

use gdal::{Dataset, DriverManager, Metadata};
use tempfile::TempDir;

use super::reference::write;
use super::{edit, open, random, read_all, refusal};
use crate::format::{Hints, Raster, tiff};
use crate::runtime::with_gdal;
use crate::storage::{Address, FileVersion};

/// A copy has its header first, as files that are downloaded usually do.
fn copy(folder: &TempDir, driver: &str, options: &str) -> PathBuf {
    let path = folder.path().join(format!("{options}.{driver}"));
    let source = write(&folder.path().join("source.tif"), "Byte", 3, "");
    let driver = DriverManager::get_driver_by_name(driver).unwrap();
    with_gdal(|| drop(source.create_copy(&driver, &path, &options.parse().unwrap()).unwrap()));
    path
}

/// Where the first directory of a little-endian TIFF has its entries, and where it ends.
fn entries(bytes: &[u8]) -> std::ops::Range<usize> {
    let start = u32::from_le_bytes(bytes[4..8].try_into().unwrap()) as usize + 2;
    start..start + 12 * usize::from(bytes[start - 2])
}

/// Makes a tag hold one long number.
fn set_tag(bytes: &mut [u8], tag: u16, value: u32) {
    let at = entries(bytes).step_by(12).find(|&at| bytes[at..at + 2] == tag.to_le_bytes()).unwrap();
    bytes[at + 2..at + 8].copy_from_slice(&[4, 0, 1, 0, 0, 0]);
    bytes[at + 8..at + 12].copy_from_slice(&value.to_le_bytes());
}

#[test]
fn truncated_files_are_errors() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("GTiff", ""),
        ("GTiff", "COMPRESS=LZW"),
        ("GTiff", "COMPRESS=JPEG"),
        ("PNG", ""),
        ("JPEG", ""),
    ];
    for (driver, options) in cases {
        let path = copy(&folder, driver, options);
        for keep in [fs::metadata(&path).unwrap().len() as usize * 2 / 3, 100, 6, 0] {
            edit(&path, |bytes| bytes.truncate(keep));
            let message = refusal(&path);
            let is_ours = driver == "GTiff" && !options.contains("JPEG") && keep > 0;
            assert!(!is_ours || message.contains("is truncated"), "{message}");
        }
    }
}

#[test]
fn corrupt_blocks_are_errors() {
    let folder = tempfile::tempdir().unwrap();
    for codec in ["DEFLATE", "LZW", "ZSTD"] {
        let path = copy(&folder, "GTiff", &format!("COMPRESS={codec} BLOCKYSIZE=16"));
        let offset = Dataset::open(&path)
            .unwrap()
            .rasterband(1)
            .unwrap()
            .metadata_item("BLOCK_OFFSET_0_2", "TIFF");
        let offset: usize = offset.unwrap().parse().unwrap();
        edit(&path, |bytes| bytes[offset + 2..offset + 40].fill(0xff));
        assert!(refusal(&path).contains("the block at row 32, column 0 is damaged"));
    }
}

#[test]
fn absurd_headers_are_errors() {
    let folder = tempfile::tempdir().unwrap();
    let refused = |change: &dyn Fn(&mut Vec<u8>)| {
        let path = copy(&folder, "GTiff", "COMPRESS=DEFLATE BLOCKYSIZE=70");
        edit(&path, change);
        refusal(&path)
    };
    let make_loop = |bytes: &mut Vec<u8>| {
        let end = entries(bytes).end;
        bytes.copy_within(4..8, end);
    };
    assert!(refused(&make_loop).contains("loop"));
    assert!(refused(&|bytes| set_tag(bytes, 256, 0)).contains("0 x 70 pixels"));
    assert!(refused(&|bytes| set_tag(bytes, 256, u32::MAX)).contains("4294967295 x 70"));
    assert!(refused(&|bytes| set_tag(bytes, 256, 1 << 30)).contains("the limit is 16 GiB"));
    assert!(refused(&|bytes| set_tag(bytes, 279, u32::MAX)).contains("claims 4294967295 bytes"));
}

/// A TIFF of one pixel, with `overviews` copies of its directory. Each has one more tag, of `count`
/// values of a `kind`, and these all lie in the same place.
fn with_long_tag(tag: u16, kind: u16, count: u32, overviews: u32) -> Vec<u8> {
    let mut bytes = b"II*\0\x08\0\0\0".to_vec();
    for left in (0..=overviews).rev() {
        let tags = [254, 256, 257, 273, 279].map(|tag| (tag, 4, 1, 1));
        bytes.extend([7, 0]);
        for (tag, kind, count, value) in [(258, 4, 1, 8), (tag, kind, count, 8)].iter().chain(&tags)
        {
            bytes.extend([*tag, *kind].map(u16::to_le_bytes).as_flattened());
            bytes.extend([*count, *value].map(u32::to_le_bytes).as_flattened());
        }
        bytes.extend(if left > 0 { bytes.len() as u32 + 4 } else { 0 }.to_le_bytes());
    }
    bytes.resize(bytes.len() + count as usize, 0);
    bytes
}

#[test]
fn long_tags_are_errors_alone_and_together() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("long.tif");
    for (bytes, words) in [
        (with_long_tag(339, 1, 1 << 20, 0), "its tag 339 has over 65536 numbers"),
        (with_long_tag(42112, 2, 17 << 20, 0), "its tag 42112 is over the limit"),
        (with_long_tag(42112, 2, 1 << 20, 200), "its tags together are over the limit"),
        (with_long_tag(42112, 2, 8, 300), "over 256 overviews"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert!(refusal(&path).contains(words), "{words}");
    }
}

#[test]
#[cfg(all(feature = "hdf5", feature = "zarr"))]
fn a_chunk_that_inflates_beyond_its_size_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    // Chunks of 64 by 64 bytes, by the numbers that `fuzzing` gives the filters.
    let decodes = |format: u8, filter: u8, len: usize| {
        let zeros = vec![0; len];
        let mut stored = vec![0; 4096];
        let mut deflate = libdeflater::Compressor::default();
        let len = match filter {
            2 => deflate.zlib_compress(&zeros, &mut stored).unwrap(),
            3 => deflate.gzip_compress(&zeros, &mut stored).unwrap(),
            _ => zstd::bulk::compress_to_buffer(&zeros, &mut stored, 1).unwrap(),
        };
        let input = [&[format, 0, 63, 63, filter, 0, 0, 0], &stored[..len]].concat();
        crate::fuzzing::chunks(folder.path(), &input)
    };
    for (format, filter) in [(0, 2), (0, 4), (1, 2), (1, 3), (1, 4)] {
        assert!(decodes(format, filter, 64 * 64));
        assert!(!decodes(format, filter, 64 * 64 + 1) && !decodes(format, filter, 2 << 20));
    }
}

#[test]
fn gdal_is_not_asked_for_wide_values_as_signed_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wide.tif");
    drop(write(&path, "UInt16", 1, "COMPRESS=LZMA"));
    let mut raster = open(&path).unwrap();
    raster.header.data_type = crate::DataType::I8;
    assert!(read_all(&raster).unwrap_err().to_string().contains("not bytes"));
}

#[test]
fn a_block_that_inflates_beyond_its_size_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let zeros = vec![0; 8 << 20];
    let mut deflated = vec![0; 16 << 10];
    let len = libdeflater::Compressor::default().zlib_compress(&zeros, &mut deflated).unwrap();
    for (codec, bomb) in
        [("DEFLATE", &deflated[..len]), ("ZSTD", &zstd::bulk::compress(&zeros, 1).unwrap())]
    {
        let path = copy(&folder, "GTiff", &format!("COMPRESS={codec} BLOCKYSIZE=70"));
        edit(&path, |bytes| {
            let end = bytes.len() as u32;
            set_tag(bytes, 273, end);
            set_tag(bytes, 279, bomb.len() as u32);
            bytes.extend(bomb);
        });
        assert!(refusal(&path).contains("is damaged"));
    }
}

#[test]
fn a_replaced_file_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for driver in ["GTiff", "PNG"] {
        let path = copy(&folder, driver, "");
        let raster = open(&path).unwrap();
        edit(&path, |bytes| bytes.push(0));
        assert!(read_all(&raster).unwrap_err().to_string().contains("has changed"));
    }
}

#[test]
fn a_vrt_without_its_source_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = copy(&folder, "VRT", "");
    fs::remove_file(folder.path().join("source.tif")).unwrap();
    assert!(refusal(&path).contains("source.tif"));
}

#[test]
fn mutated_tiffs_never_panic() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = random(3);
    let hints = Hints { overviews: true, ..Hints::default() };
    let path = folder.path().join("mutant.tif");
    let mut outcomes = [0; 2];
    let cases = [
        "BLOCKYSIZE=2",
        "TILED=YES BLOCKXSIZE=32 BLOCKYSIZE=32 INTERLEAVE=BAND ENDIANNESS=BIG",
        "COMPRESS=LZW PREDICTOR=2 BIGTIFF=YES",
        "COMPRESS=PACKBITS TILED=YES BLOCKXSIZE=48 BLOCKYSIZE=48",
        "COMPRESS=ZSTD PREDICTOR=2 BLOCKYSIZE=70",
    ];
    for options in cases {
        let original = fs::read(copy(&folder, "GTiff", options)).unwrap();
        for _ in 0..600 {
            let mut bytes = original.clone();
            for _ in 0..=random.below(3) {
                let reach = [250, 250, 800, bytes.len() as u64][random.below(4) as usize];
                bytes[random.below(reach) as usize] =
                    [0, 1, 2, 3, 255, random.next() as u8][random.below(6) as usize];
            }
            let fetch = &mut |at: u64, out: &mut [u8]| {
                out.copy_from_slice(&bytes[at as usize..][..out.len()]);
                Ok(())
            };
            let described = tiff::Tiff::open(&"mutant", bytes.len() as u64, fetch);
            let Ok(Some(Ok(Some(own)))) =
                described.map(|it| it.map(|mut it| it.first_image(&hints)))
            else {
                continue;
            };
            fs::write(&path, bytes).unwrap();
            let raster = Raster::new(
                Address::local(&path),
                FileVersion::of_path(&path).unwrap(),
                own.header,
            );
            let pixels = raster.header.shape.iter().product::<i64>() as usize;
            if pixels.saturating_mul(raster.header.bands) < 1 << 20
                && raster.decode_bytes(pixels, &[0]) < 1 << 24
            {
                outcomes[usize::from(read_all(&raster).is_ok())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
