//! What an array says of itself in any format, and the one step from that to its header.

use std::sync::Arc;

use super::Axes;
use crate::error::{Result, bail};
use crate::format::steps::MAX_STEPS;
use crate::format::{DataType, Encoding, Header, Meaning, Number, Steps, Times};
use crate::geometry::{Grid, Index};

/// A format fills in what it finds, or leaves that to `Cf` if it has attributes and coordinates.
pub(crate) struct ArrayDescription {
    pub axes: Axes,
    /// These two have an item for each axis.
    pub shape: Vec<u64>,
    pub chunk: Vec<u64>,
    pub data_type: DataType,
    /// Whether any window can be read alone, at the cost of its own bytes.
    pub is_direct: bool,
    pub grid: Option<Grid>,
    /// The value of missing pixels.
    pub fill: Option<Number>,
    /// That of each band, in place of `fill`, or none.
    pub band_fill: Vec<Option<Number>>,
    /// The band, from 0, whose zeros mark the others as invalid.
    pub alpha: Option<usize>,
    pub meaning: Meaning,
    /// The first two coordinates of steps without dates.
    pub step_numbers: Option<[f32; 2]>,
    /// As in a [`Header`].
    pub times: Option<Times>,
    pub date: Option<String>,
    pub is_turned: bool,
    pub irregular: Option<String>,
    pub shares_plane: bool,
    pub grid_unit: Option<f64>,
}

impl ArrayDescription {
    /// An array of which nothing else is known.
    pub(crate) fn new(axes: Axes, shape: Vec<u64>, chunk: Vec<u64>, data_type: DataType) -> Self {
        Self {
            axes,
            shape,
            chunk,
            data_type,
            is_direct: false,
            is_turned: false,
            irregular: None,
            grid: None,
            fill: None,
            band_fill: Vec::new(),
            alpha: None,
            date: None,
            step_numbers: None,
            meaning: Meaning::default(),
            times: None,
            shares_plane: false,
            grid_unit: None,
        }
    }

    /// The same for `bands` bands over z, y and x, of which a raster has no z.
    pub(crate) fn of_bands(
        shape: Index,
        is_volume: bool,
        bands: usize,
        data_type: DataType,
        block: Index,
    ) -> Self {
        let with_bands = |sides: Index| {
            let spatial = sides.into_iter().skip(usize::from(!is_volume));
            [bands as u64].into_iter().chain(spatial.map(|side| side as u64)).collect()
        };
        Self::new(Axes::of_bands(is_volume), with_bands(shape), with_bands(block), data_type)
    }

    pub(crate) fn header(self, encoding: Arc<dyn Encoding>) -> Result<Header> {
        let (shape, block) = (self.axes.spatial_sides(&self.shape), self.axes.block(&self.chunk));
        let bands = self.axes.side('c', &self.shape) as usize;
        let mut header = Header {
            is_volume: self.axes.find('z').is_some(),
            is_direct: self.is_direct,
            shares_plane: self.shares_plane,
            grid_unit: self.grid_unit,
            steps: self.steps()?,
            times: self.times.map(Box::new),
            date: self.date.map(Into::into),
            is_turned: self.is_turned,
            grid: self.grid,
            irregular: self.irregular.map(Arc::new),
            alpha: self.alpha,
            meaning: Arc::new(self.meaning),
            ..Header::new(shape, bands, self.data_type, block, encoding)
        };
        header.set_nodata(self.fill);
        if !self.band_fill.is_empty() {
            header.set_band_nodata(self.band_fill.into_iter());
        }
        Ok(header)
    }

    fn steps(&self) -> Result<Option<Box<Steps>>> {
        let Some(count) = self.axes.find('t').map(|dim| self.shape[dim]) else { return Ok(None) };
        if !(1..=MAX_STEPS).contains(&count) {
            bail!(
                Data,
                "has {count} steps in time, but the limit is {MAX_STEPS}; set `axes` to take that \
                 axis as z"
            );
        }
        Ok(Some(Box::new(Steps { count: count as u32, numbers: self.step_numbers })))
    }
}
