//! NIfTI. Each voxel is written once, at its place in a plain file, which may then be compressed.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::Codec;
use super::blocks::{BlockId, BlockLayout, Compression, EncodeBuffers, FINISH_BYTES};
use super::contents::RECORD;
use crate::error::{Result, bail};
use crate::format::UNSCALED;
use crate::format::nifti::{NewFile, encode_header};
use crate::geometry::{Affine, Depth, Grid, Window, X, nanometres};
use crate::output::Output;
use crate::runtime::report;

pub(super) struct Nifti {
    path: PathBuf,
    header: Vec<u8>,
}

impl Nifti {
    pub(super) fn begin(layout: &BlockLayout, path: &Path) -> Result<Self> {
        let header = header(layout).map_err(|error| error.at(path.display()))?;
        Ok(Self { path: path.into(), header })
    }

    pub(super) fn store(
        &self,
        layout: &BlockLayout,
        output: &Output,
        id: &BlockId,
        block: &[u8],
        buffers: &mut EncodeBuffers,
    ) -> Result<()> {
        let contents = &layout.contents;
        let (values, mask) = block.split_at(layout.value_bytes());
        let inside = layout.inside(id);
        if contents.has_mask && id.block.spans(&inside).any(|row| mask[row].contains(&0)) {
            bail!(
                Data,
                "{}: has pixels without a value, which NIfTI cannot mark; give them one with \
                 `nodata`, or end the name in .zarr",
                self.path.display()
            );
        }
        let (first, strides) = contents.orientation.strides(contents.shape);
        // Runs go along the axis that the file stores fastest.
        let fastest = (0..3).filter(|&axis| strides[axis].abs() == 1);
        let along = fastest.max_by_key(|&axis| contents.shape[axis]).unwrap_or(X);
        let pitch = layout.block[along + 1..].iter().product::<i64>() as usize;
        let (len, size) = (inside.len(along), contents.data_type.size());
        let is_reversed = strides[along] < 0;
        let mut starts = inside;
        starts.end[along] = starts.start[along] + 1;

        let file = open(output).map_err(|cause| output.failed(cause))?;
        let run = buffers.arranged.bytes(len * size)?;
        let voxels = Window::of_shape(contents.shape).volume() as i64;
        for (band, plane) in values.chunks_exact(layout.pixels() * size).enumerate() {
            let volume = (band * layout.steps() + id.step) as i64 * voxels;
            for start in starts.rows().flat_map(|(z, y)| starts.range(X).map(move |x| [z, y, x])) {
                let from = plane[id.block.offset(start) * size..].chunks_exact(size).step_by(pitch);
                for (at, value) in from.take(len).enumerate() {
                    let to = if is_reversed { len - 1 - at } else { at };
                    run[to * size..][..size].copy_from_slice(value);
                }
                let own: i64 = (0..3).map(|axis| start[axis] * strides[axis]).sum();
                let lowest = volume + first + own - i64::from(is_reversed) * (len as i64 - 1);
                let at = self.header.len() as u64 + lowest as u64 * size as u64;
                file.write_all_at(run, at).map_err(|cause| output.failed(cause))?;
            }
        }
        Ok(())
    }

    /// The header comes last, so that no reader takes what a kill leaves for a scan.
    pub(super) fn finish(self, layout: &BlockLayout, output: Output) -> Result<()> {
        let failed = |cause: io::Error| output.failed(cause);
        let mut plain = open(&output).map_err(failed)?;
        plain.write_all_at(&self.header, 0).map_err(failed)?;
        if layout.compression.codec == Codec::None {
            std::fs::rename(output.scratch(PLAIN), output.path()).map_err(failed)?;
            return output.finish();
        }
        // Each piece is a member of the gzip file, so none needs the ones before it.
        let piece = FINISH_BYTES / 4;
        let total = plain.metadata().map_err(failed)?.len();
        let mut file = File::create(output.path()).map_err(failed)?;
        let mut buffers = EncodeBuffers::default();
        for done in (0..total).step_by(piece) {
            report("compressing", done, total)?;
            let bytes = buffers.arranged.bytes((total - done).min(piece as u64) as usize)?;
            plain.read_exact(bytes).map_err(failed)?;
            let packed = buffers.packed.bytes(Compression::bound(piece))?;
            let len = buffers.compressor.compress(layout.compression, bytes, packed)?;
            file.write_all(&packed[..len]).map_err(failed)?;
        }
        drop(plain);
        output.finish()
    }
}

const PLAIN: &str = "plain";

/// It is opened each time, so that any number of outputs can be under way.
fn open(output: &Output) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(output.scratch(PLAIN))
}

fn header(layout: &BlockLayout) -> Result<Vec<u8>> {
    let contents = &layout.contents;
    let metadata = &contents.metadata;
    if contents.grid.as_ref().is_some_and(|grid| grid.crs.is_some()) || contents.times.is_some() {
        bail!(Config, "NIfTI has no CRS and no dates; end the name in .tif or .zarr");
    }
    let scaling = metadata.scaling.as_deref().unwrap_or(&[UNSCALED]);
    if scaling.iter().any(|own| *own != scaling[0]) {
        bail!(Config, "NIfTI has one scale and offset for all bands; end the name in .zarr");
    }
    let unit = metadata.unit.as_deref().and_then(nanometres);
    let scale = unit.unwrap_or(1.0);
    let grid = contents.grid.as_ref().map(|Grid { affine, depth, .. }| Grid {
        depth: Depth { origin: depth.origin * scale, step: depth.step * scale },
        ..Grid::new(Affine::scaling([scale; 2]).after(affine), None)
    });
    let (time_step, time_unit) = metadata.time_step.clone().unwrap_or((1.0, None));
    let seconds = match time_unit.as_deref().unwrap_or("second") {
        "nanosecond" => 1e-9,
        "microsecond" => 1e-6,
        "millisecond" => 1e-3,
        "second" => 1.0,
        "minute" => 60.0,
        "hour" => 3600.0,
        "day" => 86_400.0,
        other => bail!(Config, "NIfTI has no time in `{other}`; end the name in .zarr"),
    };
    let text = |name| metadata.attributes.get(name)?.as_str();
    encode_header(&NewFile {
        orientation: &contents.orientation,
        grid: grid.as_ref(),
        has_unit: unit.is_some(),
        shape: contents.shape,
        bands: contents.bands,
        steps: layout.steps(),
        time_step: time_step * seconds,
        data_type: contents.data_type,
        scaling: scaling[0],
        description: text(RECORD).or(text("descrip")).unwrap_or_default(),
    })
}
