//! Fetched bytes.

/// Equal chunks, all allocated by the network thread, leave no holes in the heap that the next
/// buffer cannot fill. And a length that a server claims takes no memory until it arrives.
pub(crate) const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Buffer {
    chunks: Vec<Vec<u8>>,
    len: usize,
}

impl Buffer {
    /// Room for `len` bytes, for another thread to fill.
    pub(crate) fn with_room(len: usize) -> Self {
        let chunks = (0..len).step_by(CHUNK).map(|at| Vec::with_capacity(CHUNK.min(len - at)));
        Self { chunks: chunks.collect(), len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Appends to a buffer that will hold `total` bytes in the end.
    pub(crate) fn push(&mut self, mut bytes: &[u8], total: usize) {
        while !bytes.is_empty() {
            if self.len / CHUNK == self.chunks.len() {
                self.chunks.push(Vec::with_capacity(CHUNK.min(total - self.len)));
            }
            let part;
            (part, bytes) = bytes.split_at(bytes.len().min(CHUNK - self.len % CHUNK));
            self.chunks[self.len / CHUNK].extend_from_slice(part);
            self.len += part.len();
        }
    }

    pub(crate) fn chunks(&self) -> &[Vec<u8>] {
        &self.chunks
    }

    pub(crate) fn read(&self, mut at: usize, mut out: &mut [u8]) {
        while !out.is_empty() {
            let chunk = &self.chunks[at / CHUNK][at % CHUNK..];
            let part;
            (part, out) = out.split_at_mut(out.len().min(chunk.len()).max(1));
            part.copy_from_slice(&chunk[..part.len()]);
            at += part.len();
        }
    }
}
