//! Makes a layer of objects from a detector's outputs, batch by batch.

use std::path::{Path, PathBuf};

use ndarray::{ArrayViewD, Axis};

use super::layer::ObjectLayer;
use super::merger::Merger;
use super::windows::Windows;
use super::{Detections, ObjectOptions};
use crate::error::{Result, bail};
use crate::geometry::{X, Y};
use crate::loader::{Batch, Meta};
use crate::runtime::Running;
use crate::sampler::Sampler;
use crate::write::stitch::marks_nodata;

/// Merges what a detector finds in the windows of a [`GridSampler`](crate::GridSampler) into one
/// layer of boxes or outlines. [`ObjectOptions::build`] makes one.
///
/// Batches may come in any order. An object is written once all windows around it have come, so in
/// reading order it holds the detections of a few rows of windows.
///
/// ```
/// use quadrat::ndarray::array;
/// use quadrat::{Config, Detections, GridSampler, LoaderOptions, ObjectOptions};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("crowns.gpkg");
/// let data = Config::load("data/quadrat.toml")?.open()?;
/// let sampler = GridSampler::new(128).stride(96).build(&data)?;
/// let mut stitcher = ObjectOptions::new().min_score(0.5).build(&sampler, path)?;
/// for batch in LoaderOptions::new().batch_size(8).build(&sampler)?.iter()? {
///     let batch = batch?;
///     let boxes = array![[10.0, 20.0, 30.0, 50.0]]; // A model goes here.
///     stitcher.add(&batch, &vec![Detections::new(boxes.view()); batch.meta.len()])?;
/// }
/// assert!(stitcher.finish()?.exists());
/// # Ok::<(), quadrat::Error>(())
/// ```
pub struct ObjectStitcher {
    path: PathBuf,
    valid_name: String,
    needs_valid: bool,
    job: Running<Stitching>,
}

struct Stitching {
    options: ObjectOptions,
    windows: Windows,
    /// A bit for each window.
    seen: Vec<u64>,
    has_masks: Option<bool>,
    merger: Merger,
    layer: ObjectLayer,
}

impl ObjectOptions {
    /// A stitcher for the windows of a grid sampler. `path` ends in `.gpkg`, `.parquet`, `.fgb` or
    /// `.geojson`.
    pub fn build(&self, sampler: &Sampler, path: impl AsRef<Path>) -> Result<ObjectStitcher> {
        self.check()?;
        let state = Stitching {
            options: self.clone(),
            windows: Windows::new(sampler)?,
            seen: vec![0; sampler.len().div_ceil(64) as usize],
            has_masks: None,
            merger: Merger::new(self),
            layer: ObjectLayer::create(sampler.dataset(), path.as_ref(), self)?,
        };
        Ok(ObjectStitcher {
            path: path.as_ref().into(),
            valid_name: format!("{}_valid", sampler.dataset().primary().name),
            needs_valid: marks_nodata(sampler.dataset()),
            job: Running::new(state),
        })
    }
}

impl ObjectStitcher {
    /// The name of the batch's array that [`add_parts`](Self::add_parts) takes as `valid`.
    pub fn valid_name(&self) -> &str {
        &self.valid_name
    }

    /// Takes what was found in each sample of a batch.
    ///
    /// Flips and turns are undone, and padding is ignored. A failure ends the job, and leaves no file.
    /// If the input has nodata, the loader must have been built with `valid`.
    pub fn add(&mut self, batch: &Batch, outputs: &[Detections<'_>]) -> Result<()> {
        let valid = batch.tensors.get(&self.valid_name).map(|tensor| tensor.view()).transpose()?;
        self.add_parts(&batch.meta, outputs, valid)
    }

    /// The same from the parts of a batch. `valid` is 0 where the input has no data.
    pub fn add_parts(
        &mut self,
        meta: &[Meta],
        outputs: &[Detections<'_>],
        valid: Option<ArrayViewD<'_, u8>>,
    ) -> Result<()> {
        if self.needs_valid && valid.is_none() {
            bail!(
                Config,
                "the input has nodata, where no object can be; build the loader with `valid`"
            );
        }
        if valid.as_ref().is_some_and(|valid| valid.ndim() < 3 || valid.shape()[0] != meta.len()) {
            bail!(Config, "the valid flags are not those of the batch; pass it on unchanged");
        }
        if outputs.len() != meta.len() {
            bail!(
                Config,
                "there are {} outputs for a batch of {} samples; give one for each, with no boxes \
                 if it has no object",
                outputs.len(),
                meta.len()
            );
        }
        Meta::expect_one_shape(meta)?;
        self.job.run(|state| {
            (0..meta.len()).filter(|&at| !meta[at].is_padding).try_for_each(|at| {
                let valid = valid.as_ref().map(|valid| valid.index_axis(Axis(0), at));
                state.add(&meta[at], &outputs[at], valid)
            })
        })
    }

    /// Checks that all windows have come, puts the file in its place, and returns its path.
    pub fn finish(self) -> Result<PathBuf> {
        let state = self.job.into_inner()?;
        let seen: u64 = state.seen.iter().map(|word| u64::from(word.count_ones())).sum();
        let missing = state.windows.sampler.len() - seen;
        if missing > 0 {
            bail!(
                Data,
                "{}: is not written, as {missing} of its windows never came; load all of the \
                 stitcher's sampler, with no rank and no drop_last",
                self.path.display()
            );
        }
        state.layer.finish().map(|()| self.path)
    }
}

impl Stitching {
    fn add(
        &mut self,
        meta: &Meta,
        outputs: &Detections<'_>,
        valid: Option<ArrayViewD<'_, u8>>,
    ) -> Result<()> {
        let in_window = |error: crate::Error| {
            let Meta { source, origin, .. } = meta;
            error.at(format_args!(
                "the window of {source} at row {}, column {}",
                origin[Y], origin[X]
            ))
        };
        let number = self.windows.number_of(meta).map_err(in_window)?;
        self.admit(number, outputs).map_err(in_window)?;
        let place = self.windows.place(number)?;
        let found =
            outputs.placed(&place, valid, meta.orientation, &self.options).map_err(in_window)?;
        found.iter().try_for_each(|it| self.layer.check_class(it.class)).map_err(in_window)?;
        let mut awaited = Vec::new();
        if !found.is_empty() {
            awaited
                .extend(self.windows.around(&place)?.into_iter().filter(|&it| !self.has_seen(it)));
        }
        // Only neighbours complete each other's objects, and they share a source.
        let dataset = self.windows.sampler.dataset();
        let placement = &dataset.placements()[place.placement];
        let objects = self.merger.add(number, found, &awaited, dataset.scenes())?;
        objects.iter().try_for_each(|object| self.layer.add(dataset, placement, object))
    }

    fn has_seen(&self, number: u64) -> bool {
        self.seen[(number / 64) as usize] >> (number % 64) & 1 == 1
    }

    fn admit(&mut self, number: u64, outputs: &Detections<'_>) -> Result<()> {
        if self.has_seen(number) {
            bail!(Config, "came twice; give the stitcher one epoch");
        }
        self.seen[(number / 64) as usize] |= 1 << (number % 64);
        if let Some(own) = outputs.have_masks()
            && *self.has_masks.get_or_insert(own) != own
        {
            bail!(Config, "only some windows have `masks`; give them for all, or for none");
        }
        Ok(())
    }
}
