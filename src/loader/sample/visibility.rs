//! Which pixels of a sample are shown, and which count.

use crate::error::Result;
use crate::geometry::{Bounds, Region, Window, X, Y, Z};
use crate::loader::Job;
use crate::loader::shard::Slot;
use crate::read::SampleReads;

/// It is made when the sample is read: along a slanting border, it is too large to keep in a plan.
pub(super) struct Visibility {
    /// What images leave blank, and what all other layers do.
    pub hidden_images: Region,
    pub hidden: Region,
    /// What no other sample of the epoch counts, if the loader needs to know.
    pub counted: Option<Region>,
}

impl Visibility {
    pub(super) fn new(job: &Job, reads: &SampleReads, epoch: u64, slot: Slot) -> Result<Self> {
        // A deformed sample is blanked while it is still upright.
        let mut hidden =
            if reads.deformed.is_some() { Region::default() } else { reads.forbidden.clone() };
        if let Some(ground) = job.sampler.ground(epoch, slot.index)? {
            // A wider layer keeps its margin around the ground.
            let hull = reads.windows.hull();
            let end = [Z, Y, X].map(|axis| hull.end[axis] - reads.windows.anchor.end[axis] + 1);
            let shown = ground.swept(&Window { start: hull.start, end });
            hidden = hidden.union(&Region::from(hull.shifted(reads.position)).without(&shown));
        }
        // With no part to keep to, an image shows whatever it has, as context.
        let mut hidden_images =
            if job.dataset().is_limited() { hidden.clone() } else { Region::default() };
        if !job.options.counted && !job.repeats.exist() {
            return Ok(Self { hidden_images, hidden, counted: None });
        }

        let anchor = Region::from(reads.anchor());
        let counted = match job.sampler.tiling() {
            _ if slot.is_padding => Region::default(),
            Some(_) => job.sampler.counted(epoch, slot.index)?,
            None => anchor.clone(),
        };
        let counted = share(counted.without(&hidden), slot);
        if job.repeats.are_blank {
            let uncounted = anchor.without(&counted);
            hidden_images = hidden_images.union(&uncounted);
            hidden = hidden.union(&uncounted);
        }
        Ok(Self { hidden_images, hidden, counted: Some(counted) })
    }

    /// A box of a layer's window, cut to what is shown of it.
    pub(super) fn shown(
        &self,
        reads: &SampleReads,
        bounds: Bounds,
        window: &Window,
    ) -> Option<Bounds> {
        // The ground of another part has no upright outline there, so no box may come near it.
        if let Some(deformed) = reads.deformed.as_ref().filter(|_| !reads.forbidden.is_empty()) {
            let under = deformed.deformation.footprint(&pixels_under(&bounds, window));
            return reads.forbidden.clipped(&under).is_empty().then_some(bounds);
        }
        if self.hidden.is_empty() {
            return Some(bounds);
        }
        let pixels = pixels_under(&bounds, window);
        let shown = Region::from(pixels).without(&self.hidden.clipped(&pixels));
        let limits = Bounds::of_window(&shown.hull());
        (!shown.is_empty()).then(|| Bounds {
            min: [0, 1].map(|axis| bounds.min[axis].max(limits.min[axis])),
            max: [0, 1].map(|axis| bounds.max[axis].min(limits.max[axis])),
        })
    }
}

/// The pixels that a box touches, in every slice of a window.
pub(super) fn pixels_under(bounds: &Bounds, window: &Window) -> Window {
    let [left, top] = bounds.min.map(|at| at.floor() as i64);
    let [right, bottom] = bounds.max.map(|at| at.ceil() as i64);
    Window {
        start: [window.start[Z], top, left],
        end: [window.end[Z], bottom.max(top + 1), right.max(left + 1)],
    }
}

/// Ranks that read the same window each count a stretch of it. Were one to count nothing, its
/// loss would be 0 / 0.
fn share(counted: Region, Slot { copy, copies, .. }: Slot) -> Region {
    if copies == 1 {
        return counted;
    }
    let [first, end] = [copy, copy + 1].map(|copy| (counted.volume() * copy / copies) as i64);
    let mut before = 0;
    let mut stretches = Vec::new();
    for window in counted.windows() {
        for (z, y) in window.rows() {
            let width = window.shape()[X];
            let [left, right] =
                [first, end].map(|at| window.start[X] + (at - before).clamp(0, width));
            stretches.push(Window { start: [z, y, left], end: [z + 1, y + 1, right] }.into());
            before += width;
        }
    }
    Region::union_of(stretches)
}
