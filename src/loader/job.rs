//! A loader's settings, checked and resolved against its sampler.

use std::array::from_fn;
use std::cmp::max_by_key;

use super::LoaderOptions;
use super::batch::{Extent, Field};
use super::intensity::Ranges;
use super::once::Repeats;
use super::sample::{Bookkeeping, Conversion, Spare, fields};
use super::shard::Shard;
use crate::budget::Budget;
use crate::dataset::{Dataset, Kind};
use crate::error::{Result, bail};
use crate::geometry::{Index, Window, X, Y};
use crate::parse::text::counted;
use crate::read::{MemoryEstimate, Places, footprint_growth};
use crate::runtime::cores;
use crate::sampler::Sampler;

/// The batch in the making, and the spare that a dropped one leaves.
pub(super) const BASE_BATCHES: usize = 2;
const MAX_BATCH: usize = 1 << 20;
/// The neighbourhoods that a batch in pooled order should draw on.
const FEWEST_NEIGHBOURHOODS: u64 = 8;

#[derive(Clone)]
pub(super) struct Job {
    pub options: LoaderOptions,
    pub sampler: Sampler,
    pub budget: Budget,
    pub fields: Vec<Field>,
    /// For each layer.
    pub conversions: Vec<Conversion>,
    /// For each layer, the value of a grid's padding if that would otherwise read as a label.
    pub spares: Vec<Option<Spare>>,
    /// The largest that each layer, and last of all the anchor, can be.
    pub largest: Vec<Extent>,
    /// Whether the samples of a batch can differ in their extents.
    pub is_ragged: bool,
    /// Whether any layer's labels are cast, and so depend on where the images are valid.
    pub casts_labels: bool,
    pub estimate: MemoryEstimate,
    pub bookkeeping: Bookkeeping,
    pub repeats: Repeats,
    pub intensity: Option<Ranges>,
    /// Whether its arrays are on their way to another device, which finishes the cast.
    pub is_narrow: bool,
    /// The part of its base that an idle loader has leased, whose place it takes.
    pub borrowed: usize,
}

impl Job {
    pub(super) fn new(options: LoaderOptions, sampler: Sampler) -> Result<Self> {
        let dataset = sampler.dataset();
        let LoaderOptions { batch_size, rank, world_size, memory, max_open_files, .. } = options;
        if !(1..=MAX_BATCH).contains(&batch_size) {
            bail!(Config, "batch_size is {batch_size}; it must be from 1 to {MAX_BATCH}");
        }
        for (name, count) in [("threads", options.threads), ("max_open_files", max_open_files)] {
            if count == Some(0) {
                bail!(Config, "{name} is 0; it must be at least 1");
            }
        }
        if rank >= world_size || world_size > MAX_BATCH as u64 {
            bail!(
                Config,
                "rank is {rank} and world_size {world_size}; ranks go from 0 to below world_size, \
                 which is at most {MAX_BATCH}"
            );
        }
        let config = dataset.config();
        let inherited =
            config.budget.as_ref().filter(|_| memory.is_none() && max_open_files.is_none());
        let shared = options.budget.as_ref().or(inherited);
        let budget = Budget::choose(shared, memory, max_open_files, config.usual_memory())?;
        let conversions = Conversion::for_layers(dataset, &options)?;
        let (largest, differs) = fields::largest(&sampler)?;
        if let Some(layer) = differs.filter(|_| batch_size > 1 && !options.ragged) {
            bail!(
                Data,
                "samples of layer `{layer}` differ in shape from file to file; set `ragged` to \
                 pad them, or use batches of 1"
            );
        }
        let is_square = largest.iter().all(|extent| extent.shape[Y] == extent.shape[X]);
        if options.turns && (differs.is_some() || !is_square) {
            bail!(
                Config,
                "quarter turns need square windows of one size; use flips alone, or another size"
            );
        }
        if options.counted {
            sampler.counted(0, 0)?;
        }
        if !(0.0..=1.0).contains(&options.min_visible) {
            bail!(Config, "min_visible is {}; give a share from 0 to 1", options.min_visible);
        }
        let footprint = |(layer, extent): (usize, &Extent)| match &sampler.space().deformations {
            Some(deformations) => {
                let [depth, height, width] = deformations.largest(dataset, extent.shape);
                [depth, height, (width as f64 * footprint_growth(dataset, layer)).ceil() as i64]
            }
            None => extent.shape,
        };
        let footprints = Vec::from_iter(largest.iter().enumerate().map(footprint));
        let mut shapes = sampler.reads()?;
        for ((shape, layer), footprint) in shapes.iter_mut().zip(dataset.layers()).zip(&footprints)
        {
            let larger = max_by_key(*footprint, *shape, |shape| Window::of_shape(*shape).volume());
            *shape = if layer.has_pixels() { larger } else { [0; 3] };
        }
        let estimate = MemoryEstimate::new(dataset, &shapes)?;
        let fields = fields::list(&sampler, &options, &conversions)?;
        let mut layers = dataset.layers().iter().zip(&conversions);
        let job = Self {
            is_ragged: differs.is_some(),
            casts_labels: layers.any(|(layer, own)| layer.kind != Kind::Image && own.is_cast()),
            bookkeeping: Bookkeeping::new(dataset, &options, &fields)?,
            intensity: options.intensity.checked()?,
            is_narrow: false,
            borrowed: 0,
            spares: Spare::for_layers(&sampler, &options, &conversions)?,
            fields,
            repeats: Repeats::checked(&options, &sampler)?,
            options,
            sampler,
            budget,
            conversions,
            largest,
            estimate,
        };
        let mut layers = 0..job.conversions.len();
        if job.intensity.is_some() && !layers.any(|layer| job.changes_intensity(layer)) {
            bail!(Config, "`intensity` changes images that are floats; set `cast` or `normalize`");
        }
        if job.shard(0).batches() == 0 {
            let count = job.sampler.len();
            bail!(
                Config,
                "{count} samples do not fill one step of {world_size} x {batch_size}; raise the \
                 count, or set drop_last to false"
            );
        }
        Ok(job)
    }

    pub(super) fn dataset(&self) -> &Dataset {
        self.sampler.dataset()
    }

    /// Whether the user has left the size of the budget open.
    pub(super) fn has_default_budget(&self) -> bool {
        let (options, config) = (&self.options, self.dataset().config());
        options.budget.is_none() && options.memory.or(config.memory).is_none()
    }

    /// The threads that it has work for.
    pub(super) fn threads(&self) -> usize {
        let wanted = self.options.threads.unwrap_or_else(|| cores(self.options.local_ranks));
        wanted.min(self.shard(0).samples() as usize).max(1)
    }

    pub(super) fn changes_intensity(&self, layer: usize) -> bool {
        self.intensity.is_some()
            && self.dataset().layers()[layer].kind == Kind::Image
            && matches!(self.conversions[layer], Conversion::Floats { .. })
    }

    /// Says so if sharding leaves a rank's batch fewer neighbourhoods than the sampler meant.
    pub(super) fn too_few_neighbourhoods(&self) -> Option<String> {
        let mix = self.sampler.mix()?;
        let world_size = self.options.world_size;
        let wanted = FEWEST_NEIGHBOURHOODS.min(mix).min(self.options.batch_size as u64);
        let count = (1..wanted).find(|steps| (steps * world_size).is_multiple_of(mix))?;
        Some(format!(
            "each of {world_size} ranks draws a batch from only {}; for a model that normalises \
             over each rank's batch, set mix to {}",
            counted(count as usize, "neighbourhood"),
            FEWEST_NEIGHBOURHOODS * world_size
        ))
    }

    /// This rank's share of an epoch of which `consumed` samples are done.
    pub(super) fn shard(&self, consumed: u64) -> Shard {
        Shard::new(&self.options, &self.sampler, consumed)
    }

    /// Whether the states of a layer's pixels are needed.
    pub(super) fn needs_states(&self, layer: usize) -> bool {
        self.options.valid
            || self.sampler.space().deformations.is_some()
            || self.conversions[layer].is_cast()
            || (self.casts_labels && self.dataset().layers()[layer].kind == Kind::Image)
    }

    /// The most that one batch takes: its arrays, and what it says of its samples.
    pub(super) fn batch_bytes(&self) -> usize {
        let fields = self.fields.iter().map(|field| field.sample_bytes(&self.largest));
        let sample = fields.fold(self.bookkeeping.meta, usize::saturating_add);
        sample.saturating_mul(self.options.batch_size)
    }

    /// The samples that must be planned before the first of a batch can be read.
    pub(super) fn planned_together(&self) -> usize {
        if self.is_ragged { self.options.batch_size } else { 1 }
    }

    /// What it cannot run without: one thread, and its batches.
    pub(super) fn base_bytes(&self) -> usize {
        let plans = self.planned_together() * self.bookkeeping.plan;
        let batches = self.batch_bytes().saturating_mul(BASE_BATCHES);
        [plans, self.worker_bytes(), self.estimate.shared]
            .into_iter()
            .fold(batches, usize::saturating_add)
    }

    /// What a worker needs beside its reader's own: that already counts one layer's answer, which
    /// pays for an upright footprint too.
    pub(super) fn worker_bytes(&self) -> usize {
        let hull: Index =
            from_fn(|axis| self.largest.iter().map(|extent| extent.shape[axis]).max().unwrap_or(0));
        let layers = self.dataset().formats().into_iter().flatten().zip(&self.largest);
        let values =
            layers.map(|(format, extent)| extent.values().saturating_mul(format.data_type.size()));
        let states = Window::of_shape(hull).volume().saturating_mul(3);
        // It reads one sample, and the next is planned for it.
        let deformations = self.sampler.space().deformations.as_ref();
        let places =
            deformations.map_or(0, |it| Places::bytes(it.control_rows(hull[Y]), hull[X] as usize));
        let parts = [values.max().unwrap_or(0), states, places, 2 * self.bookkeeping.plan];
        parts.into_iter().fold(self.estimate.reader, usize::saturating_add)
    }

    /// What the cache holds for one sample that is looked ahead to.
    pub(super) fn cached_bytes(&self) -> usize {
        let layers =
            self.dataset().layers().iter().zip(&self.largest).zip(&self.estimate.cached_pixel);
        let one_view = layers.map(|((layer, extent), pixel)| {
            Window::of_shape(extent.shape).volume() * pixel * layer.dates.read.unwrap_or(1)
        });
        one_view.sum::<usize>() * self.sampler.space().views
    }
}
