//! One object, from the detections that show it.

use std::borrow::Cow;

use super::detection::{Detection, affine_between};
use crate::dataset::Scene;
use crate::error::Result;
use crate::geometry::{Bounds, PIXEL_TOLERANCE, Region};

/// A detection that waits to be merged.
pub(super) struct Member {
    pub detection: Detection,
    /// A bit for each side at which it may be only the end of a larger object.
    pub piece_sides: u8,
}

/// What windows that show all of the object say, or else all that any window shows. It is `None`
/// if the members are the end of another object, and too unlike it to have joined it.
pub(super) fn fused(members: &[Member], scenes: &[Scene]) -> Result<Option<Detection>> {
    let scene = members[0].detection.scene;
    let mut on_grid = Vec::new();
    for Member { detection, .. } in members {
        let (from, at) = (&scenes[detection.scene], detection.bounds.centre());
        if detection.scene == scene {
            on_grid.push((detection, Cow::Borrowed(detection)));
        } else if let Some(affine) = affine_between(from, &scenes[scene], at)? {
            on_grid.push((detection, Cow::Owned(detection.moved(&affine))));
        }
    }
    let hull = on_grid.iter().fold(members[0].detection.bounds, |all, it| all.hull(&it.1.bounds));
    let whole = on_grid.iter().filter(|(_, it)| it.sight.grown(PIXEL_TOLERANCE).contains(&hull));
    let whole = Vec::from_iter(whole.map(|(detection, _)| *detection));
    let piece_sides = members.iter().fold(u8::MAX, |sides, member| sides & member.piece_sides);
    if whole.len() == members.len() && piece_sides != 0 {
        return Ok(None);
    }
    let Some(&best) = whole.iter().rev().max_by(|a, b| a.score.total_cmp(&b.score)) else {
        let first = &members[0].detection;
        let masks = on_grid.iter().filter_map(|(_, it)| it.mask.clone());
        return Ok(Some(Detection {
            score: members.iter().map(|it| it.detection.score).fold(first.score, f64::max),
            bounds: hull,
            mask: first.mask.as_ref().map(|_| Region::union_of(masks)),
            ..*first
        }));
    };
    let alike = Vec::from_iter(whole.iter().filter(|it| it.scene == best.scene));
    // As differences from one of them, so that equal boxes keep their exact value.
    let mean = |corner: fn(&Bounds) -> [f64; 2]| {
        [0, 1].map(|axis| {
            let own = corner(&best.bounds)[axis];
            let sum: f64 = alike.iter().map(|it| corner(&it.bounds)[axis] - own).sum();
            own + sum / alike.len() as f64
        })
    };
    let bounds = Bounds { min: mean(|it| it.min), max: mean(|it| it.max) };
    Ok(Some(Detection { bounds, ..best.clone() }))
}
