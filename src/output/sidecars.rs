//! Files that an earlier raster left, and that readers would believe of a new one of its name.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The extensions of the rasters that are written.
const RASTERS: [&str; 9] = ["tif", "tiff", "gtif", "gtiff", "cog", "png", "zarr", "nii", "gz"];
/// What follows a raster's whole name.
const SUFFIXES: [&str; 7] =
    ["aux.xml", "ovr", "msk", "msk.ovr", "ovr.aux.xml", "vat.dbf", "vat.cpg"];
/// How an `.aux` file starts if it is a raster's.
const AUX_SIGNATURE: &[u8; 15] = b"EHFA_HEADER_TAG";

/// Removes those that can belong to no other file.
pub(super) fn remove_stale(raster: &Path) -> io::Result<()> {
    if !RASTERS.contains(&&*extension(raster)) {
        return Ok(());
    }
    let own = SUFFIXES.iter().flat_map(cases).map(|suffix| raster.with_added_extension(suffix));
    let aux = [raster.with_extension("aux"), raster.with_added_extension("aux")];
    let by_stem = world_files(raster).chain(aux.into_iter().filter(|path| is_raster_aux(path)));
    let by_stem = by_stem.filter(|path| path.is_file() && !is_claimed(path, raster));
    own.filter(|path| path.is_file()).chain(by_stem).try_for_each(fs::remove_file)
}

/// A file that would stay beside a new raster, and place it if it has no place of its own.
pub(crate) fn placing_sidecar(raster: &Path) -> Option<PathBuf> {
    let is_raster_table = |path: &PathBuf| {
        let mut start = Vec::new();
        _ = File::open(path).map(|file| file.take(1024).read_to_end(&mut start));
        String::from_utf8_lossy(&start).to_lowercase().contains("\"raster\"")
    };
    let tables = cases("tab").map(|ending| raster.with_extension(ending)).into_iter();
    let mut shared = world_files(raster).filter(|path| path.is_file() && is_claimed(path, raster));
    shared.next().or_else(|| tables.filter(|path| path.is_file()).find(is_raster_table))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn cases(ending: impl AsRef<str>) -> [String; 2] {
    [ending.as_ref().into(), ending.as_ref().to_uppercase()]
}

fn world_files(raster: &Path) -> impl Iterator<Item = PathBuf> {
    let own = extension(raster);
    let short = own.chars().take(1).chain(own.chars().last()).chain(['w']).collect();
    let endings = [short, own + "w", "wld".into()].into_iter().flat_map(cases);
    endings.map(|ending| raster.with_extension(ending))
}

fn is_raster_aux(path: &Path) -> bool {
    let mut start = [0; AUX_SIGNATURE.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *AUX_SIGNATURE
}

/// Whether a file other than `raster` has the same stem, and may use the sidecar.
fn is_claimed(sidecar: &Path, raster: &Path) -> bool {
    let Ok(entries) = fs::read_dir(Path::new(".").join(sidecar).with_file_name("")) else {
        return true;
    };
    let mut siblings = entries.flatten().map(|entry| raster.with_file_name(entry.file_name()));
    siblings.any(|other| {
        other.file_stem() == sidecar.file_stem()
            && other != raster
            && other != sidecar
            && extension(&other) != "aux"
            && !world_files(raster).any(|path| path == other)
            && (extension(sidecar) == "aux" || world_files(&other).any(|path| path == sidecar))
    })
}
