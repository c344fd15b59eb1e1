//! Lets a glob look inside the files that hold arrays.

use super::container::{self, named};
use super::registry::open_container;
use crate::error::Result;
use crate::runtime::parallel_map;
use crate::storage::{Address, Containers, NamePattern, Storage};

/// The files of arrays that are reached through one storage.
pub(crate) struct ArrayFiles<'a> {
    pub storage: &'a Storage,
    /// It holds at least for whatever `is_container_path` does.
    pub is_leaf: &'a (dyn Fn(&Address) -> bool + Sync),
}

impl Containers for ArrayFiles<'_> {
    fn is_leaf(&self, address: &Address) -> bool {
        (self.is_leaf)(address)
    }

    fn matching(&self, files: &[Address], parts: &[String]) -> Result<Vec<Address>> {
        let is_plain = parts.iter().all(|part| NamePattern::new(part).is_none());
        let search = |index: usize| {
            let file = &files[index];
            let open = open_container(self.storage, &file.join(&parts.join("/")));
            let paths = match open.map(|open| container::matching(&*open?, parts)) {
                Some(Ok(paths)) => paths,
                Some(Err(error)) if !is_plain => return Err(named(error, file)),
                None if !is_plain => Vec::new(),
                // What cannot be searched is kept, so that reading it says why.
                _ => vec![parts.join("/")],
            };
            Ok(Vec::from_iter(paths.iter().filter(|it| !it.is_empty()).map(|it| file.join(it))))
        };
        match files {
            [] => Ok(Vec::new()),
            _ => Ok(parallel_map("listing", files.len(), search)?.concat()),
        }
    }
}
