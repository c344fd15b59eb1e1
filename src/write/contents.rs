//! All that an output says of its array.

use crate::error::{Result, bail};
use crate::format::{ArraySpec, DataType, MAX_BANDS, MAX_SIDE, Metadata};
use crate::geometry::{Grid, Index};

/// Attributes that an output states in its own way, or that may not be true of it.
const RESTATED: &str = "_ARRAY_DIMENSIONS _CRS _FillValue add_offset ancillary_variables \
                        AREA_OR_POINT axes axis_names color_table coordinates crs \
                        DIMENSION_LABELS DIMENSION_LIST element_size_um grid_mapping multiscales \
                        nodata offset offsets ome OVERVIEW_RESAMPLING OVR_RESAMPLING_ALG \
                        resolution scale_factor scales voxel_size";

#[derive(Clone)]
pub(super) struct Contents {
    pub shape: Index,
    pub is_volume: bool,
    /// The length of its time axis, if it has one.
    pub steps: Option<usize>,
    pub bands: usize,
    pub data_type: DataType,
    pub grid: Option<Grid>,
    pub nodata: Option<f64>,
    pub alpha: Option<usize>,
    pub has_mask: bool,
    /// Whether values name classes, and so may not be averaged.
    pub has_classes: bool,
    pub metadata: Metadata,
}

impl Contents {
    pub(super) fn of_spec(spec: &ArraySpec) -> Result<Self> {
        let (shape, is_volume) = spec.extent()?;
        let metadata = spec.metadata();
        Ok(Self {
            shape,
            is_volume,
            steps: None,
            bands: spec.bands.unwrap_or(1),
            data_type: spec.data_type,
            grid: spec.grid()?,
            nodata: spec.nodata.map(|nodata| nodata.to_f64()),
            alpha: None,
            has_mask: spec.mask,
            has_classes: metadata.colours.is_some(),
            metadata,
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { bands, data_type, metadata, .. } = self;
        if self.shape.iter().any(|side| !(1..=MAX_SIDE).contains(side)) {
            let shape = self.spatial(&self.shape);
            bail!(Config, "the shape is {shape:?}; each side must be from 1 to {MAX_SIDE} pixels");
        }
        if !(1..=MAX_BANDS).contains(bands) {
            bail!(Config, "there are {bands} bands; an output holds from 1 to {MAX_BANDS}");
        }
        metadata.check(*bands, *data_type, self.nodata)
    }

    /// The items for the axes that the array has.
    pub(super) fn spatial<'a, T>(&self, items: &'a [T; 3]) -> &'a [T] {
        &items[usize::from(!self.is_volume)..]
    }

    /// Those of a source's attributes that are copied as they are.
    pub(super) fn attributes(&self) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        self.metadata.attributes.iter().filter(|(name, _)| {
            let is_geozarr = name.starts_with("proj:") || name.starts_with("spatial:");
            !is_geozarr && !RESTATED.split_whitespace().any(|restated| restated == *name)
        })
    }

    /// Whether it has a place that a scale and a translation cannot tell.
    pub(super) fn is_map(&self) -> bool {
        self.grid.as_ref().is_some_and(|grid| {
            let [_, b, _, d, _, _] = grid.affine.0;
            grid.crs.is_some() || (b, d) != (0.0, 0.0)
        })
    }

    /// The value of pixels that were never written.
    pub(super) fn fill(&self) -> f64 {
        self.nodata.unwrap_or(0.0)
    }
}
