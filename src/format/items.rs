//! What GDAL's metadata items say of a raster, whoever has read them.

use super::array::ArrayDescription;
use super::{DataType, Header, Meaning, Number, UNSCALED};

/// The item in which outputs hold their date.
pub(crate) const DATE_ITEM: &str = "ACQUISITIONDATETIME";
/// The items that may hold the date, best first. The last is often the day of processing.
const DATES: [&str; 10] = [
    DATE_ITEM,
    "ACQUISITION_DATETIME",
    "ACQUISITION_DATE",
    "ACQUISITIONDATE",
    "DATE_ACQUIRED",
    "SENSING_TIME",
    "PRODUCT_START_TIME",
    "time_coverage_start",
    "DATETIME",
    "TIFFTAG_DATETIME",
];
/// Longer text is no date, and would only swell the index.
pub(super) const MAX_DATE_BYTES: usize = 64;

/// What GDAL's model of a raster keeps for each band.
#[derive(Clone)]
pub(super) struct Band {
    pub name: String,
    /// GDAL's name for its colour interpretation, in any case.
    pub colour: String,
    pub unit: String,
    pub scaling: [f64; 2],
}

impl Default for Band {
    fn default() -> Self {
        Self { name: String::new(), colour: String::new(), unit: String::new(), scaling: UNSCALED }
    }
}

impl Band {
    fn is_alpha(&self) -> bool {
        self.colour.eq_ignore_ascii_case("alpha")
    }

    fn shown_colour(&self) -> String {
        let is_none = |word: &&str| self.colour.eq_ignore_ascii_case(word);
        match ["undefined", "gray", "palette"].iter().any(is_none) {
            true => String::new(),
            false => self.colour.to_lowercase(),
        }
    }

    /// Some writers leave zero or NaN where they have no scale.
    fn stated_scaling(&self) -> [f64; 2] {
        let [scale, offset] = self.scaling;
        [if scale.is_normal() { scale } else { 1.0 }, if offset.is_finite() { offset } else { 0.0 }]
    }
}

/// A property of each band, or of none if it is `unset` for all.
fn of_each<T: PartialEq>(bands: &[Band], unset: T, property: impl Fn(&Band) -> T) -> Vec<T> {
    let is_set = bands.iter().any(|band| property(band) != unset);
    if is_set { bands.iter().map(property).collect() } else { Vec::new() }
}

/// Names and their values.
#[derive(Default)]
pub(super) struct Items(pub Vec<(String, String)>);

impl Items {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|item| item.0.eq_ignore_ascii_case(name)).map(|item| item.1.trim())
    }

    fn date(&self) -> Option<String> {
        let mut dates = DATES.iter().filter_map(|name| self.get(name));
        dates.find(|date| (1..=MAX_DATE_BYTES).contains(&date.len())).map(str::to_owned)
    }

    /// The array of a raster with these items and `bands`, whose pixels are stored as `layout` says.
    pub(super) fn array(&self, layout: &Header, bands: &[Band]) -> ArrayDescription {
        let Header { shape, data_type, block, is_direct, .. } = *layout;
        // The rasters in which GDAL heeds alpha.
        let may_have_alpha =
            matches!((bands.len(), data_type), (2 | 4, DataType::U8 | DataType::U16));
        ArrayDescription {
            is_direct,
            shares_plane: true,
            alpha: (may_have_alpha && bands[bands.len() - 1].is_alpha()).then(|| bands.len() - 1),
            date: self.date(),
            is_turned: self.get("EXIF_Orientation").is_some_and(|it| !["0", "1"].contains(&it)),
            meaning: self.meaning(bands),
            ..ArrayDescription::of_bands(shape, false, layout.bands, data_type, block)
        }
    }

    fn meaning(&self, bands: &[Band]) -> Meaning {
        let numbers = self.get("NODATA_VALUES").unwrap_or_default().split_whitespace();
        let numbers: Option<Vec<Number>> = numbers.map(|number| number.parse().ok()).collect();
        Meaning {
            band_names: of_each(bands, String::new(), |band| band.name.clone()),
            band_colours: of_each(bands, String::new(), Band::shown_colour),
            units: of_each(bands, String::new(), |band| band.unit.clone()),
            scaling: of_each(bands, UNSCALED, Band::stated_scaling),
            missing_colour: numbers.filter(|it| it.len() == bands.len()).unwrap_or_default(),
            ..Meaning::default()
        }
    }

    /// Whether an overview with these items, of a raster with those, holds only picked values.
    pub(super) fn keeps_values(&self, raster: &Self) -> bool {
        let of_all = || {
            ["OVERVIEW_RESAMPLING", "OVR_RESAMPLING_ALG"].iter().find_map(|name| raster.get(name))
        };
        let method = self.get("RESAMPLING").or_else(of_all).unwrap_or_default().to_uppercase();
        matches!(method.as_str(), "NEAR" | "NEAREST" | "MODE")
    }
}
