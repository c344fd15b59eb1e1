//! Reads the headers of many files at once, or takes them from the saved index.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::dataset::config::Config;
use crate::dataset::index::{Listed, SavedIndex};
use crate::error::Result;
use crate::format::{self, Description, Hints, Sources};
use crate::runtime::{MAX_UNLEASED_THREADS, cores, lock, parallel_with};
use crate::storage::{HEAD_BYTES, Storage};

/// The remote headers that are asked for ahead of the threads that parse them.
const AHEAD: usize = 512;
/// Threads that wait on the network need no core.
const REMOTE_THREADS: usize = 8;

fn threads(is_remote: bool) -> usize {
    cores(None).clamp(if is_remote { REMOTE_THREADS } else { 1 }, MAX_UNLEASED_THREADS)
}

pub(super) struct Headers {
    pub storage: Storage,
    saved: Option<SavedIndex>,
    known: BTreeMap<String, Description>,
    changed: bool,
}

impl Headers {
    pub(super) fn load(config: &Config) -> Result<Self> {
        let saved = SavedIndex::of(config);
        let known = saved.as_ref().map_or(Ok(None), |it| it.load("headers"))?.unwrap_or_default();
        Ok(Self { storage: Storage::new(2 * threads(true), 8 << 20), saved, known, changed: false })
    }

    fn key(&self, file: &Listed, hints: &Hints) -> Option<String> {
        let root = self.saved.as_ref().filter(|_| !file.address.is_supplied())?.root();
        let relative = file.address.path().and_then(|path| path.strip_prefix(root).ok());
        let mut key =
            relative.map_or_else(|| file.address.to_string(), |path| path.display().to_string());
        key.extend(hints.axes.as_ref().map(|axes| format!("\naxes={axes}")));
        key.extend(hints.overviews.then_some("\noverviews"));
        key.extend(hints.ignore_control_points.then_some("\nignore_control_points"));
        Some(key)
    }

    /// A remote file that no listing vouches for is checked when it is first read.
    fn remembered(&self, file: &Listed, hints: &Hints) -> Option<&Description> {
        let known = self.known.get(&self.key(file, hints)?)?;
        let is_fresh = match &file.version {
            _ if !file.address.is_remote() => {
                format::version(&self.storage, &file.address).is_ok_and(|now| now == known.version)
            }
            Some(listed) => listed.len == known.version.len && listed.tag == known.version.tag,
            None => true,
        };
        (is_fresh && known.is_sound()).then_some(known)
    }

    /// A description, or the reason why there is none, for each file.
    pub(super) fn describe(
        &mut self,
        files: &[&Listed],
        hints: &Hints,
        sources: &Sources,
    ) -> Result<Vec<Result<Description>>> {
        let request = |index: usize| {
            let file = files.get(index).filter(|file| {
                file.address.is_remote() && !format::is_container_path(&file.address)
            })?;
            let head = 0..HEAD_BYTES;
            self.remembered(file, hints)
                .is_none()
                .then(|| self.storage.prefetch(&file.address, None, &[head]))
        };
        // Headers are asked for in order under one lock, so never once they have been read.
        let ahead = Mutex::new((0, BTreeMap::new()));
        let request_until = |end: usize| {
            let (next, prefetches) = &mut *lock(&ahead);
            prefetches.extend((*next..end).filter_map(|index| Some((index, request(index)?))));
            *next = end.max(*next);
        };
        let is_remote = files.iter().any(|file| file.address.is_remote());
        let threads = threads(is_remote);
        let read = |(): &mut (), index: usize| {
            request_until(index + AHEAD + 1);
            if let Some(known) = self.remembered(files[index], hints) {
                return Ok((Ok(known.clone()), false));
            }
            let description =
                format::describe_among(sources, &self.storage, &files[index].address, hints);
            let _spent = lock(&ahead).1.remove(&index);
            Ok((description, true))
        };
        let results = parallel_with("indexing", files.len(), threads, || (), read)?;
        drop(ahead);
        for (file, (description, is_new)) in files.iter().zip(&results) {
            if let (Ok(description), true, Some(key)) = (description, is_new, self.key(file, hints))
            {
                self.known.insert(key, description.clone());
                self.changed = true;
            }
        }
        Ok(results.into_iter().map(|(description, _)| description).collect())
    }

    pub(super) fn save(self) -> Result<()> {
        self.saved
            .filter(|_| self.changed)
            .map_or(Ok(()), |saved| saved.store("headers", &self.known))
    }
}
