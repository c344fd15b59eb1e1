//! What to tell the user when windows do not suit the data.

use super::draws::Draws;
use super::{Method, Tiling};
use crate::dataset::{Dataset, Placement, SampleShape};
use crate::error::{Error, error, listing};
use crate::geometry::{Index, Size};
use crate::parse::text::{counted, dimensions};

pub(super) fn warnings(dataset: &Dataset, shape: &SampleShape, method: &Method) -> Vec<String> {
    let unused = too_small(dataset, shape).map(|files| {
        format!("no samples come from {files}, smaller than the window; set `pad` to use them")
    });
    let of_method = match method {
        Method::Random(draws) => too_few_places(dataset, shape, draws),
        Method::Grid { tiling, .. } => unreached(dataset, tiling),
    };
    unused.into_iter().chain(of_method).collect()
}

fn unreached(dataset: &Dataset, Tiling { unreached, pixels, .. }: &Tiling) -> Option<String> {
    (*unreached > 0).then(|| {
        format!(
            "no window reaches {unreached} of the {pixels} pixels ({:.2}%) of {}",
            *unreached as f64 / *pixels as f64 * 100.0,
            dataset.title()
        )
    })
}

/// The pixels that a placement's windows can spread over.
fn room(dataset: &Dataset, placement: &Placement) -> Index {
    if dataset.is_separate() {
        placement.ground.shape()
    } else {
        dataset.scene(placement).hull.shape()
    }
}

/// Names the files that are too small for a window, if there are any.
fn too_small(dataset: &Dataset, shape: &SampleShape) -> Option<String> {
    let is_small = |placement: &&Placement| {
        !shape.pad
            && dataset.includes(placement)
            && room(dataset, placement).iter().zip(shape.anchor()).any(|(room, side)| *room < side)
    };
    let files: Vec<_> = dataset
        .placements()
        .iter()
        .filter(is_small)
        .map(|placement| dataset.asset(placement).address())
        .collect();
    (!files.is_empty())
        .then(|| format!("{} ({})", counted(files.len(), "file"), listing(&files, 3)))
}

/// Says so if an epoch must repeat its windows, although they are not whole files.
fn too_few_places(dataset: &Dataset, shape: &SampleShape, draws: &Draws) -> Option<String> {
    let places = draws.proposals.positions;
    (draws.count / 2 > places && !shape.follows_files()).then(|| {
        format!(
            "a window has only {} in {} for {} samples, so they repeat; use a smaller size, or \
             larger parts",
            counted(places as usize, "place"),
            dataset.title(),
            draws.count
        )
    })
}

pub(super) fn nothing_fits(dataset: &Dataset, shape: &SampleShape, size: &Size) -> Error {
    let largest = dataset
        .placements()
        .iter()
        .map(|placement| room(dataset, placement))
        .max_by_key(|room| room[1].min(room[2]))
        .unwrap_or_default();
    let largest = dimensions(&largest[usize::from(!dataset.is_volume())..]);
    let advice = match () {
        () if too_small(dataset, shape).is_some() => {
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
