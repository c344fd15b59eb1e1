//! Keeps outputs away from what a dataset reads, or would read when it is next opened.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::{Dataset, OpenLayer};
use crate::dataset::config::{Config, Kind};
use crate::error::{Result, bail};
use crate::format::{RASTER_EXTENSIONS, files_behind, is_container_path};
use crate::output::{Inputs, resolved};
use crate::parse::setting;
use crate::storage::Address;

/// The extensions under which a split file would pass for labels.
const SPLIT_EXTENSIONS: &str = "geojson json";

impl Dataset {
    /// Fails if an output would replace or change one of its files, or be taken for a new one.
    pub fn keep_inputs_from(
        &self,
        outputs: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<()> {
        let files = LazyCell::new(|| self.input_files());
        let searches = self.searches();
        for output in outputs {
            let output = output.as_ref();
            // Following the links of every file is slow, and only these outputs can touch one.
            if output.symlink_metadata().is_ok() || stores_around(&resolved(output)).count() > 0 {
                files.keep_from(output)?;
            }
            if let Some(search) = searches.iter().find(|search| search.finds(output)) {
                bail!(
                    Config,
                    "{}: would replace or add to the input {}, and later runs would read it as \
                     layer `{}`; write somewhere else",
                    output.display(),
                    search.text,
                    search.layer.name
                );
            }
        }
        Ok(())
    }

    fn input_files(&self) -> Inputs {
        let Config { base, manifest, region, layers, .. } = self.config();
        let areas = layers.values().flat_map(|layer| &layer.labelled).chain(region);
        let tables =
            areas.map(|path| base.join(path)).chain(manifest.iter().map(|path| base.join(path)));
        let mut files = Vec::from_iter(self.files());
        files.dedup();
        Inputs::new(tables.chain(files.into_iter().flat_map(paths_behind)))
    }

    fn searches(&self) -> Vec<Search<'_>> {
        let search = |layer, text| Search::new(layer, &self.config().base, text);
        let paths = self
            .layers()
            .iter()
            .flat_map(|layer| layer.options.paths.iter().map(move |text| (layer, text.as_str())));
        paths.filter_map(|(layer, text)| search(layer, text)).collect()
    }
}

/// The local files and folders that a raster depends on.
pub(crate) fn paths_behind(address: &Address) -> Vec<PathBuf> {
    let Some(path) = address.path() else { return Vec::new() };
    match path.is_file() {
        true if !address.has_extension("vrt") => vec![path.into()],
        true => files_behind(path),
        false => stores_around(path).map(Into::into).chain(files_behind(path)).collect(),
    }
}

fn stores_around(path: &Path) -> impl Iterator<Item = &Path> {
    let is_store = |folder: &&Path| folder.is_dir() && is_container_path(&Address::local(folder));
    path.ancestors().skip(1).filter(is_store)
}

/// A folder or a glob in which a layer looks for its files.
struct Search<'a> {
    layer: &'a OpenLayer,
    text: &'a str,
    /// The longest start that exists, as spelt and with its links followed.
    start: [PathBuf; 2],
    /// What the names below that must match. `**` stands for any number of them.
    parts: Vec<Pattern>,
}

impl<'a> Search<'a> {
    fn new(layer: &'a OpenLayer, base: &Path, text: &'a str) -> Option<Self> {
        let path = base.join(text);
        let start = path.ancestors().find(|start| Path::new(".").join(start).exists())?;
        if text.contains("://") || start.is_file() {
            return None;
        }
        let parts = path.strip_prefix(start).ok()?.iter().map(|part| {
            let part = part.to_string_lossy();
            Pattern::new(&part).or_else(|_| Pattern::new(&Pattern::escape(&part))).ok()
        });
        let parts = parts.collect::<Option<_>>()?;
        Some(Self { layer, text, start: [start.into(), resolved(start)], parts })
    }

    fn finds(&self, output: &Path) -> bool {
        let output = resolved(output);
        let Ok(below) = output.strip_prefix(&self.start[1]) else { return false };
        let address = Address::local(self.start[0].join(below));
        let is_raster = address.has_extension(RASTER_EXTENSIONS);
        let is_read = match self.layer.labels() {
            Some(_) if !is_raster => address.has_extension(SPLIT_EXTENSIONS),
            Some(_) => self.layer.kind == Kind::Mask,
            None => is_raster,
        };
        let is_store = address.has_extension("zarr");
        let filter = self.layer.options.filter.as_deref();
        let passes =
            filter.and_then(|filter| setting::regex("filter", filter).ok()).is_none_or(|filter| {
                match filter.as_str().contains('/') {
                    true => filter.is_match(&address.to_string()),
                    false => filter.is_match(&address.name()),
                }
            });
        let names = Vec::from_iter(below.iter().map(|name| name.to_string_lossy().into_owned()));
        is_read && passes && leads_to(&self.parts, &names, is_store)
    }
}

/// Whether a pattern finds the file of these names, or looks inside it if it is a store. A folder
/// that it matches is searched to any depth, and hidden names are passed over.
fn leads_to(parts: &[Pattern], names: &[String], is_store: bool) -> bool {
    let is_hidden = |name: &str| name.starts_with('.');
    match (parts, names) {
        ([], _) => !names.iter().any(|name| is_hidden(name)),
        (_, []) => is_store && parts[0].as_str() != "**",
        ([part, rest @ ..], [name, below @ ..]) if part.as_str() == "**" => {
            leads_to(rest, names, is_store)
                || (!is_hidden(name) && leads_to(parts, below, is_store))
        }
        ([part, rest @ ..], [name, below @ ..]) => {
            part.matches(name)
                && (is_hidden(part.as_str()) || !is_hidden(name))
                && leads_to(rest, below, is_store)
        }
    }
}
