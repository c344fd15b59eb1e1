//! What it takes to deliver each label just once, so that a plain metric is right.

use super::LoaderOptions;
use super::shard::{Shard, Tail};
use crate::dataset::Kind;
use crate::error::{Result, bail};
use crate::sampler::Sampler;

/// How a loader keeps a pixel's label from coming twice.
#[derive(Clone, Copy, Default)]
pub(super) struct Repeats {
    /// Masks hold the ignore value there.
    pub are_ignored: bool,
    /// All layers are blank there, since a model finds objects wherever it sees them.
    pub are_blank: bool,
}

/// Whether a grid's windows have pixels that are padding, or another window's.
fn overlaps(sampler: &Sampler) -> bool {
    let shape = sampler.shape();
    let mut layers = sampler.dataset().layers().iter().zip(&shape.layers);
    sampler.tiling().is_some_and(|tiling| {
        tiling.uncounted > 0
            || layers.any(|(layer, size)| layer.kind == Kind::Mask && *size != shape.anchor())
    })
}

/// Whether some ranks must read the same window, to take equally many steps.
fn ranks_share(options: &LoaderOptions, sampler: &Sampler) -> bool {
    Shard::new(options, sampler, 0).tail == Tail::Shared
}

impl Repeats {
    fn of(options: &LoaderOptions, sampler: &Sampler) -> Self {
        let dataset = sampler.dataset();
        if !options.once {
            return Self::default();
        }
        let repeats = overlaps(sampler) || ranks_share(options, sampler);
        let is_ragged = options.ragged && options.batch_size > 1 && sampler.shape().follows_files();
        Self {
            are_ignored: (repeats || is_ragged) && dataset.has(Kind::Mask),
            are_blank: repeats && (dataset.has(Kind::Boxes) || dataset.has(Kind::Instances)),
        }
    }

    /// Fails where a label would come twice.
    pub(super) fn checked(options: &LoaderOptions, sampler: &Sampler) -> Result<Self> {
        let repeats = Self::of(options, sampler);
        if !options.once {
            return Ok(repeats);
        }
        if options.drop_last == Some(true) {
            bail!(Config, "`once` gives every sample, and `drop_last` does not; keep one");
        }
        let title = sampler.dataset().title();
        let has_target = sampler.dataset().has(Kind::Target);
        if ranks_share(options, sampler) && (has_target || !repeats.exist()) {
            bail!(
                Config,
                "{} ranks cannot take equally many steps through the {} windows of {title} unless \
                 some count twice; use a batch_size of 2 or more and no more ranks than windows, \
                 or set `once` to false",
                options.world_size,
                sampler.len()
            );
        }
        if overlaps(sampler) && !has_target && !repeats.exist() {
            bail!(
                Config,
                "windows overlap or are padded in {title}, and there is no mask to mark those \
                 pixels in; set `once` to false, and weigh each pixel's score by `counted`"
            );
        }
        if repeats.are_ignored && options.ignore.is_none() {
            bail!(
                Config,
                "some pixels of {title} come twice or are padding; set `ignore` to a value that \
                 the metric leaves out, so that `once` can mark them"
            );
        }
        Ok(repeats)
    }

    pub(super) fn exist(self) -> bool {
        self.are_ignored || self.are_blank
    }
}

impl LoaderOptions {
    /// Whether masks will have pixels that a loss or a metric must leave out: a grid's padding,
    /// or the repeats that [`once`](Self::once) marks.
    pub fn needs_ignore(&self, sampler: &Sampler) -> bool {
        Repeats::of(self, sampler).are_ignored
            || (sampler.has_padding() && sampler.dataset().has(Kind::Mask))
    }
}
