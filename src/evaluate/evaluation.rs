//! The scores of a map, as data and as a table.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::interval::{Domain, FEWEST_CELLS, Score, decimals};
use super::objects::{ObjectPass, ObjectScores};
use super::pass::Pass;
use super::totals::Totals;
use super::units::Units;
use super::{ClassScores, Evaluate, Holds, Missing, values};
use crate::dataset::Dataset;
use crate::error::{Result, listing};
use crate::geometry::{Grid, Index, Ring};
use crate::parse::text::counted;
use crate::survey::{PRINTED_CLASSES, write_other_classes};

/// The most classes whose confusion matrix is printed.
const PRINTED_COLUMNS: usize = 12;

/// The scores of a map on a part. It prints as a table.
///
/// A map of classes has no RMSE, MAE or R², and a map of values has only those. Vectors have
/// only `objects` and `cells`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The pixels that were scored.
    pub pixels: u64,
    /// The labelled pixels that have no prediction. They are among `pixels` if they count as wrong.
    pub missing: u64,
    /// The cells that have scored pixels, or the files or groups if those are resampled.
    pub cells: usize,
    /// The share of the pixels that have the right class.
    pub accuracy: Option<Score>,
    /// The mean of the IoUs of `classes`.
    pub mean_iou: Option<Score>,
    /// Each class that is labelled or predicted on a scored pixel.
    pub classes: BTreeMap<i64, ClassScores>,
    /// Pixels, with a row for each true class and a column for each predicted one, in the order of
    /// `classes`.
    pub confusion: Vec<Vec<u64>>,
    /// The root of the mean squared error.
    pub rmse: Option<Score>,
    /// The mean absolute error.
    pub mae: Option<Score>,
    /// The share of the labels' variance that the map explains.
    pub r2: Option<Score>,
    /// The scores of a prediction that is vectors.
    pub objects: Option<ObjectScores>,
    /// What the scores leave out or cannot tell. Show it to the user.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) cell_map: CellMap,
}

/// What a map of the cells is drawn from.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "pictures"), allow(dead_code))]
pub(super) struct CellMap {
    pub title: String,
    /// What a cell is: a cell, a file or a group.
    pub noun: &'static str,
    pub plane: Grid,
    /// Each cell's polygons, and the sums whose ratio is its accuracy, mean squared error or F1.
    pub cells: Vec<(Index, Vec<Vec<Ring>>, [f64; 2])>,
}

impl CellMap {
    fn new(dataset: &Dataset, units: &Units, terms: &BTreeMap<Index, [f64; 2]>) -> Result<Self> {
        let outlines = units.outlines(dataset, terms.keys().copied())?;
        Ok(Self {
            title: dataset.title(),
            noun: units.noun,
            plane: units.cells.grid.plane(),
            cells: outlines.into_iter().map(|(at, own)| (at, own, terms[&at])).collect(),
        })
    }
}

impl Evaluation {
    pub(super) fn new(pass: &Pass, totals: &Totals) -> Result<Self> {
        let counts = &totals.counts;
        let has_classes = pass.decoder.holds != Holds::Values;
        let by_cell = totals.errors();
        let errors: Vec<_> = by_cell.values().copied().collect();
        let terms = match has_classes {
            true => counts.hits(),
            false => by_cell.iter().map(|(&cell, errors)| (cell, errors.squares())).collect(),
        };
        let scores = |&class: &i64| {
            (class, counts.scores(class, pass.settings.name_of(pass.labels.layer, class)))
        };
        let is_skipped = pass.settings.missing == Missing::Skip;
        let mut evaluation = Self {
            pixels: totals.labelled - if is_skipped { totals.missing } else { 0 },
            missing: totals.missing,
            cells: terms.len(),
            accuracy: has_classes.then(|| Score::ratio(Domain::Share, terms.values().copied())),
            mean_iou: has_classes.then(|| counts.mean_iou()),
            classes: counts.classes.iter().map(scores).collect(),
            confusion: counts.matrix(),
            rmse: (!has_classes).then(|| values::rmse(&errors)),
            mae: (!has_classes).then(|| values::mae(&errors)),
            r2: (!has_classes).then(|| values::r2(&errors)),
            warnings: pass.maps.warnings.clone(),
            objects: None,
            cell_map: CellMap::new(pass.dataset, &pass.units, &terms)?,
        };
        if totals.missing > 0 {
            let fate = match is_skipped {
                true => "are left out, which may flatter the map",
                false => "count as wrong",
            };
            evaluation.warnings.push(format!(
                "{} of {} labelled pixels have no prediction, and {fate}",
                totals.missing, totals.labelled
            ));
        }
        evaluation.warnings.extend(evaluation.other_numbering());
        evaluation.warnings.extend(evaluation.lack_of_cells());
        Ok(evaluation)
    }

    pub(super) fn of_objects(
        dataset: &Dataset,
        settings: &Evaluate,
        pass: &ObjectPass,
    ) -> Result<Self> {
        let (tally, mut warnings) = pass.run()?;
        let terms = tally.f1_terms();
        let objects =
            tally.scores((pass.compare, settings.least_iou()), |class| pass.name_of(class));
        let classes = || objects.classes.iter();
        let unlabelled = Vec::from_iter(classes().filter(|it| it.1.labelled == 0).map(|it| it.0));
        let unpredicted = Vec::from_iter(classes().filter(|it| it.1.predicted == 0).map(|it| it.0));
        warnings.extend(other_numbering("the prediction", &unlabelled, &unpredicted));
        let mut evaluation = Self {
            pixels: 0,
            missing: 0,
            cells: terms.len(),
            accuracy: None,
            mean_iou: None,
            classes: BTreeMap::new(),
            confusion: Vec::new(),
            rmse: None,
            mae: None,
            r2: None,
            objects: Some(objects),
            warnings,
            cell_map: CellMap::new(dataset, &pass.units, &terms)?,
        };
        evaluation.warnings.extend(evaluation.lack_of_cells());
        Ok(evaluation)
    }

    /// A map of 0 and 255 against labels of 0 and 1 looks like a poor model.
    fn other_numbering(&self) -> Option<String> {
        let is_predicted = |column: usize| self.confusion.iter().any(|row| row[column] > 0);
        let [mut unlabelled, mut unpredicted] = [Vec::<&i64>::new(), Vec::new()];
        for (column, (number, class)) in self.classes.iter().enumerate() {
            unlabelled.extend((class.pixels == 0).then_some(number));
            unpredicted.extend((!is_predicted(column)).then_some(number));
        }
        other_numbering("the map", &unlabelled, &unpredicted)
    }

    fn lack_of_cells(&self) -> Option<String> {
        let noun = self.cell_map.noun;
        let need = format!("which takes {FEWEST_CELLS} {noun}s that each have a fair share");
        if self.overall().any(|(_, score)| score.lacks_interval()) {
            return Some(format!(
                "the scores rest on {}, too few for an interval, {need}; score more ground, or if \
                 `suggest` finds a short range, set a small `cell_size`",
                counted(self.cells, noun)
            ));
        }
        let is_rare = |(_, class): &(&i64, &ClassScores)| {
            [class.iou, class.precision, class.recall].iter().any(Score::lacks_interval)
        };
        let rare: Vec<_> = self.classes.iter().filter(is_rare).map(|(class, _)| class).collect();
        (!rare.is_empty()).then(|| {
            format!(
                "some classes ({}) lie in too few {noun}s for an interval, {need}",
                listing(&rare, 10)
            )
        })
    }

    pub(super) fn overall(&self) -> impl Iterator<Item = (&'static str, Score)> {
        let scores = [
            ("accuracy", self.accuracy),
            ("mean IoU", self.mean_iou),
            ("RMSE", self.rmse),
            ("MAE", self.mae),
            ("R²", self.r2),
        ];
        let of_objects = self.objects.iter().flat_map(|objects| objects.all.titled());
        scores.into_iter().filter_map(|(name, score)| Some((name, score?))).chain(of_objects)
    }

    fn class_names(&self) -> impl Iterator<Item = String> {
        self.classes.iter().map(|(number, class)| class_title(*number, &class.name))
    }

    fn write_objects(&self, f: &mut fmt::Formatter<'_>, objects: &ObjectScores) -> fmt::Result {
        let ObjectScores { compare, min_iou, all, classes } = objects;
        let CellMap { title, noun, .. } = &self.cell_map;
        let [labelled, cells] =
            [counted(all.labelled as usize, "object"), counted(self.cells, noun)];
        writeln!(f, "{labelled} of {title} in {cells}, with 95% intervals")?;
        write!(
            f,
            "{} of {} predicted {compare} match one with an IoU of {min_iou} or more",
            all.matched, all.predicted
        )?;
        for (name, score) in self.overall() {
            write!(f, "\n{name:9}  {score}")?;
        }
        let titles =
            ["class", "labelled", "predicted"].into_iter().chain(all.titled().map(|it| it.0));
        let mut rows = vec![Vec::from_iter(titles.map(String::from))];
        for (number, class) in classes.iter().take(PRINTED_CLASSES) {
            let counts = [class.labelled, class.predicted].map(|count| count.to_string());
            // Six intervals would not fit a line.
            let scores = class.titled().map(|(_, it)| Score { low: None, ..it }.to_string());
            rows.push(
                [class_title(*number, &class.name)]
                    .into_iter()
                    .chain(counts)
                    .chain(scores)
                    .collect(),
            );
        }
        writeln!(f)?;
        write_table(f, &rows)?;
        writeln!(f)?;
        write_other_classes(f, classes.len())
    }
}

fn class_title(number: i64, name: &Option<String>) -> String {
    name.as_ref().map_or(number.to_string(), |name| format!("{number} {name}"))
}

fn other_numbering(what: &str, unlabelled: &[&i64], unpredicted: &[&i64]) -> Option<String> {
    (!unlabelled.is_empty() && !unpredicted.is_empty()).then(|| {
        format!(
            "only {what} has class {}, and only the labels have {}; if they number classes \
                 differently, change the labels with `remap`",
            listing(unlabelled, 5),
            listing(unpredicted, 5)
        )
    })
}

/// Each row on a new line, with the first column to the left and the others to the right.
fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(widest).collect();
    for row in rows {
        write!(f, "\n{:width$}", row[0], width = widths[0])?;
        for (text, width) in row.iter().zip(&widths).skip(1) {
            write!(f, "  {text:>width$}")?;
        }
    }
    Ok(())
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(objects) = &self.objects {
            return self.write_objects(f, objects);
        }
        let CellMap { title, noun, .. } = &self.cell_map;
        let cells = counted(self.cells, noun);
        write!(f, "{} pixels of {title} in {cells}, with 95% intervals", self.pixels)?;
        for (name, score) in self.overall() {
            write!(f, "\n{name:8}  {score:.*}", decimals(score.value))?;
        }
        if self.classes.is_empty() {
            return Ok(());
        }
        let titles = ["class", "pixels", "IoU", "precision", "recall", "F1"];
        let mut rows = vec![titles.map(String::from).to_vec()];
        for (name, class) in self.class_names().zip(self.classes.values()).take(PRINTED_CLASSES) {
            let scores = [class.iou, class.precision, class.recall, class.f1];
            let scores = scores.map(|score| score.to_string());
            rows.push([name, class.pixels.to_string()].into_iter().chain(scores).collect());
        }
        writeln!(f)?;
        write_table(f, &rows)?;
        writeln!(f)?;
        write_other_classes(f, self.classes.len())?;
        if self.classes.len() > PRINTED_COLUMNS {
            return write!(f, "\nThe JSON has the confusion matrix.");
        }
        let numbers = self.classes.keys().map(i64::to_string);
        let mut rows = vec![["true \\ predicted".into()].into_iter().chain(numbers).collect()];
        for (name, row) in self.class_names().zip(&self.confusion) {
            rows.push([name].into_iter().chain(row.iter().map(u64::to_string)).collect());
        }
        write_table(f, &rows)
    }
}
