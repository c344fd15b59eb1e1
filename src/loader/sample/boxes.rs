//! The boxes of a sample, and the instances that they number.

use super::imaged::Imaged;
use super::plan::Plan;
use super::visibility::{Visibility, pixels_under};
use crate::error::Result;
use crate::geometry::{X, Y};
use crate::loader::{Job, SampleBoxes};
use crate::read::{self, Numbering};

/// The most windows on each side of a sample in which the rest of its boxes is looked for.
const MOST_WINDOWS: f64 = 16.0;

/// A layer's boxes, and the number of each one's feature, from 1.
pub(super) fn of_layer(
    (job, plan): (&Job, &Plan),
    (visibility, imaged): (&Visibility, &mut Imaged),
    layer: usize,
) -> Result<(SampleBoxes, Numbering)> {
    let (view, window) = plan.reads.layer(job.dataset(), layer);
    let conversion = &job.conversions[layer];
    let (mut boxes, mut numbering) = (SampleBoxes::default(), Numbering::new());
    let least = job.options.min_visible;
    // What reaches further than this is too large, however much further.
    let wholes = (least > 0.0).then(|| least.recip().ceil().min(MOST_WINDOWS) as i64);
    for found in read::feature_boxes(view, layer, &window, wholes)? {
        let Some(bounds) = visibility.shown(&plan.reads, found.bounds, &window) else { continue };
        // A point or a level line has no area to lose.
        let sides = bounds.size().into_iter().zip(found.whole.size()).filter(|(_, all)| *all > 0.0);
        if sides.map(|(shown, all)| shown / all).product::<f64>() < least - 1e-6 {
            continue;
        }
        if conversion.is_cast() && !imaged.meets(&pixels_under(&bounds, &window))? {
            continue;
        }
        let corner = |[x, y]: [f64; 2]| {
            let own = [x - window.start[X] as f64, y - window.start[Y] as f64];
            plan.orientation.point(own, window.shape())
        };
        let (a, b) = (corner(bounds.min), corner(bounds.max));
        let sides = [a[0].min(b[0]), a[1].min(b[1]), a[0].max(b[0]), a[1].max(b[1])];
        boxes.bounds.push(sides.map(|at| at as f32));
        boxes.classes.push(conversion.class(found.class));
        if job.twins.contains(&Some(layer)) {
            numbering.insert(found.feature, boxes.bounds.len());
        }
    }
    Ok((boxes, numbering))
}
