//! What keeps a part's windows off the ground of other parts.

use super::{Dataset, FileLimit, Period, Placement, SampleWindows};
use crate::error::{Result, bail};
use crate::geometry::{CellGrid, Grid, PIXEL_TOLERANCE, Region, Window, X, Y, Z, Zone, overlay};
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
    Ground {
        slabs: Vec<Slab>,
        clearance: f64,
        /// The cells that the slabs are made of, if they are.
        cells: Option<CellGrid>,
    },
    /// Windows start on some files of the primary layer, and stay away from the others.
    Files(FileLimit),
    /// Scenes, and the dates of stacks, start in one of these periods.
    Time(Vec<Period>),
}

impl Limit {
    pub(super) fn region(dataset: &Dataset, features: &Features) -> Result<Self> {
        let grid = match (&dataset.scenes()[0].grid.crs, &features.grid().crs) {
            (Some(_), None) => bail!(Data, "the region has no CRS; save it with one"),
            (Some(_), Some(_)) => features.grid().clone(),
            (None, _) if dataset.scenes().len() == 1 => Grid::of_crs(None),
            (None, _) => {
                bail!(Data, "a region needs georeferenced files, or a single scene; remove it")
            }
        };
        Ok(Self::Region(Zone::new(
            grid.crs,
            overlay::merged(
                (0..features.len()).flat_map(|feature| features.polygons(feature)).collect(),
            ),
        )))
    }
}

impl Dataset {
    /// Whether the part has any of a placement's windows, as far as files and times decide.
    pub(crate) fn includes(&self, placement: &Placement) -> bool {
        let has_file = |limit: &Limit| match limit {
            Limit::Files(files) => files.included[placement.asset as usize],
            _ => true,
        };
        self.limits.iter().all(|limit| has_file(limit))
            && self.is_during(self.scene(placement).time)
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
        placement: &Placement,
        sample_windows: &SampleWindows,
        within: &Window,
    ) -> Result<Option<Region>> {
        let grid = &self.scene(placement).grid;
        let mut allowed: Option<Region> = None;
        for limit in &self.limits {
            let inside = match &**limit {
                Limit::Time(_) => continue,
                Limit::Region(zone) => zone.pixels(grid, within, 0.0)?,
                Limit::Ground { slabs, clearance, .. } => {
                    self.by_margins(placement, sample_windows, within, |tile, margins| {
                        inside_slabs(slabs, *clearance, grid, tile, margins)
                    })?
                }
                Limit::Files(files) => {
                    self.by_margins(placement, sample_windows, within, |tile, margins| {
                        files.allowed(self, placement, sample_windows, tile, margins)
                    })?
                }
            };
            allowed = Some(allowed.map_or(inside.clone(), |allowed| allowed.intersection(&inside)));
        }
        Ok(allowed)
    }

    fn by_margins(
        &self,
        placement: &Placement,
        sample_windows: &SampleWindows,
        within: &Window,
        allowed: impl Fn(&Window, [f64; 2]) -> Result<Region>,
    ) -> Result<Region> {
        let tiles = self.margins(placement, sample_windows, within)?.into_iter();
        let each = tiles.map(|(tile, margins)| allowed(&tile, margins));
        Ok(Region::union_of(each.collect::<Result<Vec<_>>>()?))
    }

    /// How files were dealt to it, unless it was split by cells since.
    pub(crate) fn dealt_files(&self) -> Option<&FileLimit> {
        let last = self.limits.iter().rev().find_map(|limit| match &**limit {
            Limit::Files(files) => Some(Some(files)),
            Limit::Ground { cells: Some(_), .. } => Some(None),
            _ => None,
        });
        last.flatten()
    }

    /// The cells of the last split by cells that it is a part of.
    pub(crate) fn cells(&self) -> Option<&CellGrid> {
        self.limits.iter().rev().find_map(|limit| match &**limit {
            Limit::Ground { cells, .. } => cells.as_ref(),
            _ => None,
        })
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
