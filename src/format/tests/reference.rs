//! GDAL as the writer of test files, and as the judge of what we read.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::path::Path;

use gdal::cpl::CslStringList;
use gdal::raster::RasterBand;
use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, DriverManager};
use gdal_sys::GDALRWFlag::{GF_Read, GF_Write};

use super::{open, part, random, read_all, read_bands};
use crate::format::DataType::{self, *};
use crate::format::{Header, Number, Raster};
use crate::geometry::{Affine, Crs};
use crate::runtime::with_gdal;

pub(super) const WIDTH: usize = 83;
pub(super) const HEIGHT: usize = 70;

/// A GeoTIFF of noise. With `SPARSE_OK`, only a part of it is written.
pub(super) fn write(path: &Path, kind: &str, bands: usize, options: &str) -> Dataset {
    with_gdal(|| write_noise(path, kind, bands, options))
}

fn write_noise(path: &Path, kind: &str, bands: usize, options: &str) -> Dataset {
    let driver = DriverManager::get_driver_by_name("GTiff").unwrap();
    let list: CslStringList = options.parse().unwrap();
    let [name, kind] = [path.to_str().unwrap(), kind].map(|text| CString::new(text).unwrap());
    // SAFETY: the strings end in NUL, and the dataset is checked before it is used.
    let (mut dataset, code) = unsafe {
        let code = gdal_sys::GDALGetDataTypeByName(kind.as_ptr());
        let [width, height, bands] = [WIDTH, HEIGHT, bands].map(|count| count as i32);
        let made = gdal_sys::GDALCreate(
            driver.c_driver(),
            name.as_ptr(),
            width,
            height,
            bands,
            code,
            list.as_ptr(),
        );
        assert!(!made.is_null(), "{options}");
        (Dataset::from_c_dataset(made), code)
    };
    dataset.set_geo_transform(&[500_000.1, 0.3, 0.0, 4_100_000.7, 0.0, -0.3]).unwrap();
    dataset.set_spatial_ref(&SpatialRef::from_epsg(32615).unwrap()).unwrap();
    let is_sparse = options.contains("SPARSE_OK");
    let [x, y, width, height] =
        if is_sparse { [35, 20, 20, 25] } else { [0, 0, WIDTH as i32, HEIGHT as i32] };
    let mut random = random(bands as u64);
    for band in dataset.rasterbands() {
        let mut band = band.unwrap();
        if is_sparse && code < 12 {
            band.set_no_data_value(Some(7.0)).unwrap();
        }
        // Runs give the codecs something to find.
        let runs =
            std::iter::repeat_with(|| std::iter::repeat_n(random.next(), 1 << random.below(3)));
        let mut noise: Vec<u64> = runs.flatten().take(WIDTH * HEIGHT * 2).collect();
        // SAFETY: `noise` has 16 bytes for each pixel, as the widest type needs.
        let status = unsafe {
            gdal_sys::GDALRasterIO(
                band.c_rasterband(),
                GF_Write,
                x,
                y,
                width,
                height,
                noise.as_mut_ptr().cast(),
                width,
                height,
                code,
                0,
                0,
            )
        };
        assert_eq!(status, 0);
    }
    dataset
}

fn pixels(band: &RasterBand<'_>, data_type: DataType) -> Option<Vec<u8>> {
    let mut out = vec![0; band.x_size() * band.y_size() * data_type.size()];
    let (width, height) = (band.x_size() as i32, band.y_size() as i32);
    // SAFETY: `out` has room for the band, in the type that is asked for.
    let status = unsafe {
        let code = match data_type {
            C64 => 10,
            C128 => 11,
            F32 => 6,
            _ => gdal_sys::GDALGetRasterDataType(band.c_rasterband()),
        };
        assert_eq!(gdal_sys::GDALGetDataTypeSizeBytes(code) as usize, data_type.size());
        gdal_sys::GDALRasterIO(
            band.c_rasterband(),
            GF_Read,
            0,
            0,
            width,
            height,
            out.as_mut_ptr().cast(),
            width,
            height,
            code,
            0,
            0,
        )
    };
    (status == 0).then_some(out)
}

pub(super) fn can_read(path: &Path) -> bool {
    let first = |dataset: Dataset| {
        dataset.rasterband(1).is_ok_and(|band| band.read_band_as::<f64>().is_ok())
    };
    Dataset::open(path).is_ok_and(first)
}

/// Opens `path`, and asserts that all we make of it is what GDAL makes of it.
pub(super) fn agreed(path: &Path) -> Raster {
    let raster = open(path).unwrap();
    let dataset = Dataset::open(path).unwrap();
    let name = path.display();
    let header = &raster.header;
    let bands: Vec<_> = dataset.rasterbands().map(Result::unwrap).collect();
    same_level(&raster, header, &bands);

    let affine = dataset.geo_transform().ok().map(Affine::from_gdal);
    let crs = Some(dataset.projection())
        .filter(|wkt| !wkt.is_empty())
        .map(|wkt| wkt.parse::<Crs>().unwrap());
    match &header.grid {
        Some(grid) => assert_eq!((Some(grid.affine), &grid.crs), (affine, &crs), "{name}"),
        None => assert!(affine.is_none_or(|affine| affine == Affine::IDENTITY), "{name}"),
    }
    let rounded =
        |value: f64| if header.data_type == F32 { f64::from(value as f32) } else { value };
    let nodata =
        bands[0].no_data_value().filter(|&value| header.data_type.holds(value)).map(rounded);
    assert_eq!(
        format!("{:?}", header.nodata),
        format!("{:?}", nodata.map(Number::Float)),
        "{name}"
    );
    if bands[0].no_data_value().is_none() && header.mask.is_none() && header.data_type != I8 {
        assert_eq!(header.alpha.is_some(), bands[0].mask_flags().unwrap().is_alpha(), "{name}");
    }

    assert_eq!(header.overviews.len() as i32, bands[0].overview_count().unwrap(), "{name}");
    let mut levels = Vec::from_iter(0..header.overviews.len());
    levels.sort_by_key(|&level| usize::MAX - bands[0].overview(level).unwrap().x_size());
    for (overview, level) in header.overviews.iter().zip(levels) {
        let bands: Vec<_> = bands.iter().map(|band| band.overview(level).unwrap()).collect();
        same_level(&raster, overview, &bands);
    }
    raster
}

fn same_level(raster: &Raster, header: &Header, bands: &[RasterBand<'_>]) {
    let level = part(raster, header);
    let name = &raster.address;
    assert_eq!(header.shape, [1, bands[0].y_size() as i64, bands[0].x_size() as i64], "{name}");
    let expected: Vec<_> =
        bands.iter().map(|band| pixels(band, header.data_type).unwrap()).collect();
    assert!(read_all(&level).unwrap() == expected.concat(), "{name}: the pixels differ");
    let last = bands.len() - 1;
    let picked = [&expected[last][..], &expected[0]].concat();
    assert!(read_bands(&level, &[last, 0]).unwrap() == picked, "{name}: picked bands differ");

    let flags = bands[0].mask_flags().unwrap();
    assert_eq!(header.mask.is_some(), flags.is_per_dataset() && !flags.is_alpha(), "{name}");
    if let Some(mask) = &header.mask {
        let expected = pixels(&bands[0].open_mask_band().unwrap(), U8);
        assert!(read_all(&part(raster, mask)).ok() == expected, "{name}: the masks differ");
    }
}
