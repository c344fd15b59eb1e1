//! What makes a part of a dataset: the ground, files or times that its windows keep to.

use std::collections::HashMap;
use std::sync::Mutex;

use super::{Footprints, Membership};
use crate::error::Result;
use crate::geometry::{Bounds, CellGrid, Grid, Window, Zone};
use crate::parse::period::Period;
use crate::storage::Address;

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

/// Ground of another part that no file of the dataset shows.
pub(crate) struct AbsentFile {
    pub grid: Grid,
    pub window: Window,
    /// The file in whose own space it lies, if it has no place beside others.
    pub space: Option<Address>,
}

/// The files that windows start on, and those that they stay away from.
pub(crate) struct FileLimit {
    /// For each asset of the primary layer.
    pub(in crate::dataset) included: Vec<bool>,
    /// The column or the pattern by which files were assigned together.
    pub group: Option<String>,
    /// Along z, and across.
    pub(in crate::dataset) buffer: [f64; 2],
    pub(in crate::dataset) absent: Vec<AbsentFile>,
    pub(in crate::dataset) footprints: Footprints,
    /// For the sets of repeats that were looked at, by their first: a placement that it leaves out.
    pub(in crate::dataset) excluded: Mutex<HashMap<u32, Option<u32>>>,
}

impl FileLimit {
    pub(crate) fn new(
        included: Vec<bool>,
        group: Option<String>,
        buffer: [f64; 2],
        absent: Vec<AbsentFile>,
    ) -> Result<Self> {
        let places = absent.iter().map(|file| (&file.grid, Some(Bounds::of_window(&file.window))));
        let footprints = Footprints::new(&Vec::from_iter(places), |_| Membership::default())?;
        Ok(Self { included, group, buffer, absent, footprints, excluded: Mutex::default() })
    }
}
