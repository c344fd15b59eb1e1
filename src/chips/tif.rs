//! A chip as a GeoTIFF, written by GDAL.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use gdal::DriverManager;
use gdal_sys::{CPLErr, GDALDataType, GDALRWFlag};

use super::chip::Chip;
use crate::format::DataType;
use crate::geometry::{Affine, Crs};
use crate::runtime::{gdal_message, with_gdal};

pub(super) fn write(path: &Path, chip: &Chip, nodata: Option<f64>) -> Result<(), String> {
    let [ref bands @ .., height, width] = *chip.shape() else { return Ok(()) };
    let transform = Affine(chip.meta.transform_of(height, width));
    let [bands, height, width] =
        [bands.iter().product(), height, width].map(|side: usize| side as i32);
    let crs = chip.meta.crs.as_deref().map(str::parse::<Crs>);
    let crs = crs.transpose().map_err(|error| error.to_string())?;
    // Otherwise GDAL would take a name such as `/vsi…` or `GTIFF_DIR:…` for an instruction.
    let name = CString::new(Path::new(".").join(path).as_os_str().as_bytes())
        .map_err(|cause| cause.to_string())?;
    let describe = |dataset: &mut gdal::Dataset| {
        dataset.set_geo_transform(&transform.to_gdal())?;
        crs.iter().try_for_each(|crs| dataset.set_projection(crs.wkt()))?;
        let mut bands = dataset.rasterbands().filter(|_| nodata.is_some());
        bands.try_for_each(|band| band?.set_no_data_value(nodata))
    };
    with_gdal(|| {
        let driver = DriverManager::get_driver_by_name("GTiff").map_err(gdal_message)?;
        let (data_type, is_signed_byte) = gdal_type(chip.tensor.data_type());
        let mut options = vec![c"INTERLEAVE=BAND".as_ptr(), c"PHOTOMETRIC=MINISBLACK".as_ptr()];
        options.extend(is_signed_byte.then_some(c"PIXELTYPE=SIGNEDBYTE".as_ptr()));
        options.push(ptr::null());
        // SAFETY: all strings end in NUL, the list ends in null, the chip holds all the values that
        // are written, GDAL only reads them, and the dataset is closed once, by its drop.
        unsafe {
            let failure =
                || CStr::from_ptr(gdal_sys::CPLGetLastErrorMsg()).to_string_lossy().into_owned();
            gdal_sys::CPLErrorReset();
            let handle = gdal_sys::GDALCreate(
                driver.c_driver(),
                name.as_ptr(),
                width,
                height,
                bands,
                data_type,
                options.as_mut_ptr().cast(),
            );
            if handle.is_null() {
                return Err(failure());
            }
            let mut dataset = gdal::Dataset::from_c_dataset(handle);
            describe(&mut dataset).map_err(gdal_message)?;
            let values = chip.bytes.as_ptr().cast_mut().cast();
            let written = gdal_sys::GDALDatasetRasterIO(
                handle,
                GDALRWFlag::GF_Write,
                0,
                0,
                width,
                height,
                values,
                width,
                height,
                data_type,
                bands,
                ptr::null_mut(),
                0,
                0,
                0,
            );
            // A full disk shows only when the file is closed.
            drop(dataset);
            if written != CPLErr::CE_None || gdal_sys::CPLGetLastErrorType() >= CPLErr::CE_Failure {
                Err(failure())
            } else {
                Ok(())
            }
        }
    })
}

/// Types are looked up by name, as older versions of GDAL lack some. Before 3.7 a signed byte is
/// a byte with a flag.
fn gdal_type(data_type: DataType) -> (GDALDataType::Type, bool) {
    let name = match data_type {
        DataType::U8 => c"Byte",
        DataType::I8 => c"Int8",
        DataType::U16 => c"UInt16",
        DataType::I16 => c"Int16",
        DataType::U32 => c"UInt32",
        DataType::I32 => c"Int32",
        DataType::U64 => c"UInt64",
        DataType::I64 => c"Int64",
        DataType::F32 => c"Float32",
        DataType::F64 => c"Float64",
        DataType::C64 => c"CFloat32",
        DataType::C128 => c"CFloat64",
    };
    // SAFETY: the name ends in NUL.
    match unsafe { gdal_sys::GDALGetDataTypeByName(name.as_ptr()) } {
        GDALDataType::GDT_Unknown if data_type == DataType::I8 => (GDALDataType::GDT_Byte, true),
        known => (known, false),
    }
}
