//! What reading a layer gives.

use super::{Asset, BandGroup, Marker, OpenLayer, Opened};
use crate::format::{DataType, Number};

/// How the numbers that a layer's files store become those that are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Translation {
    /// They stay, in a type that holds those of all files.
    None,
    /// The files are packed differently, so each one's scale and offset are applied.
    Unpacked,
    /// The bands of a picture become one band of classes: by the layer's `colours`, or else by
    /// their level of grey.
    Colours,
}

/// The type and the bands of a layer's values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub data_type: DataType,
    /// The most that any of its files has.
    pub bands: usize,
    /// The value of pixels that no file covers, if it has one for them.
    pub nodata: Option<Number>,
    pub translation: Translation,
    /// Whether its numbers are measurements, rather than classes.
    pub holds_values: bool,
    /// Whether a pixel that one of its files covers can be invalid.
    pub may_be_invalid: bool,
}

impl Format {
    /// The value of pixels that no file covers.
    pub(crate) fn fill(&self) -> Number {
        self.nodata.unwrap_or(0.0.into())
    }

    /// The bands that reading gives of so many stored ones.
    pub(crate) fn bands_from(&self, stored: usize) -> usize {
        if self.translation == Translation::Colours { 1 } else { stored }
    }
}

impl OpenLayer {
    /// The scale and offset of each band of one of its assets.
    pub(crate) fn scaling_of<'a>(&'a self, asset: &'a Asset) -> impl Iterator<Item = [f64; 2]> {
        let own = asset.sources.iter().flat_map(|source| &source.opened().scaling);
        own.enumerate().map(|(band, &own)| self.options.scaling(band, own))
    }
}

impl Opened {
    /// Its values, and the band group that marks them, if there is one.
    pub(crate) fn band_groups(&self) -> impl Iterator<Item = &BandGroup> {
        let marker = match &self.marker {
            Some(Marker::BandGroup(band_group)) => Some(&**band_group),
            _ => None,
        };
        [&self.values].into_iter().chain(marker)
    }

    /// The nodata value of one of the bands that are read.
    pub(crate) fn band_nodata(&self, band: usize) -> Option<Number> {
        let own = self.values.raster.header.band_nodata.get(self.values.bands[band]);
        own.copied().unwrap_or(self.nodata)
    }

    /// Whether it has any way to mark a pixel as invalid.
    pub(crate) fn may_be_invalid(&self) -> bool {
        let header = &self.values.raster.header;
        let meaning = &header.meaning;
        !header.data_type.is_integer()
            || self.marker.is_some()
            || (0..self.values.bands.len()).any(|band| self.band_nodata(band).is_some())
            || !(meaning.missing.is_empty() && meaning.missing_colour.is_empty())
            || meaning.valid_range != [None; 2]
    }
}
