//! Polygons, lines and points: read once, indexed, and burnt for each window.

mod burn;
mod csv;
mod features;
mod label;
mod ogr;
mod paths;
mod raster;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use burn::Style;
pub(crate) use features::Features;
pub(crate) use label::Label;

use crate::error::{Result, bail};
use crate::geometry::Crs;
use crate::storage::Address;

/// What to take from a file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Request<'a> {
    pub layer: Option<&'a str>,
    /// The field that holds the labels. Without one, all are [`Label::Missing`].
    pub field: Option<&'a str>,
    /// An SQL `WHERE` clause.
    pub filter: Option<&'a str>,
    /// The CRS of a file that has none, or only a local one.
    pub crs: Option<&'a Crs>,
}

/// The features of a file. A table that names images gives a set for each, in that image's pixels.
pub(crate) fn read(
    address: &Address,
    request: &Request,
) -> Result<Vec<(Option<String>, Features)>> {
    match address.name().to_lowercase().ends_with(".csv") {
        true => csv::read(address, request),
        false => Ok(vec![(None, ogr::read(address, request)?)]),
    }
}

impl Features {
    /// The features of a file that places them on the ground.
    pub(crate) fn read(address: &Address, request: &Request) -> Result<Self> {
        match read(address, request)?.pop() {
            Some((None, features)) => Ok(features),
            _ => bail!(
                Config,
                "{address}: holds pixel positions in images, which serve only as labels; give a \
                 file with map coordinates"
            ),
        }
    }
}
