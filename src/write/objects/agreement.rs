//! Whether the detections of two windows show one object.

use super::detection::{Detection, pixels};
use crate::geometry::{Bounds, Region, Window, X, Y};

/// What a pair loses in rank for each side of their boxes that the windows do not both show.
const UNSEEN_SIDE: f64 = 0.1;
/// A piece of an object has this share of its area in that object.
const INSIDE: f64 = 0.7;

pub(super) struct Agreement {
    /// Their overlap on the ground that both windows show, from 0 to 1.
    pub iou: f64,
    /// The same, but lower where little of them could be compared.
    pub rank: f64,
}

/// `None` if their windows share no ground and no border. Both must be on one grid.
pub(super) fn agreement(a: &Detection, b: &Detection, tolerance: f64) -> Option<Agreement> {
    let shared = a.sight.intersection(&b.sight);
    if shared.longest_side() <= 0.0 {
        return None;
    }
    let iou = match (&a.mask, &b.mask) {
        (Some(own), Some(other)) => of_masks([own, other], &shared, tolerance),
        _ => of_boxes([&a.bounds, &b.bounds], &shared, tolerance),
    };
    let hull = a.bounds.hull(&b.bounds);
    let unseen = |axis: usize| {
        f64::from(hull.min[axis] <= shared.min[axis])
            + f64::from(hull.max[axis] >= shared.max[axis])
    };
    Some(Agreement { iou, rank: iou * (1.0 - UNSEEN_SIDE * (unseen(0) + unseen(1))) })
}

/// The product of the overlaps along x and y, which is defined even if the windows only touch.
fn of_boxes(whole: [&Bounds; 2], shared: &Bounds, tolerance: f64) -> f64 {
    let seen = whole.map(|bounds| bounds.intersection(shared));
    let along = |axis: usize| {
        let other = 1 - axis;
        let hidden = [0, 1].map(|it| whole[it].size()[other] - seen[it].size()[other].max(0.0));
        let excess = |it: usize| {
            let (own, theirs) = (&seen[it], &seen[1 - it]);
            let before = (theirs.min[axis] - own.min[axis]).max(0.0);
            let after = (own.max[axis] - theirs.max[axis]).max(0.0);
            // A round object may be widest in the part that the other window lacks.
            let is_excused = hidden[it] > hidden[1 - it];
            let excused = if is_excused { hidden[it] / whole[it].size()[other] / 2.0 } else { 0.0 };
            (before + after) * (1.0 - excused)
        };
        let length = seen[0].hull(&seen[1]).size()[axis].max(0.0);
        // On a narrow strip, an error of a few pixels would be all that there is.
        let slack = (whole[0].hull(whole[1]).size()[axis] - length).min(2.0 * tolerance);
        match excess(0) + excess(1) {
            ..1e-6 => 1.0,
            difference => (1.0 - difference / (length + slack.max(0.0))).max(0.0),
        }
    };
    along(0) * along(1)
}

fn of_masks(masks: [&Region; 2], shared: &Bounds, tolerance: f64) -> f64 {
    let within = |reach: [f64; 2]| masks.map(|mask| mask.clipped(&pixels(shared.grown_by(reach))));
    let [width, height] = shared.size();
    let [a, b] = within([0.0; 2]);
    let both = a.intersection(&b).volume() as f64;
    let iou = both / (a.union(&b).volume() as f64).max(1.0);
    if width.min(height) > tolerance {
        return iou;
    }
    // The windows share little but a border, so the masks are compared by where they reach it.
    let (axis, across) = if width < height { (X, [1.0, 0.0]) } else { (Y, [0.0, 1.0]) };
    let flat = |mut part: Window| {
        (part.start[axis], part.end[axis]) = (0, 1);
        Region::from(part)
    };
    let at_depth = |depth: f64| {
        let near = within(across.map(|it| it * depth));
        let [a, b] = near.map(|mask| Region::union_of(mask.windows().map(flat)));
        // The tip of an object is narrower than the rest.
        let sizes = a.union(&b).volume() + a.volume().min(b.volume());
        2.0 * a.intersection(&b).volume() as f64 / (sizes as f64).max(1.0)
    };
    // What both show is better evidence than what lies beside it.
    iou.max(at_depth(1.0) * 0.9).max(at_depth(tolerance.max(1.0)) * 0.8)
}

/// A bit for each border of its window at which a detection may be the end of a larger object.
pub(super) fn piece_sides(piece: &Detection, of: &Detection, tolerance: f64) -> u8 {
    let (own, sight, other) = (&piece.bounds, &piece.sight, &of.bounds);
    let is_cut = (0..2).flat_map(|axis| {
        [
            own.min[axis] <= sight.min[axis] + tolerance && other.min[axis] < sight.min[axis],
            own.max[axis] >= sight.max[axis] - tolerance && other.max[axis] > sight.max[axis],
        ]
    });
    let sides = is_cut.fold(0, |bits, is_cut| bits << 1 | u8::from(is_cut));
    let [inside, area, their_area] = match (&piece.mask, &of.mask) {
        _ if sides == 0 => return 0,
        (Some(own), Some(other)) => {
            [&own.intersection(other), own, other].map(|it| it.volume() as f64)
        }
        _ => [&own.intersection(other), own, other].map(Bounds::area),
    };
    if area < their_area && inside >= INSIDE * area { sides } else { 0 }
}
