//! An array of up to five axes in equal chunks, seen as bands over z, y and x.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{ArrayDescription, Axes, FilterBuffers};
use crate::error::{Result, bail};
use crate::format::limits::{MAX_BLOCK_BYTES, oversized};
use crate::format::values::{NumberFormat, repeat};
use crate::format::{DataType, Decoder, Header, Pixels, Request, codec, product, split_buffers};

/// A number for each of an array's own axes.
pub(crate) type Dims = SmallVec<[u64; 5]>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Tiling {
    pub axes: Axes,
    pub shape: Vec<u64>,
    pub chunk: Vec<u64>,
    /// The axes as a chunk has them in memory, from the slowest to the fastest.
    pub order: Vec<usize>,
    pub data_type: DataType,
    pub numbers: NumberFormat,
    /// The bytes of a stored number, in native order, that stands for all of a missing chunk.
    pub fill: [u64; 2],
}

impl Tiling {
    /// Refuses sizes beyond the limits. It comes before any other use.
    pub(crate) fn check(&self) -> Result<()> {
        if self.shape.contains(&0) || self.chunk.contains(&0) {
            bail!(
                Data,
                "is empty: its shape is {:?} and its chunks' {:?}; choose another array",
                self.shape,
                self.chunk
            );
        }
        let bytes = product([self.chunk_values(), self.data_type.size()]);
        if bytes > MAX_BLOCK_BYTES {
            return Err(oversized(bytes));
        }
        Ok(())
    }

    /// The array that it stores.
    pub(crate) fn array(&self) -> ArrayDescription {
        let Self { axes, shape, chunk, data_type, .. } = self.clone();
        ArrayDescription::new(axes, shape, chunk, data_type)
    }

    /// Whether it is whole, and `header` was made from it.
    pub(crate) fn fits(&self, header: &Header, is_direct: bool) -> bool {
        let rank = self.shape.len();
        let is_whole = self.axes.fit(rank)
            && [self.chunk.len(), self.order.len()] == [rank; 2]
            && (0..rank).all(|dim| self.order.contains(&dim))
            && self.numbers.fit(self.data_type)
            && self.check().is_ok();
        is_whole
            && i64::from(header.step_count()) == self.axes.side('t', &self.shape)
            && header.shape == self.axes.spatial_sides(&self.shape)
            && header.block == self.axes.block(&self.chunk)
            && header.bands == self.axes.side('c', &self.shape) as usize
            && header.is_volume == self.axes.find('z').is_some()
            && (header.data_type, header.is_direct) == (self.data_type, is_direct)
    }

    fn chunk_values(&self) -> usize {
        product(self.chunk.iter().map(|&side| side as usize))
    }

    /// The bytes in a chunk's stored numbers, before any filter.
    pub(crate) fn chunk_bytes(&self) -> usize {
        self.chunk_values() * self.numbers.size(self.data_type)
    }

    /// The same for the whole array.
    pub(crate) fn stored_bytes(&self) -> usize {
        let sides = self.shape.iter().map(|&side| side as usize);
        product(sides.chain([self.numbers.size(self.data_type)]))
    }

    /// Where the first pixel of the request lies in the array, for a band.
    pub(crate) fn start(&self, request: &Request<'_>, band: usize) -> Dims {
        let [slice, y, x] = request.window.start;
        let [step, z] = request.raster.header.step_of(slice);
        let [step, z, y, x] = [step, z, y, x].map(|at| at as u64);
        let at = |letter| match letter {
            't' => step,
            'c' => band as u64,
            'z' => z,
            'y' => y,
            _ => x,
        };
        self.axes.letters().map(at).collect()
    }

    /// The bands that share a chunk.
    fn together(&self) -> usize {
        self.axes.side('c', &self.chunk) as usize
    }

    /// Along the axis of bands, the numbers of the chunks that hold `bands`, in order.
    fn groups(&self, bands: &[usize]) -> SmallVec<[usize; 16]> {
        let mut groups: SmallVec<_> = bands.iter().map(|band| band / self.together()).collect();
        groups.sort_unstable();
        groups.dedup();
        groups
    }

    /// The chunks that the request needs, each as its number along every axis.
    pub(crate) fn chunks(&self, request: Request<'_>) -> impl Iterator<Item = Dims> {
        self.groups(request.bands).into_iter().map(move |group| {
            let start = self.start(&request, group * self.together());
            start.iter().zip(&self.chunk).map(|(at, side)| at / side).collect()
        })
    }

    /// Values, narrow numbers, and the two buffers between which `filters` filters work.
    fn buffers(&self, bands: &[usize], filters: usize) -> [usize; 4] {
        let chunk = self.chunk_values() * self.data_type.size();
        let stored = codec::max_stored(self.chunk_bytes());
        let for_filter = |number| if filters > number { stored } else { 0 };
        [
            product([self.groups(bands).len(), chunk]),
            self.numbers.extra_bytes(chunk),
            for_filter(0),
            for_filter(1),
        ]
    }

    pub(crate) fn decode_bytes(&self, bands: &[usize], filters: usize) -> usize {
        self.buffers(bands, filters).iter().sum::<usize>() + codec::STATE_BYTES
    }

    /// Decodes a block. `load` fills a buffer with the stored numbers of a chunk, by way of at most
    /// `filters` filters, or returns `false` if the chunk was never written.
    pub(crate) fn decode<'a>(
        &self,
        request: Request<'_>,
        decoder: &'a mut Decoder,
        filters: usize,
        mut load: impl FnMut(&[u64], &mut FilterBuffers<'_>, &mut [u8]) -> Result<bool>,
    ) -> Result<Pixels<'a>> {
        let [out, narrow, stored, spare] =
            split_buffers(&mut decoder.scratch, self.buffers(request.bands, filters))?;
        let mut work = FilterBuffers { codecs: &mut decoder.codecs, stored, spare };
        let values = self.chunk_values();
        let size = self.data_type.size();
        for (chunk, out) in self.chunks(request).zip(out.chunks_exact_mut(values * size)) {
            self.numbers.widened(out, narrow, |out| {
                load(&chunk, &mut work, out).map(|is_written| match is_written {
                    true => self.numbers.to_native(self.data_type, out),
                    false => repeat(
                        &bytemuck::bytes_of(&self.fill)[..self.numbers.size(self.data_type)],
                        out,
                    ),
                })
            })?;
        }
        let strides = self.strides(&self.chunk);
        let groups = self.groups(request.bands);
        let first = |&band: &usize| {
            let start = self.start(&request, band);
            let within =
                (0..start.len()).map(|dim| (start[dim] % self.chunk[dim] * strides[dim]) as usize);
            groups.partition_point(|&group| group < band / self.together()) * values
                + within.sum::<usize>()
        };
        Ok(self.pixels(request, out, &strides, request.bands.iter().map(first).collect()))
    }

    /// The values from one to the next along each axis, in a box of `shape`.
    pub(crate) fn strides(&self, shape: &[u64]) -> Dims {
        let mut strides = Dims::from_slice(shape);
        let mut stride = 1u64;
        for &dim in self.order.iter().rev() {
            (strides[dim], stride) = (stride, stride.saturating_mul(shape[dim]));
        }
        strides
    }

    pub(crate) fn pixels<'a>(
        &self,
        request: Request<'_>,
        bytes: &'a [u8],
        strides: &[u64],
        bands: SmallVec<[usize; 16]>,
    ) -> Pixels<'a> {
        let strides = self.axes.of_block().map(|dim| dim.map_or(0, |dim| strides[dim] as usize));
        Pixels { bytes, window: *request.window, size: self.data_type.size(), strides, bands }
    }
}
