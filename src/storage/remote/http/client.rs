//! What the requests under one set of options share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::bucket::Bucket;
use super::options::max_requests;
use super::signing::Signatures;
use super::transport::Transport;
use crate::error::Result;
use crate::runtime::lock;
use crate::storage::Remote;
use crate::storage::object::Object;
use crate::storage::remote::cache::Disk;

/// A larger body grows its connection's buffer to some 400 KiB, so fewer such may be in flight.
const SMALL_BODY: u64 = 64 << 10;
const LARGE_BODY_WEIGHT: u32 = 3;

pub(crate) struct Client {
    pub(super) transport: Transport,
    pub(super) signatures: Signatures,
    pub disk: Option<Arc<Disk>>,
    /// Where look-ahead waits its turn. A read that a thread waits for skips it.
    pub queue: Slots,
    pub in_flight: Slots,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
}

/// Places for requests, given out in the order of asking.
pub(crate) struct Slots {
    free: Semaphore,
    count: u32,
}

impl Slots {
    fn new(count: usize) -> Self {
        Self { free: Semaphore::new(count), count: count as u32 }
    }

    pub(crate) async fn take(&self, bytes: u64) -> Option<SemaphorePermit<'_>> {
        let weight = if bytes > SMALL_BODY { LARGE_BODY_WEIGHT } else { 1 };
        self.free.acquire_many(weight.min(self.count)).await.ok()
    }
}

impl Client {
    pub(crate) fn new(remote: &Remote) -> Result<Self> {
        let disk = remote.cache_dir.as_ref().map(|folder| Disk::open(folder, remote.cache_size.0));
        Ok(Self {
            transport: Transport::new(remote)?,
            signatures: Signatures::new(),
            disk: disk.transpose()?.map(Arc::new),
            queue: Slots::new(max_requests(remote)),
            in_flight: Slots::new(max_requests(remote)),
            buckets: Mutex::default(),
        })
    }

    pub(crate) fn bucket(&self, object: &Object) -> Result<Arc<Bucket>> {
        let known = lock(&self.buckets).get(object.root()).cloned();
        known.map_or_else(|| self.renew_bucket(object, None), Ok)
    }

    /// Reads the bucket's keys again, and moves it to `region` if one is given.
    pub(crate) fn renew_bucket(
        &self,
        object: &Object,
        region: Option<&str>,
    ) -> Result<Arc<Bucket>> {
        let bucket = Arc::new(Bucket::new(object, region).map_err(|error| error.at(object))?);
        lock(&self.buckets).insert(object.root().into(), bucket.clone());
        Ok(bucket)
    }
}
