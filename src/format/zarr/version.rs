//! Tells whether a local store's metadata has changed, without describing it.

use std::fs::Metadata;
use std::path::Path;

use super::multiscale::{MAX_LEVELS, Multiscale};
use super::node::{MAX_ANCESTORS, Node};
use crate::error::Result;
use crate::format::description::ArrayPath;
use crate::runtime::Digest;
use crate::storage::{Address, FileVersion, Storage};

/// A version for the metadata of a local node, of the groups around it, and of the arrays that its
/// description may draw on.
pub(crate) fn version(path: &ArrayPath<'_>) -> Result<FileVersion> {
    let address = path.address;
    let storage = Storage::new(1, 0);
    let node = Node::expect(&storage, address)?;
    let others = related(&storage, &node)?;
    let around = address.path().into_iter().flat_map(Path::ancestors).take(1 + MAX_ANCESTORS);
    let mut digest = Digest::new();
    for folder in around.chain(others.iter().filter_map(Address::path)) {
        // The last two are the first chunk of an array of coordinates.
        for name in ["zarr.json", ".zarray", ".zattrs", "0", "c/0"] {
            let file = folder.join(name).metadata().ok().filter(Metadata::is_file);
            let FileVersion { len, modified, .. } =
                file.as_ref().map(FileVersion::of).unwrap_or_default();
            digest.add(len).add(modified);
        }
    }
    Ok(FileVersion { tag: Some(digest.finish().into()), ..node.version })
}

fn related(storage: &Storage, node: &Node) -> Result<Vec<Address>> {
    if node.is_array() {
        return Ok(node.companions().collect());
    }
    let Some(image) = Multiscale::of(node) else {
        return Ok(node.members(storage)?.into_iter().map(|(member, _)| member.address).collect());
    };
    let paths = image.paths().map_err(|error| error.at(&node.address))?;
    let mut related = Vec::new();
    for level in paths.into_iter().take(MAX_LEVELS).map(|path| node.address.join(path)) {
        // A level that cannot be read is an error only where it is described.
        if let Ok(Some(array)) = Node::read(storage, &level) {
            related.extend(array.companions());
        }
        related.push(level);
    }
    Ok(related)
}
