//! The shares that a split reached.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;
use smallvec::SmallVec;

use crate::dataset::Dataset;
use crate::error::{Result, listing};
use crate::geometry::Window;
use crate::parse::text::counted;
use crate::split::methods::assign::{self, Unit};
use crate::split::methods::cell_areas::{self, Areas};
use crate::split::methods::{cells, each_part, files, polygons};
use crate::split::record::{Assignments, Record};
use crate::split::{SplitBy, ground_area, lengths};

/// A part with fewer cells or files than this says little of the ground as a whole.
const FEW: usize = 5;

/// A description of a [`Split`](crate::Split), which prints as a table and serialises as JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SplitSummary {
    /// What was assigned.
    pub by: SplitBy,
    /// The parts, by name.
    pub parts: IndexMap<String, PartSummary>,
    /// The CRS in which cells are square and distances are measured.
    pub frame: Option<String>,
    /// The unit of the lengths below: `m`, or `px` where there is no CRS.
    pub unit: String,
    /// The side of a cell on the ground.
    pub cell_size: Option<f64>,
    /// The least distance between windows of different parts.
    pub buffer: f64,
    /// The seed of the assignment.
    pub seed: u64,
    /// Whether shares are of valid pixels rather than of footprints.
    pub valid_area: bool,
    /// What could silently hurt a model. Show it to the user.
    pub warnings: Vec<String>,
}

/// What one part has.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct PartSummary {
    /// Its cells or polygons, if the split has any.
    pub cells: Option<usize>,
    /// The files of the first image layer, or the rows of a manifest, that it has ground of.
    pub files: usize,
    /// Its share of the area of all parts. In a split by time each date counts.
    pub share: f64,
    /// What the buffer leaves of that share, if there is a buffer.
    pub after_buffer: Option<f64>,
    /// The share that was asked for, if one was.
    pub requested: Option<f64>,
}

/// The area of each part, the placements that it touches, and the area that has no part.
struct Coverage {
    areas: Vec<f64>,
    /// The same with invalid pixels, where `areas` leaves them out.
    footprints: Vec<f64>,
    placements: Vec<BTreeSet<usize>>,
    left_out: f64,
}

impl SplitSummary {
    /// `known` are the areas of its cells, if those have been measured.
    pub(crate) fn new(
        dataset: &Dataset,
        record: &Record,
        measures_validity: bool,
        known: Option<&Areas>,
    ) -> Result<Self> {
        let valid_area = record.rules.valid_area && measures_validity;
        let Coverage { areas, footprints, placements, left_out } =
            coverage(dataset, record, valid_area, known)?;
        let total = areas.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let count = |part: usize| match &record.assignments {
            Assignments::Cells(all) => Some(all.iter().filter(|it| it.1 == part).count()),
            Assignments::Polygons(all) => Some(all.iter().filter(|it| it.1 == part).count()),
            _ => None,
        };
        let (kept, unused) = match record.buffer > 0.0 {
            true => kept(dataset, record, &placements)?,
            false => (Vec::new(), Vec::new()),
        };
        let parts = record.parts.iter().enumerate().map(|(part, (name, &requested))| {
            let files = files::count(dataset, &placements[part]);
            let share = areas[part] / total;
            let after_buffer =
                kept.get(part).map(|kept| share * (kept / footprints[part]).min(1.0));
            let cells = count(part);
            (name.clone(), PartSummary { cells, files, share, after_buffer, requested })
        });
        let crs = record.frame.crs.as_ref();
        let units = lengths::units_per_ground_metre(dataset, &record.frame)?;
        let per_unit = if crs.is_some() { 1.0 } else { dataset.scenes()[0].pixel_size().recip() };
        let mut summary = Self {
            by: record.by,
            parts: parts.collect(),
            frame: crs.map(|crs| crs.name().into()),
            unit: if crs.is_some() { "m" } else { "px" }.into(),
            cell_size: (record.by == SplitBy::Cells)
                .then(|| record.frame.affine.steps()[0] / units * per_unit),
            buffer: record.buffer * per_unit,
            seed: record.rules.seed,
            valid_area,
            warnings: Vec::new(),
        };
        summary.warn(dataset, record, left_out / (total + left_out));
        if !unused.is_empty() {
            let count = counted(unused.len(), "file");
            let names = listing(&unused, 3);
            summary.warnings.push(format!("the buffer leaves nothing of {count} ({names})"));
        }
        Ok(summary)
    }

    fn warn(&mut self, dataset: &Dataset, record: &Record, left_out: f64) {
        let pixel =
            (dataset.scenes()[0].pixel_size() * lengths::units_per_metre(&record.frame)).powi(2);
        for (number, (name, part)) in self.parts.iter().enumerate() {
            let share = percent(part.share);
            let few = match (&record.assignments, part.cells) {
                (Assignments::Cells(_), Some(cells)) if cells < FEW => Some(counted(cells, "cell")),
                (Assignments::Files(_), _) if part.files < FEW && part.requested.is_some() => {
                    Some(counted(part.files, "file"))
                }
                _ => None,
            };
            self.warnings.extend(few.map(|few| {
                format!("part `{name}` has only {few}, so its scores will depend much on the seed")
            }));
            if let Some(requested) = part.requested.filter(|asked| part.share < asked / 2.0) {
                self.warnings.push(format!(
                    "part `{name}` has {share} of the ground, far from the {} asked for; check \
                     that pixel sizes agree, or split by smaller units",
                    percent(requested)
                ));
            }
            if let Some(left) = part.after_buffer.filter(|left| *left < part.share / 10.0) {
                self.warnings.push(format!(
                    "the buffer leaves part `{name}` {} of the ground, of the {share} that it \
                     was given; use a smaller buffer, or larger cells",
                    percent(left)
                ));
            }
            if let Assignments::Polygons(polygons) = &record.assignments
                && polygons::shared_area(polygons, number) > pixel
            {
                self.warnings.push(format!(
                    "the polygons of `{name}` overlap another part's; that ground goes to neither"
                ));
            }
        }
        match &record.assignments {
            Assignments::Cells(cells) if !cells::contested(cells).is_empty() => {
                self.warnings.push("some cells are given to two parts, and go to neither".into())
            }
            Assignments::Periods(_) => self.warnings.push(
                "parts of a split by time share ground, and differ in date only; an audit says \
                 how much"
                    .into(),
            ),
            _ => {}
        }
        let can_extend = !matches!(record.by, SplitBy::Polygons | SplitBy::Time);
        if left_out > 1e-3 && can_extend {
            let share = percent(left_out);
            self.warnings
                .push(format!("{share} of the data is in no part; extend the split to use it"));
        }
    }
}

/// The area that each part's windows can show, and the `assigned` files that none shows.
fn kept(
    dataset: &Dataset,
    record: &Record,
    assigned: &[BTreeSet<usize>],
) -> Result<(Vec<f64>, Vec<String>)> {
    let mut unused: BTreeSet<usize> = assigned.iter().flatten().copied().collect();
    let mut kept = Vec::new();
    for part in each_part(dataset, record, true)?.values() {
        let areas = ground_area::of_placements(part, false)?;
        unused.retain(|&placement| areas[placement].is_none());
        kept.push(areas.into_iter().flatten().fold(0.0, |sum, area| sum + area));
    }
    Ok((kept, unused.into_iter().map(|placement| files::path(dataset, placement)).collect()))
}

fn coverage(
    dataset: &Dataset,
    record: &Record,
    valid_area: bool,
    known: Option<&Areas>,
) -> Result<Coverage> {
    let count = record.parts.len();
    let mut coverage = Coverage {
        areas: vec![0.0; count],
        footprints: Vec::new(),
        placements: vec![BTreeSet::new(); count],
        left_out: 0.0,
    };
    let mut add = |placement: usize, part: Option<usize>, area: f64| match part {
        Some(part) => {
            coverage.areas[part] += area;
            coverage.placements[part].insert(placement);
        }
        None => coverage.left_out += area,
    };
    let mut parts_of_cells = BTreeMap::new();
    let mut parts_of_placements = Vec::new();
    let grid = record.cells();
    match &record.assignments {
        Assignments::Cells(cells) => {
            parts_of_cells.extend(cells.iter().copied());
            let measured =
                known.is_none().then(|| cell_areas::areas(dataset, &grid)).transpose()?;
            let areas = known.or(measured.as_ref()).expect("one of them is there");
            let mut parts = vec![SmallVec::<[_; 1]>::new(); areas.measured.len()];
            for (placement, own) in areas.measured.iter().enumerate() {
                for (cell, area) in own {
                    let part = parts_of_cells.get(cell).copied();
                    add(placement, part, area.distinct);
                    if !parts[placement].contains(&part) {
                        parts[placement].push(part);
                    }
                }
            }
            for (placement, &last) in areas.last_repeats.iter().enumerate() {
                parts[last].iter().for_each(|&part| add(placement, part, 0.0));
            }
        }
        Assignments::Files(assignments) => {
            parts_of_placements = files::parts_of_placements(dataset, assignments);
            let areas = ground_area::of_placements(dataset, false)?;
            for (placement, area) in areas.into_iter().enumerate() {
                add(placement, parts_of_placements[placement], area.unwrap_or(0.0));
            }
        }
        Assignments::Polygons(_) | Assignments::Periods(_) => {
            let unbuffered = Record { buffer: 0.0, ..record.clone() };
            for (part, own) in each_part(dataset, &unbuffered, true)?.values().enumerate() {
                let areas = ground_area::of_placements(own, record.by == SplitBy::Time)?;
                for (placement, area) in areas.into_iter().enumerate() {
                    area.into_iter().for_each(|area| add(placement, Some(part), area));
                }
            }
        }
    }
    coverage.footprints = coverage.areas.iter().map(|area| area.max(f64::MIN_POSITIVE)).collect();
    if valid_area {
        let mut parts: Vec<Unit> = coverage.areas.iter().map(|&area| Unit::of_area(area)).collect();
        let part_at = |placement: usize, window: &Window| {
            if let Some(part) = parts_of_placements.get(placement) {
                return Ok(*part);
            }
            let cell = cells::cell_at(dataset, &grid, placement, window)?;
            Ok(cell.and_then(|cell| parts_of_cells.get(&cell).copied()))
        };
        assign::survey(dataset, record, &mut parts, part_at)?;
        coverage.areas = parts.iter().map(|part| part.area).collect();
    }
    Ok(coverage)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

impl fmt::Display for SplitSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = |length: f64| format!("{} {}", (length * 1000.0).round() / 1000.0, self.unit);
        let frame = self.frame.as_deref().unwrap_or("pixel space");
        match self.cell_size {
            Some(side) => write!(f, "Cells of {} in {frame}, seed {}", length(side), self.seed)?,
            None => write!(f, "Split by {}", self.by)?,
        }
        match self.buffer {
            _ if self.by == SplitBy::Time => writeln!(f, ".")?,
            0.0 => writeln!(
                f,
                ". No buffer: windows of different parts may lie side by side.\nThat flatters a \
                 model; `quadrat suggest` measures how far apart they should be."
            )?,
            buffer => writeln!(f, ". Buffer: {}.", length(buffer))?,
        }
        let width = self.parts.keys().map(|name| name.chars().count()).max().unwrap_or(0).max(4);
        let share = if self.valid_area { "valid share" } else { "share" };
        write!(f, "\n{:width$}{:>8}{:>8}{share:>13}{:>8}", "part", "cells", "files", "asked")?;
        if self.buffer > 0.0 {
            write!(f, "{:>14}", "after buffer")?;
        }
        for (name, part) in &self.parts {
            let cells = part.cells.map_or("-".into(), |cells| cells.to_string());
            let asked = part.requested.map_or("-".into(), percent);
            let share = percent(part.share);
            write!(f, "\n{name:width$}{cells:>8}{:>8}{share:>13}{asked:>8}", part.files)?;
            part.after_buffer.iter().try_for_each(|share| write!(f, "{:>14}", percent(*share)))?;
        }
        Ok(())
    }
}
