//! An array as a user describes it.

use serde::{Deserialize, Serialize};

use super::{DataType, Metadata, Number};
use crate::error::{Result, bail};
use crate::geometry::{Affine, Depth, Grid, Index};
use crate::parse::setting::options;

options! {
    /// The shape, place and meaning of an array that a `Writer` makes or a `PixelSource` gives.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct ArraySpec {
        shape: Vec<usize>,
        data_type: DataType = DataType::U8,
        /// The number of bands.
        bands: Option<usize> => set(usize),
        /// A raster's CRS: a code such as `EPSG:32615`, WKT, or a PROJ string.
        crs: Option<String> => into(String),
        /// A raster's `[a, b, c, d, e, f]`: the corner of a pixel is at `x = a column + b row + c`
        /// and `y = d column + e row + f`.
        transform: Option<[f64; 6]> => set([f64; 6]),
        /// The size of a volume's voxels along z, y and x.
        voxel_size: Option<[f64; 3]> => set([f64; 3]),
        /// The corner of a volume's first voxel, as z, y and x. By default its centre is at 0.
        origin: Option<[f64; 3]> => set([f64; 3]),
        /// The unit of the voxel size and origin, such as `micrometer`.
        unit: Option<String> => into(String),
        nodata: Option<Number>,
        /// A name for each band.
        band_names: Option<Vec<String>> => set(Vec<String>),
        /// Red, green, blue and alpha for each value from 0.
        colours: Option<Vec<[u8; 4]>> => set(Vec<[u8; 4]>),
        /// The scale and offset that turn each band's values into quantities.
        scaling: Option<Vec<[f64; 2]>> => set(Vec<[f64; 2]>),
        /// Whether to store a mask of the valid pixels.
        #[serde(default)]
        mask: bool => set(bool),
    }
}

impl ArraySpec {
    /// One band with the shape `[y, x]` or `[z, y, x]`, that lies nowhere.
    pub fn new(shape: &[usize], data_type: DataType) -> Self {
        Self { shape: shape.to_vec(), data_type, ..Self::default() }
    }

    /// The value of pixels that hold nothing, and so of those that are never written.
    #[must_use]
    pub fn nodata(self, nodata: f64) -> Self {
        Self { nodata: Some(nodata.into()), ..self }
    }

    /// Its sides along z, y and x, and whether it is a volume.
    pub(crate) fn extent(&self) -> Result<(Index, bool)> {
        let side = |side: usize| i64::try_from(side).unwrap_or(i64::MAX);
        match self.shape[..] {
            [y, x] => Ok(([1, y, x].map(side), false)),
            [z, y, x] => Ok(([z, y, x].map(side), true)),
            _ => bail!(Config, "the shape is {:?}; give y,x or z,y,x, without bands", self.shape),
        }
    }

    pub(crate) fn metadata(&self) -> Metadata {
        Metadata {
            band_names: self.band_names.clone().unwrap_or_default(),
            colours: self.colours.clone(),
            scaling: self.scaling.clone(),
            unit: self.unit.clone(),
            ..Metadata::default()
        }
    }

    pub(crate) fn grid(&self) -> Result<Option<Grid>> {
        let is_volume = self.shape.len() == 3;
        let has_voxels = self.voxel_size.is_some() || self.origin.is_some();
        if is_volume && (self.crs.is_some() || self.transform.is_some()) {
            bail!(Config, "a volume has no CRS or transform; give its voxel size and origin");
        }
        if !is_volume && has_voxels {
            bail!(Config, "a raster has no voxel size or origin; give its transform");
        }
        let grid = match self.transform {
            Some(terms) => {
                Grid::new(Affine(terms), self.crs.as_deref().map(str::parse).transpose()?)
            }
            None if self.crs.is_some() => {
                bail!(Config, "a CRS places nothing alone; add a transform")
            }
            None if has_voxels => {
                let size = self.voxel_size.unwrap_or([1.0; 3]);
                let [z, y, x] = self.origin.unwrap_or(size.map(|side| -side / 2.0));
                let affine = Affine([size[2], 0.0, x, 0.0, size[1], y]);
                Grid { affine, crs: None, depth: Depth { origin: z, step: size[0] } }
            }
            None => return Ok(None),
        };
        if !(grid.affine.is_invertible()
            && grid.depth.step.is_normal()
            && grid.depth.origin.is_finite())
        {
            bail!(
                Config,
                "the pixels have no size or no finite place; check the transform or voxels"
            );
        }
        Ok(Some(grid))
    }
}
