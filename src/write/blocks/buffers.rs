//! Block buffers that are mapped once and used again.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use memmap2::MmapMut;

use crate::error::Result;
use crate::runtime::{lock, mapping};

/// Equal buffers. It holds as many as were ever out at once, which its users bound.
pub(crate) struct BufferPool {
    len: usize,
    free: Mutex<Vec<MmapMut>>,
}

/// Page-aligned bytes that return to their pool when dropped.
pub(crate) struct Buffer {
    map: Option<MmapMut>,
    pool: Arc<BufferPool>,
}

impl BufferPool {
    pub(crate) fn new(len: usize) -> Arc<Self> {
        Arc::new(Self { len, free: Mutex::default() })
    }

    /// What a buffer of `len` bytes takes from the budget, with pages of up to 16 KiB.
    pub(crate) fn charge(len: usize) -> usize {
        len.next_multiple_of(16 << 10)
    }

    /// A buffer that holds whatever its last use left there.
    pub(crate) fn take(self: &Arc<Self>) -> Result<Buffer> {
        let free = lock(&self.free).pop();
        let map = free.map_or_else(|| mapping(self.len), Ok)?;
        Ok(Buffer { map: Some(map), pool: self.clone() })
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.map.as_deref().unwrap_or_default()
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.map.as_deref_mut().unwrap_or_default()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        lock(&self.pool.free).extend(self.map.take());
    }
}
