//! The items and assets that a user asks a catalogue for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::redact;
use crate::parse::setting::options;
use crate::storage::{debug_redacted, hide_queries};

options! {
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
    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct Stac {
        #[serde(serialize_with = "hide_queries")]
        source: String,
        /// The assets to read, in band order, each by its key or its band's common name.
        #[serde(default)]
        assets: Vec<String> => texts(),
        /// Reads each asset from the copy of this name among its `alternate` links, such as `s3`.
        alternate: Option<String> => into(String),
        #[serde(default, rename = "where")]
        conditions: Vec<String>,
        /// Keeps only items of these collections.
        #[serde(default)]
        collections: Vec<String> => texts(),
        /// Keeps only items whose bounds meet west, south, east and north, in degrees.
        bbox: Option<[f64; 4]> => set([f64; 4]),
        /// Keeps only items from a time such as `2023-06`, `2023-06-01/2023-08-31` or `2020/..`.
        datetime: Option<String> => into(String),
        /// Stops after this many items have passed, in the source's order.
        max_items: Option<usize> => set(usize),
    }
}

impl Stac {
    /// `source` is the path or URL of an item, an item collection, a static catalogue, a
    /// stac-geoparquet file or an API, or a glob of such files.
    pub fn new(source: impl Into<String>) -> Self {
        Self { source: source.into(), ..Self::default() }
    }

    /// Keeps only items whose properties pass a comparison such as `eo:cloud_cover < 20`, and
    /// any earlier ones. A config calls these `where`.
    #[must_use]
    pub fn condition(mut self, comparison: impl Into<String>) -> Self {
        self.conditions.push(comparison.into());
        self
    }
}

/// The source, without any signature.
impl fmt::Display for Stac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&redact(&self.source))
    }
}

debug_redacted!(Stac);
