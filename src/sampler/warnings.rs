//! What to tell the user when windows do not suit the data.

use super::SampleSpace;
use crate::dataset::{Dataset, Placement};
use crate::error::{Error, error};
use crate::geometry::{Index, Size};
use crate::parse::text::{dimensions, some_files};

/// The pixels that a placement's windows can spread over.
fn room(dataset: &Dataset, placement: &Placement) -> Index {
    if dataset.is_separate() {
        placement.ground.shape()
    } else {
        dataset.scene(placement).hull.shape()
    }
}

/// Names the files that are too small for a window, if there are any.
pub(super) fn too_small(SampleSpace { dataset, shape, .. }: &SampleSpace) -> Option<String> {
    let is_small = |placement: &&Placement| {
        !shape.pad
            && dataset.includes(placement)
            && room(dataset, placement).iter().zip(shape.anchor()).any(|(room, side)| *room < side)
    };
    let small = dataset.placements().iter().filter(is_small);
    some_files(&Vec::from_iter(small.map(|placement| dataset.asset(placement).address())))
}

pub(super) fn nothing_fits(space: &SampleSpace, size: &Size) -> Error {
    let dataset = &space.dataset;
    let rooms = dataset.placements().iter().map(|placement| room(dataset, placement));
    let largest = rooms.max_by_key(|room| room[1].min(room[2])).unwrap_or_default();
    let largest = dimensions(&largest[usize::from(!dataset.is_volume())..]);
    let advice = match () {
        () if too_small(space).is_some() => {
            format!("the largest scene has {largest} pixels; use a smaller size, or `pad`")
        }
        () if dataset.part().is_some() => "use a smaller size, or split again with this size, so \
                                           that every part can hold a window"
            .into(),
        () => "use a smaller size, a larger region, or `pad` for a layer that is wider than its \
               data"
            .into(),
    };
    error!(Data, "no window of size {size} fits in {}; {advice}", dataset.title())
}
