//! The names, packing and colours of a raster's bands.

use super::{DataType, Number};
use crate::error::{Result, bail};

pub(crate) type Attributes = serde_json::Map<String, serde_json::Value>;

/// What a file says of itself that sampling does not need.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Metadata {
    /// One for each band, empty where it has none.
    pub band_names: Vec<String>,
    /// Red, green, blue and alpha for each value.
    pub colours: Option<Vec<[u8; 4]>>,
    /// Scale and offset for each band, if any band has them.
    pub scaling: Option<Vec<[f64; 2]>>,
    /// The unit of a grid without a CRS, if it is known.
    pub unit: Option<String>,
    /// The time from one step to the next and its unit, in an image whose steps have no dates.
    pub time_step: Option<(f64, Option<String>)>,
    pub attributes: Attributes,
}

impl Metadata {
    /// That of an array with these attributes. Its header has the rest.
    pub(super) fn of_attributes(attributes: Attributes) -> Self {
        let table = attributes.get("color_table");
        let colours = table.and_then(|table| serde_json::from_value(table.clone()).ok());
        Self { colours, attributes, ..Self::default() }
    }

    /// Fails unless it and `nodata` suit `bands` bands of `data_type`.
    pub(crate) fn check(
        &self,
        bands: usize,
        data_type: DataType,
        nodata: Option<impl Into<Number>>,
    ) -> Result<()> {
        if let Some(nodata) = nodata.map(Into::into).filter(|&nodata| !data_type.holds(nodata)) {
            bail!(Config, "nodata is {nodata}, which {data_type} cannot hold; choose another");
        }
        let names = Some(self.band_names.len()).filter(|&count| count > 0);
        let scales = self.scaling.as_ref().map(Vec::len);
        for (what, count) in [("band names", names), ("scales", scales)] {
            if let Some(count) = count.filter(|&count| count != bands) {
                bail!(Config, "there are {count} {what} for {bands} bands; give one for each");
            }
        }
        if self.scaling.iter().flatten().flatten().any(|term| !term.is_finite()) {
            bail!(Config, "a scale or an offset is not a finite number; correct it");
        }
        Ok(())
    }
}
