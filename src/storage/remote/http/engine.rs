//! The process's one network thread.

use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use lru::LruCache;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::client::Client;
use crate::error::{Result, bail, error};
use crate::runtime::{PerProcess, go_on, lock};
use crate::storage::object::Object;
use crate::storage::{FileVersion, Remote, TRUST};

/// Threads for name look-ups, the disk cache and the signing hook. They end when idle.
const BLOCKING_THREADS: usize = 8;
const REMEMBERED_VERSIONS: NonZero<usize> = NonZero::new(4096).unwrap();

/// Dropping the last reference ends the thread and closes its connections. Tasks therefore hold
/// only the [`Network`].
pub(crate) struct Engine {
    pub(crate) network: Arc<Network>,
    tasks: Handle,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

pub(crate) struct Network {
    clients: Mutex<Vec<(Weak<Remote>, Arc<Client>)>>,
    versions: Mutex<LruCache<String, (FileVersion, Instant)>>,
}

/// Stops its task when dropped.
pub(crate) struct Task(AbortHandle);

impl Engine {
    pub(crate) fn shared() -> Result<Arc<Self>> {
        static SHARED: PerProcess<Mutex<Weak<Engine>>> = PerProcess::new();
        let mut shared = lock(SHARED.get(Mutex::default));
        if let Some(engine) = shared.upgrade() {
            return Ok(engine);
        }
        let engine = Self::start().map(Arc::new).map_err(|cause| {
            error!(Read, "cannot start the network thread ({cause}); raise the process's limits")
        })?;
        *shared = Arc::downgrade(&engine);
        Ok(engine)
    }

    fn start() -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .thread_name("quadrat-io")
            .build()?;
        let tasks = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("quadrat-net".into()).spawn(move || {
            let _ = runtime.block_on(stopped);
            // A look-up or a hook that is stuck must not hold up whoever drops the engine.
            runtime.shutdown_timeout(Duration::from_millis(100));
        })?;
        let versions = Mutex::new(LruCache::sparse(REMEMBERED_VERSIONS));
        let network = Arc::new(Network { clients: Mutex::default(), versions });
        Ok(Self { network, tasks, thread: Some((stop, thread)) })
    }

    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(self.tasks.spawn(work).abort_handle())
    }
}

/// Runs batches of requests for a thread that waits, and keeps the connections between batches.
#[derive(Default)]
pub(crate) struct Session {
    engine: Option<Arc<Engine>>,
    /// The progress to report, which the requests add to.
    pub done: Arc<AtomicU64>,
}

impl Session {
    /// The result of `request` for each item, in order, with up to `at_once` under way.
    pub(crate) fn run<I, T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &mut self,
        task: &str,
        at_once: usize,
        items: Vec<I>,
        request: impl Fn(Arc<Network>, I, Arc<AtomicU64>) -> F,
    ) -> Result<Vec<T>> {
        let engine = self.engine.take().map_or_else(Engine::shared, Ok)?;
        let engine = self.engine.insert(engine);
        let start = |item| request(engine.network.clone(), item, self.done.clone());
        let requests = Vec::from_iter(items.into_iter().map(start));
        let all = stream::iter(requests).buffered(at_once).try_collect();
        let (answer, answered) = mpsc::channel();
        let _task = engine.spawn(async move { drop(answer.send(all.await)) });
        loop {
            go_on(task, self.done.load(Relaxed))?;
            match answered.recv_timeout(Duration::from_millis(50)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!(Read, "{task} stopped unexpectedly"),
            }
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Network {
    /// The client for one set of options. It lasts while an address carries them.
    pub(crate) fn client(&self, remote: &Arc<Remote>) -> Result<Arc<Client>> {
        let mut clients = lock(&self.clients);
        clients.retain(|(options, _)| options.strong_count() > 0);
        let known = clients.iter().find(|(options, _)| options.as_ptr() == Arc::as_ptr(remote));
        if let Some((_, client)) = known {
            return Ok(client.clone());
        }
        let client = Arc::new(Client::new(remote)?);
        clients.push((Arc::downgrade(remote), client.clone()));
        Ok(client)
    }

    pub(crate) fn record_version(&self, object: &Object, version: &FileVersion) {
        lock(&self.versions).put(object.url().into(), (version.clone(), Instant::now()));
    }

    /// Whether the server's latest answer, not long ago, was of this version.
    pub(crate) fn confirms(&self, object: &Object, version: &FileVersion) -> bool {
        let mut versions = lock(&self.versions);
        versions.get(object.url()).is_some_and(|(seen, at)| seen == version && at.elapsed() < TRUST)
    }
}
