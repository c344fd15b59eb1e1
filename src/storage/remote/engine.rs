//! The process's one network thread.

use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use lru::LruCache;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::client::Client;
use crate::error::{Result, error};
use crate::runtime::{PerProcess, go_on, lock};
use crate::storage::object::Object;
use crate::storage::{FileVersion, Remote, TRUST};

/// Threads for name look-ups, the disk cache and the signing hook. They end when idle.
const BLOCKING_THREADS: usize = 8;
const REMEMBERED_VERSIONS: NonZero<usize> = NonZero::new(4096).unwrap();

/// Dropping the last reference ends the thread and closes its connections. Tasks therefore hold
/// only the [`Network`].
pub(super) struct Engine {
    pub(super) network: Arc<Network>,
    tasks: Handle,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

pub(super) struct Network {
    clients: Mutex<Vec<(Weak<Remote>, Arc<Client>)>>,
    versions: Mutex<LruCache<String, (FileVersion, Instant)>>,
}

/// Stops its task when dropped.
pub(super) struct Task(AbortHandle);

impl Engine {
    pub(super) fn shared() -> Result<Arc<Self>> {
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

    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(self.tasks.spawn(work).abort_handle())
    }

    /// Waits for `work`, and reports `done` as the progress of `task` meanwhile.
    pub(super) fn run<T: Send + 'static>(
        &self,
        task: &str,
        done: &AtomicU64,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = mpsc::channel();
        let _task = self.spawn(async move { drop(answer.send(work.await)) });
        loop {
            go_on(task, done.load(Relaxed))?;
            match answered.recv_timeout(Duration::from_millis(50)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(error!(Read, "{task} stopped unexpectedly"));
                }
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
    pub(super) fn client(&self, remote: &Arc<Remote>) -> Result<Arc<Client>> {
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

    pub(super) fn saw(&self, object: &Object, version: &FileVersion) {
        lock(&self.versions).put(object.url().into(), (version.clone(), Instant::now()));
    }

    /// Whether the server's latest answer, not long ago, was of this version.
    pub(super) fn confirms(&self, object: &Object, version: &FileVersion) -> bool {
        let mut versions = lock(&self.versions);
        versions.get(object.url()).is_some_and(|(seen, at)| seen == version && at.elapsed() < TRUST)
    }
}

/// Runs `work` beside the network thread, which must never block.
pub(super) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    tokio::task::spawn_blocking(work).await.ok()
}
