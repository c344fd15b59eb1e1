//! A raster's table of colours, and its metadata items.

use gdal::raster::RasterBand;

use super::handle::{Handle, Part, with_handle};
use crate::error::{Result, error};
use crate::format::items::Items;
use crate::format::{Metadata, Raster};
use crate::storage::Storage;

pub(crate) fn metadata(storage: &Storage, raster: &Raster) -> Result<Metadata> {
    with_handle(storage, &raster.address, &raster.version, None, 0, |handle| {
        let first = band(handle, Part::default(), 0).map_err(|error| error.at(&raster.address))?;
        let colours = first.color_table().map(|table| {
            let colour = |index| {
                let rgba = table.entry_as_rgb(index).map(|rgba| [rgba.r, rgba.g, rgba.b, rgba.a]);
                rgba.unwrap_or_default().map(|level| level as u8)
            };
            (0..table.entry_count()).map(colour).collect()
        });
        let attributes = items(handle.dataset(), &[""]).0.into_iter();
        let attributes = attributes.map(|(key, value)| (key, value.into())).collect();
        Ok(Metadata { colours, attributes, ..Metadata::default() })
    })
}

pub(super) fn band(handle: &Handle, part: Part, index: usize) -> Result<RasterBand<'_>> {
    handle
        .band(part, index)
        .map_err(|cause| error!(Read, "has a broken band ({cause}); write it again"))
}

pub(super) fn items(object: &impl gdal::Metadata, domains: &[&str]) -> Items {
    let lines = domains.iter().filter_map(|domain| object.metadata_domain(domain)).flatten();
    let item = |line: String| {
        let (key, value) = line.split_once('=')?;
        Some((key.trim_start_matches("NC_GLOBAL#").to_owned(), value.to_owned()))
    };
    Items(lines.filter_map(item).collect())
}
