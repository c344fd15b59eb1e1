//! The files of a store.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::geometry::Index;
use crate::write::blocks::{BlockId, BlockLayout};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plane {
    Values,
    Mask,
}

/// Where an array is in the store. A mask lies beside its values.
pub(super) fn array_path(layout: &BlockLayout, level: usize, plane: Plane) -> String {
    match (layout.contents.is_map(), plane) {
        (true, Plane::Values) => format!("{}data", map_group(level)),
        (true, Plane::Mask) => format!("{}mask", map_group(level)),
        (false, Plane::Values) => level.to_string(),
        (false, Plane::Mask) => format!("mask_{level}"),
    }
}

/// The array that holds the values.
pub(in crate::write) fn values_name(is_map: bool) -> &'static str {
    if is_map { "data" } else { "0" }
}

/// If `key` is that of a shard, the key of the one at `step` and so many shards further on.
pub(in crate::write) fn moved_key(
    layout: &BlockLayout,
    key: &str,
    step: usize,
    shards: Index,
) -> Option<String> {
    let (array, numbers) = key.split_once("/c/")?;
    let is_at = |plane| (0..layout.shapes.len()).any(|it| array_path(layout, it, plane) == array);
    let plane = [Plane::Values, Plane::Mask].into_iter().find(|&plane| is_at(plane))?;
    let moved = numbers.split('/').zip(axes(layout, plane, step as i64, 0, shards));
    let moved = moved.map(|(number, by)| Some((number.parse::<i64>().ok()? + by).to_string()));
    Some(format!("{array}/c/{}", moved.collect::<Option<Vec<_>>>()?.join("/")))
}

/// Each level of a map has a group, as its axes have their own coordinates.
pub(super) fn map_group(level: usize) -> String {
    if level == 0 { String::new() } else { format!("{level}/") }
}

/// One item for each axis that an array has.
pub(super) fn axes<T: Clone>(
    layout: &BlockLayout,
    plane: Plane,
    time: T,
    band: T,
    space: [T; 3],
) -> Vec<T> {
    let contents = &layout.contents;
    let time = contents.steps.as_ref().map(|_| time);
    let band = (plane == Plane::Values && contents.bands > 1).then_some(band);
    time.into_iter().chain(band).chain(contents.spatial(&space).iter().cloned()).collect()
}

/// The file that holds a block.
pub(super) fn key(layout: &BlockLayout, id: &BlockId, plane: Plane) -> String {
    let number = id.block.tile_numbers(layout.shard.unwrap_or(layout.block)).start;
    let numbers = axes(layout, plane, id.step as i64, 0, number);
    let numbers: Vec<String> = numbers.iter().map(i64::to_string).collect();
    format!("{}/c/{}", array_path(layout, id.level, plane), numbers.join("/"))
}

/// Makes the file and its folders if need be, unless there is nothing to write.
pub(super) fn write_at(path: &Path, bytes: &[u8], at: u64) -> io::Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    let open = || File::options().write(true).create(true).truncate(false).open(path);
    let file = open().or_else(|cause| match (cause.kind(), path.parent()) {
        (io::ErrorKind::NotFound, Some(folder)) => fs::create_dir_all(folder).and_then(|()| open()),
        _ => Err(cause),
    });
    file?.write_all_at(bytes, at)
}
