//! From a path, folder, glob or URL to the files that it means.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use glob::Pattern;

use super::address::ListEntry;
use super::object::{Object, Scheme};
use super::remote::Lister;
use super::{Address, FileVersion, Remote};
use crate::error::{Error, Result, bail};
use crate::runtime::go_on;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A file, or an array in a container.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub address: Address,
    /// Known if it comes from a remote listing.
    pub version: Option<FileVersion>,
    /// Whether it was given by name, rather than found in a folder or by a glob.
    pub named: bool,
}

impl Found {
    pub(crate) fn named(address: Address) -> Self {
        Self { address, version: None, named: true }
    }
}

/// What `text` names, sorted. A leaf is returned as it is, and need not exist.
pub(crate) fn list(
    text: &str,
    base: &Path,
    remote: &Arc<Remote>,
    is_leaf: &dyn Fn(&Address) -> bool,
) -> Result<Vec<Found>> {
    let address = Address::parse(text, base, remote)?;
    let target = match &address {
        Address::Local(path) => local_target(path, base, text.starts_with('/'))?,
        Address::Remote(object) => remote_target(object, text.ends_with('/'))?,
        Address::Supplied(_) => Target::File,
    };
    let mut walk = Walk::new(is_leaf);
    let entries = match &target {
        Target::Glob(start, parts) => walk.glob(start, parts)?,
        Target::Missing if !is_leaf(&address) => {
            bail!(NotFound, "{address}: no such file or folder; check the path")
        }
        Target::Folder if !is_leaf(&address) => vec![ListEntry::folder(address.clone())],
        _ => return Ok(vec![Found::named(address)]),
    };
    let (_, files) = walk.descend(entries)?;
    let mut found: Vec<Found> = files
        .into_iter()
        .map(|ListEntry { address, version, .. }| Found { address, version, named: false })
        .collect();
    found.sort_unstable_by(|a, b| a.address.cmp(&b.address));
    found.dedup_by(|a, b| a.address == b.address);
    match target {
        _ if !found.is_empty() => Ok(found),
        Target::Glob(..) => bail!(NotFound, "{address}: matches no file; check the pattern"),
        _ if address.is_remote() && !text.ends_with('/') && walk.is_object(&address)? => {
            Ok(vec![Found::named(address)])
        }
        _ => bail!(NotFound, "{address}: holds no files; check the path"),
    }
}

enum Target {
    File,
    Folder,
    Missing,
    /// The folder to start from, and the parts of the pattern.
    Glob(Address, Vec<String>),
}

fn local_target(path: &Path, base: &Path, is_absolute: bool) -> Result<Target> {
    if let Some(entry) = local_entry(path)? {
        return Ok(if entry.is_folder { Target::Folder } else { Target::File });
    }
    let mut start = path;
    let mut parts = Vec::new();
    // The longest start that exists is taken as it is, whatever is in its name.
    while (is_absolute || start != base)
        && !on_disk(start).exists()
        && let Some((parent, last)) = start.parent().zip(start.components().next_back())
    {
        parts.insert(0, last.as_os_str().to_string_lossy().into_owned());
        start = parent;
    }
    Ok(match parts.iter().any(|part| part.contains(WILDCARDS)) && on_disk(start).is_dir() {
        true => Target::Glob(Address::local(start), parts),
        false => Target::Missing,
    })
}

fn remote_target(object: &Object, ends_with_slash: bool) -> Result<Target> {
    let path = object.path();
    if object.scheme == Scheme::Web {
        if path.contains('*') {
            bail!(
                Config,
                "{object}: a web server cannot be listed; give each file's URL, the bucket's \
                 s3://, gs:// or az:// URL, or a STAC catalogue"
            );
        }
        return Ok(Target::File);
    }
    if let Some(wildcard) = path.find(WILDCARDS) {
        let (start, pattern) = path.split_at(path[..wildcard].rfind('/').map_or(0, |at| at + 1));
        let parts = pattern.split('/').map(String::from).collect();
        return Ok(Target::Glob(object.with_path(start).into(), parts));
    }
    let name = object.name();
    let has_extension = name.rsplit_once('.').is_some_and(|(_, extension)| {
        extension.starts_with(char::is_alphabetic) && extension.chars().all(char::is_alphanumeric)
    });
    Ok(if has_extension && !ends_with_slash { Target::File } else { Target::Folder })
}

/// The empty path is the current folder.
fn on_disk(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// A broken link counts as a file, so that reading it reports it.
fn local_entry(path: &Path) -> Result<Option<ListEntry>> {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match on_disk(path).metadata().or_else(|_| path.symlink_metadata()) {
        Ok(metadata) => Ok(Some(ListEntry {
            is_folder: metadata.is_dir(),
            ..ListEntry::folder(Address::local(path))
        })),
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | InvalidFilename) => {
            Ok(None)
        }
        Err(cause) => Err(Error::reading(path.display(), &cause)),
    }
}

impl ListEntry {
    pub(super) fn folder(address: Address) -> Self {
        Self { address, version: None, is_folder: true }
    }
}

struct Walk<'a> {
    is_leaf: &'a dyn Fn(&Address) -> bool,
    lister: Lister,
    seen: u64,
    reported: Instant,
}

impl<'a> Walk<'a> {
    fn new(is_leaf: &'a dyn Fn(&Address) -> bool) -> Self {
        Self { is_leaf, lister: Lister::default(), seen: 0, reported: Instant::now() }
    }

    fn glob(&mut self, start: &Address, parts: &[String]) -> Result<Vec<ListEntry>> {
        let mut current = vec![ListEntry::folder(start.clone())];
        let mut inside = Vec::new();
        for (depth, part) in parts.iter().enumerate() {
            if !parts[depth..].iter().any(|part| part.contains(WILDCARDS)) {
                // What follows a container is a path inside it.
                let rest = parts[depth..].join("/");
                let is_container = |entry: &mut ListEntry| !entry.is_folder || self.is_leaf(entry);
                let arrays = current.extract_if(.., is_container).map(|container| ListEntry {
                    address: container.address.join(&rest),
                    version: None,
                    is_folder: false,
                });
                inside.extend(arrays.filter(|array| self.is_leaf(array)));
            }
            current.retain(|entry| entry.is_folder);
            current = match part.as_str() {
                "**" if depth + 1 == parts.len() => current,
                "**" => self.descend(current)?.0,
                _ => self.matching(&current, part)?,
            };
        }
        current.append(&mut inside);
        Ok(current)
    }

    fn is_leaf(&self, entry: &ListEntry) -> bool {
        (self.is_leaf)(&entry.address)
    }

    /// In each folder, the entry called `part`, or else those that it matches as a pattern.
    fn matching(&mut self, folders: &[ListEntry], part: &str) -> Result<Vec<ListEntry>> {
        let pattern = Pattern::new(part).ok().filter(|_| part.contains(WILDCARDS));
        let mut matches = Vec::new();
        let mut to_read = Vec::new();
        for folder in folders {
            let local = folder.address.path().map(|path| local_entry(&path.join(part)));
            match local.transpose()? {
                Some(Some(entry)) => matches.push(entry),
                Some(None) if pattern.is_none() => {}
                _ => to_read.push(folder.clone()),
            }
        }
        let lead = part.split(WILDCARDS).next().unwrap_or_default();
        for entries in self.read(&to_read, lead)? {
            let names: Vec<String> = entries.iter().map(|entry| entry.address.name()).collect();
            let pattern = pattern.as_ref().filter(|_| !names.iter().any(|name| name == part));
            let fits = |name: &str| match pattern {
                Some(pattern) => {
                    pattern.matches(name) && (part.starts_with('.') || !name.starts_with('.'))
                }
                None => name == part,
            };
            let named = entries.into_iter().zip(&names);
            matches.extend(named.filter(|(_, name)| fits(name)).map(|(entry, _)| entry));
        }
        Ok(matches)
    }

    /// The folders at or below `level`, and the files and leaves in them.
    fn descend(&mut self, mut level: Vec<ListEntry>) -> Result<(Vec<ListEntry>, Vec<ListEntry>)> {
        let mut folders = Vec::new();
        let mut files = Vec::new();
        let mut visited = HashSet::new();
        while !level.is_empty() {
            files.extend(level.extract_if(.., |entry| !entry.is_folder || self.is_leaf(entry)));
            // Of two links to one folder, the same one must always win.
            level.sort_unstable_by(|a, b| a.address.cmp(&b.address));
            level.retain(|folder| {
                let metadata = folder.address.path().and_then(|path| on_disk(path).metadata().ok());
                metadata.is_none_or(|metadata| visited.insert((metadata.dev(), metadata.ino())))
            });
            let below = self.read(&level, "")?.into_iter().flatten();
            folders.append(&mut level);
            level.extend(below.filter(|entry| !entry.address.name().starts_with('.')));
        }
        Ok((folders, files))
    }

    /// The entries of each folder: at least those whose names start with `lead`.
    fn read(&mut self, folders: &[ListEntry], lead: &str) -> Result<Vec<Vec<ListEntry>>> {
        let mut local = Vec::new();
        let mut remote = Vec::new();
        for folder in folders {
            match &folder.address {
                Address::Local(path) => local.push(self.read_local(path)?),
                Address::Remote(object) => remote.push(object.clone()),
                Address::Supplied(_) => {}
            }
        }
        if remote.is_empty() { Ok(local) } else { self.lister.read(remote, lead) }
    }

    fn read_local(&mut self, folder: &Path) -> Result<Vec<ListEntry>> {
        let failed = |cause| Error::reading(on_disk(folder).display(), &cause);
        let mut entries = Vec::new();
        for item in fs::read_dir(on_disk(folder)).map_err(failed)? {
            let item = item.map_err(failed)?;
            let path = folder.join(item.file_name());
            let kind = item.file_type().map_err(failed)?;
            let is_folder = kind.is_dir() || (kind.is_symlink() && path.is_dir());
            entries.push(ListEntry { address: Address::local(path), version: None, is_folder });
            self.seen += 1;
            if self.reported.elapsed() > Duration::from_millis(50) {
                self.reported = Instant::now();
                go_on("listing", self.seen)?;
            }
        }
        Ok(entries)
    }

    /// Whether a key without an extension is a file after all.
    fn is_object(&mut self, address: &Address) -> Result<bool> {
        let parent = Vec::from_iter(address.parent().map(ListEntry::folder));
        Ok(self.matching(&parent, &address.name())?.iter().any(|entry| !entry.is_folder))
    }
}
