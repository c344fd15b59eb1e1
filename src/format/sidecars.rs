//! The files beside a local raster that GDAL reads with it.

use std::path::{Path, PathBuf};

use super::{Header, Hints, fallback};
use crate::runtime::Digest;
use crate::storage::FileVersion;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It overrides what the file says.
    Override,
    /// It places a file that has no grid of its own.
    Place,
    Mask,
    Overviews,
    /// It holds pixels of a VRT.
    Source,
}

#[derive(Default)]
pub(super) struct Sidecars(Vec<(Role, FileVersion)>);

impl Sidecars {
    /// RPCs are not looked for beside a file that `is_placed` already.
    pub(super) fn beside(path: &Path, is_placed: bool) -> Self {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let mut letters = extension.chars();
        let world: String = letters.next().into_iter().chain(letters.last()).chain(['w']).collect();
        let mut names: Vec<(Role, PathBuf)> = vec![
            (Role::Override, path.with_added_extension("aux.xml")),
            (Role::Override, path.with_extension("aux")),
        ];
        // Every look costs a system call, so names in upper case are tried only where they occur.
        let cases = 1 + usize::from(extension.contains(char::is_uppercase));
        for case in &[str::to_lowercase, str::to_uppercase][..cases] {
            names.push((Role::Mask, path.with_added_extension(case("msk"))));
            names.push((Role::Overviews, path.with_added_extension(case("ovr"))));
            for ending in [&format!("{extension}w"), "wld", "tab"] {
                names.push((Role::Place, path.with_extension(case(ending))));
            }
        }
        let mut endings = vec![world.to_lowercase(), world.to_uppercase()];
        if !extension.to_lowercase().contains("tif") {
            // Raw and text formats keep their header and CRS in these.
            endings.extend(["hdr".into(), "prj".into()]);
        }
        names.extend(endings.iter().map(|ending| (Role::Place, path.with_extension(ending))));
        if !is_placed && extension.to_lowercase().contains("tif") {
            names.extend(rpc_files(path).map(|path| (Role::Place, path)));
        }
        let sources = fallback::vrt_sources(path).into_iter();
        let sources = sources.map(|source| (Role::Source, source.version.unwrap_or_default()));
        let found =
            |(role, path): (Role, PathBuf)| Some((role, FileVersion::of(&path.metadata().ok()?)));
        Self(names.into_iter().filter_map(found).chain(sources).collect())
    }

    /// Whether GDAL may describe the file otherwise than as `own`, which it says of itself.
    pub(super) fn change(&self, own: &Header, hints: &Hints) -> bool {
        self.0.iter().any(|(role, _)| match role {
            Role::Override | Role::Source => true,
            Role::Place => own.grid.is_none(),
            Role::Mask => own.mask.is_none(),
            Role::Overviews => hints.overviews && own.overviews.is_empty(),
        })
    }

    /// The file's version, made to change with its sidecars.
    pub(super) fn mark(&self, version: FileVersion) -> FileVersion {
        if self.0.is_empty() {
            return version;
        }
        let mut digest = Digest::new();
        for (role, sidecar) in &self.0 {
            digest.add(*role as u8).add(sidecar.len).add(sidecar.modified);
        }
        FileVersion { tag: Some(digest.finish().into()), ..version }
    }
}

/// Where vendors keep the RPCs of a TIFF.
fn rpc_files(path: &Path) -> impl Iterator<Item = PathBuf> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let own = [".RPB", ".rpb", "_RPC.TXT", "_rpc.txt"].map(|ending| format!("{stem}{ending}"));
    // Pléiades and SPOT cut a scene into files that end in their row and column.
    let scene = stem.strip_prefix("IMG_").and_then(|rest| rest.rsplit_once("_R"));
    let of_scene = scene.map(|(scene, _)| format!("RPC_{scene}.XML"));
    own.into_iter().chain(of_scene).map(|name| path.with_file_name(name))
}
