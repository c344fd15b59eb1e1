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
use super::url_text::decode;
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

/// What a listing must know of the stores and files that hold arrays.
pub(crate) trait Containers {
    /// Whether it is a store, or a path inside a store or a file. That need not exist.
    fn is_leaf(&self, address: &Address) -> bool;

    /// What matches the parts of a glob inside `files`.
    fn matching(&self, files: &[Address], parts: &[String]) -> Result<Vec<Address>>;
}

/// One part of a glob that has wildcards.
pub(crate) struct NamePattern(Pattern);

impl NamePattern {
    pub(crate) fn new(part: &str) -> Option<Self> {
        Pattern::new(part).ok().filter(|_| part.contains(WILDCARDS)).map(Self)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.matches(name) && (self.0.as_str().starts_with('.') || !name.starts_with('.'))
    }
}

/// What `text` names, sorted. A leaf that is named in full is returned as it is.
pub(crate) fn find(
    text: &str,
    base: &Path,
    remote: &Arc<Remote>,
    containers: Option<&dyn Containers>,
) -> Result<Vec<Found>> {
    let mut walk = Walk::new(containers);
    let is_leaf = |address: &Address| containers.is_some_and(|it| it.is_leaf(address));
    let address = Address::parse(text, base, remote)?;
    let target = match &address {
        Address::Local(path) => local_target(path, base, text.starts_with('/'))?,
        Address::Remote(object) => remote_target(object, text.ends_with('/'), &is_leaf)?,
        Address::Supplied(_) => Target::File,
    };
    let entries = match &target {
        Target::Glob(start, parts) => walk.glob(start, parts)?,
        Target::Missing if !is_leaf(&address) => {
            bail!(NotFound, "{address}: no such file or folder; check the path")
        }
        Target::Folder if !is_leaf(&address) => vec![ListEntry::folder(address.clone())],
        _ => return Ok(vec![Found::named(address)]),
    };
    let found = walk.files(entries)?;
    match target {
        _ if !found.is_empty() => Ok(found),
        Target::Glob(..) => bail!(NotFound, "{address}: matches no file; check the pattern"),
        _ if address.is_remote() && !text.ends_with('/') && walk.is_object(&address)? => {
            Ok(vec![Found::named(address)])
        }
        _ => bail!(NotFound, "{address}: holds no files; check the path"),
    }
}

/// The files at any depth in a remote folder, sorted. `None` if its server cannot list them.
#[cfg_attr(not(feature = "zarr"), allow(dead_code))]
pub(crate) fn files_below(folder: &Address) -> Result<Option<Vec<Found>>> {
    if matches!(folder, Address::Remote(object) if object.scheme == Scheme::Web) {
        return Ok(None);
    }
    Walk::new(None).files(vec![ListEntry::folder(folder.clone())]).map(Some)
}

enum Target {
    File,
    Folder,
    Missing,
    /// The folder or file to start from, and the parts of the pattern.
    Glob(ListEntry, Vec<String>),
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
    let start = local_entry(start)?.filter(|_| parts.iter().any(|part| part.contains(WILDCARDS)));
    Ok(start.map_or(Target::Missing, |start| Target::Glob(start, parts)))
}

fn remote_target(
    object: &Object,
    ends_with_slash: bool,
    is_leaf: &dyn Fn(&Address) -> bool,
) -> Result<Target> {
    let path = object.path();
    let wildcard = if object.scheme == Scheme::Web { path.find('*') } else { path.find(WILDCARDS) };
    if let Some(wildcard) = wildcard {
        // A file of arrays is searched like a folder, on any server.
        let mut slashes = path[..wildcard].match_indices('/').map(|(slash, _)| slash);
        let start = |slash: usize| Address::from(object.with_path(&path[..slash]));
        if let Some(slash) = slashes.find(|&slash| is_leaf(&start(slash).join("-")))
            && !is_leaf(&start(slash))
        {
            let inner = &path[slash + 1..];
            let inner = if object.scheme == Scheme::Web { decode(inner) } else { inner.into() };
            let file = ListEntry { address: start(slash), version: None, is_folder: false };
            return Ok(Target::Glob(file, inner.split('/').map(String::from).collect()));
        }
    }
    if object.scheme == Scheme::Web {
        if wildcard.is_some() {
            bail!(
                Config,
                "{object}: a web server cannot be listed; give each file's URL, the bucket's \
                 s3://, gs:// or az:// URL, or a STAC catalogue"
            );
        }
        return Ok(Target::File);
    }
    if let Some(wildcard) = wildcard {
        let (start, pattern) = path.split_at(path[..wildcard].rfind('/').map_or(0, |at| at + 1));
        let parts = pattern.split('/').map(String::from).collect();
        return Ok(Target::Glob(ListEntry::folder(object.with_path(start).into()), parts));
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
    containers: Option<&'a dyn Containers>,
    lister: Lister,
    seen: u64,
    reported: Instant,
}

impl<'a> Walk<'a> {
    fn new(containers: Option<&'a dyn Containers>) -> Self {
        Self { containers, lister: Lister::default(), seen: 0, reported: Instant::now() }
    }

    fn glob(&mut self, start: &ListEntry, parts: &[String]) -> Result<Vec<ListEntry>> {
        let mut current = vec![start.clone()];
        let mut inside = Vec::new();
        for (depth, part) in parts.iter().enumerate() {
            let files = current.extract_if(.., |entry| !entry.is_folder).map(|file| file.address);
            let mut files: Vec<Address> = files.collect();
            if let Some(containers) = self.containers {
                // What follows a file is a path inside it, unless the file is a part of a store.
                let is_leaf = |address: Address| containers.is_leaf(&address);
                files.retain(|file| is_leaf(file.join("-")) && !file.parent().is_some_and(is_leaf));
                let array = |address| ListEntry { address, version: None, is_folder: false };
                inside.extend(containers.matching(&files, &parts[depth..])?.into_iter().map(array));
            }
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
        self.containers.is_some_and(|containers| containers.is_leaf(&entry.address))
    }

    /// In each folder, the entry called `part`, or else those that it matches as a pattern.
    fn matching(&mut self, folders: &[ListEntry], part: &str) -> Result<Vec<ListEntry>> {
        let pattern = NamePattern::new(part);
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
            let fits = |name: &str| pattern.map_or(name == part, |it| it.matches(name));
            let named = entries.into_iter().zip(&names);
            matches.extend(named.filter(|(_, name)| fits(name)).map(|(entry, _)| entry));
        }
        Ok(matches)
    }

    /// The files and leaves at or below `entries`, sorted.
    fn files(&mut self, entries: Vec<ListEntry>) -> Result<Vec<Found>> {
        let found = |ListEntry { address, version, .. }| Found { address, version, named: false };
        let mut files: Vec<Found> = self.descend(entries)?.1.into_iter().map(found).collect();
        files.sort_unstable_by(|a, b| a.address.cmp(&b.address));
        files.dedup_by(|a, b| a.address == b.address);
        Ok(files)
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
