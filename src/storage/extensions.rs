//! The extensions that occur in local folders, which spare a look for each possible sidecar.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::runtime::lock;

/// Listing about this many bytes of a folder costs as much as the looks beside one file.
const BYTES_PER_FILE: u64 = 512;
const LEAST_FILES: u64 = 64;

enum Folder {
    /// How many more of its files it takes for a listing to pay.
    Waiting(u64),
    Listed(Option<Arc<HashSet<OsString>>>),
}

#[derive(Default)]
pub(super) struct Extensions(Mutex<HashMap<PathBuf, Folder>>);

impl Extensions {
    pub(super) fn beside(&self, file: &Path) -> Option<Arc<HashSet<OsString>>> {
        let parent = file.parent()?;
        let folder = Path::new(".").join(parent);
        let mut folders = lock(&self.0);
        if !folders.contains_key(parent) {
            let files = folder.metadata().ok()?.len() / BYTES_PER_FILE;
            folders.insert(parent.into(), Folder::Waiting(files.max(LEAST_FILES)));
        }
        let state = folders.get_mut(parent)?;
        match state {
            Folder::Listed(extensions) => return extensions.clone(),
            Folder::Waiting(left @ 1..) => *left -= 1,
            Folder::Waiting(_) => *state = Folder::Listed(list(&folder).ok().map(Arc::new)),
        }
        None
    }
}

fn list(folder: &Path) -> std::io::Result<HashSet<OsString>> {
    let mut extensions = HashSet::new();
    for entry in folder.read_dir()? {
        let name = PathBuf::from(entry?.file_name());
        extensions.extend(name.extension().map(|extension| extension.to_ascii_lowercase()));
    }
    Ok(extensions)
}
