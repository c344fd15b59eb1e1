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
pub(crate) use ogr::Request;

use crate::error::{Result, bail};
use crate::storage::Address;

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
