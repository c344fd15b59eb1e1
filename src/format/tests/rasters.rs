//! Sound rasters read as GDAL reads them.

use std::fs;

use gdal::config::{clear_thread_local_config_option, set_thread_local_config_option};
use gdal::raster::Buffer;
use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, DriverManager, Metadata};

use super::reference::{HEIGHT, WIDTH, agreed, can_read, write};
use super::{corpus, open, part, random, read_all, refusal, storage};
use crate::format::DataType::*;
use crate::format::{Header, is_container_path, kernels, version};
use crate::runtime::with_gdal;
use crate::storage::Address;

#[test]
fn every_layout_that_gdal_writes_reads_the_same() {
    let types = [
        ("Byte", "", U8),
        ("Byte", "PIXELTYPE=SIGNEDBYTE", I8),
        ("UInt16", "", U16),
        ("Int16", "", I16),
        ("UInt32", "", U32),
        ("Int32", "", I32),
        ("UInt64", "", U64),
        ("Int64", "", I64),
        ("Float32", "NBITS=16", F32),
        ("Float32", "", F32),
        ("Float64", "", F64),
        ("CInt16", "", C64),
        ("CInt32", "", C128),
        ("CFloat32", "", C64),
        ("CFloat64", "", C128),
    ];
    let choices: [&[&str]; 5] = [
        &["ENDIANNESS=LITTLE", "ENDIANNESS=BIG"],
        &["BIGTIFF=NO", "BIGTIFF=YES"],
        &["INTERLEAVE=PIXEL", "INTERLEAVE=BAND"],
        &[
            "BLOCKYSIZE=1",
            "BLOCKYSIZE=16",
            "BLOCKYSIZE=70",
            "TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=16",
            "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=48",
        ],
        &["", "", "SPARSE_OK=YES"],
    ];
    let folder = tempfile::tempdir().unwrap();
    let mut random = random(1);
    for (kind, extra, data_type) in types {
        for codec in ["NONE", "DEFLATE", "LZW", "ZSTD", "PACKBITS"] {
            for turn in 0..6 {
                let predictors = match kind {
                    _ if data_type.is_complex() || matches!(codec, "NONE" | "PACKBITS") => 1,
                    "Float32" | "Float64" => 3,
                    _ => 2,
                };
                let picked =
                    choices.map(|choice| choice[random.below(choice.len() as u64) as usize]);
                let predictor = turn % predictors + 1;
                let options =
                    format!("COMPRESS={codec} PREDICTOR={predictor} {extra} {}", picked.join(" "));
                let bands = random.below(9) as usize + 1;
                let path = folder.path().join(format!("{kind} {bands} {options}.tif"));
                // GDAL complains of noise that half floats cannot hold.
                with_gdal(|| drop(write(&path, kind, bands, &options)));
                let raster = agreed(&path);
                assert_eq!(raster.header.data_type, data_type);
                assert_eq!(
                    (raster.reader(), raster.codec()),
                    ("tiff", codec.to_lowercase()),
                    "{options}"
                );
                assert_eq!(raster.header.is_direct, codec == "NONE");
                fs::remove_file(path).unwrap();
            }
        }
    }
}

#[test]
fn long_lzw_strings_and_full_dictionaries_read_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let driver = DriverManager::get_driver_by_name("GTiff").unwrap();
    let mut random = random(5);
    let options = "COMPRESS=LZW BLOCKYSIZE=300".parse().unwrap();
    let size = (999, 500);
    for longest in [1, 40, 3000, 1 << 20] {
        let path = folder.path().join(format!("{longest}.tif"));
        let run = || std::iter::repeat_n(random.below(6) as u8, 1 + random.below(longest) as usize);
        let classes = std::iter::repeat_with(run).flatten().take(size.0 * size.1).collect();
        let dataset = driver
            .create_with_band_type_with_options::<u8, _>(&path, size.0, size.1, 1, &options)
            .unwrap();
        dataset
            .rasterband(1)
            .unwrap()
            .write((0, 0), size, &mut Buffer::new(size, classes))
            .unwrap();
        drop(dataset);
        assert_eq!(agreed(&path).reader(), "tiff");
    }
}

#[test]
fn other_codecs_and_depths_go_to_gdal() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        "COMPRESS=JPEG PHOTOMETRIC=YCBCR",
        "COMPRESS=LZMA TILED=YES BLOCKXSIZE=16 BLOCKYSIZE=16",
        "NBITS=5",
        "PHOTOMETRIC=CMYK",
    ];
    for options in cases {
        let path = folder.path().join(format!("{options}.tif"));
        drop(write(&path, "Byte", 3 + usize::from(options.contains("CMYK")), options));
        let raster = agreed(&path);
        assert_eq!(raster.reader(), "gdal");
        assert!(raster.header.block[1] >= HEIGHT as i64 && raster.header.block[2] >= WIDTH as i64);
    }
}

#[test]
fn grids_and_crss_are_gdals() {
    let folder = tempfile::tempdir().unwrap();
    let crss = [
        "EPSG:4326",
        "EPSG:4269",
        "EPSG:3857",
        "EPSG:2263",
        "EPSG:32615+5703",
        "ESRI:54009",
        "+proj=laea +lat_0=10 +lon_0=20 +ellps=GRS80",
    ];
    let transforms = [
        [10.0, 0.1, 0.0, 50.0, 0.0, -0.1],
        [10.0, 0.1, 0.0, 50.0, 0.0, 0.1],
        [10.0, 0.1, 0.03, 50.0, 0.02, -0.1],
    ];
    for (number, crs) in crss.into_iter().enumerate() {
        for (transform, meaning) in transforms.iter().flat_map(|it| [(it, "Area"), (it, "Point")]) {
            let path = folder.path().join(format!("{number} {transform:?} {meaning}.tif"));
            let mut dataset = write(&path, "Byte", 1, "");
            dataset.set_metadata_item("AREA_OR_POINT", meaning, "").unwrap();
            dataset.set_geo_transform(transform).unwrap();
            dataset.set_spatial_ref(&SpatialRef::from_definition(crs).unwrap()).unwrap();
            drop(dataset);
            assert!(agreed(&path).header.grid.unwrap().crs.is_some());
        }
    }
}

#[test]
fn masks_overviews_and_dates_are_found() {
    let folder = tempfile::tempdir().unwrap();
    for (inside, reader) in [("YES", "tiff"), ("NO", "gdal")] {
        let path = folder.path().join(format!("{inside}.tif"));
        let mut dataset =
            write(&path, "Byte", 3, "COMPRESS=DEFLATE TILED=YES BLOCKXSIZE=32 BLOCKYSIZE=32");
        dataset.set_metadata_item("TIFFTAG_DATETIME", "2024:01:01 00:00:00", "").unwrap();
        dataset.set_metadata_item("DATE_ACQUIRED", "2019-12-31", "").unwrap();
        dataset.set_metadata_item("resampling", "nearest", "rio_overview").unwrap();
        set_thread_local_config_option("GDAL_TIFF_INTERNAL_MASK", inside).unwrap();
        let mut band = dataset.rasterband(1).unwrap();
        band.create_mask_band(true).unwrap();
        let valid = (0..WIDTH * HEIGHT).map(|at| if at % 7 < 3 { 0u8 } else { 255 }).collect();
        let size = (WIDTH, HEIGHT);
        band.open_mask_band().unwrap().write((0, 0), size, &mut Buffer::new(size, valid)).unwrap();
        if inside == "NO" {
            drop(dataset);
            dataset = Dataset::open(&path).unwrap();
        }
        dataset.build_overviews("NEAREST", &[2, 4], &[]).unwrap();
        clear_thread_local_config_option("GDAL_TIFF_INTERNAL_MASK").unwrap();
        drop(dataset);

        let raster = agreed(&path);
        let Header { mask, overviews, date, .. } = &raster.header;
        assert_eq!((raster.reader(), date.as_deref()), ("tiff", Some("2019-12-31")));
        assert_eq!(part(&raster, mask.as_ref().unwrap()).reader(), reader);
        assert_eq!(part(&raster, &overviews[1]).reader(), reader);
        assert!(overviews.iter().all(|overview| overview.keeps_values));
        assert_eq!(overviews[0].grid.as_ref().unwrap().affine.0[4], -0.6);
    }
}

#[test]
fn sidecars_change_the_description_and_the_version() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plain.tif");
    drop(write(&path, "Byte", 1, "PROFILE=BASELINE"));
    fs::remove_file(path.with_extension("tif.aux.xml")).unwrap();
    let bare = agreed(&path);
    assert!(bare.header.grid.is_none());

    fs::write(path.with_extension("tfw"), "2\n0\n0\n-2\n101\n199\n").unwrap();
    let placed = agreed(&path);
    assert_eq!(placed.header.grid.unwrap().affine.0, [2.0, 0.0, 100.0, 0.0, -2.0, 200.0]);
    assert_ne!(version(&storage(), &bare.address).unwrap(), bare.version);

    let band = "<Description>red</Description><NoDataValue>9</NoDataValue><Scale>2</Scale>";
    let xml = format!("<PAMDataset><PAMRasterBand band=\"1\">{band}</PAMRasterBand></PAMDataset>");
    fs::write(path.with_extension("tif.aux.xml"), xml).unwrap();
    let raster = agreed(&path);
    assert_eq!((raster.reader(), raster.header.nodata), ("tiff", Some(9.0.into())));
    assert_ne!(raster.version, placed.version);
    let metadata = raster.metadata(&storage()).unwrap();
    assert_eq!(
        (metadata.band_names, metadata.scaling),
        (vec!["red".into()], Some(vec![[2.0, 0.0]]))
    );
}

#[test]
fn a_file_of_several_rasters_lists_their_names() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("two.nc");
    let source = write(&folder.path().join("source.tif"), "Int16", 2, "");
    let driver = DriverManager::get_driver_by_name("netCDF").unwrap();
    drop(source.create_copy(&driver, &path, &Default::default()).unwrap());
    let name = format!("NETCDF:\"{}\":Band2", path.display());
    assert!(refusal(&path).contains("Band1, Band2"));
    assert_eq!(agreed(name.as_ref()).reader(), "gdal");
    agreed(name.replace('"', "").as_ref());
    let relative = folder.path().join("NETCDF:two.nc:Band2");
    assert!(is_container_path(&Address::local(&relative)));
    assert_eq!(
        read_all(&open(&relative).unwrap()).unwrap(),
        read_all(&open(name.as_ref()).unwrap()).unwrap()
    );
}

#[test]
#[ignore = "needs QUADRAT_CORPUS"]
fn the_corpus_reads_as_in_gdal() {
    let root = corpus("formats");
    let mut by_gdal = Vec::new();
    let mut ours = 0;
    for path in glob::glob(&format!("{}/*/*", root.display())).unwrap().map(Result::unwrap) {
        let name = path.file_name().unwrap().to_string_lossy().into_owned();
        if [".xml", ".ovr", ".msk"].iter().any(|ending| name.ends_with(ending)) {
            continue;
        }
        if !can_read(&path) {
            refusal(&path);
        } else if agreed(&path).reader() == "gdal" {
            by_gdal.push(name);
        } else {
            ours += 1;
        }
    }
    let expected = "be_cog.tiff rgba8_strip.tiff rgba8_tiled.tiff sparse.tiff byte.nc \
        12bit.cropped.rgb.tiff 12bit.cropped.tiff miniswhite-1c-1b.tiff palette-1c-4b.tiff \
        seq-1c-2b-58b25f76.tiff seq-3c-12b-planar-e29e8e25.tiff tiled-gray-i1.tif \
        tiled-jpeg-ycbcr.tif usda_naip_256_webp_z3.tif 389225main_sw_1965_1024.jpg alpha.tif \
        cogeo.tif compdcs.vrt goes.tif white-gemini-iv.vrt cog_rgb.tif";
    assert_eq!((by_gdal.join(" "), ours), (expected.into(), 61));
}

#[test]
fn a_header_is_small() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("strips.tif");
    drop(write(&path, "Byte", 3, "BLOCKYSIZE=1"));
    assert!(size_of::<Header>() <= 320, "{}", size_of::<Header>());
    assert!(serde_json::to_string(&open(&path).unwrap().header).unwrap().len() < 640);
}

#[test]
fn gathering_equals_a_plain_loop() {
    let mut random = random(2);
    let values: Vec<u8> = (0..16 * 10 * 70).map(|_| random.next() as u8).collect();
    for size in [1, 2, 4, 8, 16] {
        for (stride, count) in (1..10).flat_map(|stride| (1..70).map(move |count| (stride, count)))
        {
            let pixels = values.chunks(size * stride).take(count);
            let expected: Vec<u8> = pixels.flat_map(|pixel| pixel[..size].to_vec()).collect();
            for end in [((count - 1) * stride + 1) * size, values.len()] {
                let mut out = vec![0; count * size];
                kernels::gather(&values[..end], size, stride, &mut out);
                assert_eq!(out, expected, "{count} values of {size} bytes, {stride} apart");
            }
        }
    }
}
