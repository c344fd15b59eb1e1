//! The arrays of a batch, whose memory goes back to the loader when they are dropped.
#![allow(unsafe_code)]

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD};

use crate::error::{Error, Result, error};
use crate::format::{DataType, Element, for_type};

/// Vector stores that straddle two cache lines cost a twentieth of the rate on striped files.
const CACHE_LINE: usize = 64;

/// Memory is pinned by the page, and no machine has larger ones. Small arrays are not worth it.
const PAGE: usize = 64 << 10;
const LEAST_PINNED: usize = 4 * PAGE;

/// Keeps the memory of a [`Tensor`] allocated, but not from being filled with a later batch.
pub struct Allocation {
    /// Its first byte.
    pub address: usize,
    /// Its bytes.
    pub len: usize,
    values: Arc<dyn Any + Send + Sync>,
}

impl Allocation {
    /// Whether nothing else holds the memory, so that no batch will use it again.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.values) == 1
    }
}

/// A `Vec` of some [`Element`], which threads fill in disjoint stretches.
pub(in crate::loader) struct Buffer {
    values: Arc<dyn Any + Send + Sync>,
    /// The values that are passed over, so that `start` lies on a cache line.
    skipped: usize,
    start: *mut u8,
    len: usize,
    has_own_pages: bool,
}

// SAFETY: `start` points into `values`, and shared writes go through the unsafe `stretch`.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub(in crate::loader) fn new(data_type: DataType, len: usize, may_be_pinned: bool) -> Self {
        let has_own_pages = may_be_pinned && len >= LEAST_PINNED;
        let (alignment, slack) =
            if has_own_pages { (PAGE, 2 * PAGE) } else { (CACHE_LINE, CACHE_LINE) };
        for_type!(data_type, T => {
            let (count, slack) = (len / size_of::<T>(), slack / size_of::<T>());
            let mut values = vec![T::default(); count + slack];
            let skipped = values.as_ptr().align_offset(alignment).min(slack);
            let start = values.as_mut_ptr().wrapping_add(skipped).cast();
            let (len, values) = (count * size_of::<T>(), Arc::new(values));
            Self { skipped, start, len, has_own_pages, values }
        })
    }

    /// # Safety
    /// Nothing else may read or write `range` while the result lives.
    #[expect(clippy::mut_from_ref, reason = "each worker fills a sample of its own")]
    pub(in crate::loader) unsafe fn stretch(&self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is inside the vector, whose values are plain data.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }
}

/// Keeps the spare buffers of a field. It is never waited for: a forked child may find it locked.
pub(in crate::loader) struct Spare {
    buffers: Mutex<Vec<Buffer>>,
    most: usize,
}

impl Spare {
    pub(in crate::loader) fn new(most: usize) -> Self {
        Self { buffers: Mutex::default(), most }
    }

    pub(in crate::loader) fn take(&self) -> Option<Buffer> {
        self.buffers.try_lock().ok()?.pop()
    }
}

/// An owned, contiguous array in row-major order, of a type that is known at run time.
pub struct Tensor {
    data_type: DataType,
    shape: Vec<usize>,
    is_boolean: bool,
    buffer: Option<Buffer>,
    home: Weak<Spare>,
}

impl Tensor {
    pub(in crate::loader) fn new(
        data_type: DataType,
        shape: Vec<usize>,
        is_boolean: bool,
        buffer: Buffer,
        home: Option<&Arc<Spare>>,
    ) -> Self {
        Self {
            data_type,
            shape,
            is_boolean,
            buffer: Some(buffer),
            home: home.map_or_else(Weak::new, Arc::downgrade),
        }
    }

    /// The type of its values.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether it holds flags: `u8` values that are 0 or 1.
    pub fn is_boolean(&self) -> bool {
        self.is_boolean
    }

    fn byte_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.data_type.size()
    }

    /// Its values in native byte order, aligned for their type.
    pub fn as_bytes(&self) -> &[u8] {
        let Some(buffer) = &self.buffer else { return &[] };
        // SAFETY: the buffer is this tensor's alone, and the length is kept within it.
        unsafe { std::slice::from_raw_parts(buffer.start, self.byte_len().min(buffer.len)) }
    }

    /// The same, for writing.
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the buffer is this tensor's alone, and that is borrowed exclusively.
        self.buffer.as_ref().map_or(&mut [], |buffer| unsafe { buffer.stretch(0..self.byte_len()) })
    }

    /// Its memory, if that has whole pages to itself. An epoch uses the same few again and again.
    pub fn allocation(&self) -> Option<Allocation> {
        let Buffer { start, len, values, .. } =
            self.buffer.as_ref().filter(|it| it.has_own_pages)?;
        Some(Allocation { address: start.expose_provenance(), len: *len, values: values.clone() })
    }

    /// A view of it, if `T` is its type.
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        check::<T>(self.data_type)?;
        ArrayViewD::from_shape(&self.shape[..], bytemuck::cast_slice(self.as_bytes()))
            .map_err(misshapen)
    }

    /// The array itself, moved to the start of its `Vec`. Its memory is then the caller's.
    pub fn into_array<T: Element>(mut self) -> Result<ArrayD<T>> {
        check::<T>(self.data_type)?;
        let skipped = self.buffer.as_ref().map_or(0, |buffer| buffer.skipped);
        let values = self.buffer.take().and_then(|buffer| buffer.values.downcast().ok());
        let mut values: Vec<T> = values.map_or_else(Vec::new, Arc::unwrap_or_clone);
        values.drain(..skipped);
        values.truncate(self.shape.iter().product());
        ArrayD::from_shape_vec(&self.shape[..], values).map_err(misshapen)
    }
}

pub(in crate::loader) fn view_mut<'a, T: Element>(
    data_type: DataType,
    shape: &[usize],
    bytes: &'a mut [u8],
) -> Result<ArrayViewMutD<'a, T>> {
    check::<T>(data_type)?;
    ArrayViewMutD::from_shape(shape, bytemuck::cast_slice_mut(bytes)).map_err(misshapen)
}

fn check<T: Element>(own: DataType) -> Result<()> {
    let wrong = || {
        error!(
            Config,
            "the array holds {own}, not {}; ask for that type, or let the loader cast",
            T::TYPE
        )
    };
    (T::TYPE == own).then_some(()).ok_or_else(wrong)
}

fn misshapen(cause: ndarray::ShapeError) -> Error {
    error!(Data, "the array is too large to index ({cause}); use a smaller batch")
}

impl Drop for Tensor {
    fn drop(&mut self) {
        if let Some((home, buffer)) = self.home.upgrade().zip(self.buffer.take())
            && let Ok(mut spare) = home.buffers.try_lock()
            && spare.len() < home.most
        {
            spare.push(buffer);
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}, {:?})", self.data_type, self.shape)
    }
}
