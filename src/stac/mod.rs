//! STAC catalogues as a source of files, with what they say of each.
#![cfg_attr(not(feature = "remote"), allow(dead_code))]

#[cfg(feature = "remote")]
mod alternate;
#[cfg(feature = "remote")]
mod crawl;
mod filter;
#[cfg(feature = "remote")]
mod geoparquet;
mod item;
#[cfg(feature = "remote")]
mod link;
mod search;
#[cfg(all(test, feature = "remote"))]
mod tests;

use std::path::Path;
use std::sync::Arc;

pub(crate) use item::{Asset, Item};
pub use search::Stac;

use crate::error::Result;
use crate::storage::Remote;

impl Stac {
    /// The items that pass, sorted by id. Each has the chosen assets, then `extra_assets`.
    #[cfg_attr(not(feature = "remote"), allow(unused_variables))]
    pub(crate) fn items(
        &self,
        extra_assets: &[String],
        base: &Path,
        remote: &Arc<Remote>,
    ) -> Result<Vec<Item>> {
        #[cfg(feature = "remote")]
        return crawl::items(self, extra_assets, base, remote);
        #[cfg(not(feature = "remote"))]
        crate::error::bail!(Config, "{self}: reading STAC needs the cargo feature `remote`")
    }
}
