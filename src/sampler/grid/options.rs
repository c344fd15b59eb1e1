//! The settings of a grid.

use serde::{Deserialize, Serialize};

use super::Lattice;
use super::tiling::Tiling;
use crate::dataset::{Dataset, Kind};
use crate::error::{Result, bail};
use crate::geometry::Size;
use crate::parse::setting::{self, options};
use crate::parse::stored::changed_settings;
use crate::sampler::filter::Filter;
use crate::sampler::sequence::Reads;
use crate::sampler::warnings::nothing_fits;
use crate::sampler::{SampleSpace, Sampler, WindowSource};

options! {
    /// The settings of a [`Sampler`] that covers every pixel, scene by scene and row by row.
    ///
    /// Windows step by the stride, and the last of each row and column lies flush with the edge.
    /// Pixels that no whole window reaches get padded ones. With a size of [`Size::all`], each file is
    /// one sample.
    ///
    /// ```
    /// # let data = quadrat::Config::load("data/quadrat.toml")?.open()?;
    /// let sampler = quadrat::GridSampler::new(128).stride(96).build(&data)?;
    /// assert_eq!(sampler.unreached().map(|(missed, _)| missed), Some(0));
    /// # Ok::<(), quadrat::Error>(())
    /// ```
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct GridSampler {
        size: Size = 256.into(),
        /// The step from one window to the next. The default is the smallest layer's size.
        stride: Option<Size> => into(Size),
        /// Gives the windows in a new order each epoch, for training.
        shuffle: bool => set(bool),
        /// Decides the shuffle and the flips.
        seed: u64 => set(u64),
        /// Pads windows with invalid pixels where no whole one fits. It is on by default, unless
        /// the stride leaves gaps, or the dataset has a target, which describes a whole window.
        pad: Option<bool> => set(bool),
        /// Leaves out windows with less than this share of valid pixels.
        min_valid: f64 => set(f64),
        /// The layers in which a pixel must be valid to count. The default is all images.
        #[serde(deserialize_with = "setting::texts")]
        valid_in: Vec<String> => texts(),
    }
}

impl GridSampler {
    /// Windows of `size` pixels, in each layer that has no size of its own.
    pub fn new(size: impl Into<Size>) -> Self {
        Self { size: size.into(), ..Self::default() }
    }

    /// Lays the windows over a dataset or a part. It fails if none fits.
    pub fn build(&self, dataset: &Dataset) -> Result<Sampler> {
        let mut space = SampleSpace::new(dataset, self.size.clone())?;
        let shape = &mut space.shape;
        let mut stride = self.stride.as_ref().map_or(Ok(shape.anchor()), |stride| {
            dataset.in_pixels("stride", stride)?.resolve("stride", dataset.is_volume())
        })?;
        if !shape.has_depth && self.stride.as_ref().is_some_and(Size::is_uniform) {
            stride[0] = 1;
        }
        let is_whole = |side| side == Size::WHOLE;
        if (0..3).any(|axis| is_whole(stride[axis]) && !is_whole(shape.size[axis])) {
            bail!(Config, "the stride can be `all` only where the size is; give it in pixels");
        }
        let anchor = shape.anchor();
        let leaves_gaps = (0..3).any(|axis| !is_whole(anchor[axis]) && stride[axis] > anchor[axis]);
        shape.pad = self.pad.unwrap_or(!leaves_gaps && !dataset.has(Kind::Target));
        dataset.formats()?;
        let mut tiling = Tiling::new(&space, stride, |_| Lattice::ANYWHERE)?;
        if tiling.count() == 0 {
            return Err(nothing_fits(&space, &self.size));
        }
        let filter = Filter::new(dataset, self.min_valid, &self.valid_in)?;
        if let Some(filter) = &filter {
            tiling = tiling.filtered(filter)?;
        }
        // Only the dates of stacks are left to choose.
        let filter = filter.filter(|_| dataset.layers().iter().any(|layer| layer.is_stack()));
        if tiling.count() == 0 {
            bail!(
                Data,
                "no window in {} has a valid share of {}; lower min_valid or the size",
                dataset.title(),
                self.min_valid
            );
        }
        tiling.shuffle = self.shuffle;
        // The stride as it is meant, however it was spelt.
        let [z, y, x] = stride;
        // Stored states spell `pad` only where it was asked for.
        let pad = self.pad.filter(|&pad| pad);
        let others = changed_settings(&Self { stride: None, pad, ..self.clone() });
        let settings = format!("grid {z},{y},{x} {others}");
        let layers = filter.iter().flat_map(|filter| filter.measure.layers()).copied().collect();
        let reads = Reads { layers, filter, mix: None };
        Sampler::reading(&space, tiling.measured()?, self.seed, &settings, reads)
    }
}
