//! Threads that store blocks while their producer goes on.

use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::blocks::{BlockId, BlockLayout, Buffer, BufferPool, EncodeBuffers, WriteLimits};
use super::options::WriteOptions;
use super::target::Target;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{MemoryPlan, POLL, Threads, catch_panic, check_cancel, cores};

/// The blocks that may wait while every thread is busy.
const WAITING_BLOCKS: usize = 4;

type Channel<T> = (Sender<T>, Receiver<T>);

/// Threads start as they are needed, and end when it is dropped.
pub(super) struct StoreQueue {
    /// Dropped before the threads, which wakes those that wait for a block.
    blocks: Channel<(Arc<Target>, BlockId, Buffer)>,
    results: Channel<Result<()>>,
    threads: Threads,
    most_threads: usize,
    /// The blocks whose results have not been taken.
    unfinished: usize,
}

impl StoreQueue {
    /// Plans the queue and its producer, whose open blocks have `len` bytes and number `most`.
    pub(super) fn plan(
        plan: &mut MemoryPlan,
        layout: &BlockLayout,
        options: &WriteOptions,
        (len, most): (usize, usize),
    ) -> WriteLimits {
        // The producer fills one block, and may copy and spill a fragment as large as an open one.
        plan.require((WAITING_BLOCKS + 1) * BufferPool::charge(layout.block_bytes()));
        plan.require(2 * BufferPool::charge(len));
        let threads = options.threads.unwrap_or_else(|| cores(None)).min(layout.blocks_before(1));
        let limits = WriteLimits::new(plan, layout, 0, threads);
        options.leave_room(plan);
        limits.with_open_blocks(plan, len, most)
    }

    pub(super) fn new(most_threads: usize) -> Self {
        let threads = Threads::default();
        Self { blocks: unbounded(), results: unbounded(), threads, most_threads, unfinished: 0 }
    }

    /// Hands a whole block over, and waits if too many are.
    pub(super) fn store(&mut self, target: &Arc<Target>, id: BlockId, block: Buffer) -> Result<()> {
        self.wait_for(target, self.most_threads + WAITING_BLOCKS - 1)?;
        self.blocks.0.send((target.clone(), id, block)).map_err(|_| Error::cancelled())?;
        self.unfinished += 1;
        if self.threads.count() >= self.unfinished.min(self.most_threads) {
            return Ok(());
        }
        let blocks = self.blocks.1.clone();
        let results = self.results.0.clone();
        self.threads.spawn(move || {
            let mut buffers = EncodeBuffers::default();
            for (target, id, block) in blocks.iter().take_while(|_| check_cancel().is_ok()) {
                let result =
                    catch_panic(ErrorKind::Write, || target.store(id, block, &mut buffers));
                // After the last result, `finish` must hold the only reference.
                drop(target);
                let _ = results.send(result);
            }
        })
    }

    /// Waits until every block is stored, and puts the output in its place.
    pub(super) fn finish(&mut self, target: Arc<Target>) -> Result<()> {
        self.wait_for(&target, 0)?;
        Arc::into_inner(target).ok_or_else(Error::cancelled)?.finish()
    }

    fn wait_for(&mut self, target: &Target, most_unfinished: usize) -> Result<()> {
        target.report()?;
        while self.unfinished > most_unfinished || !self.results.1.is_empty() {
            match self.results.1.recv_timeout(POLL) {
                Ok(result) => result.map(|()| self.unfinished -= 1)?,
                Err(_) => target.report()?,
            }
        }
        Ok(())
    }
}
