//! From seed, epoch and index to a window, with no state that changes.

mod align;
mod doubts;
mod draws;
mod duty;
mod filter;
mod focus;
mod grid;
mod lottery;
mod padding;
mod proposals;
mod random;
mod runs;
mod tiling;

use std::fmt;
use std::sync::Arc;

pub use align::Align;
use doubts::nothing_fits;
use filter::Filter;
pub use grid::GridSampler;
pub use proposals::Weight;
pub use random::{Order, RandomSampler};
pub(crate) use tiling::Tiling;

use crate::dataset::{Dataset, SampleShape};
use crate::error::{Result, error};
use crate::geometry::{Index, Region};
use crate::read::Reader;
use crate::runtime::{Digest, Purpose, Random, permute};

/// The windows of a dataset in a seeded order, from a [`RandomSampler`] or a [`GridSampler`].
///
/// Sample `i` of an epoch depends on the data, the sampler's settings, the epoch and `i`, and on
/// nothing else. Clones are cheap.
#[derive(Clone)]
pub struct Sampler(Arc<Inner>);

struct Inner {
    dataset: Dataset,
    shape: SampleShape,
    seed: u64,
    method: Method,
    warnings: Vec<String>,
    fingerprint: String,
}

enum Method {
    Random(Box<draws::Draws>),
    Grid { tiling: tiling::Tiling, shuffle: bool, filter: Option<Filter> },
}

impl Method {
    fn draws(&self) -> Option<&draws::Draws> {
        match self {
            Self::Random(draws) => Some(draws),
            Self::Grid { .. } => None,
        }
    }
}

/// Where a sample lies: the first pixel of its anchor, on the grid of the placement's scene.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    pub placement: usize,
    pub position: Index,
}

impl Sampler {
    /// `settings` is all that decides the order, beside the data.
    fn new(
        dataset: &Dataset,
        shape: SampleShape,
        seed: u64,
        method: Method,
        settings: &str,
    ) -> Self {
        let mut digest = Digest::new();
        digest.add(dataset.layout_fingerprint()).add(dataset.lineage()).add(seed).add(settings);
        shape.layers.iter().flatten().for_each(|side| _ = digest.add(side));
        let warnings = doubts::warnings(dataset, &shape, &method);
        let dataset = dataset.clone();
        let fingerprint = digest.finish();
        Self(Arc::new(Inner { dataset, shape, seed, method, warnings, fingerprint }))
    }

    /// The samples in an epoch, over all ranks.
    #[expect(clippy::len_without_is_empty, reason = "a sampler is never empty")]
    pub fn len(&self) -> u64 {
        match &self.0.method {
            Method::Random(draws) => draws.count,
            Method::Grid { tiling, .. } => tiling.len(),
        }
    }

    /// The dataset or part that it draws from.
    pub fn dataset(&self) -> &Dataset {
        &self.0.dataset
    }

    /// What could silently hurt a model, beside [`Dataset::warnings`]. Show it to the user.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Whether every epoch has the same windows in the same order, as evaluation wants.
    pub fn is_fixed(&self) -> bool {
        match &self.0.method {
            Method::Random(draws) => draws.is_fixed,
            Method::Grid { shuffle, .. } => !shuffle,
        }
    }

    /// For a grid, the pixels of the dataset that no window reaches, and all of its pixels.
    pub fn unreached(&self) -> Option<(u64, u64)> {
        self.tiling().map(|tiling| (tiling.unreached, tiling.pixels))
    }

    /// Whether it is a grid with windows that run past the part or the data.
    pub(crate) fn has_padding(&self) -> bool {
        self.tiling().is_some_and(|tiling| tiling.has_padding)
    }

    /// The lanes of a pooled order.
    pub(crate) fn mix(&self) -> Option<u64> {
        Some(self.0.method.draws()?.pool.as_ref()?.mix)
    }

    pub(crate) fn tiling(&self) -> Option<&tiling::Tiling> {
        match &self.0.method {
            Method::Random(_) => None,
            Method::Grid { tiling, .. } => Some(tiling),
        }
    }

    /// A grid's windows on some scenes, in reading order, if there are any.
    pub(crate) fn of_scenes(&self, keep: impl Fn(usize) -> bool) -> Result<Option<Self>> {
        let Inner { dataset, shape, seed, fingerprint, .. } = &*self.0;
        let kept = self.tiling().map(|tiling| {
            tiling.of_placements(|placement| keep(dataset.placements()[placement].scene as usize))
        });
        let Some(mut tiling) = kept.filter(|tiling| tiling.len() > 0) else { return Ok(None) };
        tiling.measure(dataset, shape)?;
        Ok(Some(Self::new(
            dataset,
            shape.clone(),
            *seed,
            Method::Grid { tiling, shuffle: false, filter: self.filter().cloned() },
            fingerprint,
        )))
    }

    pub(crate) fn shape(&self) -> &SampleShape {
        &self.0.shape
    }

    /// Tells this order from another.
    pub(crate) fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }

    /// The windows that choosing a place may read, one for each layer.
    pub(crate) fn reads(&self) -> Result<Vec<Index>> {
        let mut shapes = vec![[0; 3]; self.dataset().layers().len()];
        let measures: Vec<_> = match &self.0.method {
            Method::Random(draws) => draws.measures().collect(),
            Method::Grid { filter, .. } => filter.iter().map(|filter| &filter.measure).collect(),
        };
        for &layer in measures.into_iter().flat_map(|measure| measure.layers()) {
            shapes[layer] = crate::survey::reading_tile(self.dataset())?;
        }
        Ok(shapes)
    }

    /// What the dates of a stack must pass.
    pub(crate) fn filter(&self) -> Option<&Filter> {
        match &self.0.method {
            Method::Random(draws) => draws.filter.as_ref(),
            Method::Grid { filter, .. } => filter.as_ref(),
        }
    }

    /// The generator of all that is random about a sample other than its place.
    pub(crate) fn random(&self, epoch: u64, index: u64) -> Random {
        Random::new(Purpose::Sample, self.0.seed, if self.is_fixed() { 0 } else { epoch }, index)
    }

    /// The number in its tiling of a grid's sample.
    fn tile(&self, epoch: u64, index: u64) -> u64 {
        match self.is_fixed() {
            true => index,
            false => {
                permute(index, self.len(), &mut Random::new(Purpose::Order, self.0.seed, epoch, 0))
            }
        }
    }

    pub(crate) fn place(&self, reader: &mut Reader, epoch: u64, index: u64) -> Result<Place> {
        let Inner { dataset, shape, seed, method, .. } = &*self.0;
        match method {
            Method::Random(draws) => draws.place(
                dataset,
                shape,
                reader,
                [*seed, if draws.is_fixed { 0 } else { epoch }, index],
            ),
            Method::Grid { tiling, .. } => Ok(tiling.place(self.tile(epoch, index))),
        }
    }

    /// If a grid's sample is padded, the pixels of its anchor that are not padding.
    pub(crate) fn ground(&self, epoch: u64, index: u64) -> Result<Option<Region>> {
        let Some(tiling) = self.tiling().filter(|tiling| tiling.has_padding) else {
            return Ok(None);
        };
        tiling.ground(self.dataset(), self.shape(), self.tile(epoch, index))
    }

    /// The pixels of a grid's sample that no other sample counts.
    pub(crate) fn counted(&self, epoch: u64, index: u64) -> Result<Region> {
        let tiling = self.tiling().ok_or_else(|| {
            error!(Config, "`counted` needs a grid sampler; random windows do not cover a part")
        })?;
        tiling.counted(self.dataset(), self.shape(), self.tile(epoch, index))
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler")
            .field("dataset", self.dataset())
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
