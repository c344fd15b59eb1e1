//! Rewrites any array that can be read, in other blocks.

mod decoded;
mod order;
mod plan;
mod report;
mod source;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use plan::ConvertPlan;
pub use report::Converted;
use serde::{Deserialize, Serialize};
use serde_json::json;
use source::Source;

use super::target::Target;
use super::{WriteOptions, cog};
use crate::dataset::paths_behind;
use crate::error::{Result, bail};
use crate::geometry::{Index, Window};
use crate::output::{Inputs, size_of_tree};
use crate::parse::setting::options;
use crate::read::Reader;
use crate::runtime::{Scratch, check_cancel, lock, parallel_with};
use crate::storage::{Remote, Storage};
use crate::write::blocks::{BlockId, BlockLayout, EncodeBuffers, FileFormat, Fragment, Workspace};

/// Progress is counted in at most this many steps, as each leaves a result behind.
const MAX_STEPS: usize = 10_000;

options! {
    /// A copy of a raster or a volume as a cloud-optimised GeoTIFF, a Zarr store or NIfTI.
    ///
    /// ```
    /// use quadrat::{Convert, WriteOptions};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let output = folder.path().join("tile.zarr");
    /// let options = WriteOptions::new().block(128);
    /// let copy = Convert::new("data/image/tile_0_0.tif", output).write(options).run()?;
    /// assert_eq!(copy.block, [128, 128]);
    /// # Ok::<(), quadrat::Error>(())
    /// ```
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct Convert {
        #[serde(serialize_with = "crate::storage::hide_queries")]
        input: String,
        output: PathBuf,
        /// The names of the input's axes, such as `zyx` or `zcyx`, in place of its own.
        axes: Option<String> => into(String),
        /// How to reach a remote input.
        #[serde(default)]
        remote: Remote => set(Remote),
        /// How the output is stored, and the memory and threads for the whole job.
        #[serde(default)]
        write: WriteOptions => set(WriteOptions),
    }
}

crate::storage::debug_redacted!(Convert);

impl Convert {
    /// `input` is a file, a URL, or an array inside a container. `output` ends in `.tif`,
    /// `.zarr`, `.nii` or `.nii.gz`.
    pub fn new(input: impl AsRef<Path>, output: impl Into<PathBuf>) -> Self {
        let input = input.as_ref().to_string_lossy().into();
        Self { input, output: output.into(), ..Self::default() }
    }

    /// Makes the copy.
    pub fn run(&self) -> Result<Converted> {
        self.copy(0, |source, storage, format, warnings| {
            let mut contents = source.contents(storage, format)?;
            if format == FileFormat::Cog && !cog::holds_colours(&contents) {
                contents.colours_as_text =
                    contents.metadata.colours.take().map(|it| json!(it).to_string());
                warnings.push(format!(
                    "{}: a GeoTIFF of such bands keeps the colour table only as the item \
                     `color_table`, which viewers do not show",
                    self.output.display()
                ));
            }
            let layout = BlockLayout::new(contents, format, &self.write, 0);
            layout.map_err(|error| error.at(self.output.display()))
        })
    }

    /// Writes only the overviews of one step of an input that has this layout, as the first step.
    pub(super) fn make_overviews(&self, layout: &BlockLayout, step: usize) -> Result<Converted> {
        let mut layout = BlockLayout { only_overviews: true, ..layout.clone() };
        layout.contents.steps.iter_mut().for_each(|steps| steps.count = 1);
        self.copy(step, |source, _, _, _| {
            let (header, own) = (&source.header, &layout.contents);
            if (header.shape, header.bands, header.mask.is_some())
                != (own.shape, own.bands, own.has_mask)
            {
                bail!(Data, "{}: does not read as it was written; make it again", source.address);
            }
            Ok(layout)
        })
    }

    /// Copies the steps from `first_step` on into the layout that `lay_out` gives.
    fn copy(
        &self,
        first_step: usize,
        lay_out: impl FnOnce(&mut Source, &Storage, FileFormat, &mut Vec<String>) -> Result<BlockLayout>,
    ) -> Result<Converted> {
        let start = Instant::now();
        let path = &self.output;
        let named = |error: crate::Error| error.at(path.display());
        let format = FileFormat::of(path).map_err(named)?;
        let budget = self.write.choose_budget()?;
        let read_before = budget.bytes_read();
        let decoded_before = budget.blocks_decoded();
        let resources = budget.resources();
        let mut source =
            Source::open(&resources.storage, &self.input, &self.remote, self.axes.clone())?;
        Inputs::new(paths_behind(&source.address)).keep_from(path)?;
        let mut warnings = Vec::new();
        let layout = lay_out(&mut source, &resources.storage, format, &mut warnings)?;
        source.first_step = first_step;

        let divide = |plan: &mut _| {
            ConvertPlan::new(plan, &source, &layout, &self.write, resources.max_open_files)
        };
        let purpose = "a few blocks of the input and the output";
        let (ConvertPlan { order, limits, look_ahead }, lease) =
            resources.lease(purpose, divide)?;
        let workspace = Workspace::new(&layout, limits, lease, path);
        let target = Target::begin(path, layout, workspace, self.write.force)?;
        // The steps that share the source's blocks follow each other, so each is decoded once.
        let (steps, together) = (target.layout.steps(), source.steps_in_block());
        let jobs = (0..steps).step_by(together).flat_map(|first| {
            let of_job =
                move |job| (first..steps.min(first + together)).map(move |step| (step, job));
            order.jobs().flat_map(of_job)
        });
        let jobs = jobs.enumerate().map(|(turn, (step, window))| {
            let hint = (look_ahead > 0).then(|| source.announce(resources, step, &window));
            (turn, step, window, hint)
        });
        let jobs = Mutex::new(running_ahead(jobs, look_ahead));
        let count = order.job_count() * target.layout.steps();
        let run = count.div_ceil(MAX_STEPS);
        let worker = || Worker {
            source: &source,
            target: &target,
            reader: Reader::new(resources.clone()),
            buffers: EncodeBuffers::default(),
            job: Scratch::default(),
        };
        parallel_with("converting", count.div_ceil(run), limits.threads, worker, |worker, _| {
            let mut mine = std::iter::from_fn(|| lock(&jobs).next()).take(run);
            mine.try_for_each(|(turn, step, window, hint)| {
                worker.reader.serve(hint.as_ref());
                worker.copy(turn, step, window)
            })
        })?;
        drop(jobs);

        let layout = &target.layout;
        let sides = |sides: &Index| {
            layout.contents.spatial(sides).iter().map(|&side| side as usize).collect()
        };
        let made = Converted {
            output: path.into(),
            shape: sides(&layout.contents.shape),
            bands: layout.contents.bands,
            data_type: layout.contents.data_type,
            block: sides(&layout.block),
            codec: layout.compression.codec,
            overviews: layout.shapes.len() - 1,
            bytes: 0,
            bytes_read: budget.bytes_read() - read_before,
            blocks_decoded: budget.blocks_decoded() - decoded_before,
            threads: limits.threads,
            seconds: 0.0,
            warnings,
        };
        target.finish()?;
        resources.storage.close_idle();
        Ok(Converted { bytes: size_of_tree(path), seconds: start.elapsed().as_secs_f64(), ..made })
    }
}

/// A thread that takes a job all the way from the source to the disk.
struct Worker<'a> {
    source: &'a Source,
    target: &'a Target,
    reader: Reader,
    buffers: EncodeBuffers,
    job: Scratch,
}

impl Worker<'_> {
    fn copy(&mut self, turn: usize, step: usize, window: Window) -> Result<()> {
        let target = self.target;
        let layout = &self.target.layout;
        if window.shape() == layout.block {
            let id = BlockId { level: 0, step, block: window };
            let mut block = target.claim(&id)?;
            if layout.inside(&id) != window {
                layout.clear(&mut block);
            }
            self.source.read(&mut self.reader, step, &window, turn, &mut block)?;
            return target.store(id, block, &mut self.buffers);
        }
        let window = window.intersection(&layout.extent(0));
        let [all, values] = [layout.block_bytes(), layout.value_bytes()]
            .map(|len| len / layout.pixels() * window.volume());
        let bytes = self.job.bytes(all)?;
        self.source.read(&mut self.reader, step, &window, turn, bytes)?;
        let (values, mask) = bytes.split_at(values);
        let mask = layout.contents.has_mask.then_some(mask);
        let whole = Fragment::whole(window, layout.contents.bands, values, mask);
        for id in layout.blocks_in(step, &window) {
            check_cancel()?;
            if let Some(block) = target.add(id, &whole.cut(&id.block), &mut self.buffers.packed)? {
                target.store(id, block, &mut self.buffers)?;
            }
        }
        Ok(())
    }
}

/// The same items, each made `count` items before it is given out.
fn running_ahead<T>(mut items: impl Iterator<Item = T>, count: usize) -> impl Iterator<Item = T> {
    let mut made = VecDeque::from_iter(items.by_ref().take(count));
    std::iter::from_fn(move || {
        made.extend(items.next());
        made.pop_front()
    })
}
