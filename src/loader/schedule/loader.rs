//! A loader, which starts an iterator for each epoch.

use std::sync::{Arc, Mutex, Weak};

use indexmap::IndexMap;

use super::batches::{self, Batches, Epoch};
use super::memory;
use super::pool::WorkerPool;
use crate::budget::Budget;
use crate::dataset::Translation;
use crate::error::{Result, bail};
use crate::format::{Number, UNSCALED};
use crate::loader::sample::Conversion;
use crate::loader::state::{Cursor, State};
use crate::loader::{Batch, Cast, Job, LoaderOptions};
use crate::runtime::{PerProcess, lock};
use crate::sampler::Sampler;

/// Reads a [`Sampler`]'s windows on many threads, and delivers them as batches in sample order.
///
/// It is `Send + Sync`. Threads run only while an iterator from [`iter`](Self::iter) lives.
///
/// ```
/// use quadrat::{Config, LoaderOptions, RandomSampler};
///
/// let data = Config::load("data/quadrat.toml")?.open()?;
/// let sampler = RandomSampler::new(64).count(40).build(&data)?;
/// let loader = LoaderOptions::new().batch_size(8).cast(true).build(&sampler)?;
/// for batch in loader.iter()? {
///     let batch = batch?;
///     assert_eq!(batch.array::<i64>("mask")?.shape(), [8, 64, 64]);
/// }
/// # Ok::<(), quadrat::Error>(())
/// ```
pub struct Loader {
    job: Arc<Job>,
    narrow: Arc<Job>,
    /// A forked child needs its own, as its parent's may be locked or at work.
    local: PerProcess<Result<Local>>,
    cursor: Arc<Cursor>,
    warnings: Vec<String>,
}

struct Local {
    pool: Arc<WorkerPool>,
    running: Mutex<Weak<Epoch>>,
}

impl LoaderOptions {
    /// Checks the settings and reserves the least memory that the loader can work in.
    pub fn build(&self, sampler: &Sampler) -> Result<Loader> {
        let mut job = Job::new(self.clone(), sampler.clone())?;
        if job.has_default_budget() {
            let size = memory::for_jobs(std::slice::from_ref(&job));
            job.budget = Budget::choose(None, None, self.max_open_files, size)?;
        }
        Loader::new(job, Arc::default())
    }
}

impl Loader {
    fn new(job: Job, cursor: Arc<Cursor>) -> Result<Self> {
        let warnings = Vec::from_iter(job.too_few_neighbourhoods());
        let (narrow, local) = (Arc::new(job.narrow()?), PerProcess::new());
        let mut loader = Self { job: Arc::new(job), narrow, local, cursor, warnings };
        loader.local()?;
        loader.warnings.extend(memory::too_few_threads(&loader.job));
        Ok(loader)
    }

    /// One that takes its place for an epoch, with the same values and `valid` set. There is none
    /// if it has that already, or a transform, which would not keep the flags in step.
    pub(crate) fn with_valid(&self) -> Result<Option<Self>> {
        let Job { options, sampler, budget, spares, .. } = &*self.job;
        if options.valid || options.transform.is_some() {
            return Ok(None);
        }
        lock(&self.local()?.running).upgrade().inspect(|earlier| earlier.stop());
        let options = LoaderOptions {
            valid: true,
            budget: Some(budget.clone()),
            memory: None,
            max_open_files: None,
            ..options.clone()
        };
        let (spares, borrowed) = (spares.clone(), self.job.base_bytes());
        let job = Job { spares, borrowed, ..Job::new(options, sampler.clone())? };
        Self::new(job, self.cursor.clone()).map(Some)
    }

    fn local(&self) -> Result<&Local> {
        let make = || Ok(Local { pool: WorkerPool::new(&self.job)?, running: Mutex::default() });
        self.local.get(make).as_ref().map_err(Clone::clone)
    }

    /// Starts the next epoch, or the rest of a loaded one. An earlier iterator is stopped.
    #[expect(clippy::iter_not_returning_iterator, reason = "starting threads can fail")]
    pub fn iter(&self) -> Result<Batches> {
        self.start(&self.job)
    }

    /// The same for batches that go to another device. Arrays of 8 and 16 bits are not widened, and
    /// [`casts_left`](Self::casts_left) says how to do that there. Large arrays have whole pages to
    /// themselves, so that their [`Allocation`](crate::Allocation) can be pinned.
    pub fn iter_narrow(&self) -> Result<Batches> {
        self.start(&self.narrow)
    }

    /// What remains to be done to the arrays of [`iter_narrow`](Self::iter_narrow), by their names.
    pub fn casts_left(&self) -> IndexMap<String, Cast> {
        self.narrow.casts_left()
    }

    fn start(&self, job: &Arc<Job>) -> Result<Batches> {
        let local = self.local()?;
        let mut running = lock(&local.running);
        running.upgrade().inspect(|earlier| earlier.stop());
        let (epoch, consumed) = self.cursor.begin(self.job.sampler.len());
        let epoch = Epoch::start(job, &local.pool, epoch, consumed)?;
        *running = Arc::downgrade(&epoch);
        Ok(Batches::new(epoch, self.cursor.clone()))
    }

    /// The batches that this rank gets in a whole epoch.
    #[expect(clippy::len_without_is_empty, reason = "a loader is never empty")]
    pub fn len(&self) -> u64 {
        self.job.shard(0).batches()
    }

    /// Reads one sample of any epoch on the calling thread, whatever the rank and the batch size.
    pub fn get(&self, epoch: u64, index: u64) -> Result<Batch> {
        let count = self.job.sampler.len();
        if index >= count {
            bail!(Config, "there is no sample {index}; the sampler has {count}, numbered from 0");
        }
        batches::read_one(&self.job, &self.local()?.pool, epoch, index)
    }

    /// The epoch that the next iterator will run.
    pub fn epoch(&self) -> u64 {
        self.cursor.upcoming(self.job.sampler.len()).0
    }

    /// Chooses the epoch of the next iterator. A loaded state of that epoch still holds.
    pub fn set_epoch(&self, epoch: u64) {
        self.cursor.choose(epoch);
    }

    /// How far all ranks have come, counting the batches that were handed out.
    pub fn state(&self) -> State {
        self.cursor.state(self.job.sampler.fingerprint())
    }

    /// Makes the next iterator go on from a saved state, with any batch size and world size.
    pub fn load_state(&self, state: &State) -> Result<()> {
        self.cursor.load(state, &self.job.sampler)
    }

    /// The indices of this rank's samples in a whole epoch.
    #[cfg(feature = "pictures")]
    pub(crate) fn indices(&self) -> impl Iterator<Item = u64> {
        let shard = self.job.shard(0);
        (0..shard.samples())
            .map(move |number| shard.slot(number))
            .filter(|slot| !slot.is_padding)
            .map(|slot| slot.index)
    }

    /// Whether no transform can say where the pixels of its samples lie.
    pub(crate) fn bends(&self) -> bool {
        self.job.sampler.space().deformations.as_ref().is_some_and(|it| it.bend())
    }

    /// Fails if a sample has several views, for which `what` has no place.
    pub(crate) fn expect_one_view(&self, what: &str) -> Result<()> {
        if self.job.sampler.space().views > 1 {
            bail!(Config, "{what} can show only one view of a sample; remove `views`");
        }
        Ok(())
    }

    /// The value that marks invalid pixels in one of its arrays, if any does.
    pub(crate) fn nodata(&self, name: &str) -> Option<Number> {
        let layer = self.job.dataset().layer_number(name).ok()?;
        self.job.conversions[layer].nodata(self.job.formats[layer].nodata)
    }

    /// What one of its arrays of labels has where there is none, beside nodata.
    pub(crate) fn no_label(&self, name: &str) -> Option<Number> {
        let layer = self.job.dataset().layer_number(name).ok()?;
        match &self.job.conversions[layer] {
            classes @ Conversion::Classes(_) => Some(classes.padding(None)),
            _ => self.job.spares[layer].map(|spare| spare.value),
        }
    }

    /// For each band of one of its arrays, the scale and offset that turn it into quantities. There
    /// are none if it holds those already, or classes.
    pub(crate) fn scaling(&self, name: &str) -> Vec<[f64; 2]> {
        let dataset = self.job.dataset();
        let layer = dataset.layer_number(name).ok();
        let stored = layer.filter(|&layer| !self.job.conversions[layer].is_cast());
        let scaling = stored.and_then(|layer| dataset.scaling(layer).ok());
        scaling.filter(|bands| bands.iter().any(|band| *band != UNSCALED)).unwrap_or_default()
    }

    /// Whether one of its arrays holds the numbers that the files store.
    pub(crate) fn is_as_stored(&self, name: &str) -> bool {
        let dataset = self.job.dataset();
        dataset.layer_number(name).ok().zip(dataset.formats().ok()).is_some_and(
            |(layer, formats)| {
                !self.job.conversions[layer].is_cast()
                    && formats[layer].data_type == self.job.formats[layer].data_type
                    && formats[layer].translation == Translation::None
            },
        )
    }

    /// Whether one of its arrays is normalised, and so has lost its units.
    pub(crate) fn is_normalized(&self, name: &str) -> bool {
        self.job.options.normalize.contains_key(name)
    }

    /// What could silently hurt a model, beside [`Sampler::warnings`]. Show it to the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The names of its arrays, each with whether it has a value for every pixel.
    pub(crate) fn arrays(&self) -> impl Iterator<Item = (&str, bool)> {
        let sides = self.job.options.side_arrays.iter().map(|name| (name.as_str(), false));
        self.job.fields.iter().map(|field| (field.name.as_str(), field.axes > 0)).chain(sides)
    }

    /// The sampler that it reads.
    pub fn sampler(&self) -> &Sampler {
        &self.job.sampler
    }

    /// The budget that it works in, which also counts what was read.
    pub fn budget(&self) -> &Budget {
        &self.job.budget
    }
}

impl std::fmt::Debug for Loader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Loader")
            .field("sampler", self.sampler())
            .field("batches", &self.len())
            .finish_non_exhaustive()
    }
}
