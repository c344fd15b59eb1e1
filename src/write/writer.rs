//! Writes an array of any size, from windows in any alignment and order.

use std::path::Path;
use std::sync::Arc;

use ndarray::{ArrayView, ArrayView4, Dimension};

use super::WriteOptions;
use super::blocks::{BlockLayout, FileFormat, Slicer, Workspace, with_four_axes};
use super::contents::Contents;
use super::queue::StoreQueue;
use super::target::Target;
use crate::error::{Result, bail};
use crate::format::{ArraySpec, Element};
use crate::geometry::Window;
use crate::runtime::{Running, Scratch};

/// Writes a cloud-optimised GeoTIFF, a Zarr store or a NIfTI file, in fixed memory.
///
/// Windows may come in any alignment and order, but may not overlap. Each block is compressed
/// once, on other threads. The output appears when [`finish`](Self::finish) succeeds; dropping the
/// writer before then leaves nothing.
///
/// ```
/// use quadrat::{ArraySpec, DataType, WriteOptions, Writer};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("heights.tif");
/// let spec = ArraySpec::new(&[1000, 3000], DataType::F32)
///     .crs("EPSG:32615")
///     .transform([10.0, 0.0, 500_000.0, 0.0, -10.0, 4_000_000.0]);
/// let mut writer = Writer::create(path, &spec, &WriteOptions::new())?;
/// for row in (0..1000).step_by(100) {
///     writer.write(&[row, 0], ndarray::Array2::from_elem((100, 3000), row as f32).view())?;
/// }
/// writer.finish()?;
/// # Ok::<(), quadrat::Error>(())
/// ```
pub struct Writer(Running<OpenArray>);

struct OpenArray {
    queue: StoreQueue,
    target: Arc<Target>,
    slicer: Slicer,
    scratch: Scratch,
}

impl Writer {
    /// Begins an output in the format that `path` ends in: `.tif`, `.zarr`, `.nii` or `.nii.gz`.
    pub fn create(
        path: impl AsRef<Path>,
        spec: &ArraySpec,
        options: &WriteOptions,
    ) -> Result<Self> {
        let path = path.as_ref();
        let layout =
            || BlockLayout::new(Contents::of_spec(spec)?, FileFormat::of(path)?, options, 0);
        let layout = layout().map_err(|error| error.at(path.display()))?;
        let open = (layout.block_bytes(), layout.blocks_before(1));
        let divide = |plan: &mut _| StoreQueue::plan(plan, &layout, options, open);
        let purpose = "a few blocks; smaller ones need less";
        let (limits, lease) = options.choose_budget()?.resources().lease(purpose, divide)?;
        let workspace = Workspace::new(&layout, limits, lease, path);
        Ok(Self(Running::new(OpenArray {
            queue: StoreQueue::new(limits.threads),
            target: Arc::new(Target::begin(path, layout, workspace, options.force)?),
            slicer: Slicer::default(),
            scratch: Scratch::default(),
        })))
    }

    /// Writes the window whose first pixel is at `origin`, given as `[y, x]` or `[z, y, x]`.
    ///
    /// `values` has the bands and then those axes; a single band needs no axis. The call waits
    /// while the threads are behind.
    pub fn write<T: Element, D: Dimension>(
        &mut self,
        origin: &[usize],
        values: ArrayView<'_, T, D>,
    ) -> Result<()> {
        let (window, values) = self.0.get()?.check(origin, values)?;
        self.0.run(|array| array.write(window, &values, None))
    }

    /// Writes a window and its mask, which has no band axis and is 0 where pixels are invalid.
    pub fn write_masked<T: Element, D: Dimension, E: Dimension>(
        &mut self,
        origin: &[usize],
        values: ArrayView<'_, T, D>,
        mask: ArrayView<'_, u8, E>,
    ) -> Result<()> {
        let array = self.0.get()?;
        let (window, values) = array.check(origin, values)?;
        let contents = &array.target.layout.contents;
        if !contents.has_mask {
            bail!(Config, "the output has no mask; ask for one with `mask` when it is created");
        }
        let given = mask.shape().to_vec();
        let (_, z, y, x) = values.dim();
        let Some(mask) =
            with_four_axes(mask, contents.is_volume).filter(|mask| mask.dim() == (1, z, y, x))
        else {
            let shape = window.shape();
            bail!(Config, "the mask has the shape {given:?}; give {:?}", contents.spatial(&shape));
        };
        self.0.run(|array| array.write(window, &values.view(), Some(&mask.view())))
    }

    /// Fills what was never written with nodata, or else 0, and puts the output in its place.
    pub fn finish(self) -> Result<()> {
        let OpenArray { mut queue, target, mut scratch, .. } = self.0.into_inner()?;
        for id in target.unfinished() {
            queue.store(&target, id, target.workspace.partial.take(&*target, id, &mut scratch)?)?;
        }
        queue.finish(target)
    }
}

impl OpenArray {
    /// Checks a caller's window.
    fn check<'a, T: Element, D: Dimension>(
        &self,
        origin: &[usize],
        values: ArrayView<'a, T, D>,
    ) -> Result<(Window, ArrayView4<'a, T>)> {
        let contents = &self.target.layout.contents;
        let Contents { bands, data_type, .. } = *contents;
        let shape = contents.spatial(&contents.shape);
        let given = values.shape().to_vec();
        let axes = contents.spatial(&["z", "y", "x"]).join(", ");
        if T::TYPE != data_type {
            bail!(Config, "the values are {}, but the output is {data_type}; cast them", T::TYPE);
        }
        let Some(values) = with_four_axes(values, contents.is_volume)
            .filter(|values| values.dim().0 == bands && given.len() <= shape.len() + 1)
        else {
            bail!(Config, "the values have the shape {given:?}; give [{bands}, {axes}]");
        };
        if origin.len() != shape.len() {
            bail!(Config, "the origin is {origin:?}; give [{axes}]");
        }
        let mut start = [0; 3];
        for (start, &at) in start.iter_mut().rev().zip(origin.iter().rev()) {
            *start = at.min(u32::MAX as usize) as i64;
        }
        let (_, z, y, x) = values.dim();
        let window = Window::new(start, [z, y, x].map(|side| side.min(u32::MAX as usize) as i64));
        if !Window::of_shape(contents.shape).contains(&window) {
            bail!(
                Config,
                "values of the shape {given:?} at {origin:?} pass the edge of the output, which \
                 is {shape:?}; cut them to fit"
            );
        }
        Ok((window, values))
    }

    fn write<T: Element>(
        &mut self,
        window: Window,
        values: &ArrayView4<'_, T>,
        mask: Option<&ArrayView4<'_, u8>>,
    ) -> Result<()> {
        for id in self.target.layout.blocks_in(0, &window) {
            let values = values.view();
            let mask = mask.map(|mask| mask.view());
            let part = window.intersection(&id.block);
            let fragment = self.slicer.cut(window, &values, mask.as_ref(), part)?;
            if let Some(block) = self.target.add(id, &fragment, &mut self.scratch)? {
                self.queue.store(&self.target, id, block)?;
            }
        }
        Ok(())
    }
}
