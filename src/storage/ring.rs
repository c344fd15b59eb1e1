//! Many small reads from the page cache in one system call, where Linux offers io_uring.
#![allow(unsafe_code)]

use std::fs::File;
use std::sync::Mutex;

use crate::runtime::{lock, system};

/// Rings take descriptors, so they get one part in this many of those that may be open.
const SHARE_DIVISOR: usize = 8;
/// Fewer reads than this are as fast one by one.
const FEWEST_READS: usize = 8;

/// An offset, and the buffer for what lies there.
pub(super) type Read<'a> = (u64, &'a mut [u8]);

pub(super) struct Rings {
    pub most: usize,
    pool: Mutex<RingPool>,
}

struct RingPool {
    idle: Vec<Ring>,
    /// How many more may be made.
    room: usize,
}

impl Rings {
    pub(super) fn new(max_open: usize) -> Self {
        let most = (max_open / SHARE_DIVISOR).min(system::usable_cores());
        Self { most, pool: Mutex::new(RingPool { idle: Vec::new(), room: most }) }
    }

    /// Tries the reads without waiting for the disk, and returns how many of the first are
    /// complete. `None` if there is no ring to spare.
    pub(super) fn read_cached(&self, file: &File, reads: &mut [Read<'_>]) -> Option<usize> {
        if reads.len() < FEWEST_READS {
            return None;
        }
        let mut pool = lock(&self.pool);
        let mut ring = pool.idle.pop().or_else(|| {
            pool.room = pool.room.checked_sub(1)?;
            Ring::new()
        })?;
        drop(pool);
        // A ring that cannot be made, or fails, is not replaced.
        let complete = ring.read_cached(file, reads)?;
        lock(&self.pool).idle.push(ring);
        Some(complete)
    }

    pub(super) fn close_idle(&self) {
        let mut pool = lock(&self.pool);
        pool.room += pool.idle.len();
        pool.idle.clear();
    }
}

#[cfg(target_os = "linux")]
struct Ring(io_uring::IoUring);

#[cfg(target_os = "linux")]
impl Ring {
    const ENTRIES: usize = 256;
    const NO_FILE: i32 = -1;

    fn new() -> Option<Self> {
        // SAFETY: the call only asks. A filter may answer an unknown call by killing the process.
        let is_filtered = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } > 0;
        let ring = (!is_filtered).then(|| io_uring::IoUring::new(Self::ENTRIES as u32).ok())??;
        ring.submitter().register_files(&[Self::NO_FILE]).ok()?;
        Some(Self(ring))
    }

    fn read_cached(&mut self, file: &File, reads: &mut [Read<'_>]) -> Option<usize> {
        // The kernel then takes hold of the file once, and not for each read.
        self.hold(std::os::fd::AsRawFd::as_raw_fd(file))?;
        let mut complete = 0;
        for batch in reads.chunks_mut(Self::ENTRIES) {
            let whole = self.read_batch(batch)?;
            complete += whole;
            if whole < batch.len() {
                break;
            }
        }
        self.hold(Self::NO_FILE).map(|()| complete)
    }

    fn hold(&self, descriptor: i32) -> Option<()> {
        self.0.submitter().register_files_update(0, &[descriptor]).ok().map(drop)
    }

    fn read_batch(&mut self, reads: &mut [Read<'_>]) -> Option<usize> {
        let file = io_uring::types::Fixed(0);
        let mut queue = self.0.submission();
        for (number, (offset, out)) in reads.iter_mut().enumerate() {
            let len = u32::try_from(out.len()).ok()?;
            // Without the flag, the kernel would start threads for what is not cached.
            let read = io_uring::opcode::Read::new(file, out.as_mut_ptr(), len)
                .offset((*offset).min(i64::MAX as u64))
                .rw_flags(libc::RWF_NOWAIT);
            // SAFETY: the buffers outlive every read that is submitted, as the loop below waits
            // for them all. After a failure the ring is dropped, with what was not submitted.
            unsafe { queue.push(&read.build().user_data(number as u64)) }.ok()?;
        }
        drop(queue);

        let mut pending = reads.len();
        let mut complete = reads.len();
        while pending > 0 {
            let outcome = self.0.submit_and_wait(pending);
            for answer in self.0.completion() {
                let number = answer.user_data() as usize;
                if usize::try_from(answer.result()) != Ok(reads[number].1.len()) {
                    complete = complete.min(number);
                }
                pending -= 1;
            }
            if outcome.is_err() && self.0.submission().len() == pending {
                return None;
            }
        }
        Some(complete)
    }
}

#[cfg(not(target_os = "linux"))]
enum Ring {}

#[cfg(not(target_os = "linux"))]
impl Ring {
    fn new() -> Option<Self> {
        None
    }

    fn read_cached(&mut self, _: &File, _: &mut [Read<'_>]) -> Option<usize> {
        None
    }
}
