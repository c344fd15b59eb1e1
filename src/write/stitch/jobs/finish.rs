//! The last step of a map's jobs, which any number of workers may take at once.

use super::JobOptions;
use super::progress::Progress;
use crate::error::{Error, ErrorKind, Result, bail, listing};
use crate::storage::Folder;
use crate::write::blocks::BlockLayout;
use crate::write::stitch::plan::OutputPlan;
use crate::write::stitch::spec::{InputSpec, OutputSpec};
use crate::write::stitch::windows::Windows;
use crate::write::{Convert, WriteOptions, zarr};

const GROUP: &str = "zarr.json";
/// A read fails if another worker replaces a file under it, even by an equal one.
const TRIES: usize = 4;

pub(super) fn run(
    options: &JobOptions,
    windows: &Windows,
    map: &OutputPlan,
    has_holes: bool,
    progress: &Progress,
    jobs: usize,
) -> Result<bool> {
    if !progress.has_markers(jobs)? {
        return Ok(false);
    }
    if progress.is_whole()? {
        return Ok(true);
    }
    let store = &progress.store;
    let markers = progress.markers(&Vec::from_iter(0..jobs))?;
    let lost = Vec::from_iter((0..jobs).filter(|&job| markers[job].is_none()));
    if !lost.is_empty() {
        let lost = listing(&lost, 5);
        bail!(Write, "{store}: has lost files of the jobs {lost}; run the jobs again");
    }
    let all = Vec::from_iter(markers.into_iter().flatten().map(|marker| marker.outputs));
    if let Some(&other) = all.iter().find(|&&outputs| outputs != all[0]) {
        return Err(progress.unlike(other, all[0]));
    }
    let layout = |overviews: usize| {
        let input = InputSpec::of_model(windows.sampler.dataset(), has_holes, all[0])?;
        let mut stitch = options.stitch.clone();
        stitch.write.overviews = Some(overviews);
        OutputSpec::new(input, &stitch)?.layout(map)
    };
    let whole = layout(options.stitch.write.overviews.unwrap_or(usize::MAX))?;
    if whole.shapes.len() > 1 {
        // The array is whole by now, and is read through its metadata.
        describe(store, &layout(0)?, false)?;
        let mut tries = 1;
        while let Err(error) = add_overviews(options, progress, &whole) {
            if progress.is_whole()? {
                return Ok(true);
            }
            if error.kind() != ErrorKind::Read || tries == TRIES {
                return Err(error);
            }
            tries += 1;
        }
    }
    describe(store, &whole, true)?;
    progress.mark_whole(all[0])?;
    Ok(true)
}

/// Writes the coordinates and the metadata. That of the group comes last, if at all.
fn describe(store: &Folder, layout: &BlockLayout, has_group: bool) -> Result<()> {
    let staging = store.staging()?;
    let made = staging.path().join("metadata");
    zarr::write_metadata(layout, &made).map_err(|cause| Error::writing(store, cause))?;
    let mut keys = Vec::from_iter(Folder::files_in(&made)?.into_keys());
    keys.retain(|key| has_group || key != GROUP);
    keys.sort_by_key(|key| (key == GROUP, key.ends_with(GROUP)));
    for (key, stored) in keys.iter().zip(store.read(&keys)?) {
        let file = made.join(key);
        // Another worker may be reading by what is there.
        let own = std::fs::read(&file).map_err(|cause| Error::writing(store, cause))?;
        if stored.as_ref() != Some(&own) {
            store.take(&file, key, stored.is_some())?;
        }
    }
    Ok(())
}

fn add_overviews(options: &JobOptions, progress: &Progress, layout: &BlockLayout) -> Result<()> {
    let staging = progress.store.staging()?;
    let made = staging.path().join("overviews.zarr");
    let write = WriteOptions { force: false, ..options.stitch.write.clone() };
    let array = format!("{}/{}", progress.store, progress.array);
    let convert = Convert::new(array, &made).remote(options.remote.clone()).write(write);
    convert.make_overviews(layout, progress.step())?;
    progress.take_shards(&made, layout, [0; 3]).map(drop)
}
