//! Maps of splits and audits.

use std::iter::zip;

use crate::error::Result;
use crate::geometry::{Grid, Projection, Region, Ring, Window, Z, overlay};
use crate::picture::Map;
use crate::split::frame::{Frame, Needs};
use crate::split::methods::files;
use crate::split::record::Assignments;
use crate::split::{Audit, Split};

fn outline(grid: &Grid, window: &Window, frame: &Frame) -> Result<Vec<Ring>> {
    Projection::new(grid, &frame.plane).outline(window, frame.west)
}

impl Split {
    /// A PNG map of the files' footprints and the parts. Of a volume's cells it shows the slice
    /// that has the most.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let dataset = &self.dataset;
        let record = &self.record;
        let frame = record.frame();
        let mut map = Map::new(format!("Split by {}", record.by), frame.plane.crs.as_ref());
        map.subtitle = self.summary.to_string().lines().next().unwrap_or_default().into();
        let placements = dataset.placements().iter();
        let footprints =
            placements.map(|placement| outline(dataset.grid(placement), &placement.ground, &frame));
        let footprints = footprints.collect::<Result<Vec<_>>>()?;
        map.footprints = footprints.concat();
        for (name, part) in &self.summary.parts {
            map.legend.push(format!("{name} {:.1}%", part.share * 100.0));
        }
        let of_placements = |parts: Vec<Option<usize>>| {
            zip(parts, footprints).filter_map(|(part, rings)| Some((part?, rings))).collect()
        };
        map.areas = match &record.assignments {
            Assignments::Cells(cells) => {
                let mut slices: Vec<i64> = cells.iter().map(|(cell, _)| cell[Z]).collect();
                slices.sort_unstable();
                let fullest = slices.chunk_by(|a, b| a == b).max_by_key(|same| same.len());
                let fullest = fullest.map(|same| same[0]);
                let grid = record.cells();
                let shown = cells.iter().filter(|(cell, _)| Some(cell[Z]) == fullest);
                shown.map(|&(cell, part)| (part, vec![grid.outline(cell)])).collect()
            }
            Assignments::Polygons(polygons) => {
                polygons.iter().map(|(rings, part)| (*part, rings.clone())).collect()
            }
            Assignments::Files(assignments) => {
                of_placements(files::parts_of_placements(dataset, assignments))
            }
            Assignments::Periods(_) => {
                let parts = self.names().map(|name| self.part(name)).collect::<Result<Vec<_>>>()?;
                let part_of = |placement| parts.iter().position(|part| part.includes(placement));
                of_placements(dataset.placements().iter().map(part_of).collect())
            }
        };
        map.to_png()
    }
}

impl Audit {
    /// A PNG map of the parts, with the ground that they share in red.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let scenes = Vec::from_iter(self.datasets.iter().flat_map(|part| part.counted_scenes()));
        let frame = Frame::of(&scenes, Needs::default())?;
        let mut map = Map::new("Audit".into(), frame.plane.crs.as_ref());
        map.subtitle = self.to_string().lines().last().unwrap_or_default().into();
        map.legend = self.parts.keys().cloned().collect();
        let merged = |regions: Vec<(&Grid, Region)>| -> Result<Vec<Ring>> {
            let mut rings = Vec::new();
            for (grid, pixels) in regions {
                for window in pixels.windows() {
                    rings.extend(outline(grid, &window, &frame)?);
                }
            }
            Ok(overlay::merged(rings.into_iter().map(|ring| vec![ring]).collect()))
        };
        for (number, part) in self.datasets.iter().enumerate() {
            let shown = part.placements().iter().map(|it| Ok((part.grid(it), part.shown(it)?)));
            map.areas.push((number, merged(shown.collect::<Result<_>>()?)?));
        }
        map.footprints = map.areas.iter().flat_map(|(_, rings)| rings.clone()).collect();
        let shared = self.shared.iter().map(|it| (&it.grid, it.pixels.clone()));
        map.offenders = merged(shared.collect())?;
        map.to_png()
    }
}
