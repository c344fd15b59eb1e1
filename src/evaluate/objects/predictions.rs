//! The predicted objects, and the images that each belongs to.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

use super::classes::Classes;
use crate::dataset::{Dataset, Placement};
use crate::error::{Result, bail, listing};
use crate::geometry::{Affine, Grid};
use crate::parse::period::Period;
use crate::storage::Address;
use crate::vector::{Cell, FeatureQuery, Features, Purpose};

const FIELDS: [&str; 7] = ["object_id", "class", "name", "score", "confidence", "date", "source"];

pub(super) struct Predictions {
    /// By the file name of their source, or by empty text.
    sets: HashMap<String, Vec<Set>>,
    /// How many of the dataset's images have each file name.
    namesakes: HashMap<String, usize>,
    pub count: usize,
    pub lack_scores: bool,
    pub are_rectangles: bool,
    /// What to call them in a message.
    pub title: String,
}

/// Objects of one CRS, date and source.
pub(super) struct Set {
    pub features: Features,
    pub objects: Vec<Predicted>,
    pub date: String,
    source: String,
}

#[derive(Clone, Copy)]
pub(super) struct Predicted {
    pub class: i64,
    pub score: f64,
    /// Its place among all, which decides between equal scores.
    pub number: usize,
}

/// The file and the features of each object of a set.
type Pieces = Vec<(usize, Range<usize>)>;

impl Predictions {
    pub(super) fn read(dataset: &Dataset, classes: &Classes, files: &[Address]) -> Result<Self> {
        let columns = FIELDS.map(String::from);
        let query = FeatureQuery {
            columns: Some(&columns),
            purpose: Purpose::Predictions,
            ..Default::default()
        };
        let read =
            files.iter().map(|file| Features::read(file, &query)).collect::<Result<Vec<_>>>()?;
        let has_sources = dataset.placements().iter().any(|it| dataset.showing(it).stands_alone());
        let needs_source = dataset.has_own_spaces() && dataset.primary().assets().len() > 1;
        let mut keyed = IndexMap::<_, (Pieces, Vec<Predicted>)>::new();
        let (mut count, mut scored) = (0, 0);
        for (file, (address, features)) in files.iter().zip(&read).enumerate() {
            check_crs(dataset, features).map_err(|error| error.at(address))?;
            let crs = features.grid().crs.as_ref().map(ToString::to_string);
            let rows = Vec::from_iter(rows(features));
            let mut start = 0;
            for pieces in rows.chunk_by(|a, b| a[0] != Cell::Missing && a == b) {
                let own = start..start + pieces.len();
                start = own.end;
                let here = |error: crate::Error| {
                    error.at(format_args!("{address}: feature {}", own.start))
                };
                let [_, class, name, score, confidence, date, source] = pieces[0];
                let score = if *score == Cell::Missing { confidence } else { score };
                let Some(class) = classes.of_prediction(class, name).map_err(here)? else {
                    continue;
                };
                let score = score_of(score).map_err(here)?;
                if needs_source && *source == Cell::Missing {
                    bail!(
                        Data,
                        "{address}: the images have no place on the ground, so each object must \
                         name its image in the field `source`"
                    );
                }
                let source = if has_sources { source.to_string() } else { String::new() };
                let (all, objects) =
                    keyed.entry((crs.clone(), date.to_string(), source)).or_default();
                all.push((file, own));
                objects.push(Predicted { class, score: score.unwrap_or(1.0), number: count });
                count += 1;
                scored += usize::from(score.is_some());
            }
        }
        let title = listing(files, 3);
        if scored > 0 && scored < count {
            bail!(Data, "{title}: only {scored} of {count} objects have a `score`; give each one");
        }
        let mut sets = HashMap::<_, Vec<Set>>::new();
        for ((_, date, source), (pieces, objects)) in keyed {
            let features =
                Features::joined(pieces.into_iter().map(|(file, own)| (&read[file], own)))?;
            let key = file_name(&source).to_owned();
            sets.entry(key).or_default().push(Set { features, objects, date, source });
        }
        let mut namesakes = HashMap::new();
        for asset in dataset.primary().assets() {
            *namesakes.entry(file_name(&asset.address().to_string()).to_owned()).or_default() += 1;
        }
        let has_four_corners = |set: &Set| {
            (0..set.features.len()).all(|feature| set.features.points(feature).count() == 5)
        };
        let are_rectangles = count > 0 && sets.values().flatten().all(has_four_corners);
        Ok(Self { sets, namesakes, count, lack_scores: scored < count, are_rectangles, title })
    }

    /// The sets for placements that show the same objects, each with its features in their plane.
    pub(super) fn on(&self, dataset: &Dataset, placements: &[&Placement]) -> Vec<(&Set, Features)> {
        let scene = dataset.scene(placements[0]);
        let mut sets = Vec::from_iter(self.sets.get("").into_iter().flatten());
        for placement in placements.iter().filter(|it| dataset.showing(it).stands_alone()) {
            // The data may have moved since the prediction was made.
            let address = dataset.asset(placement).address().to_string();
            let name = file_name(&address);
            let named = self.sets.get(name).into_iter().flatten();
            sets.extend(named.filter(|set| self.namesakes[name] == 1 || set.source == address));
        }
        let is_timely = |set: &&Set| {
            scene.time.filter(|_| !set.date.is_empty()).is_none_or(|time| {
                set.date == time.to_string()
                    || Period::parse(&set.date).is_ok_and(|date| date.overlaps(&time))
            })
        };
        let placed = |set: &Set| match scene.grid.crs {
            Some(_) => set.features.clone(),
            None => set.features.placed_on(Grid::new(Affine::translation(scene.shift), None)),
        };
        sets.into_iter().filter(is_timely).map(|set| (set, placed(set))).collect()
    }
}

/// The fields of each feature that has a geometry.
fn rows(features: &Features) -> impl Iterator<Item = &[Cell; FIELDS.len()]> {
    let cells = features.cells();
    let rows = cells.all.as_chunks().0.iter().enumerate();
    rows.filter(|(row, _)| cells.empty_rows.binary_search(row).is_err()).map(|(_, cells)| cells)
}

fn score_of(cell: &Cell) -> Result<Option<f64>> {
    match cell {
        Cell::Text(text) => bail!(Data, "has the score `{text}`; make `score` a field of numbers"),
        other => Ok(other.number()),
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn check_crs(dataset: &Dataset, features: &Features) -> Result<()> {
    match dataset.scenes()[0].grid.crs {
        _ if features.len() == 0 => Ok(()),
        Some(_) if features.grid().crs.is_none() => {
            bail!(Data, "has no CRS, but the data has one; give it one with ogr2ogr -a_srs")
        }
        None if features.states_crs() => {
            bail!(Data, "has a CRS, but the data has none; give it with assume_crs")
        }
        _ => Ok(()),
    }
}
