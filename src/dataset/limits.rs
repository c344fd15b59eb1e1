//! What keeps a part's windows off the ground of other parts.

use super::{Asset, Dataset, Period, Site, Stamps, footprint};
use crate::error::{Result, bail};
use crate::geometry::{
    Bounds, Grid, Index, PIXEL_TOLERANCE, Projection, Region, Window, X, Y, Z, Zone, edges,
    overlay, scan,
};
use crate::vector::Features;

/// A zone between two depths.
pub(crate) struct Slab {
    pub depths: [f64; 2],
    pub zone: Zone,
}

pub(crate) enum Limit {
    /// Windows lie inside the zone.
    Region(Zone),
    /// Windows, and the pixels that resampling draws on, lie inside the slabs, and `clearance`
    /// above or below any ground that is not.
    Ground { slabs: Vec<Slab>, clearance: f64 },
    /// Windows start on these assets of the primary layer, and stay `buffer` from the others:
    /// along z, and across.
    Files { included: Vec<bool>, buffer: [f64; 2] },
    /// Scenes, and the dates of stacks, start in one of these periods.
    Time(Vec<Period>),
}

impl Limit {
    pub(super) fn region(dataset: &Dataset, features: &Features) -> Result<Self> {
        let grid = match (&dataset.core.scenes[0].grid.crs, &features.grid().crs) {
            (Some(_), None) => bail!(Data, "the region has no CRS; save it with one"),
            (Some(_), Some(_)) => features.grid().clone(),
            (None, _) if dataset.core.scenes.len() == 1 => Grid::of_crs(None),
            (None, _) => {
                bail!(Data, "a region needs georeferenced files, or a single scene; remove it")
            }
        };
        Ok(Self::Region(Zone::new(
            grid,
            overlay::merged(
                (0..features.len()).flat_map(|feature| features.polygons(feature)).collect(),
            ),
        )))
    }
}

impl Dataset {
    /// Whether the part has any of a site's windows, as far as files and times decide.
    pub(crate) fn includes(&self, site: &Site) -> bool {
        let has_file = |limit: &Limit| match limit {
            Limit::Files { included, .. } => included[site.asset as usize],
            _ => true,
        };
        self.limits.iter().all(|limit| has_file(limit)) && self.is_during(self.scene(site).time)
    }

    pub(super) fn is_during(&self, time: Option<Period>) -> bool {
        self.limits.iter().all(|limit| match (&**limit, time) {
            (Limit::Time(periods), Some(time)) => {
                periods.iter().any(|period| (period.start..period.end).contains(&time.start))
            }
            _ => true,
        })
    }

    /// The pixels of `within` that windows may show, or `None` if there are no limits.
    pub(crate) fn allowed(
        &self,
        site: &Site,
        stamps: &Stamps,
        within: &Window,
    ) -> Result<Option<Region>> {
        let grid = &self.scene(site).grid;
        let mut allowed: Option<Region> = None;
        for limit in &self.limits {
            let inside = match &**limit {
                Limit::Time(_) => continue,
                Limit::Region(zone) => zone.pixels(grid, within, 0.0)?,
                Limit::Ground { slabs, clearance } => inside_slabs(
                    slabs,
                    *clearance,
                    grid,
                    within,
                    self.margins(site, stamps, within)?,
                )?,
                Limit::Files { included, buffer } => {
                    self.off_other_files(site, stamps, within, included, *buffer)?
                }
            };
            allowed = Some(allowed.map_or(inside.clone(), |allowed| allowed.intersection(&inside)));
        }
        Ok(allowed)
    }

    /// How many pixels beyond a window in `within` resampling draws on: along z, and across.
    fn margins(&self, site: &Site, stamps: &Stamps, within: &Window) -> Result<[f64; 2]> {
        let grid = &self.scene(site).grid;
        let centre = Bounds::of_window(&site.window).centre();
        let mut margins = [0.0f64; 2];
        for (number, layer) in
            self.core.layers.iter().enumerate().filter(|(_, layer)| !layer.assets().is_empty())
        {
            for source in self
                .visible(number, site, within, stamps.is_solo)?
                .into_iter()
                .flat_map(Asset::all_sources)
            {
                if grid.offset_of(&source.grid, &Window::of_shape(source.shape)).is_some() {
                    continue;
                }
                let [x, y] = Projection::new(grid, &source.grid).point(centre)?;
                let pixel = Projection::new(&source.grid, grid)
                    .near(centre)
                    .bounds(&Bounds { min: [x, y], max: [x + 1.0, y + 1.0] })?;
                let sides = [
                    (source.grid.depth.step / grid.depth.step).abs(),
                    pixel.map_or(1.0, |pixel| pixel.longest_side()),
                ];
                // Half a pixel more keeps the whole of the farthest one inside.
                let reach = layer.resampling.radius() + 0.5;
                margins = [0, 1].map(|axis| margins[axis].max(reach * sides[axis].max(1.0)));
            }
        }
        Ok([if self.core.is_volume { margins[0] } else { 0.0 }, margins[1]])
    }

    fn off_other_files(
        &self,
        site: &Site,
        stamps: &Stamps,
        within: &Window,
        included: &[bool],
        [depth_buffer, buffer]: [f64; 2],
    ) -> Result<Region> {
        let grid = &self.scene(site).grid;
        let [depth_margin, margin] = self.margins(site, stamps, within)?;
        let [width, height] = grid.pixel_size(Bounds::of_window(within).centre());
        let gap = margin + buffer / width.min(height);
        let depth_gap = if self.core.is_volume {
            depth_margin + depth_buffer / grid.depth.step.abs()
        } else {
            0.0
        };
        let gaps: Index =
            [depth_gap, gap, gap].map(|gap| (gap - PIXEL_TOLERANCE).ceil().min(1e15) as i64);
        // A crop's wider windows reach beyond its ground; those of a file stay on it.
        let reach = stamps.hull().start.map(i64::abs);

        let own = self.asset(site);
        let mut barred = Vec::new();
        for (_, other) in self.sites_near(grid, &within.grown(gaps).grown(reach))? {
            let (theirs, their_grid) = (self.asset(other), &self.scene(other).grid);
            if included[other.asset as usize]
                || (grid.crs.is_none() && own.row.is_some() && own.address() != theirs.address())
            {
                continue;
            }
            let taken = if theirs.row.is_some() { other.ground.grown(reach) } else { other.window };
            if let Some(offset) = grid.offset_of(their_grid, &taken) {
                barred.push(taken.shifted(offset).grown(gaps).intersection(within).into());
                continue;
            }
            let outline =
                Projection::new(their_grid, grid).near(Bounds::of_window(within).centre());
            let outline = outline.ring(&Bounds::of_window(&taken).corners(), 0.02)?;
            barred.push(scan::stroke(edges(&outline), gap + 0.02, within));
            barred.push(footprint(their_grid, &taken, grid, within)?);
        }
        Ok(Region::from(*within).without(&Region::union_of(barred)))
    }
}

fn inside_slabs(
    slabs: &[Slab],
    clearance: f64,
    grid: &Grid,
    within: &Window,
    [depth_margin, margin]: [f64; 2],
) -> Result<Region> {
    let (mut inside, mut barred) = (Vec::new(), Vec::new());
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
