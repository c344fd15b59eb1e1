//! The hidden folders in which outputs are made, and the removal of those that dead runs left.
//!
//! A run holds a lock on a file in each of its folders. The system frees that however it ends.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const PREFIX: &str = ".quadrat-";
const SUFFIX: &str = ".partial";
const LOCK: &str = "lock";
/// It stays on a disk without locks.
const NEW_LOCK: &str = "lock.new";
/// Some shared disks keep locks for each machine, so another's folder must also be this old.
const OTHER_HOST_AGE: Duration = Duration::from_secs(7 * 86_400);

thread_local! {
    /// The latest lock. New folders link to it, so that many outputs take one open file.
    static LATEST: RefCell<(PathBuf, Weak<File>)> = RefCell::default();
    /// The folder that was last searched for dead runs, and when to search it again.
    static SEARCHED: RefCell<Option<(PathBuf, Instant)>> = RefCell::default();
}

/// A hidden folder for unfinished work. It is removed when this is dropped, or after a kill by the
/// next job that writes beside it.
pub struct Staging {
    /// Closed first, as NFS keeps a file that is open. A disk without locks gives none.
    _lock: Option<Arc<File>>,
    folder: tempfile::TempDir,
}

impl Staging {
    /// Makes one in a folder.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        remove_dead(parent);
        let folder = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempdir_in(parent)?;
        Ok(Self { _lock: lock(&folder.path().join(LOCK)).ok(), folder })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Whether it is the folder that was made, and not one that later writes put in its place.
    pub(super) fn is_intact(&self) -> bool {
        [LOCK, NEW_LOCK].iter().any(|name| self.path().join(name).exists())
    }
}

fn lock(path: &Path) -> io::Result<Arc<File>> {
    let (latest, held) = LATEST.take();
    let file = match held.upgrade().filter(|_| fs::hard_link(latest, path).is_ok()) {
        Some(file) => file,
        None => {
            // It gets its name once it is locked, or another run could take it for a dead one's.
            let unnamed = path.with_file_name(NEW_LOCK);
            fs::write(&unnamed, host())?;
            let file = File::options().write(true).open(&unnamed)?;
            file.try_lock()?;
            fs::rename(unnamed, path)?;
            Arc::new(file)
        }
    };
    LATEST.set((path.into(), Arc::downgrade(&file)));
    Ok(file)
}

/// The machine's name, on Linux.
fn host() -> Vec<u8> {
    fs::read("/proc/sys/kernel/hostname").unwrap_or_default()
}

fn remove_dead(parent: &Path) {
    let start = Instant::now();
    if SEARCHED.with_borrow(|it| it.as_ref().is_some_and(|it| it.0 == parent && start < it.1)) {
        return;
    }
    let is_staging = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let found =
        Vec::from_iter(entries.filter(|it| it.file_name().to_str().is_some_and(is_staging)));
    let dead = Vec::from_iter(found.iter().filter(|it| is_dead(&it.path()).unwrap_or(false)));
    // However many outputs go into one folder, searching it takes at most a tenth of the time.
    SEARCHED.set(Some((parent.into(), start + 10 * start.elapsed())));
    dead.iter().for_each(|entry| _ = fs::remove_dir_all(entry.path()));
}

fn is_dead(folder: &Path) -> io::Result<bool> {
    let path = folder.join(LOCK);
    let found = path.symlink_metadata()?;
    let is_old = found.modified()?.elapsed().is_ok_and(|age| age > OTHER_HOST_AGE);
    Ok(found.is_file()
        && (is_old || fs::read(&path)? == host())
        && File::open(path)?.try_lock_shared().is_ok())
}
