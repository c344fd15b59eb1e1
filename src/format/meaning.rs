//! What a file says that its stored numbers stand for.

use serde::{Deserialize, Serialize};

use super::Number;

/// The scale and offset that change nothing.
pub(crate) const UNSCALED: [f64; 2] = [1.0, 0.0];

/// Each list of bands has an item for every band, or is empty if the file says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Meaning {
    /// Empty text for a band that has no name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub band_names: Vec<String>,
    /// The colour that each band shows, such as `red`, or empty text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub band_colours: Vec<String>,
    /// The unit of each band's quantity, or empty text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<String>,
    /// The central wavelength of each band in micrometres, which a preset or a catalogue gives.
    #[serde(skip)]
    pub wavelengths: Vec<Option<f32>>,
    /// A band's quantity is its stored number times the scale, plus the offset.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scaling: Vec<[f64; 2]>,
    /// Stored numbers that mark a missing pixel in any band, beside nodata.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Number>,
    /// The least and the greatest stored number that is valid.
    pub valid_range: [Option<Number>; 2],
    /// A pixel is missing if every band has its number here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_colour: Vec<Number>,
    /// The name of the array, if it was taken as the only one in its file or group.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub variable: String,
    /// The height, depth or pressure of all of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<f32>,
}

impl Meaning {
    /// The scale and offset of a band, counted from 0.
    pub(crate) fn scaling_of(&self, band: usize) -> [f64; 2] {
        self.scaling.get(band).copied().unwrap_or(UNSCALED)
    }

    /// Whether each list of bands suits a raster that has this many.
    pub(super) fn fits(&self, bands: usize) -> bool {
        let texts = [&self.band_names, &self.band_colours, &self.units].map(Vec::len);
        let numbers = [self.scaling.len(), self.missing_colour.len()];
        texts.iter().chain(&numbers).all(|len| [0, bands].contains(len))
    }
}
