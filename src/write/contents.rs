//! All that an output says of its array.

use super::ArraySpec;
use crate::error::{Result, bail};
use crate::format::{DataType, MAX_BANDS, MAX_SIDE, Metadata};
use crate::geometry::{Affine, Depth, Grid, Index};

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
        let side = |side: usize| i64::try_from(side).unwrap_or(i64::MAX);
        let (shape, is_volume) = match spec.shape[..] {
            [y, x] => ([1, y, x].map(side), false),
            [z, y, x] => ([z, y, x].map(side), true),
            _ => bail!(Config, "the shape is {:?}; give y,x or z,y,x, without bands", spec.shape),
        };
        Ok(Self {
            shape,
            is_volume,
            steps: None,
            bands: spec.bands.unwrap_or(1),
            data_type: spec.data_type,
            grid: grid_of(spec, is_volume)?,
            nodata: spec.nodata,
            alpha: None,
            has_mask: spec.mask,
            has_classes: spec.colours.is_some(),
            metadata: Metadata {
                band_names: spec.band_names.clone().unwrap_or_default(),
                colours: spec.colours.clone(),
                scaling: spec.scaling.clone(),
                unit: spec.unit.clone(),
                ..Metadata::default()
            },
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
        if let Some(nodata) = self.nodata.filter(|&nodata| !data_type.holds(nodata)) {
            bail!(Config, "nodata is {nodata}, which {data_type} cannot hold; choose another");
        }
        let names = Some(metadata.band_names.len()).filter(|&count| count > 0);
        let scales = metadata.scaling.as_ref().map(Vec::len);
        for (what, count) in [("band names", names), ("scales", scales)] {
            if let Some(count) = count.filter(|count| count != bands) {
                bail!(Config, "there are {count} {what} for {bands} bands; give one for each");
            }
        }
        if metadata.scaling.iter().flatten().flatten().any(|term| !term.is_finite()) {
            bail!(Config, "a scale or an offset is not a finite number; correct it");
        }
        Ok(())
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

fn grid_of(spec: &ArraySpec, is_volume: bool) -> Result<Option<Grid>> {
    let has_voxels = spec.voxel_size.is_some() || spec.origin.is_some();
    if is_volume && (spec.crs.is_some() || spec.transform.is_some()) {
        bail!(Config, "a volume has no CRS or transform; give its voxel size and origin");
    }
    if !is_volume && has_voxels {
        bail!(Config, "a raster has no voxel size or origin; give its transform");
    }
    let grid = match spec.transform {
        Some(terms) => Grid::new(Affine(terms), spec.crs.as_deref().map(str::parse).transpose()?),
        None if spec.crs.is_some() => bail!(Config, "a CRS places nothing alone; add a transform"),
        None if has_voxels => {
            let size = spec.voxel_size.unwrap_or([1.0; 3]);
            let [z, y, x] = spec.origin.unwrap_or(size.map(|side| -side / 2.0));
            let affine = Affine([size[2], 0.0, x, 0.0, size[1], y]);
            Grid { affine, crs: None, depth: Depth { origin: z, step: size[0] } }
        }
        None => return Ok(None),
    };
    if !(grid.affine.is_invertible()
        && grid.depth.step.is_normal()
        && grid.depth.origin.is_finite())
    {
        bail!(Config, "the pixels have no size or no finite place; check the transform or voxels");
    }
    Ok(Some(grid))
}
