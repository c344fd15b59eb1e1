//! The memory and the open files that jobs may use, alone or between them, and the block cache.

mod admission;
mod cache;

use std::fmt;
use std::sync::Arc;

use cache::Cache;
pub(crate) use cache::{Key, Lookup};

use crate::error::{Result, bail};
use crate::runtime::{Bytes, Lease, Memory, MemoryPlan, PerProcess, system};
use crate::storage::Storage;

/// The most files kept open by default, however high the process's limit.
const MAX_OPEN_FILES: usize = 1024;
/// The memory that idle handles of GDAL and the like may hold.
pub(crate) const HANDLE_ROOM: usize = 16 << 20;

/// A fixed amount of memory, with one block cache and one cache of open files inside it.
///
/// Clones are the same budget, so the datasets, loaders, writers and stitchers that are given
/// clones share it. A forked child starts with an empty one of the same size.
#[derive(Clone)]
pub struct Budget {
    memory: Bytes,
    max_open_files: Option<usize>,
    resources: Arc<PerProcess<Arc<Resources>>>,
}

pub(crate) struct Resources {
    pub memory: Arc<Memory>,
    pub storage: Storage,
    pub cache: Cache,
    pub max_open_files: usize,
}

impl Budget {
    /// A budget of that much memory.
    pub fn new(memory: Bytes) -> Self {
        Self { memory, max_open_files: None, resources: Arc::new(PerProcess::new()) }
    }

    /// A new budget of the same size that keeps at most `count` files open. The default is a
    /// quarter of the process's limit, and at most 1,024.
    #[must_use]
    pub fn max_open_files(self, count: usize) -> Self {
        Self { max_open_files: Some(count.max(1)), ..Self::new(self.memory) }
    }

    /// Its size.
    pub fn memory(&self) -> Bytes {
        self.memory
    }

    /// The bytes of pixel data that this process has read under it.
    pub fn bytes_read(&self) -> u64 {
        self.resources().storage.bytes_read()
    }

    /// The blocks that this process has decoded under it.
    pub fn blocks_decoded(&self) -> u64 {
        self.resources().cache.decoded()
    }

    /// The budget that a job's settings name: a shared one, or else one of its own, whose size is
    /// `usual` unless they say.
    pub(crate) fn choose(
        shared: Option<&Self>,
        memory: Option<Bytes>,
        max_open_files: Option<usize>,
        usual: Bytes,
    ) -> Result<Self> {
        match (shared, memory, max_open_files) {
            (Some(shared), None, None) => Ok(shared.clone()),
            (Some(_), ..) => {
                bail!(
                    Config,
                    "a shared budget sets memory and max_open_files itself; give them to it"
                )
            }
            (None, ..) => Ok(Self { max_open_files, ..Self::new(memory.unwrap_or(usual)) }),
        }
    }

    pub(crate) fn resources(&self) -> &Arc<Resources> {
        self.resources.get(|| {
            let limit = usize::try_from(self.memory.0).unwrap_or(usize::MAX);
            let max_open_files = self.max_open_files.unwrap_or_else(default_open_files);
            let memory = Memory::new(limit);
            Arc::new(Resources {
                storage: Storage::new(max_open_files, HANDLE_ROOM),
                cache: Cache::new(memory.clone()),
                memory,
                max_open_files,
            })
        })
    }
}

pub(crate) fn default_open_files() -> usize {
    (system::open_file_limit() / 4).clamp(1, MAX_OPEN_FILES)
}

impl Resources {
    /// Takes what `divide` plans from the cache, or refuses with the smallest budget that would do.
    pub(crate) fn lease<T>(
        &self,
        purpose: &str,
        divide: impl FnOnce(&mut MemoryPlan) -> T,
    ) -> Result<(T, Lease)> {
        let lease = self.memory.lease(purpose, divide)?;
        self.cache.shrink();
        Ok(lease)
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Budget({})", self.memory)
    }
}
