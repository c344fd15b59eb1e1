//! Reads from a local file.
#![allow(unsafe_code)]

use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use smallvec::SmallVec;

use super::FileVersion;
use super::ring::{Read, Rings};
use crate::error::{Error, Result, bail};

pub(super) struct File {
    file: std::fs::File,
    path: Arc<Path>,
    pub version: FileVersion,
}

impl File {
    pub(super) fn open(path: &Arc<Path>, expected: Option<&FileVersion>) -> Result<Self> {
        let failed = |cause| Error::reading(path.display(), &cause);
        // Opening a pipe would wait for a writer.
        if !path.metadata().map_err(failed)?.is_file() {
            bail!(Read, "{}: is not a regular file; check the path", path.display());
        }
        let file = kernel::open(path).map_err(failed)?;
        let version = FileVersion::of(&file.metadata().map_err(failed)?);
        expected.map_or(Ok(()), |expected| expected.expect(&version, path.display()))?;
        kernel::no_read_ahead(&file);
        Ok(Self { file, path: path.clone(), version })
    }

    pub(super) fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let name = self.path.display();
        let read = self.version.expect_bytes(offset, out.len(), &name).and_then(|()| {
            self.file.read_exact_at(out, offset).map_err(|cause| Error::reading(&name, &cause))
        });
        read.or_else(|error| self.verify().and(Err(error)))
    }

    pub(super) fn read_rows(&self, rings: &Rings, offsets: &[u64], out: &mut [u8]) -> Result<()> {
        let row = out.len() / offsets.len().max(1);
        let mut rest = out;
        let runs = offsets.chunk_by(|a, b| a.wrapping_add(row as u64) == *b);
        let mut reads: SmallVec<[Read<'_>; 1]> =
            runs.filter_map(|run| Some((run[0], rest.split_off_mut(..run.len() * row)?))).collect();
        let cached = self.read_cached(rings, &mut reads);
        // The page cache is cold: ask for all that is left, so the disk works on it at once.
        let left = &mut reads[cached..];
        left.iter().for_each(|(offset, out)| kernel::will_need(&self.file, *offset, out.len()));
        left.iter_mut().try_for_each(|(offset, out)| self.read(*offset, out))
    }

    /// Does the first reads, as far as they need no wait for the disk, and returns their number.
    fn read_cached(&self, rings: &Rings, reads: &mut [Read<'_>]) -> usize {
        let one_by_one = |reads: &mut [Read<'_>]| {
            let read = |(offset, out): &mut Read<'_>| kernel::read_cached(&self.file, *offset, out);
            reads.iter_mut().map(read).take_while(|&is_done| is_done).count()
        };
        // The first shows whether this file system can read without waiting at all.
        let (first, rest) = reads.split_at_mut(reads.len().min(1));
        match one_by_one(first) {
            0 => 0,
            _ => 1 + rings.read_cached(&self.file, rest).unwrap_or_else(|| one_by_one(rest)),
        }
    }

    pub(super) fn verify(&self) -> Result<()> {
        self.version.expect(&FileVersion::of_path(&self.path)?, self.path.display())
    }
}

#[cfg(target_os = "linux")]
mod kernel {
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    /// Keeping the time of access costs a twentieth of a short read. Only an owner may skip it.
    pub(super) fn open(path: &Path) -> std::io::Result<File> {
        let untimed = File::options().read(true).custom_flags(libc::O_NOATIME).open(path);
        untimed.or_else(|_| File::open(path))
    }

    /// Fills `out` if that needs no wait for the disk.
    pub(super) fn read_cached(file: &File, offset: u64, out: &mut [u8]) -> bool {
        let Ok(offset) = offset.try_into() else { return false };
        let buffer = libc::iovec { iov_base: out.as_mut_ptr().cast(), iov_len: out.len() };
        // SAFETY: `buffer` describes `out`, which is valid for writing.
        let read = unsafe {
            libc::preadv2(file.as_raw_fd(), &raw const buffer, 1, offset, libc::RWF_NOWAIT)
        };
        usize::try_from(read) == Ok(out.len())
    }

    pub(super) fn will_need(file: &File, offset: u64, len: usize) {
        advise(file, offset, len, libc::POSIX_FADV_WILLNEED);
    }

    pub(super) fn no_read_ahead(file: &File) {
        advise(file, 0, 0, libc::POSIX_FADV_RANDOM);
    }

    fn advise(file: &File, offset: u64, len: usize, advice: i32) {
        // SAFETY: advice touches no memory, and bad ranges are ignored.
        unsafe { libc::posix_fadvise(file.as_raw_fd(), offset as _, len as _, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
mod kernel {
    use std::fs::File;

    pub(super) fn open(path: &std::path::Path) -> std::io::Result<File> {
        File::open(path)
    }

    pub(super) fn read_cached(_: &File, _: u64, _: &mut [u8]) -> bool {
        false
    }

    pub(super) fn will_need(_: &File, _: u64, _: usize) {}

    pub(super) fn no_read_ahead(_: &File) {}
}
