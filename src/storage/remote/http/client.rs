//! What the requests under one set of options share.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use lru::LruCache;
use object_store::client::{HttpClient, HttpConnector, ReqwestConnector};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;

use super::bucket::Bucket;
use super::errors::explain;
use super::options::{http_options, max_requests};
use crate::error::{Error, Result, error};
use crate::runtime::lock;
use crate::storage::object::Object;
use crate::storage::remote::cache::Disk;
use crate::storage::{Remote, redact};

const REMEMBERED_SIGNATURES: NonZero<usize> = NonZero::new(2048).unwrap();
/// A larger body grows its connection's buffer to some 400 KiB, so fewer such may be in flight.
const SMALL_BODY: u64 = 64 << 10;
const LARGE_BODY_WEIGHT: u32 = 3;

/// The hook's answer for one object, which all requests for it share.
pub(crate) type Signature = Arc<OnceCell<Arc<Object>>>;

pub(crate) struct Client {
    pub http: HttpClient,
    pub disk: Option<Arc<Disk>>,
    /// Where look-ahead waits its turn. A read that a thread waits for skips it.
    pub queue: Slots,
    pub in_flight: Slots,
    /// Whether any server has answered yet.
    pub was_answered: AtomicBool,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
    signatures: Mutex<LruCache<String, Signature>>,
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
        let http = ReqwestConnector::default().connect(&http_options(remote)).map_err(|cause| {
            let cause = explain(&cause);
            error!(Config, "cannot set up HTTP ({cause}); check the system's CA certificates")
        })?;
        let disk = remote.cache_dir.as_ref().map(|folder| Disk::open(folder, remote.cache_size.0));
        Ok(Self {
            http,
            disk: disk.transpose()?.map(Arc::new),
            queue: Slots::new(max_requests(remote)),
            in_flight: Slots::new(max_requests(remote)),
            was_answered: AtomicBool::new(false),
            buckets: Mutex::default(),
            signatures: Mutex::new(LruCache::sparse(REMEMBERED_SIGNATURES)),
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

    /// The object as the hook spells it. A `refused` signature is replaced, though only once
    /// however many requests it failed.
    pub(crate) async fn signed(
        &self,
        object: &Arc<Object>,
        refused: Option<&Signature>,
    ) -> Result<(Arc<Object>, Option<Signature>)> {
        let Some(hook) = object.remote.sign.clone() else { return Ok((object.clone(), None)) };
        let url = object.secret_url();
        let signature = {
            let mut signatures = lock(&self.signatures);
            let known = signatures.get_or_insert_mut(url.clone(), Signature::default);
            if refused.is_some_and(|refused| Arc::ptr_eq(refused, known)) {
                *known = Signature::default();
            }
            known.clone()
        };
        let sign = || async {
            let signed = spawn_blocking(move || hook.0(&url)).await;
            let signed = signed.unwrap_or_else(|_| Err(error!(Read, "it panicked")))?;
            // What is not a URL may be a bare token, which must not be shown.
            let signed = Object::parse(&signed, &object.remote).map(Arc::new);
            signed.map_err(|_| error!(Config, "it must return a URL"))
        };
        let signed = signature.get_or_try_init(sign).await.cloned().map_err(|cause: Error| {
            let message = redact(&cause.to_string());
            Error::new(cause.kind(), format!("{object}: the signing hook failed: {message}"))
        })?;
        Ok((signed, Some(signature)))
    }
}
