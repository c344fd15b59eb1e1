//! What a TIFF says of its bands, and the metadata that GDAL keeps in it.

use super::directory::{Directory, Parser};
use super::tag;
use crate::error::Result;
use crate::format::items::{Band, Items};
use crate::format::xml;

/// The most metadata items that are heeded, beside those that describe a band.
const MAX_ITEMS: usize = 1 << 16;
const RGB: u64 = 2;

/// The items of the file, and the properties of its `count` bands.
pub(super) fn read(
    parser: &mut Parser<'_>,
    directory: &Directory,
    count: usize,
) -> Result<(Items, Vec<Band>)> {
    let mut bands = vec![Band::default(); count];
    let extra = parser.integers(directory, tag::EXTRA_SAMPLES)?;
    for (band, kind) in bands.iter_mut().rev().zip(extra.iter().rev()) {
        band.colour = if matches!(kind, 1 | 2) { "alpha" } else { "" }.into();
    }
    if count >= 3 && parser.integer(directory, tag::PHOTOMETRIC)? == Some(RGB) {
        bands.iter_mut().zip(["red", "green", "blue"]).for_each(|(it, c)| it.colour = c.into());
    }
    let mut items = Vec::new();
    xml::for_each_element(&parser.text(directory, tag::GDAL_METADATA)?, |element| {
        let attribute = |key| element.attribute(key);
        // GDAL escapes a value twice.
        let value = xml::unescaped(&element.text()).into_owned();
        let band = element.number("sample").and_then(|sample: usize| bands.get_mut(sample));
        let number = |unset| value.trim().parse().unwrap_or(unset);
        match (band, attribute("role").as_deref()) {
            (Some(band), Some("scale")) => band.scaling[0] = number(1.0),
            (Some(band), Some("offset")) => band.scaling[1] = number(0.0),
            (Some(band), Some("description")) => band.name = value,
            (Some(band), Some("unittype")) => band.unit = value,
            (Some(band), Some("colorinterp")) => band.colour = value,
            _ if items.len() == MAX_ITEMS => {}
            _ => match (attribute("name").as_deref(), attribute("domain").as_deref()) {
                // Where rasterio notes it.
                (Some("resampling"), Some("rio_overview")) => {
                    items.push(("OVERVIEW_RESAMPLING".into(), value));
                }
                (name, _) => items.extend(name.map(|name| (name.into(), value))),
            },
        }
    });
    items.push(("TIFFTAG_DATETIME".into(), parser.text(directory, tag::DATE_TIME)?));
    Ok((Items(items), bands))
}
