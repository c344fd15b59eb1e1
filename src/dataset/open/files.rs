//! From a layer's paths to its files.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;

use regex::Regex;

use super::file_types::{self, TEXTS};
use super::opening::Opening;
use crate::dataset::config::{Kind, Layer};
use crate::error::{Result, bail, listing};
use crate::format::{ArrayFiles, is_container_path};
use crate::parse::setting;
use crate::parse::text::counted;
use crate::storage::{self, Address, Found};

/// A file's name, or an array's path from its container's name on: `scan.h5/kspace`.
pub(crate) fn own_name(address: &Address) -> String {
    let mut name = address.name();
    let mut inner = address.clone();
    while is_container_path(&inner)
        && let Some(outer) = inner.parent()
        && (is_container_path(&outer) || outer.path().is_some_and(std::path::Path::is_file))
    {
        (name, inner) = (format!("{}/{name}", outer.name()), outer);
    }
    name
}

/// What a filter or a pattern is tried on: the whole path if it has a slash, else the name.
pub(crate) fn subject(pattern: &Regex, address: &Address) -> String {
    match pattern.as_str().contains('/') {
        true => address.to_string(),
        false => own_name(address),
    }
}

/// The layer's files, each once.
pub(super) fn find(opening: &mut Opening, name: &str, layer: &Layer) -> Result<Vec<Found>> {
    let filter =
        layer.filter.as_deref().map(|filter| setting::regex("filter", filter)).transpose()?;
    let passes = |file: &Found| {
        filter.as_ref().is_none_or(|filter| filter.is_match(&subject(filter, &file.address)))
    };
    let sources = layer.sources.keys().map(|name| Found::named(Address::Supplied(name.clone())));
    let mut files: Vec<Found> = sources.filter(passes).collect();
    let mut texts = Vec::new();
    let mut unknown = Vec::new();
    // A geodatabase is a folder.
    let is_leaf = |file: &Address| file.has_extension("gdb") || is_container_path(file);
    let containers = ArrayFiles { storage: &opening.headers.storage, is_leaf: &is_leaf };
    for path in &layer.paths {
        let mut found =
            storage::find(path, &opening.config.base, &opening.remote, Some(&containers))?;
        // A shell's `*` names sidecars too.
        found.retain(|file| !file_types::is_sidecar(&file.address) && passes(file));
        texts.extend(found.extract_if(.., |file| file.address.has_extension(TEXTS)));
        let (kept, others) = file_types::choose(layer, found);
        files.extend(kept);
        unknown.extend(others);
    }
    if layer.kind != Some(Kind::Image) && layer.preset.is_none() {
        files.extend(file_types::annotations(texts, &files)?);
    }
    if !unknown.is_empty() && layer.preset.is_none() {
        let count = counted(unknown.len(), "file");
        let names = listing(&unknown, 3);
        opening.warn(format!(
            "layer `{name}`: {count} of unknown type left out ({names}); name them one by one to \
             read them"
        ));
    }
    if files.is_empty() {
        let filter = layer
            .filter
            .as_ref()
            .map_or(String::new(), |filter| format!(" that match the filter `{filter}`"));
        let paths = listing(&layer.paths, 3);
        bail!(NotFound, "no data files{filter} in {paths}; check the path");
    }
    let mut urls = storage::DistinctUrls::default();
    files.iter().try_for_each(|file| urls.add(&file.address))?;
    Ok(without_repeats(files))
}

/// One file may be reached by several spellings and links. The first in alphabetical order stays.
fn without_repeats(mut files: Vec<Found>) -> Vec<Found> {
    files.sort_by_cached_key(|file| (file.address.name(), file.address.to_string()));
    files.dedup_by(|a, b| a.address == b.address);
    let mut seen = HashSet::new();
    files.retain(|file| {
        let Some(path) = file.address.path() else { return true };
        let own = path.symlink_metadata().ok();
        // Hard links under different names are how people make many scenes of one.
        let link = Some(path).filter(|_| own.as_ref().is_some_and(|own| own.is_symlink()));
        let metadata = link.map_or(own, |link| link.metadata().ok());
        let name = link.and_then(|path| path.canonicalize().ok());
        let name = name.map_or_else(|| file.address.name(), |target| Address::local(target).name());
        metadata.is_none_or(|metadata| seen.insert((metadata.dev(), metadata.ino(), name)))
    });
    files
}
