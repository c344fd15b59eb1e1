//! A source of windows with a seed: the order of the samples.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::filter::Filter;
use super::warnings::too_small;
use super::{Draw, Position, SampleSpace, Tiling, WindowSource};
use crate::dataset::{Dataset, SampleShape};
use crate::error::{Result, bail, error};
use crate::geometry::{Index, Region};
use crate::read::Reader;
use crate::runtime::{Digest, Purpose, Random};
use crate::survey::Measure;

pub(super) fn check_count(count: u64) -> Result<()> {
    if !(1..=1 << 53).contains(&count) {
        bail!(Config, "count is {count}; it must be from 1 to 2^53");
    }
    Ok(())
}

/// The windows of a dataset in a seeded order, from a [`RandomSampler`](crate::RandomSampler), a
/// [`GridSampler`](crate::GridSampler), a [`ListSampler`](crate::ListSampler) or your own [`WindowSource`].
///
/// Sample `i` of an epoch depends on the data, the sampler's settings, the epoch and `i`, and on
/// nothing else. Clones are cheap.
#[derive(Clone)]
pub struct Sampler(Arc<Inner>);

struct Inner {
    space: SampleSpace,
    source: Box<dyn WindowSource>,
    seed: u64,
    reads: Reads,
    warnings: Vec<String>,
    fingerprint: String,
}

/// What a loader must know of how a source's windows are read.
#[derive(Clone, Default)]
pub(super) struct Reads {
    /// The layers whose pixels the source reads to choose a position.
    pub layers: Vec<usize>,
    /// What the dates of a stack must pass.
    pub filter: Option<Filter>,
    /// The neighbourhoods that a pooled order keeps open.
    pub mix: Option<u64>,
}

impl Sampler {
    /// A sampler of the windows that `source` chooses in `space`.
    ///
    /// `settings` spells out all that decides them, beside the data and the seed. A loader
    /// refuses a saved state that was made with other settings.
    pub fn new(
        space: &SampleSpace,
        source: impl WindowSource,
        seed: u64,
        settings: &str,
    ) -> Result<Self> {
        let settings = format!("own {} {settings}", source.count());
        Self::reading(space, source, seed, &settings, Reads::default())
    }

    pub(super) fn reading(
        space: &SampleSpace,
        source: impl WindowSource,
        seed: u64,
        settings: &str,
        reads: Reads,
    ) -> Result<Self> {
        check_count(source.count())?;
        let SampleSpace { dataset, shape, .. } = space;
        dataset.formats()?;
        let mut digest = Digest::new();
        digest.add(dataset.layout_fingerprint()).add(dataset.lineage()).add(seed).add(settings);
        shape.layers.iter().flatten().for_each(|side| _ = digest.add(side));
        let unused = too_small(space).filter(|_| space.places.is_none()).map(|files| {
            format!("no samples come from {files}, smaller than the window; set `pad` to use them")
        });
        Ok(Self(Arc::new(Inner {
            space: space.clone(),
            warnings: unused.into_iter().chain(source.warnings()).collect(),
            source: Box::new(source),
            seed,
            reads,
            fingerprint: digest.finish(),
        })))
    }

    /// The samples in an epoch, over all ranks.
    #[expect(clippy::len_without_is_empty, reason = "a sampler is never empty")]
    pub fn len(&self) -> u64 {
        self.0.source.count()
    }

    /// The dataset or part that it draws from.
    pub fn dataset(&self) -> &Dataset {
        &self.0.space.dataset
    }

    /// What could silently hurt a model, beside [`Dataset::warnings`]. Show it to the user.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Whether every epoch has the same windows in the same order, as evaluation wants.
    pub fn is_fixed(&self) -> bool {
        self.0.source.is_fixed()
    }

    /// For a grid, the pixels of the dataset that no window reaches, and all of its pixels.
    pub fn unreached(&self) -> Option<(u64, u64)> {
        self.tiling().map(|tiling| (tiling.unreached, tiling.pixels))
    }

    /// Whether it is a grid or a list with windows that run past the part or the data.
    pub(crate) fn has_padding(&self) -> bool {
        self.shape().needs_only_centre || self.tiling().is_some_and(|tiling| tiling.has_padding)
    }

    /// Whether its stacks take dates at random. A grid or a list in order spreads them evenly.
    pub(crate) fn draws_dates(&self) -> bool {
        !self.is_fixed() || (self.tiling().is_none() && self.space().places.is_none())
    }

    /// The neighbourhoods that a pooled order keeps open.
    pub(crate) fn mix(&self) -> Option<u64> {
        self.0.reads.mix
    }

    /// Its source, if that is a grid: only those can be counted and stitched.
    pub(crate) fn tiling(&self) -> Option<&Tiling> {
        (&*self.0.source as &dyn Any).downcast_ref()
    }

    /// A sampler like this one for other windows of its grid, if there are any.
    pub(crate) fn with_tiling(&self, tiling: Tiling) -> Result<Option<Self>> {
        let Inner { space, seed, fingerprint, reads, .. } = &*self.0;
        if tiling.count() == 0 {
            return Ok(None);
        }
        Self::reading(space, tiling, *seed, fingerprint, reads.clone()).map(Some)
    }

    pub(crate) fn space(&self) -> &SampleSpace {
        &self.0.space
    }

    pub(crate) fn shape(&self) -> &SampleShape {
        &self.0.space.shape
    }

    /// Tells this order from another.
    pub(crate) fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }

    /// The windows that choosing a position may read, one for each layer.
    pub(crate) fn reads(&self) -> Result<Vec<Index>> {
        Measure::Valid(self.0.reads.layers.clone()).shapes(self.dataset())
    }

    /// What the dates of a stack must pass.
    pub(crate) fn filter(&self) -> Option<&Filter> {
        self.0.reads.filter.as_ref()
    }

    fn epoch(&self, epoch: u64) -> u64 {
        if self.is_fixed() { 0 } else { epoch }
    }

    /// The generator of all that is random about a sample other than its position.
    pub(crate) fn random(&self, epoch: u64, index: u64) -> Random {
        Random::new(Purpose::Sample, self.0.seed, self.epoch(epoch), index)
    }

    pub(crate) fn position(&self, reader: &mut Reader, epoch: u64, index: u64) -> Result<Position> {
        let Inner { space, source, seed, .. } = &*self.0;
        let epoch = self.epoch(epoch);
        let random = Random::new(Purpose::Position, *seed, epoch, index);
        let position = source.position(&mut Draw { seed: *seed, epoch, index, random, reader })?;
        if !space.has(&position) {
            bail!(
                Config,
                "the position of sample {index} is from another space; take positions from the space that the sampler was given"
            );
        }
        Ok(position)
    }

    /// If a grid's sample is padded, the pixels of its anchor that are not padding.
    pub(crate) fn ground(&self, epoch: u64, index: u64) -> Result<Option<Region>> {
        let padded = self.tiling().filter(|tiling| tiling.has_padding);
        padded.map_or(Ok(None), |tiling| tiling.ground(tiling.number_at(self.0.seed, epoch, index)))
    }

    /// The pixels of a grid's sample that no other sample counts.
    pub(crate) fn counted(&self, epoch: u64, index: u64) -> Result<Region> {
        let tiling = self.tiling().ok_or_else(|| {
            error!(Config, "`counted` needs a grid sampler; random windows do not cover a part")
        })?;
        tiling.counted(tiling.number_at(self.0.seed, epoch, index))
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
