//! The band that marks clouds and other unfit pixels.

use serde::{Deserialize, Serialize};

use crate::parse::setting::{self, options};

options! {
    /// A band that says which pixels of the same acquisition are unfit, such as clouds.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Quality {
        #[serde(deserialize_with = "setting::some_text")]
        band: Option<String>,
        /// Pixels with one of these values are invalid.
        values: Vec<i64> => set(impl Into<Vec<i64>>),
        /// Pixels with one of these bits set are invalid. The lowest bit is 0.
        bits: Vec<u8> => set(impl Into<Vec<u8>>),
    }
}

impl Quality {
    /// The band's name in the layer's pattern or STAC items, or its number in each file, from 1.
    pub fn new(band: impl ToString) -> Self {
        Self { band: Some(band.to_string()), ..Self::default() }
    }
}
