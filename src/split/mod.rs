//! Assigns ground to parts, so that no window of one touches a window of another.

mod audit;
mod file;
mod file_ground;
mod fractions;
mod frame;
mod ground_area;
mod lengths;
mod methods;
mod names;
mod record;
mod report;
mod spacing;
mod splitter;

use std::io::BufWriter;
use std::path::Path;

use audit::Detail;
pub use audit::{Audit, AuditPair, AuditPart};
use file::Contents;
pub use fractions::Fractions;
use indexmap::IndexMap;
use methods::cell_areas::{Areas, Work};
#[cfg(feature = "cli")]
pub(crate) use methods::files::column_of_parts;
pub(crate) use methods::files::units_of_files;
use methods::{cell_areas, cells, files, polygons};
pub use record::SplitBy;
use record::{Assignments, Record};
pub use report::{PartSummary, SplitSummary};
pub use splitter::Splitter;

use crate::dataset::Dataset;
use crate::error::{Error, Result, bail, error, suggestion};
use crate::output::Output;
use crate::runtime::{Lease, system};

/// The share of the buffer that parts must be found to keep, for the audit measures in its own way.
const BUFFER_FOUND: f64 = 0.99;

/// A dataset's ground, assigned to named parts.
#[derive(Clone, Debug)]
pub struct Split {
    dataset: Dataset,
    record: Record,
    summary: SplitSummary,
}

impl Split {
    /// Only a split that was just assigned has the survey at hand to give shares of valid area.
    fn new(
        dataset: &Dataset,
        record: Record,
        is_fresh: bool,
        areas: Option<&Areas>,
    ) -> Result<Self> {
        Ok(Self {
            summary: SplitSummary::new(dataset, &record, is_fresh, areas)?,
            dataset: dataset.clone(),
            record,
        })
    }

    /// Applies a split file to a dataset. Any vector file of polygons with a `part` column is one.
    /// Named classes get the numbers that they had when the split was made.
    pub fn load(path: impl AsRef<Path>, dataset: &Dataset) -> Result<Self> {
        let path = path.as_ref();
        let record = match file::read(path, dataset)? {
            Contents::Exact(record) => *record,
            Contents::Drawn { buffer, classes } => {
                Record { classes, ..polygons::read(dataset, path, "part", buffer)? }
            }
        };
        Self::checked(dataset, record).map_err(|error| error.at(path.display()))
    }

    /// Applies the text that [`to_geojson`](Self::to_geojson) gave to a dataset.
    pub fn from_geojson(text: &str, dataset: &Dataset) -> Result<Self> {
        let Contents::Exact(record) = file::parse(|| Ok(text.as_bytes()), dataset)? else {
            bail!(Config, "the text is not a split as quadrat writes it; load it from a file")
        };
        Self::checked(dataset, *record)
    }

    fn checked(dataset: &Dataset, mut record: Record) -> Result<Self> {
        methods::check(dataset, &record)?;
        let _lease = lease(dataset, &record, Work::Loading)?;
        let dataset = &dataset.numbered_by(&record.classes)?;
        for (layer, table) in dataset.class_tables() {
            record.classes.entry(layer).or_default().extend(table);
        }
        let split = Self::new(dataset, record, false, None)?;
        system::release_heap();
        if split.summary.parts.values().all(|part| part.files == 0) {
            bail!(Data, "the split covers none of the data; use the one that was made for it");
        }
        Ok(split)
    }

    /// The split file's text.
    pub fn to_geojson(&self) -> Result<String> {
        let mut text = Vec::new();
        file::write(&self.dataset, &self.record, &mut text, &|it| Error::writing("the split", it))?;
        Ok(String::from_utf8(text).expect("JSON is UTF-8"))
    }

    /// Writes the split file. It replaces an existing one only with `force`.
    pub fn save(&self, path: impl AsRef<Path>, force: bool) -> Result<()> {
        self.dataset.keep_inputs_from([&path])?;
        let output = Output::shared_file(path.as_ref(), force)?;
        self.write_to(&output)?;
        output.finish()
    }

    pub(crate) fn write_to(&self, output: &Output) -> Result<()> {
        let failed = |cause| output.failed(cause);
        let file = std::fs::File::create(output.path()).map_err(failed)?;
        file::write(&self.dataset, &self.record, &mut BufWriter::new(file), &failed)
    }

    /// The dataset that was split, with the split's numbers for its classes.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// The names of the parts.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.record.parts.keys().map(String::as_str)
    }

    /// A part, as a dataset. `fold1,fold2` is two parts as one, and `not:fold1` is all but one.
    pub fn part(&self, name: &str) -> Result<Dataset> {
        let (names, is_wanted) =
            name.strip_prefix("not:").map_or((name, true), |rest| (rest, false));
        let mut chosen = vec![!is_wanted; self.record.parts.len()];
        for name in names.split(',').map(|name| names::composed(name.trim())) {
            let name = name.as_str();
            let unknown = || {
                error!(Config, "the split has no part `{name}`; {}", suggestion(name, self.names()))
            };
            chosen[self.record.parts.get_index_of(name).ok_or_else(unknown)?] = is_wanted;
        }
        let limit = methods::limit(&self.dataset, &self.record, &chosen, true)?;
        Ok(self.dataset.limited(limit).named(name, &self.record.fingerprint(&chosen)))
    }

    /// Each part's cells, files and share, and what could hurt a model.
    pub fn summary(&self) -> &SplitSummary {
        &self.summary
    }

    /// Assigns the ground that this split does not cover yet. Nothing that it has changes its part.
    pub fn extend(&self) -> Result<Self> {
        let mut record = self.record.clone();
        match &record.assignments {
            Assignments::Cells(_) => {
                let areas = cell_areas::areas(&self.dataset, &record.cells())?;
                cells::assign(&self.dataset, &mut record, &areas, 1, None, 0)?
            }
            Assignments::Files(_) => files::assign(&self.dataset, &mut record, 0)?,
            _ => bail!(
                Config,
                "only a split by cells, file or group can be extended; edit the others' polygons \
                 or dates"
            ),
        }
        let _lease = lease(&self.dataset, &record, Work::Comparing)?;
        check_apart(&record, &methods::each_part(&self.dataset, &record, true)?)?;
        Self::new(&self.dataset, record, true, None)
    }

    /// Measures what the parts share, as the split gives them, and how their classes are balanced.
    pub fn audit(&self) -> Result<Audit> {
        let _lease = lease(&self.dataset, &self.record, Work::Comparing)?;
        let parts = methods::each_part(&self.dataset, &self.record, false)?;
        let mut audit = Audit::measure(&parts, Detail::Classes)?;
        audit.has_leak &= self.record.by != SplitBy::Time;
        Ok(audit)
    }
}

fn lease(dataset: &Dataset, record: &Record, work: Work) -> Result<Option<Lease>> {
    let Assignments::Cells(cells) = &record.assignments else { return Ok(None) };
    cell_areas::lease(dataset, cells.len(), record.buffer, work).map(Some)
}

/// Fails if an audit finds that the parts of a new split share ground, or break its buffer.
fn check_apart(record: &Record, parts: &IndexMap<String, Dataset>) -> Result<()> {
    let Some(first) = parts.values().next().filter(|_| record.by != SplitBy::Time) else {
        return Ok(());
    };
    // Files with spaces of their own are laid side by side, at a distance that means nothing.
    let is_laid_out = first.has_own_spaces() && matches!(record.assignments, Assignments::Files(_));
    let buffer = if is_laid_out { 0.0 } else { record.buffer };
    let detail = if buffer > 0.0 { Detail::Distances } else { Detail::SharedGround };
    let audit = Audit::measure(parts, detail)?;
    let pixel = first.distinct_scenes().map(|scene| scene.pixel_size()).fold(f64::MAX, f64::min);
    let least =
        (buffer * BUFFER_FOUND - pixel / 20.0) / if audit.unit == "px" { pixel } else { 1.0 };
    for AuditPair { parts: [a, b], offenders, distance, .. } in &audit.pairs {
        let fault = match (offenders.first(), distance) {
            (Some([ours, theirs]), _) => format!("share ground, in {ours} and {theirs}"),
            (None, Some(distance)) if *distance < least => {
                format!("be only {distance:.1} {} apart", audit.unit)
            }
            _ => continue,
        };
        bail!(
            Data,
            "parts `{a}` and `{b}` would {fault}, so the split is not made; check the files' CRSs, \
             or bring them to one with `crs`"
        );
    }
    Ok(())
}
