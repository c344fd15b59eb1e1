//! What keeps a part's windows off the ground of other parts.

use super::SampleWindows;
use crate::dataset::index::{Dataset, Limit, Slab};
use crate::error::Result;
use crate::geometry::{Grid, PIXEL_TOLERANCE, Region, Window, X, Y, Z};

impl Dataset {
    /// The pixels of `within` that windows may show, or `None` if there are no limits.
    pub(crate) fn allowed(
        &self,
        windows: &SampleWindows,
        within: &Window,
    ) -> Result<Option<Region>> {
        let grid = self.grid(&windows.placement);
        let mut allowed: Option<Region> = None;
        for limit in &self.limits {
            let inside = match &**limit {
                Limit::Time(_) => continue,
                Limit::Region(zone) => zone.pixels(grid, within, 0.0)?,
                Limit::Ground { slabs, clearance, .. } => {
                    self.by_margins(windows, within, |tile, margins| {
                        inside_slabs(slabs, *clearance, grid, tile, margins)
                    })?
                }
                Limit::Files(files) => self.by_margins(windows, within, |tile, margins| {
                    files.allowed(self, windows, tile, margins)
                })?,
            };
            allowed = Some(allowed.map_or(inside.clone(), |allowed| allowed.intersection(&inside)));
        }
        Ok(allowed)
    }

    fn by_margins(
        &self,
        windows: &SampleWindows,
        within: &Window,
        allowed: impl Fn(&Window, [f64; 2]) -> Result<Region>,
    ) -> Result<Region> {
        let tiles = self.margins(windows, within)?.into_iter();
        let each = tiles.map(|(tile, margins)| allowed(&tile, margins));
        Ok(Region::union_of(each.collect::<Result<Vec<_>>>()?))
    }
}

fn inside_slabs(
    slabs: &[Slab],
    clearance: f64,
    grid: &Grid,
    within: &Window,
    [depth_margin, margin]: [f64; 2],
) -> Result<Region> {
    let mut inside = Vec::new();
    let mut barred = Vec::new();
    for slab in slabs {
        let [a, b] = slab.depths.map(|depth| grid.depth.undo(depth));
        let slices = |grow: f64| {
            let (start, end) =
                (a.min(b) - grow + PIXEL_TOLERANCE, a.max(b) + grow - PIXEL_TOLERANCE);
            let ends = [start.floor(), end.ceil()].map(|at| at.clamp(-1e15, 1e15) as i64);
            within.intersection(&Window {
                start: [ends[0], within.start[Y], within.start[X]],
                end: [ends[1], within.end[Y], within.end[X]],
            })
        };
        let near = slices(depth_margin + clearance / grid.depth.step.abs());
        if near.len(Z) > 0 {
            let own = slab.zone.pixels(grid, &near, margin)?;
            barred.push(Region::from(near).without(&own));
            inside.push(own.clipped(&slices(0.0)));
        }
    }
    Ok(Region::union_of(inside).without(&Region::union_of(barred)))
}
