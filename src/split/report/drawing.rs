//! Maps of splits and audits.

use crate::error::Result;
use crate::geometry::{Crs, Grid, Projection, Ring, Window, Z, overlay};
use crate::picture::Map;
use crate::split::frame::{Frame, Needs};
use crate::split::methods::files;
use crate::split::record::Assignments;
use crate::split::{Audit, Split};

fn blank(frame: &Frame, title: &str) -> Map {
    let crs = frame.plane.crs.as_ref();
    // A map of the world has no one scale.
    let is_world = crs.is_some_and(|crs| crs.wrap().is_some());
    let metres_per_unit = crs.and_then(Crs::metres_per_unit).filter(|_| !is_world);
    Map { title: title.into(), y_down: crs.is_none(), metres_per_unit, ..Map::default() }
}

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
        let mut map = blank(&frame, &format!("Split by {}", record.by));
        map.subtitle = self.summary.to_string().lines().next().unwrap_or_default().into();
        let placements = dataset.placements().iter();
        let footprints = placements
            .map(|placement| outline(&dataset.scene(placement).grid, &placement.ground, &frame));
        let footprints = footprints.collect::<Result<Vec<_>>>()?;
        map.footprints = footprints.concat();
        map.legend = self
            .summary
            .parts
            .iter()
            .map(|(name, part)| format!("{name} {:.1}%", part.share * 100.0))
            .collect();
        let of_placements = |parts: Vec<Option<usize>>| {
            parts
                .into_iter()
                .zip(footprints)
                .filter_map(|(part, rings)| Some((part?, rings)))
                .collect()
        };
        map.areas = match &record.assignments {
            Assignments::Cells(cells) => {
                let mut slices: Vec<i64> = cells.iter().map(|(cell, _)| cell[Z]).collect();
                slices.sort_unstable();
                let fullest = slices
                    .chunk_by(|a, b| a == b)
                    .max_by_key(|same| same.len())
                    .map(|same| same[0]);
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
        let scenes = Vec::from_iter(self.datasets.iter().flat_map(|part| part.scenes()));
        let frame = Frame::of(&scenes, Needs::default())?;
        let mut map = blank(&frame, "Audit");
        map.subtitle = self.to_string().lines().last().unwrap_or_default().into();
        map.legend = self.parts.keys().cloned().collect();
        let merged = |windows: &mut dyn Iterator<Item = (&Grid, Window)>| -> Result<Vec<Ring>> {
            let rings = windows.map(|(grid, window)| outline(grid, &window, &frame));
            let rings = rings.collect::<Result<Vec<_>>>()?.concat();
            Ok(overlay::merged(rings.into_iter().map(|ring| vec![ring]).collect()))
        };
        for (number, part) in self.datasets.iter().enumerate() {
            let mut windows = Vec::new();
            for placement in part.placements() {
                windows.extend(
                    part.shown(placement)?.windows().map(|it| (&part.scene(placement).grid, it)),
                );
            }
            map.areas.push((number, merged(&mut windows.into_iter())?));
        }
        map.footprints = map.areas.iter().flat_map(|(_, rings)| rings.clone()).collect();
        let shared = self.shared.iter();
        map.offenders = merged(
            &mut shared.flat_map(|it| it.pixels.windows().map(|window| (&it.grid, window))),
        )?;
        map.to_png()
    }
}
