//! A folder on a disk or in a bucket, to which many processes add whole files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::{fmt, io};

use super::object::{Object, Scheme};
use super::remote::{Lister, Uploads};
use super::{Address, Remote};
use crate::error::{Error, Result, bail};
use crate::output::{Staging, anchored};
use crate::runtime::{check_cancel, lock};

/// Its files go by keys, which are paths below it with `/` between their parts.
pub(crate) struct Folder {
    root: Address,
    /// It also keeps the connections open.
    uploads: Mutex<Uploads>,
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

impl Folder {
    pub(crate) fn new(text: &str, remote: &Remote) -> Result<Self> {
        let base = anchored(Path::new(""));
        let root = Address::parse(text.trim_end_matches('/'), &base, &Arc::new(remote.clone()))?;
        if matches!(&root, Address::Remote(object) if object.scheme != Scheme::S3) {
            bail!(Config, "{root}: cannot be written; give a path or an s3:// URL");
        }
        Ok(Self { root, uploads: Mutex::default() })
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.root.path()
    }

    fn object(&self, key: &str) -> Option<Arc<Object>> {
        match if key.is_empty() { self.root.clone() } else { self.root.join(key) } {
            Address::Remote(object) => Some(object),
            _ => None,
        }
    }

    fn objects<'a>(&self, keys: impl IntoIterator<Item = &'a str>) -> Vec<Arc<Object>> {
        keys.into_iter().filter_map(|key| self.object(key)).collect()
    }

    /// A place for files that [`take`](Self::take) is to get.
    pub(crate) fn staging(&self) -> Result<Staging> {
        let beside = self.path().and_then(Path::parent).map(Path::to_owned);
        Staging::new_in(&beside.unwrap_or_else(std::env::temp_dir))
            .map_err(|cause| Error::writing(self, cause))
    }

    /// What the folder at `key` holds, if it exists.
    pub(crate) fn names(&self, key: &str) -> Result<Vec<String>> {
        let Some(root) = self.path() else {
            let entries = Lister::default().read(self.objects([key]), "")?;
            return Ok(entries.iter().flatten().map(|entry| entry.address.name()).collect());
        };
        let name =
            |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
        let names = fs::read_dir(root.join(key)).and_then(|entries| entries.map(name).collect());
        Ok(self.if_found(names)?.unwrap_or_default())
    }

    /// The length of each of these files that exists.
    pub(crate) fn lengths<'a>(
        &self,
        keys: impl Iterator<Item = &'a str>,
    ) -> Result<BTreeMap<String, u64>> {
        let mut lengths = BTreeMap::new();
        if let Some(root) = self.path() {
            for key in keys {
                let found = self.if_found(root.join(key).metadata())?;
                lengths.extend(found.map(|found| (key.to_owned(), found.len())));
            }
            return Ok(lengths);
        }
        let folders = BTreeSet::from_iter(keys.filter_map(|key| Some(key.rsplit_once('/')?.0)));
        let entries = Lister::default().read(self.objects(folders.iter().copied()), "")?;
        for (folder, entries) in folders.into_iter().zip(entries) {
            lengths.extend(entries.into_iter().filter_map(|entry| {
                Some((format!("{folder}/{}", entry.address.name()), entry.version?.len))
            }));
        }
        Ok(lengths)
    }

    /// Each of some small files, or `None` if it does not exist.
    pub(crate) fn read(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        match self.path() {
            Some(root) => keys.iter().map(|key| self.if_found(fs::read(root.join(key)))).collect(),
            None => lock(&self.uploads).get(self.objects(keys.iter().map(String::as_str))),
        }
    }

    fn if_found<T>(&self, result: io::Result<T>) -> Result<Option<T>> {
        match result {
            Err(cause) if cause.kind() == NotFound => Ok(None),
            result => result.map(Some).map_err(|cause| Error::reading(self, &cause)),
        }
    }

    /// Makes a local file the one at `key`, all at once. Without `replace`, one that is there stays.
    pub(crate) fn take(&self, file: &Path, key: &str, replace: bool) -> Result<()> {
        check_cancel()?;
        let failed = |cause| Error::writing(self, cause);
        if let Some(object) = self.object(key) {
            return lock(&self.uploads).put(object, fs::read(file).map_err(failed)?, replace);
        }
        let target = Path::new(&self.path().unwrap_or(Path::new(""))).join(key);
        let put = || {
            // A marker must not reach the disk before the files that it speaks of.
            File::open(file)?.sync_all()?;
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            match replace {
                true => fs::rename(file, &target),
                false => Ok(tempfile::TempPath::try_from_path(file)?.persist_noclobber(&target)?),
            }
        };
        match put() {
            Err(cause) if !replace && cause.kind() == AlreadyExists => Ok(()),
            result => result.map_err(failed),
        }
    }

    /// The keys and the lengths of all files in a local folder.
    pub(crate) fn files_in(root: &Path) -> Result<BTreeMap<String, u64>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![String::new()]);
        let mut read = || {
            while let Some(folder) = folders.pop() {
                for entry in fs::read_dir(root.join(&folder))? {
                    let entry = entry?;
                    let key = format!("{folder}{}", entry.file_name().to_string_lossy());
                    match entry.metadata()? {
                        found if found.is_dir() => folders.push(key + "/"),
                        found => drop(files.insert(key, found.len())),
                    }
                }
            }
            Ok(())
        };
        read().map_err(|cause: io::Error| Error::reading(root.display(), &cause))?;
        Ok(files)
    }
}
