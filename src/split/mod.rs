//! Deals ground to parts, so that no window of one touches a window of another.

mod audit;
mod cell_grid;
mod cells;
mod deal;
#[cfg(feature = "pictures")]
mod drawing;
mod files;
mod findings;
mod fractions;
mod frame;
mod geojson;
mod outline;
mod polygons;
mod record;
mod shapes;
mod splitter;
mod table;

use std::path::Path;

pub use findings::{Audit, AuditPair, AuditPart};
pub use fractions::Fractions;
use geojson::Reading;
use record::{Pieces, Record};
pub use splitter::{SplitBy, Splitter};
pub use table::{PartSummary, SplitSummary};

use crate::dataset::Dataset;
use crate::error::{Error, Result, bail, error, suggestion};
use crate::output::Output;

/// A dataset's ground, dealt to named parts.
#[derive(Clone, Debug)]
pub struct Split {
    dataset: Dataset,
    record: Record,
    summary: SplitSummary,
}

impl Split {
    /// Only a split that was just dealt has the survey at hand to give shares of valid area.
    fn new(dataset: &Dataset, record: Record, is_fresh: bool) -> Result<Self> {
        Ok(Self {
            summary: SplitSummary::new(dataset, &record, is_fresh)?,
            dataset: dataset.clone(),
            record,
        })
    }

    /// Applies a split file to a dataset. Any vector file of polygons with a `part` column is one.
    pub fn load(path: impl AsRef<Path>, dataset: &Dataset) -> Result<Self> {
        let path = path.as_ref();
        let reading = geojson::read(path)?;
        let warning = matches!(reading, Reading::Stripped).then(|| {
            format!(
                "{}: looks like a split file that has lost its member `quadrat`, so its shapes \
                 are taken as drawn polygons, with no buffer; restore it, or make a split of them \
                 with `polygons` and `buffer`",
                path.display()
            )
        });
        let record = match reading {
            Reading::Exact(record) => *record,
            Reading::Drawn | Reading::Stripped => polygons::read(dataset, path, "part", None)?,
        };
        let mut split = Self::checked(dataset, record).map_err(|error| match &warning {
            Some(warning) => Error::new(error.kind(), format!("{warning}; as it is, {error}")),
            None => error.at(path.display()),
        })?;
        split.summary.warnings.extend(warning);
        Ok(split)
    }

    /// Applies the text that [`to_geojson`](Self::to_geojson) gave to a dataset.
    pub fn from_geojson(text: &str, dataset: &Dataset) -> Result<Self> {
        let Reading::Exact(record) = geojson::parse(text)? else {
            bail!(Config, "the text is not a split as quadrat writes it; load it from a file")
        };
        Self::checked(dataset, *record)
    }

    fn checked(dataset: &Dataset, record: Record) -> Result<Self> {
        record.check(dataset)?;
        let split = Self::new(dataset, record, false)?;
        if split.summary.parts.values().all(|part| part.files == 0) {
            bail!(Data, "the split covers none of the data; use the one that was made for it");
        }
        Ok(split)
    }

    /// The split file's text.
    pub fn to_geojson(&self) -> Result<String> {
        geojson::write(&self.dataset, &self.record)
    }

    /// Writes the split file. It replaces an existing one only with `force`.
    pub fn save(&self, path: impl AsRef<Path>, force: bool) -> Result<()> {
        Output::write(path.as_ref(), force, self.to_geojson()?.as_bytes())
    }

    /// The dataset that was split.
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
        for name in names.split(',').map(str::trim) {
            let unknown = || {
                error!(Config, "the split has no part `{name}`; {}", suggestion(name, self.names()))
            };
            chosen[self.record.parts.get_index_of(name).ok_or_else(unknown)?] = is_wanted;
        }
        let limit = self.record.limit(&self.dataset, &chosen, true)?;
        Ok(self.dataset.limited(limit).named(name, &self.record.fingerprint(&chosen)))
    }

    /// Each part's cells, files and share, and what could hurt a model.
    pub fn summary(&self) -> &SplitSummary {
        &self.summary
    }

    /// Deals the ground that this split does not cover yet. Nothing that it has changes its part.
    pub fn extend(&self) -> Result<Self> {
        let mut record = self.record.clone();
        match &record.pieces {
            Pieces::Cells(_) => cells::deal(&self.dataset, &mut record, 1, 0)?,
            Pieces::Files(_) => files::deal(&self.dataset, &mut record, 0)?,
            _ => bail!(
                Config,
                "only a split by cells, file or group can be extended; edit the others' polygons \
                 or dates"
            ),
        }
        Self::new(&self.dataset, record, true)
    }
}
