//! STAC catalogues as a source of files, with what they say of each.
#![cfg_attr(not(feature = "remote"), allow(dead_code))]

#[cfg(feature = "remote")]
mod crawl;
mod filter;
#[cfg(feature = "remote")]
mod geoparquet;
mod item;
#[cfg(all(test, feature = "remote"))]
mod tests;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use item::{Asset, Item};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::parse::setting::setters;
use crate::storage::{Remote, redact};

/// The items of a STAC catalogue, and the assets of each that make a layer's bands.
///
/// ```
/// let scenes = quadrat::Stac::new("https://example.com/stac")
///     .collections(["sentinel-2-l2a"])
///     .bbox([5.9, 45.8, 10.5, 47.8])
///     .datetime("2023-06/2023-08")
///     .condition("eo:cloud_cover < 20")
///     .assets(["red", "green", "blue", "nir"]);
/// ```
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stac {
    source: String,
    #[serde(default)]
    pub(crate) assets: Vec<String>,
    #[serde(default, rename = "where")]
    conditions: Vec<String>,
    #[serde(default)]
    collections: Vec<String>,
    bbox: Option<[f64; 4]>,
    datetime: Option<String>,
    max_items: Option<usize>,
}

impl Stac {
    /// `source` is the path or URL of an item, an item collection, a static catalogue, a
    /// stac-geoparquet file or an API, or a glob of such files.
    pub fn new(source: impl Into<String>) -> Self {
        Self { source: source.into(), ..Self::default() }
    }

    /// The assets to read, in band order, each by its key or its band's common name.
    #[must_use]
    pub fn assets(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { assets: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps only items whose properties pass a comparison such as `eo:cloud_cover < 20`, and
    /// any earlier ones. A config calls these `where`.
    #[must_use]
    pub fn condition(mut self, comparison: impl Into<String>) -> Self {
        self.conditions.push(comparison.into());
        self
    }

    /// Keeps only items of these collections.
    #[must_use]
    pub fn collections(self, ids: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { collections: ids.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps only items from a time such as `2023-06`, `2023-06-01/2023-08-31` or `2020/..`.
    #[must_use]
    pub fn datetime(self, span: impl Into<String>) -> Self {
        Self { datetime: Some(span.into()), ..self }
    }

    setters! {
        /// Keeps only items whose bounds meet west, south, east and north, in degrees.
        bbox: [f64; 4],
        /// Stops after this many items have passed, in the source's order.
        max_items: usize,
    }

    /// The items that pass, sorted by id. Each has the chosen assets, then `extra_assets`.
    pub(crate) fn items(
        &self,
        extra_assets: &[String],
        base: &Path,
        remote: &Arc<Remote>,
    ) -> Result<Vec<Item>> {
        #[cfg(feature = "remote")]
        return crawl::items(self, extra_assets, base, remote);
        #[cfg(not(feature = "remote"))]
        {
            let _ = (extra_assets, base, remote);
            crate::error::bail!(Config, "{self}: reading STAC needs the cargo feature `remote`")
        }
    }
}

/// The source, without any signature.
impl fmt::Display for Stac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&redact(&self.source))
    }
}

impl fmt::Debug for Stac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stac")
            .field("source", &self.to_string())
            .field("assets", &self.assets)
            .field("where", &self.conditions)
            .field("collections", &self.collections)
            .field("bbox", &self.bbox)
            .field("datetime", &self.datetime)
            .field("max_items", &self.max_items)
            .finish()
    }
}
