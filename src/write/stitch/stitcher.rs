//! Makes maps of a model's outputs, batch by batch.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ndarray::{ArrayView, ArrayViewD, Axis, CowArray, Dimension};

use super::blend_writer::{BlendWriter, OpenMap};
use super::plan::{self, OutputPlan};
use super::spec::{InputSpec, marks_nodata};
use super::windows::{Windows, restored};
use super::{StitchOptions, ranks, record};
use crate::budget::Budget;
use crate::error::{Result, bail};
use crate::format::Element;
use crate::geometry::Index;
use crate::loader::{Batch, Meta};
use crate::output::anchored;
use crate::runtime::Running;
use crate::sampler::Sampler;
use crate::write::blocks::Slicer;

/// Blends a model's outputs for the windows of a [`GridSampler`](crate::GridSampler) into maps on
/// the source's own grid, in fixed memory. [`StitchOptions::build`] makes one.
///
/// Batches may come in any order. Each map appears as soon as it has had all its windows.
///
/// ```
/// use quadrat::{Config, GridSampler, LoaderOptions, StitchOptions};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("map.tif");
/// let data = Config::load("data/quadrat.toml")?.open()?;
/// let sampler = GridSampler::new(128).stride(96).build(&data)?;
/// let mut stitcher = StitchOptions::new().classes(true).build(&sampler, path)?;
/// for batch in LoaderOptions::new().batch_size(8).cast(true).valid(true).build(&sampler)?.iter()? {
///     let batch = batch?;
///     let scores = batch.array::<f32>("image")?; // A model goes here.
///     stitcher.add(&batch, scores)?;
/// }
/// assert_eq!(stitcher.finish()?.len(), 1);
/// # Ok::<(), quadrat::Error>(())
/// ```
pub struct Stitcher {
    remaining: Option<Sampler>,
    paths: Vec<PathBuf>,
    valid_name: String,
    needs_valid: bool,
    job: Running<Stitching>,
}

struct Stitching {
    /// Made from the first outputs, which tell the bands and the type.
    writer: Option<BlendWriter>,
    budget: Budget,
    open: HashMap<usize, OpenMap>,
    options: StitchOptions,
    windows: Windows,
    /// This rank's maps, and the windows that each still awaits.
    maps: Vec<OutputPlan>,
    awaited: Vec<u64>,
    /// For each of their scenes, the map and the offset there.
    map_of_scene: HashMap<usize, (usize, Index)>,
    /// A bit for each window.
    seen: Vec<u64>,
    slicer: Slicer,
}

impl StitchOptions {
    /// A stitcher for the windows of a grid sampler.
    ///
    /// If `output` ends as a raster's name does it is one map, unless it holds `{scene}` or `{date}`.
    /// Without an extension it is a folder, which gets a map for each scene and date.
    pub fn build(&self, sampler: &Sampler, output: impl AsRef<Path>) -> Result<Stitcher> {
        let dataset = sampler.dataset();
        let windows = Windows::new(sampler)?;
        let mut labels = plan::labels(dataset);
        labels.retain(|label| !windows.of_scene(label.scene).is_empty());
        let all = plan::outputs(dataset, output.as_ref(), labels)?;
        let count = |planned: &OutputPlan| windows.count_on(planned);
        let paths = all.iter().map(|planned| planned.path.clone()).collect();
        let sizes = [&sampler.shape().layers[..], &[sampler.shape().size]].concat();
        let record_of =
            |map: &OutputPlan| record::of(dataset, map, self, &sizes, windows.on_map(map));
        let knows_model = self.model_name.is_some() || self.model_summary.is_some();
        let mut maps = ranks::share(all, self, knows_model, count, record_of)?;
        // They are begun only when their windows come.
        maps.iter_mut().for_each(|map| map.path = anchored(&map.path));
        let map_of_scene = maps.iter().enumerate().flat_map(|(map, planned)| {
            planned.scenes.iter().map(move |&(scene, offset)| (scene, (map, offset)))
        });
        let map_of_scene: HashMap<_, _> = map_of_scene.collect();
        let state = Stitching {
            writer: None,
            budget: self.write.choose_budget()?,
            open: HashMap::new(),
            options: self.clone(),
            awaited: maps.iter().map(count).collect(),
            seen: vec![0; sampler.len().div_ceil(64) as usize],
            slicer: Slicer::default(),
            windows,
            maps,
            map_of_scene,
        };
        Ok(Stitcher {
            remaining: sampler.of_scenes(|scene| state.map_of_scene.contains_key(&scene))?,
            valid_name: format!("{}_valid", dataset.primary().name),
            needs_valid: marks_nodata(dataset),
            job: Running::new(state),
            paths,
        })
    }
}

impl Stitcher {
    /// The windows of the maps that this rank has to make, or `None` if it has none. Load all of
    /// them, with no rank: the ranks have shared the maps already.
    pub fn sampler(&self) -> Option<&Sampler> {
        self.remaining.as_ref()
    }

    /// The name of the batch's array that [`add_parts`](Self::add_parts) takes as `valid`.
    pub fn valid_name(&self) -> &str {
        &self.valid_name
    }

    /// Takes the outputs for a batch: its samples, then any bands, then the window's axes.
    ///
    /// If the input has nodata, the loader must have been built with `valid`.
    pub fn add<T: Element, D: Dimension>(
        &mut self,
        batch: &Batch,
        outputs: ArrayView<'_, T, D>,
    ) -> Result<()> {
        let valid = batch.tensors.get(&self.valid_name).map(|tensor| tensor.view()).transpose()?;
        self.add_parts(&batch.meta, outputs, valid)
    }

    /// The same from the parts of a batch. `valid` is 0 where the map is to have nodata.
    ///
    /// Flips and turns are undone. Padding is ignored, and so are windows of maps that are
    /// finished or another rank's. A failure ends the job, and leaves only the finished maps.
    pub fn add_parts<T: Element, D: Dimension>(
        &mut self,
        meta: &[Meta],
        outputs: ArrayView<'_, T, D>,
        valid: Option<ArrayViewD<'_, u8>>,
    ) -> Result<()> {
        if self.needs_valid && valid.is_none() {
            bail!(
                Config,
                "the input has nodata, which must stay nodata; build the loader with `valid`"
            );
        }
        if outputs.shape().first() != Some(&meta.len()) {
            bail!(
                Config,
                "the outputs have the shape {:?}; their first axis must be the batch's {} samples",
                outputs.shape(),
                meta.len()
            );
        }
        Meta::expect_one_shape(meta)?;
        self.job.run(|state| {
            let mut samples = meta.iter().enumerate().filter(|(_, meta)| !meta.is_padding);
            samples.try_for_each(|(sample, meta)| {
                state.add(sample, meta, outputs.view(), valid.as_ref().map(|valid| valid.view()))
            })
        })
    }

    /// Checks that this rank's maps are finished, and returns the paths of all ranks' maps.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        let state = self.job.into_inner()?;
        if let Some((planned, count)) =
            state.maps.iter().zip(&state.awaited).find(|(_, count)| **count > 0)
        {
            bail!(
                Data,
                "{}: is not written, as {count} of its windows never came; load all of the \
                 stitcher's sampler, with no rank and no drop_last",
                planned.path.display()
            );
        }
        Ok(self.paths)
    }
}

impl Stitching {
    fn add<T: Element, D: Dimension>(
        &mut self,
        sample: usize,
        meta: &Meta,
        outputs: ArrayView<'_, T, D>,
        valid: Option<ArrayViewD<'_, u8>>,
    ) -> Result<()> {
        let number = self.windows.number_of(meta)?;
        let (scene, anchor) = self.windows.get(number)?;
        let Some(&(map, offset)) = self.map_of_scene.get(&scene) else { return Ok(()) };
        let word = &mut self.seen[(number / 64) as usize];
        let bit = 1 << (number % 64);
        if *word & bit != 0 {
            bail!(
                Config,
                "the window of {} at {:?} came twice; give the stitcher one epoch",
                meta.source,
                meta.origin
            );
        }
        *word |= bit;

        let anchor = anchor.shifted(offset);
        let has_depth = self.windows.sampler.shape().has_depth;
        let sample = (sample, meta.orientation);
        let shape = (&anchor, self.windows.widest(number)?, has_depth);
        let values = restored("the outputs", outputs, sample, shape)?;
        let valid =
            valid.map(|valid| restored("the valid flags", valid, sample, shape)).transpose()?;
        // A stack has flags for each date, and a pixel needs just one date.
        let valid = valid.map(|valid| match valid.dim().0 {
            1 => CowArray::from(valid),
            _ => valid.fold_axis(Axis(0), 0, |any, flag| any | flag).insert_axis(Axis(0)).into(),
        });

        // Outputs for padding would land on the ground of other parts.
        let valid = match (self.windows.ground(number)?, valid) {
            (Some(ground), Some(valid)) => Some(CowArray::from(ground * &valid)),
            (ground, valid) => ground.map(CowArray::from).or(valid),
        };

        let bands = values.dim().0;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            unmade => {
                let input = InputSpec::of_model(&self.windows.sampler, &self.maps, bands, T::TYPE)?;
                let resources = self.budget.resources();
                unmade.insert(BlendWriter::new(input, &self.maps, &self.options, resources, None)?)
            }
        };
        let first = &writer.spec.blender;
        if (first.bands, first.data_type) != (bands, T::TYPE) {
            bail!(
                Config,
                "the outputs have {bands} bands of {}, but earlier ones had {} of {}",
                T::TYPE,
                first.bands,
                first.data_type
            );
        }
        let mut open = match self.open.remove(&map) {
            Some(open) => open,
            None => writer.open(&self.maps[map], self.windows.on_map(&self.maps[map]))?,
        };
        for id in open.blocks_in(&anchor) {
            let values = values.view();
            let valid = valid.as_ref().map(|valid| valid.view());
            let part = anchor.intersection(&id.block);
            writer.add(&mut open, id, &self.slicer.cut(anchor, &values, valid.as_ref(), part)?)?;
        }
        self.awaited[map] -= 1;
        if self.awaited[map] == 0 {
            return writer.finish(open);
        }
        self.open.insert(map, open);
        Ok(())
    }
}
