//! Notices that an array has been rewritten or deleted since it was opened.
//!
//! An array is many files, of which any may be absent, so no one version stands for it. Its
//! metadata must be as it was, and no chunk may have been written or removed since.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail, error};
use crate::format::Raster;
use crate::storage::{Address, File, FileVersion, Storage, TRUST, if_found};

/// Each chunk that a server lacks makes us ask it for the metadata. Where it lacks many, these
/// requests are kept to a first few, and then so many in a second.
const FIRST_CHECKS: f64 = 64.0;
const CHECKS_PER_SECOND: f64 = 4.0;

/// An array's metadata file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Document {
    /// Its path from the raster's address.
    pub path: String,
    pub version: FileVersion,
    /// Whether it was just read, rather than taken from a saved index.
    #[serde(skip)]
    pub is_fresh: bool,
}

/// How often a server has been asked for the metadata, and when last.
#[derive(Default)]
struct Checks(f64, Option<Instant>);

fn changed(raster: &Raster) -> Error {
    error!(Read, "{}: has changed since it was indexed; open the dataset again", raster.address)
}

/// Fails if a chunk or a shard was written after the raster was opened.
pub(super) fn expect_older(raster: &Raster, address: &Address, file: &File<'_>) -> Result<()> {
    let is_newer = match address.path() {
        Some(path) => is_newer(raster, path) == Some(true),
        None => file.modified().is_some_and(|modified| modified > opened(raster)),
    };
    if is_newer { Err(changed(raster)) } else { Ok(()) }
}

fn opened(raster: &Raster) -> i64 {
    raster.opened.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

/// `None` if there is no such file or folder. A copy may keep an old date, but its inode cannot.
fn is_newer(raster: &Raster, path: &std::path::Path) -> Option<bool> {
    let found = path.metadata().ok()?;
    let inode = found.ctime().saturating_mul(1_000_000_000).saturating_add(found.ctime_nsec());
    Some(inode > opened(raster))
}

impl Document {
    /// To be called once a chunk has been read from `file`.
    pub(super) fn after_reading(
        &self,
        storage: &Storage,
        raster: &Raster,
        file: &File<'_>,
    ) -> Result<()> {
        if !raster.address.is_remote() {
            return self.expect(storage, raster);
        }
        // The chunk's own date vouches for it, if the server gives one.
        let trust = if file.modified().is_some() { Duration::MAX } else { TRUST };
        self.ask_if(storage, raster, |&Checks(_, last)| match last {
            Some(last) => last.elapsed() > trust,
            None => !self.is_fresh || raster.opened.elapsed().is_ok_and(|age| age > trust),
        })
    }

    /// Fails unless the chunk that would be in `address` was never written.
    pub(super) fn after_missing(
        &self,
        storage: &Storage,
        raster: &Raster,
        address: &Address,
    ) -> Result<()> {
        let Some(path) = address.path() else {
            let age = raster.opened.elapsed().unwrap_or_default().as_secs_f64();
            let allowed = FIRST_CHECKS + CHECKS_PER_SECOND * age;
            return self.ask_if(storage, raster, |&Checks(count, _)| count < allowed);
        };
        if let Some(link) =
            path.ancestors().take_while(|it| !it.exists()).find(|it| it.is_symlink())
        {
            bail!(Read, "{}: is a link to a file that is missing; fetch it", link.display());
        }
        // Removing a file dates its folder.
        let is_removed = path.ancestors().find_map(|path| is_newer(raster, path)) == Some(true);
        self.expect(storage, raster)?;
        if is_removed { Err(changed(raster)) } else { Ok(()) }
    }

    fn ask_if(
        &self,
        storage: &Storage,
        raster: &Raster,
        is_due: impl Fn(&Checks) -> bool,
    ) -> Result<()> {
        let mut checks = storage
            .checkout(&raster.address, Some(&raster.own_key()), 0, || Ok(Checks::default()))?;
        if is_due(&checks) {
            self.expect(storage, raster)?;
            *checks = Checks(checks.0 + 1.0, Some(Instant::now()));
        }
        Ok(())
    }

    fn expect(&self, storage: &Storage, raster: &Raster) -> Result<()> {
        let address = raster.address.join(&self.path);
        let now = match address.path() {
            Some(path) => FileVersion::of_path(path),
            None => storage.open(&address, None).map(|file| file.version().clone()),
        };
        let address = &raster.address;
        let gone =
            || error!(Read, "{address}: has gone since it was indexed; open the dataset again");
        self.version.expect(&if_found(now)?.ok_or_else(gone)?, address)
    }
}
