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
pub(crate) use ogr::FeatureQuery;

use crate::error::{Result, bail};
use crate::storage::Address;

/// The features of a file. A table that names images gives a set for each, in that image's pixels.
pub(crate) fn read(
    address: &Address,
    query: &FeatureQuery,
) -> Result<Vec<(Option<String>, Features)>> {
    match address.has_extension("csv") {
        true => csv::read(address, query),
        false => Ok(vec![(None, ogr::read(address, query)?)]),
    }
}

impl Features {
    /// The features of a file that places them on the ground.
    pub(crate) fn read(address: &Address, query: &FeatureQuery) -> Result<Self> {
        match read(address, query)?.pop() {
            Some((None, features)) => Ok(features),
            _ => bail!(
                Config,
                "{address}: holds pixel positions in images, which serve only as labels; give a \
                 file with map coordinates"
            ),
        }
    }
}
