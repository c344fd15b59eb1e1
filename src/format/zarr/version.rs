//! Tells whether a store's metadata, or an array's chunks, have changed, without reading them.

use std::fs::Metadata;
use std::path::Path;

use super::multiscale::{MAX_LEVELS, Multiscale};
use super::node::{MAX_ANCESTORS, Node};
use crate::error::{Error, ErrorKind, Result};
use crate::format::description::ArrayPath;
use crate::runtime::{Digest, check_cancel};
use crate::storage::{Address, FileVersion, Storage, files_below};

/// The most folders that lie between an array and a chunk: `c`, and one for each axis but the last.
const MAX_DEPTH: usize = 5;

/// A version for the metadata of a local node, of the groups around it, and of the arrays that its
/// description may draw on.
pub(crate) fn version(path: &ArrayPath<'_>) -> Result<FileVersion> {
    let address = path.address;
    let storage = Storage::new(1, 0);
    let node = Node::expect(&storage, address)?;
    let others = related(&storage, &node)?;
    let around = address.path().into_iter().flat_map(Path::ancestors).take(1 + MAX_ANCESTORS);
    let mut digest = Digest::new();
    for folder in around.chain(others.iter().filter_map(|node| node.address.path())) {
        // The last two are the first chunk of a table of latitudes.
        for name in ["zarr.json", ".zarray", ".zattrs", "0.0", "c/0/0"] {
            let is_own = !name.contains('0') || Some(folder) != address.path();
            let file = folder.join(name).metadata().ok().filter(|it| is_own && it.is_file());
            add_file(&mut digest, file.as_ref());
        }
    }
    let holds_coordinates =
        |node: &&Node| node.is_array() && (node.rank() < 2 || node.document["shape"][1] == 2);
    for folder in others.iter().filter(holds_coordinates).filter_map(|node| node.address.path()) {
        add_folder(&mut digest, folder, MAX_DEPTH)?;
    }
    Ok(FileVersion { tag: Some(digest.finish().into()), ..node.version })
}

/// A version for all files of an array. `None` if they cannot be listed.
pub(super) fn of_contents(array: &Address) -> Result<Option<String>> {
    let mut digest = Digest::new();
    if let Some(folder) = array.path() {
        add_folder(&mut digest, folder, MAX_DEPTH)?;
        return Ok(Some(digest.finish()));
    }
    let files = match files_below(array) {
        Ok(Some(files)) => files,
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
        // A signature may allow reading alone.
        _ => return Ok(None),
    };
    for file in files {
        let Some(tag) = file.version.and_then(|version| version.tag) else { return Ok(None) };
        digest.add(file.address).add(tag);
    }
    Ok(Some(digest.finish()))
}

fn add_file(digest: &mut Digest, file: Option<&Metadata>) {
    let FileVersion { len, modified, .. } = file.map(FileVersion::of).unwrap_or_default();
    digest.add(len).add(modified);
}

fn add_folder(digest: &mut Digest, folder: &Path, depth: usize) -> Result<()> {
    check_cancel()?;
    let failed = |cause| Error::reading(folder.display(), &cause);
    let entries = folder.read_dir().map_err(failed)?.map(|entry| Ok(entry?.file_name()));
    let mut names: Vec<_> = entries.collect::<Result<_, _>>().map_err(failed)?;
    names.sort_unstable();
    for name in names {
        let path = folder.join(&name);
        digest.add(name.display());
        match path.metadata().ok() {
            Some(found) if found.is_dir() && depth > 0 => add_folder(digest, &path, depth - 1)?,
            found => add_file(digest, found.as_ref()),
        }
    }
    Ok(())
}

/// A node that cannot be read is left out: it is an error only where it is described.
fn related(storage: &Storage, node: &Node) -> Result<Vec<Node>> {
    let companions = |array: &Node| {
        let beside = |name: &str| array.sibling(storage, name).ok().flatten();
        let mut all = Vec::from_iter(array.companions().iter().filter_map(|name| beside(name)));
        let bounds = all.iter().filter_map(|node| beside(node.attribute("bounds").as_str()?));
        all.extend(Vec::from_iter(bounds));
        all
    };
    if node.is_array() {
        return Ok(companions(node));
    }
    let Some(image) = Multiscale::of(node) else {
        return Ok(node.members(storage)?.into_iter().map(|(member, _)| member).collect());
    };
    let paths = image.paths().map_err(|error| error.at(&node.address))?;
    let mut related = Vec::new();
    for level in paths.into_iter().take(MAX_LEVELS).map(|path| node.address.join(path)) {
        if let Ok(Some(array)) = Node::read(storage, &level) {
            related.extend(companions(&array));
            related.push(array);
        }
    }
    Ok(related)
}
