//! All that an output says of its array.

use std::sync::Arc;

use crate::error::{Result, bail};
use crate::format::nifti::Orientation;
use crate::format::{
    ArraySpec, DataType, MAX_BANDS, MAX_SIDE, Meaning, Metadata, Number, Steps, Times,
};
use crate::geometry::{Grid, Index};

/// The attribute that says what a map was made from.
pub(super) const RECORD: &str = "quadrat_made_from";

/// Attributes that an output states in its own way, or that may not be true of it.
const RESTATED: &str = "_ARRAY_DIMENSIONS _CRS _FillValue _Unsigned add_offset \
                        ancillary_variables AREA_OR_POINT axes axis_names band_units color_table \
                        coordinates crs DIMENSION_LABELS DIMENSION_LIST element_size_um \
                        grid_mapping missing_value multiscales nodata NODATA_VALUES offset offsets \
                        ome OVERVIEW_RESAMPLING OVR_RESAMPLING_ALG resolution scale_factor scales \
                        unit units valid_max valid_min valid_range voxel_size";

#[derive(Clone)]
pub(super) struct Contents {
    pub shape: Index,
    pub is_volume: bool,
    /// Its time axis, if it has one.
    pub steps: Option<Steps>,
    /// The time of each step, or of all of it, if that is a coordinate.
    pub times: Option<Times>,
    pub bands: usize,
    pub data_type: DataType,
    pub grid: Option<Grid>,
    /// Whether a grid without a CRS places it beside other files.
    pub shares_plane: bool,
    /// How NIfTI turns and stores its voxels.
    pub orientation: Orientation,
    pub nodata: Option<Number>,
    pub alpha: Option<usize>,
    pub has_mask: bool,
    /// Whether values may name classes, and so may not be averaged.
    pub may_be_classes: bool,
    /// The names and the scaling of its bands are those of `metadata`.
    pub meaning: Arc<Meaning>,
    pub metadata: Metadata,
    /// A colour table that the format has no place for, as JSON.
    pub colours_as_text: Option<String>,
}

impl Contents {
    /// One pixel of which nothing else is known.
    pub(super) fn new(bands: usize, data_type: DataType, metadata: Metadata) -> Self {
        Self {
            shape: [1; 3],
            is_volume: false,
            steps: None,
            times: None,
            bands,
            data_type,
            grid: None,
            shares_plane: false,
            orientation: Orientation::default(),
            nodata: None,
            alpha: None,
            has_mask: false,
            may_be_classes: may_be_classes(bands, data_type, &metadata),
            meaning: Arc::default(),
            metadata,
            colours_as_text: None,
        }
    }

    pub(super) fn of_spec(spec: &ArraySpec) -> Result<Self> {
        let (shape, is_volume) = spec.extent()?;
        Ok(Self {
            shape,
            is_volume,
            grid: spec.grid()?,
            nodata: spec.nodata,
            has_mask: spec.mask,
            ..Self::new(spec.bands.unwrap_or(1), spec.data_type, spec.metadata())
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

    /// Whether it has a place or dates that a scale and a translation cannot tell.
    pub(super) fn is_map(&self) -> bool {
        let is_placed = self.grid.as_ref().is_some_and(|grid| {
            let [_, b, _, d, _, _] = grid.affine.0;
            grid.crs.is_some() || (b, d) != (0.0, 0.0) || self.shares_plane
        });
        is_placed || self.times.is_some()
    }

    /// `NODATA_VALUES` as GDAL spells it, if a pixel of one colour is missing.
    pub(super) fn missing_colour(&self) -> Option<String> {
        let levels = Vec::from_iter(self.meaning.missing_colour.iter().map(Number::to_string));
        (!levels.is_empty()).then(|| levels.join(" "))
    }

    /// Gives a map with a mask a nodata value too, since xarray reads no mask. Whole numbers get a
    /// wider type, as any of their own may be data.
    pub(super) fn add_nodata_for_mask(&mut self) {
        use DataType::{I8, I16, I32, I64, U8, U16, U32, U64};
        if !self.has_mask || self.nodata.is_some() || !self.is_map() {
            return;
        }
        self.data_type = match self.data_type {
            U8 => U16,
            U16 => U32,
            U32 => U64,
            I8 => I16,
            I16 => I32,
            I32 => I64,
            other => other,
        };
        let is_whole = self.data_type.is_integer();
        self.nodata = Some(if is_whole { self.data_type.extreme() } else { f64::NAN.into() });
    }

    /// The value of pixels that were never written.
    pub(super) fn fill(&self) -> Number {
        self.nodata.unwrap_or(0.0.into())
    }
}

/// Nothing tells one band of whole numbers from classes, but a scale.
pub(super) fn may_be_classes(bands: usize, data_type: DataType, metadata: &Metadata) -> bool {
    let method = metadata.attributes.get("OVERVIEW_RESAMPLING").and_then(|it| it.as_str());
    metadata.colours.is_some()
        || metadata.attributes.contains_key("flag_values")
        || method == Some("MODE")
        || (bands == 1 && data_type.is_integer() && metadata.scaling.is_none())
}
