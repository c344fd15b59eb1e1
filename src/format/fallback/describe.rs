//! What GDAL says of a raster.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gdal::{Dataset, Metadata as _};

use super::GdalEncoding;
use super::handle::{self, Handle, Part, with_handle};
use super::metadata::{band, items};
use crate::error::{Result, bail, error, listing};
use crate::format::items::Band;
use crate::format::{DataType, Header, Hints, product};
use crate::geometry::{Affine, Crs, Grid, Index};
use crate::runtime::{gdal_message, with_gdal};
use crate::storage::{Address, FileVersion, Storage};

/// Blocks are gathered to about this many pixels on a side, since each read has a fixed cost.
const BLOCK_SIDE: usize = 512;

pub(crate) fn describe(
    storage: &Storage,
    address: &Address,
    version: &FileVersion,
    hints: &Hints,
) -> Result<Header> {
    with_handle(storage, address, version, 0, |handle| {
        header(handle, hints).map_err(|error| error.at(address))
    })
}

fn header(handle: &Handle, hints: &Hints) -> Result<Header> {
    let dataset = handle.dataset();
    if dataset.raster_count() == 0 {
        let inside = items(dataset, &["SUBDATASETS"]).0.into_iter();
        let names: Vec<_> =
            inside.filter(|(key, _)| key.ends_with("_NAME")).map(|item| item.1).collect();
        if names.is_empty() {
            bail!(Data, "has no bands; check that it is a raster");
        }
        bail!(
            Data,
            "holds several rasters; give one of these as the path: {}",
            listing(&names, 20)
        );
    }
    let bands: Vec<_> = (0..dataset.raster_count())
        .map(|index| band(handle, Part::default(), index))
        .collect::<Result<_>>()?;
    let types: Option<Vec<_>> = bands.iter().map(handle::data_type).collect();
    let Some(data_type) = types.and_then(|types| types.into_iter().reduce(DataType::joined)) else {
        bail!(Data, "has values of an unknown type; convert it with gdal_translate -ot Float32");
    };
    let mut header = level(handle, None, data_type)?;
    header.set_band_nodata(bands.iter().map(handle::nodata));
    let properties = Vec::from_iter(bands.iter().map(handle::properties));
    header.set_alpha(properties.last().is_some_and(Band::is_alpha));
    if let Some(affine) =
        dataset.geo_transform().ok().map(Affine::from_gdal).filter(Affine::is_invertible)
    {
        let crs = crs(dataset)?;
        // Some drivers give the identity where they have nothing.
        header.grid = (crs.is_some() || affine != Affine::IDENTITY).then(|| Grid::new(affine, crs));
    }
    let mut all = items(dataset, &["", "IMAGE_STRUCTURE", "IMAGERY"]);
    all.0.extend(
        dataset
            .metadata_item("resampling", "rio_overview")
            .map(|method| ("OVERVIEW_RESAMPLING".into(), method)),
    );
    header.date = all.date();
    header.meaning = all.meaning(&properties).into();
    let count = if hints.overviews { bands[0].overview_count().unwrap_or(0) } else { 0 };
    for number in (0..count as u16).map(Some) {
        let own = items(&band(handle, Part { overview: number, is_mask: false }, 0)?, &[""]);
        header.overviews.push(Header {
            keeps_values: own.keeps_values(&all),
            ..level(handle, number, data_type)?
        });
    }
    Ok(header)
}

/// The bands in full or in an overview, with their mask.
fn level(handle: &Handle, overview: Option<u16>, data_type: DataType) -> Result<Header> {
    let part = Part { overview, is_mask: false };
    let flags = band(handle, part, 0)?.mask_flags();
    let has_mask =
        flags.is_ok_and(|flags| flags.is_per_dataset() && !flags.is_alpha() && !flags.is_nodata());
    let mask = has_mask.then(|| array(handle, Part { is_mask: true, ..part }, 1, DataType::U8));
    let header = array(handle, part, handle.dataset().raster_count(), data_type)?;
    Ok(Header { mask: mask.transpose()?.map(Box::new), ..header })
}

fn array(handle: &Handle, part: Part, bands: usize, data_type: DataType) -> Result<Header> {
    let dataset = handle.dataset();
    let first = band(handle, part, 0)?;
    let ((width, height), (block_width, block_height)) = (first.size(), first.block_size());
    let shape = [height, width];
    let native = [block_height.max(1), block_width.max(1)];
    let structure = |key| dataset.metadata_item(key, "IMAGE_STRUCTURE");
    let codec = structure("COMPRESSION").unwrap_or_else(|| match dataset.driver().short_name() {
        driver if driver == "GTiff" => "none".into(),
        driver => driver,
    });
    let together = if structure("INTERLEAVE").is_some_and(|by| by == "PIXEL") { bands } else { 1 };
    let tables =
        product([height.div_ceil(native[0]), width.div_ceil(native[1]), bands / together, 24]);
    let buffer_bytes = product([native[0], native[1], together, data_type.size()]) + tables;
    let encoding =
        GdalEncoding { part, codec: codec.to_lowercase().into(), together, buffer_bytes };
    let block = gathered(shape, native);
    Ok(Header::new([1, height as i64, width as i64], bands, data_type, block, Arc::new(encoding)))
}

/// A whole number of GDAL's blocks, as near to a square as they allow.
fn gathered([height, width]: [usize; 2], native: [usize; 2]) -> Index {
    let across = BLOCK_SIDE.min(width).max(1).next_multiple_of(native[1]);
    let down =
        (BLOCK_SIDE * BLOCK_SIDE).div_ceil(across).min(height).max(1).next_multiple_of(native[0]);
    [1, down as i64, across as i64]
}

fn crs(dataset: &Dataset) -> Result<Option<Crs>> {
    let wkt = dataset.projection();
    let parsed = (!wkt.is_empty()).then(|| wkt.parse::<Crs>()).transpose();
    parsed.map_err(|_| {
        error!(Data, "has a CRS that cannot be used; set another with gdal_edit.py -a_srs")
    })
}

/// The CRS of a TIFF that is held in memory.
pub(crate) fn crs_of_tiff(bytes: Vec<u8>) -> Result<Option<Crs>> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let name = format!("/vsimem/quadrat/keys-{}.tif", NEXT.fetch_add(1, Relaxed));
    let failed =
        |cause| error!(Read, "has GeoTIFF keys that GDAL cannot read ({cause}); write it again");
    with_gdal(|| {
        gdal::vsi::create_mem_file(&name, bytes).map_err(gdal_message).map_err(failed)?;
        let crs =
            Handle::open(Path::new(&name)).map_err(failed).and_then(|handle| crs(handle.dataset()));
        gdal::vsi::unlink_mem_file(&name).map_err(gdal_message).map_err(failed)?;
        crs
    })
}
