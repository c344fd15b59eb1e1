//! Reads all values of a small array of any rank, such as a coordinate.
#![allow(unsafe_code)]

use hdf5_metno::types::{TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5_metno::{Dataset, Datatype, h5check};
use hdf5_metno_sys::h5d::H5Dread;
use hdf5_metno_sys::h5p::H5P_DEFAULT;
use hdf5_metno_sys::h5s::H5S_ALL;

use super::chunks::ChunkGrid;
use super::file::{Hdf5File, own_filters};
use super::library::{Handle, OpenArray, Outcome};
use super::types::NumberType;
use crate::error::{Result, bail, error};
use crate::format::array::{Filter, FilterBuffers, Values};
use crate::format::codec::{Codecs, max_stored};
use crate::format::container::{numbers, rows_of_text, text};
use crate::format::values::{NumberFormat, repeat};
use crate::format::{DataType, product};
use crate::runtime::check_cancel;

/// The most that the values, and that a chunk of them, may take.
const MAX_BYTES: usize = 256 << 20;
const MAX_CHUNK_BYTES: usize = 64 << 20;
/// The chunks that are asked for at once, and the most that they may take together.
const BATCH: usize = 1024;
const BATCH_BYTES: usize = 4 << 20;

/// An array in chunks that we decode. The library may lack their filters, and would ask for the
/// chunks of a remote file one by one.
struct Chunked {
    shape: Vec<u64>,
    sides: Vec<u64>,
    data_type: DataType,
    numbers: NumberFormat,
    filters: Vec<Filter>,
    fill: [u64; 2],
}

pub(super) fn read(file: &Hdf5File<'_>, path: &str) -> Result<Option<Values>> {
    let mut kept = Handle(None);
    let chunked = file.call(|open| {
        let array = kept.0.insert(file.array(open, path)?);
        let dataset = array.dataset();
        let shape = dataset.get_shape()?;
        if product(shape.iter().copied().chain([dataset.dtype()?.size()])) > MAX_BYTES {
            let limit = "takes over 256 MiB, the limit for coordinates; leave it out";
            return Err(error!(Data, "`{path}` {limit}").into());
        }
        let kind = NumberType::of(&dataset.dtype()?)?.filter(|kind| kind.numbers.narrow.is_none());
        let (Some(kind), Some(sides)) = (kind, dataset.chunk()) else { return Ok(None) };
        let Some(filters) = own_filters(open, array, &kind)? else { return Ok(None) };
        let [shape, sides] = [shape, sides].map(|it| it.into_iter().map(|n| n as u64).collect());
        let NumberType { data_type, numbers, .. } = kind;
        Ok(Some(Chunked { shape, sides, data_type, numbers, filters, fill: array.fill(&kind)? }))
    })?;
    let Some(array) = &kept.0 else { return Ok(None) };
    match chunked {
        Some(chunked) => chunked.read(file, array, path),
        None => file.call(|_| by_library(array.dataset())),
    }
}

impl Chunked {
    fn read(&self, file: &Hdf5File<'_>, array: &OpenArray, path: &str) -> Result<Option<Values>> {
        let size = self.data_type.size();
        let bytes_of = |sides: &[u64]| product(sides.iter().map(|&it| it as usize).chain([size]));
        let chunk_bytes = bytes_of(&self.sides);
        if !(1..=MAX_CHUNK_BYTES).contains(&chunk_bytes) {
            bail!(Data, "`{path}` has chunks over 64 MiB, the limit for coordinates; use smaller");
        }
        let mut all = vec![0; bytes_of(&self.shape)];
        repeat(&bytemuck::bytes_of(&self.fill)[..size], &mut all);
        let mut aligned = vec![0u64; chunk_bytes.div_ceil(8)];
        let chunk = &mut bytemuck::cast_slice_mut(&mut aligned)[..chunk_bytes];
        let [mut stored, mut spare] = [(); 2].map(|()| vec![0; max_stored(chunk_bytes)]);
        let codecs = &mut Codecs::default();
        let mut work = FilterBuffers { codecs, stored: &mut stored, spare: &mut spare };
        let grid = ChunkGrid::new(&self.shape, &self.sides, chunk_bytes);
        let batch = (BATCH_BYTES / chunk_bytes).clamp(1, BATCH);
        for first in (0..grid.count()).step_by(batch) {
            check_cancel()?;
            let places = file.call(|_| grid.places(array, first..first + batch))?;
            let _ahead = file.prefetch(&Vec::from_iter(places.iter().map(|it| it.range())));
            for (number, place) in (first..).zip(places).filter(|(_, place)| place.1 > 0) {
                let filters = place.applied(&self.filters);
                work.unfilter(&filters, place.1.into(), chunk, |out| file.read(place.0, out))?
                    .map_err(|cause| {
                        error!(Read, "`{path}` is damaged: {cause}; copy or write the file again")
                    })?;
                self.numbers.to_native(self.data_type, chunk);
                self.put(chunk, &grid.start(number), &mut all);
            }
        }
        Ok(numbers(self.data_type, &all))
    }

    /// Copies the part of a chunk that lies inside the array to its place in `all`.
    fn put(&self, chunk: &[u8], start: &[u64], all: &mut [u8]) {
        let size = self.data_type.size();
        let last = self.shape.len() - 1;
        let len = self.sides[last].min(self.shape[last] - start[last]) as usize * size;
        for (row, values) in (0..).zip(chunk.chunks(self.sides[last] as usize * size)) {
            let (mut rest, mut stride, mut at) = (row, self.shape[last], Some(start[last]));
            for dim in (0..last).rev() {
                let index = start[dim] + rest % self.sides[dim];
                at = at.filter(|_| index < self.shape[dim]).map(|at| at + index * stride);
                (rest, stride) = (rest / self.sides[dim], stride * self.shape[dim]);
            }
            if let Some(at) = at {
                all[at as usize * size..][..len].copy_from_slice(&values[..len]);
            }
        }
    }
}

fn by_library(dataset: &Dataset) -> Outcome<Option<Values>> {
    let stored = dataset.dtype()?;
    // The values in the type `memory`, in a buffer that is aligned for any.
    let read = |memory: &Datatype| -> Outcome<(Vec<u64>, usize)> {
        let len = dataset.size() * memory.size();
        let mut words = vec![0u64; len.div_ceil(8)];
        let out = words.as_mut_ptr().cast();
        // SAFETY: `words` has room for every value in that type.
        h5check(unsafe { H5Dread(dataset.id(), memory.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT, out) })?;
        Ok((words, len))
    };
    if let Some(kind) = NumberType::of(&stored)? {
        if kind.numbers.narrow.is_some() {
            let is_half = kind.data_type == DataType::F32;
            return Ok(is_half.then(|| dataset.read_raw()).transpose()?.map(Values::Singles));
        }
        let (mut words, len) = read(&kind.memory)?;
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..len];
        kind.numbers.to_native(kind.data_type, bytes);
        return Ok(numbers(kind.data_type, bytes));
    }
    Ok(Some(match stored.to_descriptor() {
        Ok(TypeDescriptor::VarLenAscii) => Values::Texts(
            dataset.read_raw::<VarLenAscii>()?.iter().map(|it| text(it.as_bytes())).collect(),
        ),
        Ok(TypeDescriptor::VarLenUnicode) => Values::Texts(
            dataset.read_raw::<VarLenUnicode>()?.iter().map(|it| text(it.as_bytes())).collect(),
        ),
        Ok(TypeDescriptor::FixedAscii(size) | TypeDescriptor::FixedUnicode(size)) => {
            let (words, len) = read(&stored)?;
            let row = if size == 1 { dataset.shape().pop().unwrap_or(1) } else { size };
            rows_of_text(&bytemuck::cast_slice(&words)[..len], row)
        }
        _ => return Ok(None),
    }))
}
