//! Reads a box of voxels, and turns it.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Orientation;
use super::gzip::{Checkpoints, Inflater, STATE_BYTES};
use crate::error::Result;
use crate::format::rows::{Rows, STAGE_BYTES};
use crate::format::values::NumberFormat;
use crate::format::{
    Attributes, DataType, Decoder, Encoding, Extent, Header, Metadata, Pixels, Raster, Request,
    product, split_buffers,
};
use crate::geometry::{Index, Window, X, Y, Z};
use crate::storage::{File, Storage};

/// A compressed file is decoded in slabs of whole stored slices, of about this size.
const SLAB_BYTES: usize = 2 << 20;
const MAX_CHECKPOINTS: usize = 64;
/// The rows that are asked for at once.
const BATCH: usize = 4096;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NiftiEncoding {
    pub(super) orientation: Orientation,
    /// Where the voxels start, in the inflated file.
    pub(super) offset: u64,
    pub(super) is_gzip: bool,
    pub(super) big_endian: bool,
    /// The bands that lie side by side in a voxel: all, or one.
    pub(super) samples: usize,
    /// Whether the volumes of one step follow each other, rather than those of one band.
    pub(super) are_bands_faster: bool,
    pub(super) description: String,
}

/// How the voxels of a NIfTI file lie, or `None` for another format.
pub(crate) fn orientation(header: &Header) -> Option<&Orientation> {
    let encoding: &dyn Any = &*header.encoding;
    encoding.downcast_ref::<NiftiEncoding>().map(|encoding| &encoding.orientation)
}

impl NiftiEncoding {
    /// The axis, of z, y and x, along which each stored axis is read.
    fn axes(&self) -> [usize; 3] {
        let mut axes = [0; 3];
        self.orientation.stored.iter().zip([X, Y, Z]).for_each(|(&stored, to)| axes[stored] = to);
        axes
    }

    fn is_reversed(&self, axis: usize) -> bool {
        self.orientation.is_reversed[X - axis]
    }

    /// The block of a volume that is read in `shape`.
    pub(super) fn block(&self, shape: Index, data_type: DataType) -> Index {
        let slowest = self.axes()[2];
        let mut block = shape;
        block[slowest] = 1;
        let slices = SLAB_BYTES / self.bytes_in(block, data_type);
        block[slowest] = (slices as i64).clamp(1, shape[slowest]);
        block
    }

    fn bytes_in(&self, shape: Index, data_type: DataType) -> usize {
        product(shape.map(|side| side as usize).into_iter().chain([self.samples, data_type.size()]))
    }

    /// The length of the inflated file, up to its last voxel.
    pub(super) fn end(&self, header: &Header) -> u64 {
        let volumes = [header.bands / self.samples, header.step_count() as usize];
        let bytes = product([self.bytes_in(header.shape, header.data_type), product(volumes)]);
        self.offset.saturating_add(bytes as u64)
    }

    /// The volumes of one step that hold `bands`.
    fn volumes<'a>(&self, bands: &'a [usize]) -> &'a [usize] {
        if self.samples == 1 { bands } else { &[0] }
    }

    /// The offset of each stored row of the request in one of those volumes, and their length.
    fn rows(&self, request: Request<'_>, band: usize) -> (impl Iterator<Item = u64>, usize) {
        let header = &request.raster.header;
        let [step, slice] = header.step_of(request.window.start[Z]);
        let window = request.window.shifted([slice - request.window.start[Z], 0, 0]);
        let [columns, rows, slices] = self.axes().map(|axis| match self.is_reversed(axis) {
            true => header.shape[axis] - window.end[axis]..header.shape[axis] - window.start[axis],
            false => window.range(axis),
        });
        let [width, height, depth] = self.axes().map(|axis| header.shape[axis]);
        let volume = match self.are_bands_faster {
            true => step * header.bands as i64 + band as i64,
            false => band as i64 * i64::from(header.step_count()) + step,
        };
        let voxel = self.samples * header.data_type.size();
        let len = (columns.end - columns.start) as usize * voxel;
        let offsets = slices.flat_map(move |slice| {
            let first = (volume * depth + slice) * height;
            rows.clone().map(move |row| ((first + row) * width + columns.start) as u64)
        });
        (offsets.map(move |number| self.offset + number * voxel as u64), len)
    }

    /// The bytes between checkpoints: a whole number of slabs.
    fn spacing(&self, header: &Header) -> u64 {
        let slab = self.bytes_in(header.block, header.data_type).max(1) as u64;
        (self.end(header) / MAX_CHECKPOINTS as u64)
            .max(SLAB_BYTES as u64 / 2)
            .next_multiple_of(slab)
    }

    fn inflate(
        &self,
        request: Request<'_>,
        file: &mut File<'_>,
        buffers: Buffers<'_>,
    ) -> Result<()> {
        let Request { raster, storage, .. } = request;
        let header = &raster.header;
        let [out, input, spare] = buffers;
        let fresh = || {
            // Slabs are counted from the end of an axis that is reversed.
            let slowest = self.axes()[2];
            let mut odd = header.block;
            odd[slowest] =
                header.shape[slowest] % odd[slowest] * i64::from(self.is_reversed(slowest));
            let first = self.offset + self.bytes_in(odd, header.data_type) as u64;
            Ok(Arc::new(Checkpoints::new(first, self.spacing(header))))
        };
        // The handle goes back at once, so that all threads share the checkpoints.
        let weight = self.checkpoint_bytes(header);
        let checkpoints = Arc::clone(&*storage.checkout(
            &raster.address,
            Some(&raster.version),
            weight,
            fresh,
        )?);
        let mut inflater = Inflater::new(file, &raster.address, input);
        let len = self.bytes_in(request.window.shape(), header.data_type);
        for (&band, out) in self.volumes(request.bands).iter().zip(out.chunks_exact_mut(len)) {
            let offset = self.rows(request, band).0.next().unwrap_or(self.offset);
            inflater.read_at(&checkpoints, offset, out, spare)?;
            if offset + len as u64 == self.end(header) {
                inflater.finish()?;
            }
        }
        Ok(())
    }

    fn checkpoint_bytes(&self, header: &Header) -> usize {
        ((self.end(header) / self.spacing(header)) as usize + 2) * STATE_BYTES
    }

    fn read(&self, request: Request<'_>, file: &mut File<'_>, buffers: Buffers<'_>) -> Result<()> {
        let [mut out, stage, _] = buffers;
        self.for_each_batch(request, |rows| {
            let out = out.split_off_mut(..rows.offsets.len() * rows.len).unwrap_or_default();
            rows.read(file, out, rows.len, stage)
        })
    }

    fn for_each_batch(
        &self,
        request: Request<'_>,
        mut visit: impl FnMut(Rows<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut offsets = Vec::new();
        for &band in self.volumes(request.bands) {
            let (mut all, len) = self.rows(request, band);
            loop {
                offsets.clear();
                offsets.extend(all.by_ref().take(BATCH));
                if offsets.is_empty() {
                    break;
                }
                visit(Rows { offsets: &offsets, len })?;
            }
        }
        Ok(())
    }

    fn buffers(&self, data_type: DataType, pixels: usize, bands: &[usize]) -> [usize; 3] {
        let out = product([pixels, self.volumes(bands).len(), self.samples, data_type.size()]);
        [out, STAGE_BYTES, if self.is_gzip { STAGE_BYTES } else { 0 }]
    }
}

/// The voxels, and two buffers through which stored bytes pass.
type Buffers<'a> = [&'a mut [u8]; 3];

impl Encoding for NiftiEncoding {
    fn name(&self) -> &'static str {
        "nifti"
    }

    fn codec(&self) -> &str {
        if self.is_gzip { "gzip" } else { "none" }
    }

    fn fits(&self, header: &Header, len: u64) -> bool {
        self.orientation.is_valid()
            && (header.is_volume || self.axes() == [X, Y, Z])
            && [1, header.bands].contains(&self.samples)
            && !(self.are_bands_faster && self.samples > 1)
            && header.step_count() > 0
            && header.is_direct != self.is_gzip
            && header.block == self.block(header.shape, header.data_type)
            // DEFLATE shrinks nothing by more than 1,032 times.
            && self.end(header) <= if self.is_gzip { len.saturating_mul(1032) } else { len }
    }

    fn decode<'a>(&self, request: Request<'_>, decoder: &'a mut Decoder) -> Result<Pixels<'a>> {
        let data_type = request.raster.header.data_type;
        let window: &Window = request.window;
        let lengths = self.buffers(data_type, window.volume(), request.bands);
        let [out, first, second] = split_buffers(&mut decoder.scratch, lengths)?;
        let mut file = request.open()?;
        let read = match self.is_gzip {
            true => self.inflate(request, &mut file, [out, first, second]),
            false => self.read(request, &mut file, [out, first, second]),
        };
        // A file that has changed explains any damage.
        file.verify().and(read)?;
        NumberFormat { big_endian: self.big_endian, narrow: None }.to_native(data_type, out);
        let size = data_type.size();
        let (mut strides, mut stride) = ([0; 3], self.samples);
        for axis in self.axes() {
            let whole = stride * window.len(axis);
            if self.is_reversed(axis) {
                out.chunks_exact_mut(whole * size).for_each(|line| reverse(line, stride * size));
            }
            (strides[axis], stride) = (stride, whole);
        }
        let first = |(index, &band)| if self.samples == 1 { index * stride } else { band };
        let bands = request.bands.iter().enumerate().map(first).collect();
        Ok(Pixels { bytes: out, window: *window, size, strides, bands })
    }

    fn extents(&self, request: Request<'_>) -> Result<Vec<Extent>> {
        let raster = request.raster;
        let extent = |range| Extent {
            address: raster.address.clone(),
            version: Some(raster.file_version()),
            range,
        };
        let mut extents = Vec::new();
        if !self.is_gzip {
            self.for_each_batch(request, |rows| {
                extents.extend(rows.ranges().into_iter().map(extent));
                Ok(())
            })?;
        }
        Ok(extents)
    }

    fn decode_bytes(&self, header: &Header, pixels: usize, bands: &[usize]) -> usize {
        let (pixels, beside) = match self.is_gzip {
            true => (header.block_pixels(), self.checkpoint_bytes(header) + STATE_BYTES),
            false => (pixels, BATCH * size_of::<u64>()),
        };
        self.buffers(header.data_type, pixels, bands).iter().sum::<usize>() + beside
    }

    fn metadata(&self, _: &Storage, _: &Raster) -> Result<Metadata> {
        let text = Some(&self.description).filter(|text| !text.is_empty());
        let attributes = Attributes::from_iter(text.map(|it| ("descrip".into(), it[..].into())));
        Ok(Metadata { attributes, ..Metadata::default() })
    }

    fn handle_bytes(&self) -> usize {
        if self.is_gzip { STATE_BYTES } else { 0 }
    }
}

/// Reverses the order of items of `size` bytes.
fn reverse(bytes: &mut [u8], size: usize) {
    match size {
        1 => bytes.reverse(),
        2 => bytes.as_chunks_mut::<2>().0.reverse(),
        4 => bytes.as_chunks_mut::<4>().0.reverse(),
        _ => {
            let mut items = bytes.chunks_exact_mut(size);
            while let (Some(first), Some(last)) = (items.next(), items.next_back()) {
                first.swap_with_slice(last);
            }
        }
    }
}
