//! Fragments that wait on disk for the rest of their block.
//!
//! A block's fragments form a chain of records, so each is written once and read once, and the
//! block costs the same memory however many there are.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use super::fragment::Fragment;
use crate::error::{Error, Result};
use crate::geometry::Window;
use crate::runtime::{Scratch, lock};

/// The previous record or -1, the bands, the bytes of values and of mask, the part and the frame.
type Head = [i64; 16];
const HEAD_BYTES: usize = size_of::<Head>();

/// A nameless file, made on first use. Its segments are used again once all their records are read.
pub(crate) struct Spill {
    folder: PathBuf,
    file: OnceLock<io::Result<File>>,
    segment_bytes: u64,
    segments: Mutex<Segments>,
}

#[derive(Default)]
struct Segments {
    /// The records in each that have not been read.
    unread: Vec<usize>,
    current: usize,
    used: u64,
}

impl Spill {
    /// For fragments of up to `most` bytes.
    pub(crate) fn new(folder: PathBuf, most: usize) -> Self {
        let segment_bytes = (4 * (most + HEAD_BYTES) as u64).max(16 << 20);
        Self { folder, file: OnceLock::new(), segment_bytes, segments: Mutex::default() }
    }

    /// Finds a place for the record of `fragment`.
    pub(crate) fn reserve(&self, fragment: &Fragment<'_>) -> u64 {
        let [values, valid] = packed_bytes(fragment);
        let len = (HEAD_BYTES + values + valid) as u64;
        let mut segments = lock(&self.segments);
        if segments.unread.is_empty() || segments.used + len > self.segment_bytes {
            let free = segments.unread.iter().position(|&count| count == 0);
            segments.current = free.unwrap_or_else(|| {
                segments.unread.push(0);
                segments.unread.len() - 1
            });
            segments.used = 0;
        }
        let Segments { unread, current, used } = &mut *segments;
        unread[*current] += 1;
        *used += len;
        *current as u64 * self.segment_bytes + *used - len
    }

    pub(crate) fn write(
        &self,
        at: u64,
        previous: Option<u64>,
        fragment: &Fragment<'_>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let [values, valid] = packed_bytes(fragment);
        let record = scratch.bytes(HEAD_BYTES + values + valid)?;
        let (head, body) = record.split_at_mut(HEAD_BYTES);
        let head: &mut [i64] = bytemuck::cast_slice_mut(head);
        head[0] = previous.map_or(-1, |at| at as i64);
        head[1..4].copy_from_slice(&[fragment.bands, values, valid].map(|count| count as i64));
        let corners =
            [fragment.part.start, fragment.part.end, fragment.frame.start, fragment.frame.end];
        head[4..].copy_from_slice(corners.as_flattened());
        let (values, valid) = body.split_at_mut(values);
        fragment.copy_to(&fragment.part, values, valid);
        self.file()?.write_all_at(record, at).map_err(|cause| self.failed(&cause))
    }

    /// Reads the chain that ends at `last`, in the order in which it was written, and frees it.
    pub(crate) fn replay(
        &self,
        last: u64,
        scratch: &mut Scratch,
        mut each: impl FnMut(&Fragment<'_>),
    ) -> Result<()> {
        let file = self.file()?;
        let read =
            |out: &mut [u8], at| file.read_exact_at(out, at).map_err(|why| self.failed(&why));
        let mut chain = Vec::new();
        let mut next = last as i64;
        while next >= 0 {
            let mut start = [0i64; 4];
            read(bytemuck::cast_slice_mut(&mut start), next as u64)?;
            chain.push((next as u64, (start[2] + start[3]) as usize));
            next = start[0];
        }
        for (at, len) in chain.into_iter().rev() {
            let record = scratch.bytes(HEAD_BYTES + len)?;
            read(record, at)?;
            let (head, body) = record.split_at(HEAD_BYTES);
            let head: &[i64] = bytemuck::cast_slice(head);
            let corners = head[4..].as_chunks().0;
            let [part, frame] =
                [0, 2].map(|at| Window { start: corners[at], end: corners[at + 1] });
            let (values, valid) = body.split_at(head[2] as usize);
            let valid = Some(valid).filter(|valid| !valid.is_empty());
            each(&Fragment { frame, ..Fragment::whole(part, head[1] as usize, values, valid) });
            lock(&self.segments).unread[(at / self.segment_bytes) as usize] -= 1;
        }
        Ok(())
    }

    fn file(&self) -> Result<&File> {
        let file = self.file.get_or_init(|| {
            std::fs::create_dir_all(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder))
        });
        file.as_ref().map_err(|cause| self.failed(cause))
    }

    fn failed(&self, cause: &io::Error) -> Error {
        Error::writing(format_args!("a temporary file in {}", self.folder.display()), cause)
    }
}

/// The bytes of its values and of its mask.
fn packed_bytes(fragment: &Fragment<'_>) -> [usize; 2] {
    let pixels = fragment.part.volume();
    [pixels * fragment.bands * fragment.size(), pixels * usize::from(fragment.valid.is_some())]
}
