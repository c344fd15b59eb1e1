//! A chip as a GeoTIFF, written by GDAL.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use gdal::raster::{Buffer, RasterBand};
use gdal::{DriverManager, Metadata};
use gdal_sys::{CPLErr, GDALDataType, GDALRWFlag};

use super::bands::{Band, Bands};
use super::chip::Chip;
use super::validity::{mask, with_one_nodata};
use crate::format::DATE_ITEM;
use crate::format::{DataType, Number};
use crate::geometry::{Affine, Crs};
use crate::runtime::{gdal_message, with_gdal};

pub(super) fn write(
    path: &Path,
    (chip, own_transform): (&Chip, Option<&[f64; 6]>),
    mut described: Bands,
    valid: Option<&[u8]>,
) -> Result<(), String> {
    let [ref bands @ .., height, width] = *chip.shape() else { return Ok(()) };
    let transform = Affine(own_transform.copied().unwrap_or(chip.meta.transform_of(height, width)));
    let [bands, height, width] =
        [bands.iter().product(), height, width].map(|side: usize| side as i32);
    let crs = chip.meta.crs.as_deref().map(str::parse::<Crs>);
    let crs = crs.transpose().map_err(|error| error.to_string())?;
    // Otherwise GDAL would take a name such as `/vsi…` or `GTIFF_DIR:…` for an instruction.
    let name = CString::new(Path::new(".").join(path).as_os_str().as_bytes())
        .map_err(|cause| cause.to_string())?;
    let mut bytes = with_one_nodata(chip, &mut described, bands as usize);
    let mask = valid.and_then(|valid| mask(chip, &described, valid, &mut bytes));
    let describe = |dataset: &mut gdal::Dataset| {
        dataset.set_geo_transform(&transform.to_gdal())?;
        crs.iter().try_for_each(|crs| dataset.set_projection(crs.wkt()))?;
        described
            .date
            .iter()
            .try_for_each(|date| dataset.set_metadata_item(DATE_ITEM, date, ""))?;
        for (number, band) in dataset.rasterbands().enumerate() {
            let mut band = band?;
            described.nodata.iter().try_for_each(|&nodata| set_nodata(&mut band, nodata))?;
            described.each.get(number).iter().try_for_each(|own| describe_band(&mut band, own))?;
        }
        mask.iter().try_for_each(|mask| write_mask(dataset, mask))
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
            let values = bytes.as_ptr().cast_mut().cast();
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

/// It goes inside the file, so that it is copied with it.
fn write_mask(dataset: &gdal::Dataset, mask: &[u8]) -> gdal::errors::Result<()> {
    const INTERNAL: &str = "GDAL_TIFF_INTERNAL_MASK";
    let mut band = dataset.rasterband(1)?;
    gdal::config::set_thread_local_config_option(INTERNAL, "YES")?;
    let made = band.create_mask_band(true);
    gdal::config::clear_thread_local_config_option(INTERNAL).and(made)?;
    let size = dataset.raster_size();
    band.open_mask_band()?.write((0, 0), size, &mut Buffer::new(size, mask.to_vec()))
}

fn describe_band(band: &mut RasterBand<'_>, own: &Band) -> gdal::errors::Result<()> {
    band.set_description(&own.name.replace('\0', " "))?;
    own.date.iter().try_for_each(|date| band.set_metadata_item(DATE_ITEM, date, ""))?;
    if let Some([scale, offset]) = own.scaling {
        band.set_scale(scale)?;
        band.set_offset(offset)?;
    }
    let unit = CString::new(own.unit.replace('\0', " "))?;
    // SAFETY: the band is open, and the text ends in NUL.
    unsafe { gdal_sys::GDALSetRasterUnitType(band.c_rasterband(), unit.as_ptr()) };
    Ok(())
}

/// The calls for 64-bit numbers are looked up by name. GDAL 3.4 lacks them, and those types too.
fn set_nodata(band: &mut RasterBand<'_>, nodata: Number) -> gdal::errors::Result<()> {
    // SAFETY: the band is open, the names end in NUL, and both functions take a band and a whole
    // number of 64 bits.
    unsafe {
        let handle = band.c_rasterband();
        let own =
            CStr::from_ptr(gdal_sys::GDALGetDataTypeName(gdal_sys::GDALGetRasterDataType(handle)));
        let (name, bits) = match own.to_bytes() {
            b"Int64" => (c"GDALSetRasterNoDataValueAsInt64", nodata.to::<i64>() as u64),
            b"UInt64" => (c"GDALSetRasterNoDataValueAsUInt64", nodata.to::<u64>()),
            _ => return band.set_no_data_value(Some(nodata.to_f64())),
        };
        type Set = unsafe extern "C" fn(gdal_sys::GDALRasterBandH, u64) -> CPLErr::Type;
        let set: Option<Set> = std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        match set.map(|set| set(handle, bits)) {
            Some(CPLErr::CE_None) => Ok(()),
            _ => band.set_no_data_value(Some(nodata.to_f64())),
        }
    }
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
