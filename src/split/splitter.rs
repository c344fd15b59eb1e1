//! The settings of a split.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::cell_grid::{cell_grid, least_side};
use super::record::{Pieces, Record, Rules, Span};
use super::{Fractions, Split, cells, files, fractions, polygons};
use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::geometry::{Length, Size};
use crate::setting::{keywords, setters, text_setters};

/// Deals that are tried before it is given up that every part can hold a window.
const ATTEMPTS: u64 = 24;

keywords! {
    /// What a split deals out.
    SplitBy {
        /// The cells of one grid over all the data.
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

/// The settings of a [`Split`].
///
/// ```
/// # let data = quadrat::Config::load("data/quadrat.toml")?.open()?;
/// let splitter = quadrat::Splitter::cells("70,15,15".parse()?);
/// let split = splitter.cell_size("128px".parse()?).buffer("20m".parse()?).split(&data)?;
/// assert_eq!(split.names().collect::<Vec<_>>(), ["train", "val", "test"]);
/// # Ok::<(), quadrat::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Splitter {
    pub(crate) by: SplitBy,
    pub(crate) fractions: Option<Fractions>,
    pub(crate) cell_size: Option<Length>,
    pub(crate) cells_across: Option<u32>,
    pub(crate) buffer: Option<Length>,
    pub(crate) size: Option<Size>,
    pub(crate) seed: u64,
    pub(crate) valid_area: bool,
    pub(crate) balance: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) polygons: Option<PathBuf>,
    pub(crate) part_field: Option<String>,
    pub(crate) periods: IndexMap<String, String>,
}

impl Default for Splitter {
    fn default() -> Self {
        Self {
            by: SplitBy::Cells,
            fractions: None,
            cell_size: None,
            cells_across: None,
            buffer: None,
            size: None,
            seed: 0,
            valid_area: false,
            balance: None,
            group: None,
            polygons: None,
            part_field: None,
            periods: IndexMap::new(),
        }
    }
}

impl Splitter {
    /// Deals the cells of one grid, so that the shares of covered area come close to those asked
    /// for.
    pub fn cells(fractions: Fractions) -> Self {
        Self { fractions: Some(fractions), ..Self::default() }
    }

    /// Deals whole files.
    pub fn files(fractions: Fractions) -> Self {
        Self { by: SplitBy::File, ..Self::cells(fractions) }
    }

    /// Deals groups of files. `group` is a column of the manifest, or else a regular expression
    /// whose first group, or whole match, in a file's name is that file's group.
    pub fn groups(fractions: Fractions, group: impl Into<String>) -> Self {
        Self { by: SplitBy::Group, group: Some(group.into()), ..Self::cells(fractions) }
    }

    /// Follows the manifest's `part` column.
    pub fn manifest() -> Self {
        Self { by: SplitBy::Manifest, ..Self::default() }
    }

    /// Follows the polygons of a vector file.
    pub fn polygons(path: impl Into<PathBuf>) -> Self {
        Self { by: SplitBy::Polygons, polygons: Some(path.into()), ..Self::default() }
    }

    /// Follows dates. Each part has a period such as `2019`, `2018-01..2018-06` or `2020..`.
    pub fn time(periods: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let periods =
            periods.into_iter().map(|(name, period)| (name.into(), period.into())).collect();
        Self { by: SplitBy::Time, periods, ..Self::default() }
    }

    setters! {
        /// The side of a cell. By default it is chosen from the data.
        cell_size: Length,
        /// The number of cells along the longer side of the data, in place of their size.
        cells_across: u32,
        /// The least distance on the ground between windows of different parts. The default is 0.
        buffer: Length,
        /// Decides the deal.
        seed: u64,
        /// Measures shares by valid pixels rather than by footprints. It surveys the images.
        valid_area: bool,
    }

    text_setters! {
        /// Makes sure that every part can hold a window of this size.
        size: Size,
        /// Also brings each part's share of every class of this layer close to its fraction.
        balance: String,
        /// The column of the polygons, or of the manifest, that names the part. The default is
        /// `part`.
        part_field: String,
    }

    /// Splits a dataset, or a part of another split.
    pub fn split(&self, dataset: &Dataset) -> Result<Split> {
        self.check()?;
        let field = self.part_field.as_deref().unwrap_or("part");
        let rules = Rules {
            seed: self.seed,
            valid_area: self.valid_area,
            balance: self.balance.clone(),
            group: self.group.clone(),
        };
        let blank = |pieces| -> Result<Record> {
            let parts = self.fractions.clone().unwrap_or_default().normalised();
            Record::new(dataset, self.by, parts, rules.clone(), self.buffer, pieces)
        };
        for attempt in 0..ATTEMPTS {
            let record = match self.by {
                SplitBy::Cells => {
                    let mut record = blank(Pieces::Cells(Vec::new()))?;
                    let least = least_side(dataset, &record, self.size.as_ref())?;
                    record.frame = cell_grid(dataset, &record.frame, self, least)?;
                    // Cells that are too small for a window are dealt in squares of several.
                    let together = (least.unwrap_or(0.0) / record.frame.affine.steps()[0] - 1e-9)
                        .ceil()
                        .max(1.0) as i64;
                    cells::deal(
                        dataset,
                        &mut record,
                        together + (attempt / super::deal::ROUND) as i64,
                        attempt,
                    )
                    .map(|()| record)
                }
                SplitBy::File | SplitBy::Group => {
                    let mut record = blank(Pieces::Files(Vec::new()))?;
                    files::deal(dataset, &mut record, attempt).map(|()| record)
                }
                SplitBy::Manifest => {
                    files::follow_manifest(dataset, blank(Pieces::Files(Vec::new()))?, field)
                }
                SplitBy::Polygons => polygons::read(
                    dataset,
                    self.polygons.as_deref().unwrap_or("".as_ref()),
                    field,
                    self.buffer,
                ),
                SplitBy::Time => self.by_time(dataset, blank(Pieces::Periods(Vec::new()))?),
            };
            let split = Split::new(dataset, record?, true)?;
            let Some(complaint) = self.complaint(&split)? else { return Ok(split) };
            if attempt + 1 == ATTEMPTS || !self.deals() {
                bail!(Data, "{complaint}");
            }
        }
        unreachable!("the last attempt returns")
    }

    fn deals(&self) -> bool {
        matches!(self.by, SplitBy::Cells | SplitBy::File | SplitBy::Group)
    }

    /// Why a split will not do, if it will not.
    fn complaint(&self, split: &Split) -> Result<Option<String>> {
        for name in split.names() {
            let part = split.part(name)?;
            match &self.size {
                _ if !part.has_ground()? => {
                    return Ok(Some(format!(
                        "part `{name}` has no ground of its own; use a smaller buffer or fewer \
                         parts, or check what decides it"
                    )));
                }
                Some(size) if !part.holds_a_window(size)? => {
                    return Ok(Some(format!(
                        "part `{name}` cannot hold a window of size {size}; use a smaller size or \
                         buffer, or fewer parts"
                    )));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn check(&self) -> Result<()> {
        let is = |by| self.by == by;
        let settings = [
            ("fractions", self.fractions.is_some(), self.deals()),
            ("valid_area", self.valid_area, self.deals()),
            ("balance", self.balance.is_some(), self.deals()),
            ("cell_size", self.cell_size.is_some(), is(SplitBy::Cells)),
            ("cells_across", self.cells_across.is_some(), is(SplitBy::Cells)),
            ("buffer", self.buffer.is_some(), !is(SplitBy::Time)),
            (
                "part_field",
                self.part_field.is_some(),
                is(SplitBy::Polygons) || is(SplitBy::Manifest),
            ),
        ];
        let needed = [
            ("group", self.group.is_some(), is(SplitBy::Group)),
            ("polygons", self.polygons.is_some(), is(SplitBy::Polygons)),
            ("periods", !self.periods.is_empty(), is(SplitBy::Time)),
        ];
        if let Some((name, ..)) =
            settings.iter().chain(&needed).find(|(_, is_set, applies)| *is_set && !applies)
        {
            bail!(Config, "`{name}` does not apply to a split by {}; remove it", self.by);
        }
        if let Some((name, ..)) = needed.iter().find(|(_, is_set, applies)| !is_set && *applies) {
            bail!(Config, "a split by {} needs `{name}`; give it", self.by);
        }
        if self.cell_size.is_some() && self.cells_across.is_some() {
            bail!(Config, "both cell_size and cells_across are given; keep one");
        }
        Ok(())
    }

    fn by_time(&self, dataset: &Dataset, mut record: Record) -> Result<Record> {
        self.periods.keys().try_for_each(|name| fractions::check_name(name))?;
        let spans = self.periods.values().cloned().zip(0..).map(|(text, part)| Span { part, text });
        record.parts = self.periods.keys().map(|name| (name.clone(), None)).collect();
        record.pieces = Pieces::Periods(spans.collect());
        record.check(dataset).map(|()| record)
    }
}
