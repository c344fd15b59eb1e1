//! What the arrays of a sample stand for.

use crate::dataset::config::Kind;
use crate::dataset::index::{Dataset, OpenLayer};
use crate::error::Result;
use crate::format::DataType;

/// The array of a layer that has pixels, before any cast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerArray {
    /// The layer's name.
    pub name: String,
    /// The name of each band, or none.
    pub bands: Vec<String>,
    /// Whether its first axis is that of dates.
    pub has_dates: bool,
    /// The type of its values.
    pub data_type: DataType,
    /// The value of pixels that no file covers, if it has one.
    pub nodata: Option<f64>,
    /// If it holds instances, the layer of boxes whose box `k` is its instance `k + 1`.
    pub boxes: Option<String>,
}

impl Dataset {
    /// Describes the array of each layer that has pixels.
    pub fn arrays(&self) -> Result<Vec<LayerArray>> {
        let layers = self.layers().iter().enumerate().filter(|(_, layer)| layer.has_pixels());
        let array = |(number, layer): (usize, &OpenLayer)| {
            let format = self.delivered_format(number)?;
            Ok(LayerArray {
                name: layer.name.clone(),
                bands: layer.band_names.clone(),
                has_dates: layer.has_date_axis,
                data_type: format.data_type,
                nodata: format.nodata.map(|nodata| nodata.to_f64()),
                boxes: self.boxes_of(number).map(|boxes| self.layers()[boxes].name.clone()),
            })
        };
        layers.map(array).collect()
    }

    /// For a layer of instances, the layer of boxes that has the same features in the same window.
    pub(crate) fn boxes_of(&self, layer: usize) -> Option<usize> {
        let source = |layer: &OpenLayer| {
            let files = layer.label_files().iter();
            let files =
                Vec::from_iter(files.map(|file| (file.features.len(), file.address.clone())));
            let options = &layer.options;
            (files, options.table.clone(), options.condition.clone(), options.size.clone())
        };
        let own = Some(&self.layers()[layer]).filter(|own| own.kind == Kind::Instances)?;
        self.layers().iter().position(|it| it.kind == Kind::Boxes && source(it) == source(own))
    }
}
