//! One Zarr map from many workers, which share nothing but its store.
//!
//! A job is a box of whole shards. It is stitched as a small map of its own, from every window that
//! reaches into it, and its shards are then moved into the store. A marker follows them.

mod finish;
mod options;
mod progress;

use std::array::from_fn;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

pub use options::JobOptions;
use progress::{Plan, Progress};

use super::plan::OutputPlan;
use super::spec::{OutputSpec, has_holes};
use super::windows::Windows;
use super::{StitchOptions, Stitcher, record};
use crate::error::{Result, bail};
use crate::geometry::{Index, Window};
use crate::parse::period::Period;
use crate::runtime::Digest;
use crate::sampler::Sampler;
use crate::storage::Folder;
use crate::write::blocks::FileFormat;

/// The jobs of one Zarr map. [`JobOptions::build`] plans them, alike in every process.
///
/// Any process may run any job, and may run it again. The map equals that of one [`Stitcher`].
///
/// ```
/// use quadrat::{Config, GridSampler, JobOptions, LoaderOptions, StitchOptions};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("map.zarr");
/// let data = Config::load("data/quadrat.toml")?.open()?;
/// let sampler = GridSampler::new(128).stride(96).build(&data)?;
/// let stitch = StitchOptions::new().model_name("unet-3").classes(true);
/// let jobs = JobOptions::new().job_size(512).stitch(stitch).build(&sampler, path)?;
/// for job in jobs.remaining()? {
///     let mut stitcher = jobs.stitcher(job)?;
///     let windows = stitcher.sampler().expect("a job has windows");
///     for batch in LoaderOptions::new().cast(true).valid(true).build(windows)?.iter()? {
///         let batch = batch?;
///         stitcher.add(&batch, batch.array::<f32>("image")?)?; // A model goes here.
///     }
///     stitcher.finish()?;
/// }
/// assert!(jobs.finish()?);
/// # Ok::<(), quadrat::Error>(())
/// ```
pub struct Jobs {
    options: JobOptions,
    windows: Windows,
    map: OutputPlan,
    has_holes: bool,
    /// What each job makes of the map, in reading order. Ground without windows has none.
    areas: Vec<Window>,
    progress: Arc<Progress>,
}

impl JobOptions {
    /// Plans the jobs of a grid's windows, for the store at `output`: a path or an
    /// `s3://` URL that ends in `.zarr`. It fails if the store has another plan.
    pub fn build(&self, sampler: &Sampler, output: impl AsRef<Path>) -> Result<Jobs> {
        let store = Folder::new(&output.as_ref().to_string_lossy(), &self.remote)?;
        let name = store.to_string();
        let stitch = &self.stitch;
        if !matches!(FileFormat::of(Path::new(&name)), Ok(FileFormat::Zarr)) || name.contains('{') {
            bail!(Config, "{name}: jobs make one Zarr store; end the name in .zarr");
        }
        self.check()?;
        let (windows, mut maps) = stitch.plan(sampler, Path::new(&name))?;
        let mut map = maps.remove(0);
        let date = self.date.as_deref().map(Period::parse).transpose()?;
        map.dates = Vec::from_iter(date);
        let (side, unit) = self.sides(&windows, &map)?;
        map.shard_unit = Some(unit);

        let spans = || windows.spans_on(&map);
        let mut areas = BTreeSet::new();
        let extent = Window::of_shape(map.shape);
        for span in spans() {
            areas
                .extend(span?.intersection(&extent).tiles(side).map(|it| it.intersection(&extent)));
        }
        let plan = Plan {
            record: record::of(sampler.dataset(), &map, stitch, &windows.sizes(), spans())?,
            layout: layout_digest(&map, stitch),
            side,
            date: date.map(|date| date.to_string()),
        };
        let progress = Progress::join(store, map.is_map(), plan, stitch.write.force)?;
        map.record.clone_from(&progress.plan.record);
        map.dates = progress.dates()?;
        Ok(Jobs {
            // A later date may have them.
            has_holes: date.is_some() || has_holes(&windows.sampler, std::slice::from_ref(&map))?,
            options: self.clone(),
            areas: areas.into_iter().collect(),
            progress: Arc::new(progress),
            windows,
            map,
        })
    }
}

/// Of all that the dates of one store must have in common.
fn layout_digest(map: &OutputPlan, options: &StitchOptions) -> String {
    let StitchOptions { classes, colours, band_names, nodata, int8, write, .. } = options;
    let place = map.grid.as_ref().map(|grid| {
        (
            grid.affine.0,
            [grid.depth.origin, grid.depth.step],
            grid.crs.as_ref().map(|it| it.to_string()),
        )
    });
    let values = (classes, colours, band_names, nodata, int8);
    let blocks = [&write.block, &write.shard].map(|size| size.as_ref().map(|it| it.to_string()));
    let storage = (blocks, write.codec, write.level, write.overviews, write.resampling);
    let all = serde_json::json!([map.shape, place, map.shard_unit, values, storage]);
    Digest::new().add(all).finish()
}

impl Jobs {
    /// The number of jobs.
    #[expect(clippy::len_without_is_empty, reason = "a map has a job")]
    pub fn len(&self) -> usize {
        self.areas.len()
    }

    /// The numbers of this rank's jobs that are not finished, or have lost a file.
    pub fn remaining(&self) -> Result<Vec<usize>> {
        let StitchOptions { rank, world_size, .. } = self.options.stitch;
        let own = (rank as usize..self.len()).step_by(world_size.unwrap_or(1) as usize);
        let own = Vec::from_iter(own);
        let markers = self.progress.markers(&own)?;
        Ok(own.into_iter().zip(markers).filter(|it| it.1.is_none()).map(|it| it.0).collect())
    }

    /// A stitcher for one job. Load its sampler; its `finish` puts the job into the store.
    pub fn stitcher(&self, job: usize) -> Result<Stitcher> {
        let Some(&area) = self.areas.get(job) else {
            bail!(Config, "there is no job {job}; the map has {}, numbered from 0", self.len());
        };
        let windows = self.windows.meeting(&self.map, &area)?;
        let staging = self.progress.store.staging()?;
        let part = OutputPlan {
            path: staging.path().join("job.zarr"),
            shape: area.shape(),
            corner: area.start,
            dates: Vec::from_iter(self.map.dates.last().copied()),
            ..self.map.clone()
        };
        let mut options = self.options.stitch.clone();
        options.write.overviews = Some(0);
        let (progress, planned) = (self.progress.clone(), part.clone());
        let publish = move |spec: &OutputSpec| {
            let layout = spec.layout(&planned)?;
            let shard = layout.shard.unwrap_or(layout.block);
            let shards: Index = from_fn(|axis| area.start[axis] / shard[axis]);
            let outputs = (spec.blender.bands, spec.blender.data_type);
            progress.check_outputs(outputs)?;
            let record = progress.begin()?;
            let files = progress.take_shards(&planned.path, &layout, shards)?;
            drop(staging);
            progress.mark(job, record, outputs, files)
        };
        let remaining = Some(windows.sampler.clone());
        let paths = vec![self.map.path.clone()];
        let stitcher =
            Stitcher::new(&options, windows, remaining, vec![part], paths, self.has_holes)?;
        Ok(stitcher.then(publish))
    }

    /// The settings with which a file of this name was last made of the whole map, if one was.
    pub fn export(&self, name: &str) -> Result<Option<String>> {
        self.progress.export(name)
    }

    /// Notes them in the store, so that a rerun can tell its own file from any other.
    pub fn mark_export(&self, name: &str, settings: &str) -> Result<()> {
        self.progress.mark_export(name, settings)
    }

    /// The last step: if all ranks' jobs are finished, it builds the overviews and writes the
    /// metadata, without which no reader opens the map. It returns whether the map is whole.
    pub fn finish(&self) -> Result<bool> {
        finish::run(
            &self.options,
            &self.windows,
            &self.map,
            self.has_holes,
            &self.progress,
            self.len(),
        )
    }
}
