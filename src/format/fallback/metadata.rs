//! What GDAL says of a raster's bands, and its metadata items.

use gdal::Metadata as _;
use gdal::raster::RasterBand;

use super::handle::{Handle, Part, with_handle};
use crate::error::{Result, error};
use crate::format::items::Items;
use crate::format::{Metadata, Raster};
use crate::storage::Storage;

pub(crate) fn metadata(storage: &Storage, raster: &Raster) -> Result<Metadata> {
    with_handle(storage, &raster.address, &raster.version, 0, |handle| {
        let bands = (0..raster.header.bands).map(|index| band(handle, Part::default(), index));
        let bands: Vec<_> =
            bands.collect::<Result<_>>().map_err(|error| error.at(&raster.address))?;
        let colours = bands[0].color_table().map(|table| {
            let colour = |index| {
                let rgba = table.entry_as_rgb(index).map(|rgba| [rgba.r, rgba.g, rgba.b, rgba.a]);
                rgba.unwrap_or_default().map(|level| level as u8)
            };
            (0..table.entry_count()).map(colour).collect()
        });
        let scaling: Vec<_> = bands
            .iter()
            .map(|band| [band.scale().unwrap_or(1.0), band.offset().unwrap_or(0.0)])
            .collect();
        let attributes = items(handle.dataset(), &[""]).0.into_iter();
        Ok(Metadata {
            has_control_points: !handle.dataset().gcps().is_empty()
                || handle.dataset().metadata_domain("RPC").is_some(),
            band_names: bands.iter().map(|band| band.description().unwrap_or_default()).collect(),
            colours,
            scaling: scaling.iter().any(|&pair| pair != [1.0, 0.0]).then_some(scaling),
            attributes: attributes.map(|(key, value)| (key, value.into())).collect(),
            ..Metadata::default()
        })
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
