//! A loader's settings, checked and resolved against its sampler.

use std::array::from_fn;
use std::cmp::max_by_key;
use std::sync::Arc;

use super::LoaderOptions;
use super::batch::{Extent, Field};
use super::intensity::Ranges;
use super::once::Repeats;
use super::sample::{Bookkeeping, Conversion, Excerpt, Spare, fields};
use super::shard::Shard;
use super::side_arrays::SideArrays;
use crate::budget::Budget;
use crate::dataset::{Dataset, Format, Kind};
use crate::error::{Result, bail};
use crate::geometry::{Index, Window, X, Y, Z};
use crate::parse::text::counted;
use crate::read::{Compositor, MemoryEstimate, Places, footprint_growth};
use crate::runtime::cores;
use crate::sampler::Sampler;
use crate::survey::reading_tile;

/// The batch in the making, and the spare that a dropped one leaves.
pub(super) const BASE_BATCHES: usize = 2;
/// A list's windows of up to this many pixels are read together.
const EXCERPT_PIXELS: usize = 32 * 32;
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
    /// For each layer, what is converted.
    pub formats: Vec<Format>,
    /// For each layer of instances, the layer of boxes that numbers them.
    pub twins: Vec<Option<usize>>,
    /// The shape of the tiles in which samples are read together, if they are.
    pub excerpt_tile: Option<Index>,
    pub side_arrays: Arc<SideArrays>,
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
                "samples of layer `{layer}` differ in shape; set `ragged` to \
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
        let is_small =
            largest.iter().all(|it| Window::of_shape(it.shape).volume() <= EXCERPT_PIXELS);
        let is_plain = differs.is_none() && dataset.layers().iter().all(|it| it.native.is_none());
        let has_excerpts = sampler.space().places.is_some() && is_small && is_plain;
        let excerpt_tile =
            (has_excerpts && sampler.len() > 1).then(|| excerpt_tile(dataset)).transpose()?;
        let mut shapes = match excerpt_tile {
            Some(tile) => Vec::from_iter(
                dataset
                    .layers()
                    .iter()
                    .map(|it| if it.assets().is_empty() { [0; 3] } else { tile }),
            ),
            None => sampler.reads()?,
        };
        for ((shape, layer), footprint) in shapes.iter_mut().zip(dataset.layers()).zip(&footprints)
        {
            let larger = max_by_key(*footprint, *shape, |shape| Window::of_shape(*shape).volume());
            *shape = if layer.has_pixels() { larger } else { [0; 3] };
        }
        let mut estimate = MemoryEstimate::new(dataset, &shapes)?;
        let side_arrays = Arc::new(SideArrays::read(dataset, &options)?);
        estimate.shared += side_arrays.bytes();
        let formats = (0..conversions.len()).map(|layer| dataset.delivered_format(layer));
        let fields = fields::list(&sampler, &options, &conversions)?;
        let mut layers = dataset.layers().iter().zip(&conversions);
        let job = Self {
            is_ragged: differs.is_some(),
            casts_labels: layers.any(|(layer, own)| layer.kind != Kind::Image && own.is_cast()),
            bookkeeping: Bookkeeping::new(&sampler, &options, &fields)?,
            formats: formats.collect::<Result<_>>()?,
            twins: (0..dataset.layers().len()).map(|layer| dataset.boxes_of(layer)).collect(),
            excerpt_tile,
            side_arrays,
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
            || self.has_gaps(layer)
            || self.sampler.space().deformations.is_some()
            || self.conversions[layer].is_cast()
            || (self.casts_labels && self.dataset().layers()[layer].kind == Kind::Image)
    }

    /// Whether a layer is meant to have pixels that no file covers, or is made of its valid ones.
    pub(super) fn has_gaps(&self, layer: usize) -> bool {
        let layer = &self.dataset().layers()[layer];
        let is_padded = self.sampler.shape().needs_only_centre;
        is_padded || fields::may_lack_steps(layer) || layer.composite().is_some()
    }

    /// The most that one sample's [`Excerpt`] takes.
    pub(super) fn excerpt_bytes(&self) -> usize {
        let layers =
            self.dataset().layers().iter().zip(self.dataset().formats().into_iter().flatten());
        let layers = layers.zip(self.largest.iter().zip(&*self.sampler.space().dates));
        let each =
            layers.filter(|it| !it.0.0.assets().is_empty()).map(|((_, format), (extent, axis))| {
                let date = extent.values() * format.data_type.size()
                    + Window::of_shape(extent.shape).volume();
                (date * axis.read, axis.read)
            });
        let (bytes, dates) = each.fold((0, 0), |all, own| (all.0 + own.0, all.1 + own.1));
        Excerpt::bytes(bytes, dates)
    }

    /// The most that one batch takes: its arrays, and what it says of its samples.
    pub(super) fn batch_bytes(&self) -> usize {
        let fields = self.fields.iter().map(|field| field.sample_bytes(&self.largest));
        let sample = fields
            .fold(self.bookkeeping.meta + self.side_arrays.sample_bytes(), usize::saturating_add);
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
        let layers = self.formats.iter().zip(&self.largest);
        let composites =
            self.dataset().layers().iter().zip(layers.clone()).zip(&*self.sampler.space().dates);
        let composites = composites.filter_map(|((layer, (format, extent)), axis)| {
            let (pixels, size) = (Window::of_shape(extent.shape).volume(), format.data_type.size());
            Some(Compositor::bytes(layer.composite()?, [axis.in_step, pixels, extent.bands, size]))
        });
        let values =
            layers.map(|(format, extent)| extent.values().saturating_mul(format.data_type.size()));
        let states = Window::of_shape(hull).volume().saturating_mul(3);
        // It reads one sample, and the next is planned for it.
        let deformations = self.sampler.space().deformations.as_ref();
        let places =
            deformations.map_or(0, |it| Places::bytes(it.control_rows(hull[Y]), hull[X] as usize));
        let parts = [
            values.max().unwrap_or(0),
            composites.max().unwrap_or(0),
            states,
            places,
            2 * self.bookkeeping.plan,
        ];
        parts.into_iter().fold(self.estimate.reader, usize::saturating_add)
    }

    /// What the cache holds for one sample that is looked ahead to.
    pub(super) fn cached_bytes(&self) -> usize {
        let axes = self.sampler.space().dates.iter();
        let layers = axes.zip(&self.largest).zip(&self.estimate.cached_pixel);
        let one_view = layers.map(|((axis, extent), pixel)| {
            Window::of_shape(extent.shape).volume() * pixel * axis.read
        });
        one_view.sum::<usize>() * self.sampler.space().views
    }
}

/// All steps of a block must stay in the cache while a tile is read, so such a tile is one block.
fn excerpt_tile(dataset: &Dataset) -> Result<Index> {
    let header = &dataset.primary().assets()[0].main().opened().values.raster.header;
    let [_, height, width] = header.block;
    let is_whole = header.block[Z] > 1 || (height * width > 1 << 16 && height * width <= 1 << 20);
    if is_whole && !header.is_direct { Ok([1, height, width]) } else { reading_tile(dataset) }
}
