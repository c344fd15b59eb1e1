//! An open GDAL dataset, and the calls that the `gdal` crate does not offer.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsString, c_int};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use gdal::raster::RasterBand;
use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};
use gdal_sys::{CPLErr, GDALRWFlag};
use serde::{Deserialize, Serialize};

use super::subdataset;
use crate::error::{Result, error};
use crate::format::items::Band;
use crate::format::{DataType, Number};
use crate::geometry::{Window, X, Y};
use crate::runtime::{gdal_message, with_gdal};
use crate::storage::{Address, FileVersion, Storage};

/// GDAL's words for a file that no driver claims.
pub(super) const UNKNOWN_FORMAT: &str = "not recognized as";

/// One array of a dataset: its bands or their mask, in full or in an overview.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    pub overview: Option<u16>,
    pub is_mask: bool,
}

pub(super) struct Handle(ManuallyDrop<Dataset>);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the dataset is not used again.
        with_gdal(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}

/// Runs `work` on the dataset at `address`, which holds about `weight` bytes while it is idle.
/// `page` is the offset of a TIFF directory, to open that in place of the first.
pub(super) fn with_handle<T>(
    storage: &Storage,
    address: &Address,
    version: &FileVersion,
    page: Option<u64>,
    weight: usize,
    work: impl FnOnce(&Handle) -> Result<T>,
) -> Result<T> {
    let inner = address.path().and_then(subdataset);
    let refused = |cause: String| match cause.contains(UNKNOWN_FORMAT) {
        true => error!(Read, "{address}: is {UNKNOWN_FORMAT} a raster; check that it is one"),
        false => error!(Read, "{address}: cannot be opened ({cause}); check that it is whole"),
    };
    let result = storage.with_gdal(address, Some(version), |name| {
        #[cfg(feature = "hdf5")]
        crate::format::hdf5::silence();
        let name = inner.as_ref().map_or(name, |inner| &inner.name);
        let of_page = page.map(|offset| {
            let mut prefixed = OsString::from(format!("GTIFF_DIR:off:{offset}:"));
            prefixed.push(name);
            let tag = format!("{:?} {offset}", version.tag);
            (PathBuf::from(prefixed), FileVersion { tag: Some(tag.into()), ..*version })
        });
        let (name, key) = of_page.as_ref().map_or((name, version), |(name, key)| (name, key));
        // A handle of unknown weight is not kept.
        let kept = Some(key).filter(|_| weight > 0);
        work(&*storage.checkout(address, kept, weight, || Handle::open(name).map_err(refused))?)
    });
    if let Some(path) = inner.as_ref().map(|inner| &*inner.file).or(address.path()) {
        FileVersion { tag: None, ..*version }.expect(&FileVersion::of_path(path)?, address)?;
    }
    result
}

impl Handle {
    pub(super) fn open(name: &Path) -> Result<Self, String> {
        let open_flags = GdalOpenFlags::GDAL_OF_RASTER | GdalOpenFlags::GDAL_OF_VERBOSE_ERROR;
        let dataset = Dataset::open_ex(name, DatasetOptions { open_flags, ..Default::default() });
        dataset.map(|dataset| Self(ManuallyDrop::new(dataset))).map_err(gdal_message)
    }

    pub(super) fn dataset(&self) -> &Dataset {
        &self.0
    }

    /// The files that make up the dataset, with its own first.
    pub(super) fn files(&self) -> Vec<String> {
        // SAFETY: the list is null or ends in null, and is ours to free.
        unsafe {
            let list = gdal_sys::GDALGetFileList(self.0.c_dataset());
            let name = |at| CStr::from_ptr(*list.add(at)).to_string_lossy().into_owned();
            let names = (0..gdal_sys::CSLCount(list) as usize).map(name).collect();
            gdal_sys::CSLDestroy(list);
            names
        }
    }

    /// A band of `part`, counted from 0.
    pub(super) fn band(&self, part: Part, band: usize) -> Result<RasterBand<'_>, String> {
        let mut band = self.0.rasterband(band + 1).map_err(gdal_message)?;
        if let Some(level) = part.overview {
            band = band.overview(level.into()).map_err(gdal_message)?;
        }
        if part.is_mask {
            let mask = band.open_mask_band().map_err(gdal_message)?;
            // SAFETY: a mask lives as long as the dataset, not just as the borrow of its band.
            return Ok(unsafe { RasterBand::from_c_rasterband(&self.0, mask.c_rasterband()) });
        }
        Ok(band)
    }

    /// Fills `out` with `bands`, one after the other, and leaves nothing in GDAL's cache.
    pub(super) fn read(
        &self,
        part: Part,
        window: &Window,
        bands: &[usize],
        data_type: DataType,
        out: &mut [u8],
    ) -> Result<(), String> {
        let plane = window.volume() * data_type.size();
        assert_eq!(out.len(), plane * bands.len());
        let [x, y, width, height] =
            [window.start[X], window.start[Y], window.shape()[X], window.shape()[Y]]
                .map(|n| n as c_int);
        let read = GDALRWFlag::GF_Read;
        let first = self.band(part, 0)?;
        // SAFETY: the dataset is this thread's, and `out` has room for what is asked for.
        let (status, complaint) = unsafe {
            let code = match data_type {
                DataType::I8 => gdal_sys::GDALGetRasterDataType(first.c_rasterband()),
                other => TYPES.iter().find(|pair| pair.1 == other).map_or(0, |pair| pair.0),
            };
            if data_type == DataType::I8 && gdal_sys::GDALGetDataTypeSizeBytes(code) != 1 {
                return Err("its values are not bytes".into());
            }
            gdal_sys::CPLErrorReset();
            let mut status = CPLErr::CE_None;
            if part == Part::default() {
                let mut numbers: Vec<c_int> = bands.iter().map(|&band| band as c_int + 1).collect();
                let dataset = self.0.c_dataset();
                let out = out.as_mut_ptr().cast();
                let count = numbers.len() as c_int;
                let numbers = numbers.as_mut_ptr();
                status = gdal_sys::GDALDatasetRasterIO(
                    dataset, read, x, y, width, height, out, width, height, code, count, numbers,
                    0, 0, 0,
                );
            } else {
                for (&band, out) in bands.iter().zip(out.chunks_exact_mut(plane)) {
                    let band = self.band(part, band)?.c_rasterband();
                    let out = out.as_mut_ptr().cast();
                    status = status.max(gdal_sys::GDALRasterIO(
                        band, read, x, y, width, height, out, width, height, code, 0, 0,
                    ));
                }
            }
            let complaint =
                CStr::from_ptr(gdal_sys::CPLGetLastErrorMsg()).to_string_lossy().into_owned();
            (status.max(gdal_sys::CPLGetLastErrorType()), complaint)
        };
        self.flush(part);
        // libjpeg only warns of damage, and paints the rest grey.
        let is_damaged =
            ["Corrupt JPEG", "Premature end"].iter().any(|sign| complaint.contains(sign));
        if status >= CPLErr::CE_Failure || is_damaged { Err(complaint) } else { Ok(()) }
    }

    fn flush(&self, part: Part) {
        // The dataset's own flush does not reach its overviews and masks.
        let others = if part == Part::default() { 0 } else { self.0.raster_count() };
        // SAFETY: the dataset and its bands are alive, and this thread's.
        unsafe {
            for band in (0..others).filter_map(|band| self.band(part, band).ok()) {
                gdal_sys::GDALFlushRasterCache(band.c_rasterband());
            }
            gdal_sys::GDALFlushCache(self.0.c_dataset());
        }
    }
}

/// GDAL's numbers for its types, some of which only later versions have, and what each is read as.
const TYPES: [(u32, DataType); 16] = {
    use DataType::*;
    [
        (1, U8),
        (2, U16),
        (3, I16),
        (4, U32),
        (5, I32),
        (6, F32),
        (7, F64),
        (10, C64),
        (11, C128),
        (12, U64),
        (13, I64),
        (14, I8),
        (8, C64),
        (9, C128),
        (15, F32),
        (16, C64),
    ]
};

pub(super) fn data_type(band: &RasterBand<'_>) -> Option<DataType> {
    // SAFETY: the band is alive.
    let code = unsafe { gdal_sys::GDALGetRasterDataType(band.c_rasterband()) };
    // Before 3.7, GDAL has no signed bytes.
    let is_signed = || {
        band.metadata_item("PIXELTYPE", "IMAGE_STRUCTURE").is_some_and(|kind| kind == "SIGNEDBYTE")
    };
    match TYPES.iter().find(|pair| pair.0 == code)?.1 {
        DataType::U8 if is_signed() => Some(DataType::I8),
        other => Some(other),
    }
}

/// The bytes in one of its values, as GDAL has them.
pub(super) fn stored_size(band: &RasterBand<'_>) -> usize {
    // SAFETY: the band is alive.
    unsafe {
        gdal_sys::GDALGetDataTypeSizeBytes(gdal_sys::GDALGetRasterDataType(band.c_rasterband()))
            as usize
    }
}

/// A double cannot hold every 64-bit integer.
pub(super) fn nodata(band: &RasterBand<'_>) -> Option<Number> {
    match data_type(band)? {
        DataType::U64 => band.no_data_value_u64().map(|whole| i128::from(whole).into()),
        DataType::I64 => band.no_data_value_i64().map(|whole| i128::from(whole).into()),
        _ => band.no_data_value().map(Into::into),
    }
}

pub(super) fn properties(band: &RasterBand<'_>) -> Band {
    // SAFETY: the band is alive, and GDAL has a static name for every colour.
    let colour = unsafe {
        let colour = gdal_sys::GDALGetRasterColorInterpretation(band.c_rasterband());
        CStr::from_ptr(gdal_sys::GDALGetColorInterpretationName(colour))
    };
    Band {
        name: band.description().unwrap_or_default(),
        colour: colour.to_string_lossy().into_owned(),
        unit: band.unit(),
        scaling: [band.scale().unwrap_or(1.0), band.offset().unwrap_or(0.0)],
    }
}
