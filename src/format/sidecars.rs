//! The files beside a local raster that GDAL reads with it.

use std::path::{Path, PathBuf};

use super::{Header, Hints, fallback};
use crate::runtime::Digest;
use crate::storage::{FileVersion, Storage};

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
    pub(super) fn beside(storage: &Storage, path: &Path, is_placed: bool) -> Self {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let mut letters = extension.chars();
        let world: String = letters.next().into_iter().chain(letters.last()).chain(['w']).collect();
        let may_exist = storage.may_exist_beside(path);
        let mut names: Vec<(Role, PathBuf)> = Vec::new();
        let mut add = |role, ending: &str, is_added| match is_added {
            _ if !may_exist(ending) => {}
            true => names.push((role, path.with_added_extension(ending))),
            false => names.push((role, path.with_extension(ending))),
        };
        add(Role::Override, "aux.xml", true);
        add(Role::Override, "aux", false);
        // Every look costs a system call, so names in upper case are tried only where they occur.
        let cases = 1 + usize::from(extension.contains(char::is_uppercase));
        for case in &[str::to_lowercase, str::to_uppercase][..cases] {
            add(Role::Mask, &case("msk"), true);
            add(Role::Overviews, &case("ovr"), true);
            for ending in [&format!("{extension}w"), "wld", "tab"] {
                add(Role::Place, &case(ending), false);
            }
        }
        let is_tiff = extension.to_lowercase().contains("tif");
        let mut endings = vec![world.to_lowercase(), world.to_uppercase()];
        if !is_tiff {
            // Raw and text formats keep their header and CRS in these.
            endings.extend(["hdr".into(), "prj".into()]);
        }
        endings.iter().for_each(|ending| add(Role::Place, ending, false));
        if !is_placed && is_tiff && ["rpb", "txt", "xml"].into_iter().any(&may_exist) {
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
