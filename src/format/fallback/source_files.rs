//! The other local files from which GDAL reads a raster's pixels, such as those of a VRT.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::subdataset;
use crate::error::{Result, bail};
use crate::format::xml;
use crate::geometry::{Bounds, Point};
use crate::storage::{Address, FileVersion};

const MAX_VRT_BYTES: u64 = 256 << 20;
const EVERYWHERE: Bounds = Bounds { min: [0.0; 2], max: [1.0; 2] };

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SourceFile {
    /// From the raster's folder if `is_beside`, so that a saved index can move.
    name: String,
    is_beside: bool,
    /// `None` if it is missing.
    pub version: Option<FileVersion>,
    /// The corners of where it shows, in fractions of the raster's sides.
    place: [Point; 2],
}

impl SourceFile {
    /// `name` is as GDAL takes it.
    pub(super) fn new(raster: &Path, name: &Path, place: Bounds) -> Self {
        let inside = raster.parent().and_then(|folder| name.strip_prefix(folder).ok());
        let file = subdataset(name).map_or(name.into(), |found| found.file);
        Self {
            name: inside.unwrap_or(name).to_string_lossy().into(),
            is_beside: inside.is_some(),
            version: FileVersion::of_path(&file).ok(),
            place: [place.min, place.max],
        }
    }

    pub(super) fn anywhere(raster: &Path, name: &Path) -> Self {
        Self::new(raster, name, EVERYWHERE)
    }

    pub(crate) fn path(&self, raster: &Path) -> PathBuf {
        raster.parent().filter(|_| self.is_beside).unwrap_or(Path::new("")).join(&self.name)
    }
}

/// Fails if one of `sources` that shows within `place` is missing or has changed.
pub(super) fn verify(sources: &[SourceFile], raster: &Path, place: &Bounds) -> Result<()> {
    for source in sources {
        let [min, max] = source.place;
        if (0..2).any(|axis| max[axis] <= place.min[axis] || min[axis] >= place.max[axis]) {
            continue;
        }
        let path = source.path(raster);
        let now = SourceFile::anywhere(raster, &path).version;
        let [raster, path] = [raster, &path].map(Path::display);
        if now.is_none() {
            bail!(Read, "{raster}: its source {path} is missing; put it back");
        } else if now != source.version {
            bail!(
                Read,
                "{raster}: its source {path} has changed since it was indexed; delete any saved \
                 index, and open the dataset again"
            );
        }
    }
    Ok(())
}

/// The local files that a VRT names, and those that they name. Any other file has none.
pub(crate) fn vrt_sources(vrt: &Path) -> Vec<SourceFile> {
    let is_vrt = |path: &Path| Address::local(path).has_extension("vrt");
    let mut found: BTreeMap<PathBuf, Bounds> = BTreeMap::new();
    let mut waiting = Vec::from_iter(is_vrt(vrt).then(|| (vrt.to_owned(), None)));
    // Links could lead on for ever.
    let mut opened = BTreeMap::new();
    while let Some((file, outer)) = waiting.pop() {
        let is_small = file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_VRT_BYTES);
        let Some(real) = file.canonicalize().ok().filter(|_| is_small) else { continue };
        let place = match opened.insert(real.clone(), outer) {
            None => outer,
            // It shows in two places, so it is taken to show everywhere.
            Some(before) if before != Some(EVERYWHERE) && before != outer => Some(EVERYWHERE),
            Some(before) => {
                opened.insert(real, before);
                continue;
            }
        };
        opened.insert(real.clone(), place);
        // GDAL looks beside the target of a link.
        let folder = if file.is_symlink() { real.parent() } else { file.parent() };
        let text = std::fs::read(&file).unwrap_or_default();
        let named = named_in(&String::from_utf8_lossy(&text)).into_iter();
        for (name, is_relative, own) in named.filter(|(name, ..)| !name.starts_with("/vsi")) {
            let path = folder.filter(|_| is_relative).unwrap_or(Path::new("")).join(name);
            let place = place.unwrap_or(own);
            waiting.extend(is_vrt(&path).then(|| (path.clone(), Some(place))));
            found.entry(path).and_modify(|known| *known = known.hull(&place)).or_insert(place);
        }
    }
    // A name with a colon or a query that is no file is one of GDAL's own, such as a URL.
    let is_file = |it: &SourceFile| it.version.is_some() || !it.name.contains([':', '?']);
    let sources = found.iter().map(|(path, &place)| SourceFile::new(vrt, path, place));
    sources.filter(is_file).collect()
}

/// The local files that reading `raster` leads into: itself, the file around a subdataset or in
/// another of GDAL's names, and the same for each source of a VRT.
pub(crate) fn files_behind(raster: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut opened = BTreeSet::new();
    let mut waiting = vec![(PathBuf::new(), raster.to_owned())];
    while let Some((folder, name)) = waiting.pop() {
        let path = folder.join(&name);
        if !path.exists() {
            files.push(path.clone());
            let inner = subdataset(&path).map(|found| found.file);
            let inner = inner.into_iter().chain(files_in_name(&folder, &name.to_string_lossy()));
            waiting.extend(inner.map(|file| (PathBuf::new(), file)));
            continue;
        }
        let is_vrt = Address::local(&path).has_extension("vrt")
            && path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_VRT_BYTES);
        let real = is_vrt.then(|| path.canonicalize().ok()).flatten();
        if let Some(real) = real.filter(|real| opened.insert(real.clone())) {
            let text = std::fs::read(&real).unwrap_or_default();
            for (name, is_relative, _) in named_in(&String::from_utf8_lossy(&text)) {
                let folder = real.parent().filter(|_| is_relative).unwrap_or(Path::new(""));
                waiting.push((folder.into(), name.into()));
            }
        }
        files.push(path);
    }
    files
}

/// The files in a name such as `vrt://a.tif?bands=1` or `/vsigzip//vsizip/a.zip/b.gz`.
fn files_in_name(folder: &Path, name: &str) -> Vec<PathBuf> {
    let parts = name.split("vrt://").flat_map(|part| part.split(['"', ':', ',', '?', '{', '}']));
    let file = |mut part: &str| {
        while let Some((_, rest)) = part.strip_prefix("/vsi").and_then(|it| it.split_once('/')) {
            part = rest;
        }
        folder.join(part).ancestors().find(|path| path.is_file()).map(Path::to_owned)
    };
    parts.filter_map(file).collect()
}

/// Each source's name, whether that is relative to the VRT, and where it shows.
pub(crate) fn named_in(vrt: &str) -> Vec<(String, bool, Bounds)> {
    let (mut named, mut size) = (Vec::<(String, bool, Option<Bounds>)>::new(), [1.0; 2]);
    let mut first_of_source = 0;
    xml::for_each_element(vrt, |element| match element.name() {
        b"SourceFilename" | b"SourceDataset" => {
            let is_relative = element.number("relativeToVRT").is_some_and(|flag: i32| flag != 0);
            named.push((element.text().trim().into(), is_relative, None));
        }
        b"DstRect" => {
            let [x, y, width, height] = ["xOff", "yOff", "xSize", "ySize"]
                .map(|key| element.number::<f64>(key).filter(|number| number.is_finite()));
            let place = || Some(Bounds { min: [x?, y?], max: [x? + width?, y? + height?] });
            named[first_of_source..].last_mut().into_iter().for_each(|last| last.2 = place());
        }
        b"VRTDataset" => {
            size = ["rasterXSize", "rasterYSize"]
                .map(|key| element.number(key).unwrap_or(0u32).into());
        }
        name if name.ends_with(b"Source") => first_of_source = named.len(),
        _ => {}
    });
    named.retain(|(name, ..)| !name.is_empty());
    let in_fractions = |place: Bounds| {
        let [min, max] = [place.min, place.max].map(|[x, y]| [x / size[0], y / size[1]]);
        [min, max].as_flattened().iter().all(|it| it.is_finite()).then_some(Bounds { min, max })
    };
    let placed = |(name, is_relative, place): (_, _, Option<Bounds>)| {
        (name, is_relative, place.and_then(in_fractions).unwrap_or(EVERYWHERE))
    };
    named.into_iter().map(placed).collect()
}
