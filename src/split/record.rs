//! All that a split file holds.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::file_ground::FileGround;
use super::frame::{self, Frame};
use crate::dataset::{ClassTables, Dataset};
use crate::geometry::{CellGrid, Grid, Index, Ring};
use crate::parse::setting::keywords;
use crate::runtime::Digest;

keywords! {
    /// What a split assigns to its parts.
    #[derive(Default)]
    SplitBy {
        /// The cells of one grid over all the data.
        #[default]
        Cells = "cells",
        /// Files. Those that show the same ground stay together.
        File = "file",
        /// Groups of files, such as a patient's or a city's.
        Group = "group",
        /// Nothing: the manifest's `part` column decides.
        Manifest = "manifest",
        /// Nothing: polygons that the user drew decide.
        Polygons = "polygons",
        /// Nothing: dates decide, so parts may share ground.
        Time = "time",
    }
}

/// What decides the assignment, also of ground that is added later.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub seed: u64,
    pub valid_area: bool,
    pub balance: Option<String>,
    pub group: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub by: SplitBy,
    /// With the share that was asked for, if one was.
    pub parts: IndexMap<String, Option<f64>>,
    pub rules: Rules,
    /// In metres, or in the plane's units.
    pub buffer: f64,
    /// The cells, one pixel each; for other splits just the CRS in which distances are measured.
    pub frame: Grid,
    /// Where the frame repeats, the x at which its one turn starts.
    pub west: Option<f64>,
    /// For files with no place on Earth, the arrangement that coordinates refer to.
    pub layout: Option<String>,
    /// The numbers of named classes, which all data that the split is applied to then has.
    pub classes: ClassTables,
    pub assignments: Assignments,
}

/// Each comes with the number of its part.
#[derive(Clone, Debug)]
pub(crate) enum Assignments {
    Cells(Vec<(Index, usize)>),
    Files(Vec<AssignedFile>),
    /// The rings of each polygon, in the frame.
    Polygons(Vec<(Vec<Ring>, usize)>),
    Periods(Vec<AssignedPeriod>),
}

#[derive(Clone, Debug)]
pub(crate) struct AssignedFile {
    pub key: FileKey,
    pub part: usize,
    /// Where it lay when it was assigned, if that is known.
    pub ground: Option<FileGround>,
}

/// Names a file wherever its folder is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FileKey {
    /// The end of its path.
    pub source: String,
    /// For a row of a manifest, the first pixel of its crop.
    pub crop: Option<Index>,
}

#[derive(Clone, Debug)]
pub(crate) struct AssignedPeriod {
    pub part: usize,
    /// `2019`, `2018-01..2018-06`, `2020..`, or steps such as `0..9`. Both ends count.
    pub text: String,
}

impl Record {
    /// One that has no parts yet.
    pub(crate) fn new(dataset: &Dataset, by: SplitBy, buffer: f64, frame: Frame) -> Self {
        let assignments = match by {
            SplitBy::Cells => Assignments::Cells(Vec::new()),
            SplitBy::Polygons => Assignments::Polygons(Vec::new()),
            SplitBy::Time => Assignments::Periods(Vec::new()),
            SplitBy::File | SplitBy::Group | SplitBy::Manifest => Assignments::Files(Vec::new()),
        };
        let has_layout =
            dataset.has_own_spaces() && matches!(by, SplitBy::Cells | SplitBy::Polygons);
        let layout = has_layout.then(|| frame::layout(dataset));
        let Frame { plane: frame, west } = frame;
        let (parts, rules) = Default::default();
        let classes = dataset.class_tables();
        Self { by, parts, rules, buffer, frame, west, layout, classes, assignments }
    }

    pub(crate) fn frame(&self) -> Frame {
        Frame { plane: self.frame.plane(), west: self.west }
    }

    pub(crate) fn cells(&self) -> CellGrid {
        CellGrid { grid: self.frame.clone(), west: self.west }
    }

    /// Tells the chosen parts from any others, of this split or of another.
    pub(crate) fn fingerprint(&self, chosen: &[bool]) -> String {
        let mut digest = Digest::new();
        self.frame.affine.0.iter().chain([&self.buffer]).for_each(|number| _ = digest.add(number));
        let mut add = |part: usize, entry: serde_json::Value| {
            if chosen[part] {
                digest.add(entry);
            }
        };
        match &self.assignments {
            Assignments::Cells(all) => all.iter().for_each(|(it, part)| add(*part, json!(it))),
            Assignments::Files(all) => {
                all.iter().for_each(|it| add(it.part, json!([it.key.source, it.key.crop])))
            }
            Assignments::Polygons(all) => all.iter().for_each(|(it, part)| add(*part, json!(it))),
            Assignments::Periods(all) => all.iter().for_each(|it| add(it.part, json!(it.text))),
        }
        digest.finish()
    }
}
