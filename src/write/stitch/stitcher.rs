//! Makes maps of a model's outputs, batch by batch.

use std::array::from_fn;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ndarray::{ArrayView, ArrayViewD, Axis, CowArray, Dimension};

use super::blend_writer::{BlendWriter, OpenMap};
use super::outputs::{self, restored};
use super::plan::{self, OutputPlan};
use super::resizing::{Resizing, Scale};
use super::spec::{InputSpec, OutputSpec, has_holes, marks_nodata};
use super::windows::Windows;
use super::{StitchOptions, ranks, record};
use crate::budget::Budget;
use crate::error::{Error, Result, bail, error};
use crate::format::Element;
use crate::geometry::{Index, Size, X};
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
    /// What is left to do when its maps are written.
    then: Option<Then>,
}

type Then = Box<dyn FnOnce(&OutputSpec) -> Result<()> + Send>;

struct Stitching {
    /// Made from the first outputs, which tell the bands and the type.
    writer: Option<BlendWriter>,
    budget: Budget,
    open: HashMap<usize, OpenMap>,
    options: StitchOptions,
    has_holes: bool,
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
        let (windows, all) = self.plan(sampler, output.as_ref())?;
        let count = |planned: &OutputPlan| windows.count_on(planned);
        let paths = all.iter().map(|planned| planned.path.clone()).collect();
        let sizes = windows.sizes();
        let record_of = |map: &OutputPlan| {
            record::of(sampler.dataset(), map, self, &sizes, windows.on_map(map))
        };
        let mut maps = ranks::share(all, self, self.knows_model(), count, record_of)?;
        // They are begun only when their windows come.
        maps.iter_mut().for_each(|map| map.path = anchored(&map.path));
        let scenes =
            HashSet::<_>::from_iter(maps.iter().flat_map(|map| &map.scenes).map(|it| it.0));
        let remaining = windows.tiling().of_scenes(|scene| scenes.contains(&scene)).measured()?;
        let remaining = windows.sampler.with_tiling(remaining)?;
        let has_holes = has_holes(&windows.sampler, &maps)?;
        Stitcher::new(self, windows, remaining, maps, paths, has_holes)
    }

    /// The maps of a grid, and the windows that make them.
    pub(super) fn plan(
        &self,
        sampler: &Sampler,
        output: &Path,
    ) -> Result<(Windows, Vec<OutputPlan>)> {
        let dataset = sampler.dataset();
        let mut windows = Windows::new(sampler)?;
        let size = sampler.shape().anchor();
        let scale = self.output_scale.map_or(Ok(Scale::ONE), |scale| Scale::new(scale, size))?;
        scale.check("a side of the window", size)?;
        let mut labels = plan::labels(dataset);
        labels.retain(|label| !windows.of_scene(label.scene).is_empty());
        let mut maps = plan::outputs(dataset, output, labels, (scale, self.source_grid))?;
        if scale.down != [1; 3] && !self.source_grid {
            let stride = windows.tiling().stride;
            let is_whole = |axis: usize| size[axis] == Size::WHOLE;
            scale.check(
                "the stride",
                from_fn(|axis| if is_whole(axis) { 0 } else { stride[axis] }),
            )?;
            windows = windows.in_step_with(&maps, scale.down)?;
            maps.retain(|map| windows.count_on(map) > 0);
        }
        Ok((windows, maps))
    }
}

impl Stitcher {
    pub(super) fn new(
        options: &StitchOptions,
        windows: Windows,
        remaining: Option<Sampler>,
        maps: Vec<OutputPlan>,
        paths: Vec<PathBuf>,
        has_holes: bool,
    ) -> Result<Self> {
        let dataset = windows.sampler.dataset().clone();
        let map_of_scene = maps.iter().enumerate().flat_map(|(map, planned)| {
            planned.scenes.iter().map(move |&(scene, offset)| (scene, (map, offset)))
        });
        let state = Stitching {
            writer: None,
            budget: options.write.choose_budget()?,
            open: HashMap::new(),
            options: options.clone(),
            awaited: maps.iter().map(|map| windows.count_on(map)).collect(),
            seen: vec![0; windows.sampler.len().div_ceil(64) as usize],
            slicer: Slicer::default(),
            map_of_scene: map_of_scene.collect(),
            has_holes,
            windows,
            maps,
        };
        Ok(Self {
            remaining,
            valid_name: format!("{}_valid", dataset.primary().name),
            needs_valid: marks_nodata(&dataset),
            job: Running::new(state),
            then: None,
            paths,
        })
    }

    pub(super) fn then(
        self,
        step: impl FnOnce(&OutputSpec) -> Result<()> + Send + 'static,
    ) -> Self {
        Self { then: Some(Box::new(step)), ..self }
    }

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
                let valid = valid.as_ref().map(|valid| valid.view());
                state.add(sample, meta, outputs.view().into_dyn(), valid)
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
        // The writer's memory is free by then.
        let spec = state.writer.map(|writer| writer.spec.clone());
        self.then.zip(spec).map_or(Ok(()), |(step, spec)| step(&spec))?;
        Ok(self.paths)
    }
}

impl Stitching {
    fn add<T: Element>(
        &mut self,
        sample: usize,
        meta: &Meta,
        outputs: ArrayViewD<'_, T>,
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
        let dataset = self.windows.sampler.dataset();
        let has_depth = self.windows.sampler.shape().has_depth;
        let Resizing { scale, ref source } = self.maps[map].resizing;
        let named = |error: Error| {
            let origin = &meta.origin[usize::from(!dataset.is_volume())..];
            error.at(format_args!("the window of {} at {origin:?}", meta.source))
        };
        let (sides, widest) = (anchor.shape(), self.windows.widest(number)?);
        scale.check("its side", sides).map_err(named)?;
        let vector = outputs::vector(outputs.view(), sample);
        if vector.is_some() && self.options.output_scale.is_none() {
            let (shape, stride) = (outputs.shape(), self.windows.tiling().stride[X]);
            return Err(named(error!(
                Config,
                "the outputs have the shape {shape:?}, which is one vector for each window; set \
                 `output_scale` to 1/{stride}, or give samples, then any bands, then the window's axes"
            )));
        }
        let sample = (sample, meta.orientation);
        let [z, y, x] = scale.sides(sides).map(|side| side as usize);
        // A vector stands for its whole window.
        let values = match vector.as_ref().and_then(|it| it.broadcast((it.dim().0, z, y, x))) {
            Some(values) => values,
            None => {
                let shape = (scale.sides(sides), scale.sides(widest), has_depth);
                restored("the outputs", outputs.view(), sample, shape).map_err(named)?
            }
        };
        let is_whole = dataset.formats()?[dataset.primary_number()].data_type.is_integer();
        let may_be_nan = valid.is_none() && !is_whole;
        let flags = |valid| restored("the valid flags", valid, sample, (sides, widest, has_depth));
        let valid = valid.map(flags).transpose()?;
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

        let valid = valid.map(|valid| scale.flags(valid));
        let flags = valid.as_ref().map(|valid| valid.view());
        outputs::check(&values, flags, &self.options, may_be_nan).map_err(named)?;
        let (values, valid) = match source {
            Some(source) => (
                CowArray::from(source.resample(&anchor, values)),
                valid.map(|valid| source.resample(&anchor, valid.view()).into()),
            ),
            None => (values.into(), valid),
        };
        let frame = self.maps[map].frame(&anchor);

        let bands = values.dim().0;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            unmade => {
                let input = InputSpec::of_model(dataset, self.has_holes, (bands, T::TYPE))?;
                let resources = self.budget.resources();
                unmade.insert(BlendWriter::new(input, &self.maps, &self.options, resources, None)?)
            }
        };
        let first = &writer.spec.blender;
        if (first.bands, first.data_type) != (bands, T::TYPE) {
            return Err(named(error!(
                Config,
                "the outputs have {bands} bands of {}, but earlier ones had {} of {}",
                T::TYPE,
                first.bands,
                first.data_type
            )));
        }
        let mut open = match self.open.remove(&map) {
            Some(open) => open,
            None => writer.open(&self.maps[map], self.windows.on_map(&self.maps[map]))?,
        };
        for id in open.blocks_in(&frame) {
            let values = values.view();
            let valid = valid.as_ref().map(|valid| valid.view());
            let part = frame.intersection(&id.block);
            writer.add(&mut open, id, &self.slicer.cut(frame, &values, valid.as_ref(), part)?)?;
        }
        self.awaited[map] -= 1;
        if self.awaited[map] == 0 {
            return writer.finish(open);
        }
        self.open.insert(map, open);
        Ok(())
    }
}
