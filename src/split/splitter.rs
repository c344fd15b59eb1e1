//! The settings of a split.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::methods::cell_grid::{CellSize, widest_window};
use super::methods::{self, assign, cell_areas, cells, files, periods, polygons};
use super::record::{Record, Rules, SplitBy};
use super::spacing::Spacing;
use super::{Fractions, Split, check_apart, lengths};
use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::geometry::{Length, Size};
use crate::parse::setting::options;
use crate::suggest::{Suggest, Suggestion};

/// The most assignments that are tried to find one in which every part can hold a window.
const ATTEMPTS: u64 = 24;

options! {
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
    #[cfg_attr(feature = "cli", derive(clap::Args))]
    pub struct Splitter {
        #[arg(skip)]
        by: SplitBy,
        /// The shares of train, val and test, or of named parts: train=8,val=2 [default: 70,15,15]
        #[arg(long)]
        fractions: Option<Fractions>,
        /// The side of a cell, such as 500m or 1024px, or `auto` for what `suggest` proposes
        /// [default: about 100 cells]
        #[arg(long, value_name = "LENGTH")]
        cell_size: Option<Spacing>,
        /// The number of cells along the longer side of the data, in place of their size.
        #[arg(long, value_name = "N", conflicts_with = "cell_size")]
        cells_across: Option<u32> => set(u32),
        /// The least distance between windows of different parts, or `auto` [default: 0]
        #[arg(long, value_name = "LENGTH")]
        buffer: Option<Spacing>,
        /// Makes sure that every part can hold a window of this size.
        #[arg(long)]
        size: Option<Size> => into(Size),
        /// Decides which part gets what.
        #[arg(long, default_value_t = 0)]
        seed: u64 => set(u64),
        /// Measures shares by valid pixels rather than by footprints. It surveys the images.
        #[arg(long)]
        valid_area: bool => set(bool),
        /// Also brings each part's share of every class of this layer close to its fraction.
        #[arg(long, value_name = "LAYER")]
        balance: Option<String> => into(String),
        /// Keep files together that agree in this manifest column, or in this regex's match
        #[arg(long, value_name = "COLUMN|REGEX")]
        group: Option<String>,
        /// Follow the polygons of this vector file
        #[arg(long, value_name = "FILE")]
        polygons: Option<PathBuf>,
        /// The column of the polygons, or of the manifest, that names the part. The default is
        /// `part`.
        #[arg(long, value_name = "NAME")]
        part_field: Option<String> => into(String),
        #[arg(skip)]
        periods: IndexMap<String, String>,
    }
}

impl Splitter {
    /// Assigns the cells of one grid, so that the shares of covered area come close to those asked
    /// for.
    pub fn cells(fractions: Fractions) -> Self {
        Self { fractions: Some(fractions), ..Self::default() }
    }

    /// Assigns whole files.
    pub fn files(fractions: Fractions) -> Self {
        Self { by: SplitBy::File, ..Self::cells(fractions) }
    }

    /// Assigns groups of files. `group` is a column of the manifest, an attribute of the files, or
    /// else a regular expression whose first group, or whole match, in a file's name is its group.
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

    /// The side of a cell. By default there are about a hundred cells.
    #[must_use]
    pub fn cell_size(self, cell_size: Length) -> Self {
        Self { cell_size: Some(Spacing::Of(cell_size)), ..self }
    }

    /// Takes the side of a cell from [`Suggest`].
    #[must_use]
    pub fn auto_cell_size(self) -> Self {
        Self { cell_size: Some(Spacing::Auto), ..self }
    }

    /// The least distance on the ground between windows of different parts. The default is 0.
    #[must_use]
    pub fn buffer(self, buffer: Length) -> Self {
        Self { buffer: Some(Spacing::Of(buffer)), ..self }
    }

    /// Takes the buffer from [`Suggest`].
    #[must_use]
    pub fn auto_buffer(self) -> Self {
        Self { buffer: Some(Spacing::Auto), ..self }
    }

    /// Splits a dataset, or a part of another split.
    pub fn split(&self, dataset: &Dataset) -> Result<Split> {
        self.check()?;
        let is_auto = [self.cell_size, self.buffer].contains(&Some(Spacing::Auto));
        let suggest = Suggest { size: self.size.clone(), ..Suggest::new() };
        let suggestion = is_auto.then(|| suggest.run_for(dataset, self.chosen_buffer(dataset)?));
        let suggestion = suggestion.transpose()?;
        let mut split =
            self.split_with(dataset, suggestion.as_ref()).map_err(|error| match &suggestion {
                Some(it) => error.at(format_args!("`auto` proposes {}", it.flags())),
                None => error,
            })?;
        split.summary.warnings.extend(suggestion.into_iter().flat_map(|it| it.warnings));
        Ok(split)
    }

    /// In metres, or in pixels where there is no CRS. It is 0 unless a length was given.
    fn chosen_buffer(&self, dataset: &Dataset) -> Result<f64> {
        let Some(Spacing::Of(buffer)) = self.buffer else { return Ok(0.0) };
        let scene = &dataset.scenes()[0];
        let unit = if scene.grid.crs.is_some() { 1.0 } else { scene.pixel_size() };
        Ok(lengths::ground_length(dataset, buffer, "buffer")? / unit)
    }

    fn split_with(&self, dataset: &Dataset, suggestion: Option<&Suggestion>) -> Result<Split> {
        let buffer = self.buffer.and_then(|it| it.or(suggestion.map(Suggestion::buffer)));
        let buffer = buffer.map(|buffer| lengths::ground_length(dataset, buffer, "buffer"));
        let buffer = buffer.transpose()?;
        let field = self.part_field.as_deref().unwrap_or("part");
        let size = CellSize {
            length: self.cell_size.and_then(|it| it.or(suggestion.map(Suggestion::cell_size))),
            across: self.cells_across,
            window: self.size.as_ref().map(|size| widest_window(dataset, size)).transpose()?,
            buffer: buffer.unwrap_or(0.0),
        };
        if let Some(path) = &self.polygons {
            return self
                .first_good(dataset, None, |_| polygons::read(dataset, path, field, buffer));
        }
        let frame = Frame::of(&Vec::from_iter(dataset.counted_scenes()), size.needs())?;
        let mut blank = Record::new(dataset, self.by, size.buffer, frame);
        blank.parts = self.fractions.clone().unwrap_or_default().normalised();
        let Self { seed, valid_area, balance, group, .. } = self.clone();
        blank.rules = Rules { seed, valid_area, balance, group };
        if self.by == SplitBy::Cells {
            return self.split_cells(dataset, blank, &size);
        }
        self.first_good(dataset, None, |attempt| {
            let mut record = blank.clone();
            match self.by {
                SplitBy::Manifest => files::follow_manifest(dataset, record, field),
                SplitBy::Time => periods::follow(dataset, record, &self.periods),
                _ => files::assign(dataset, &mut record, attempt).map(|()| record),
            }
        })
    }

    fn split_cells(&self, dataset: &Dataset, blank: Record, size: &CellSize) -> Result<Split> {
        let frame = blank.frame();
        let cells = size.grid(dataset, &frame)?;
        // Cells that are too small for a window are assigned in squares of several.
        let least = size.least_side(dataset, &frame.plane)?.unwrap_or(0.0);
        let together = (least / cells.grid.affine.steps()[0] - 1e-9).ceil().max(1.0) as i64;
        let areas = cell_areas::areas(dataset, &cells)?;
        let count = areas.cell_count().min(cell_areas::MAX_CELLS);
        let _lease = cell_areas::lease(dataset, count, blank.buffer, cell_areas::Work::Comparing)?;
        let is_given =
            matches!(self.cell_size, Some(Spacing::Of(_))) || self.cells_across.is_some();
        let automatic = (!is_given).then_some(size);
        self.first_good(dataset, Some(&areas), |attempt| {
            let mut record = Record { frame: cells.grid.clone(), ..blank.clone() };
            let together = together + (attempt / assign::ROUND) as i64;
            cells::assign(dataset, &mut record, &areas, together, automatic, attempt)?;
            Ok(record)
        })
    }

    /// The first attempt in which every part is of use.
    fn first_good(
        &self,
        dataset: &Dataset,
        areas: Option<&cell_areas::Areas>,
        attempt: impl Fn(u64) -> Result<Record>,
    ) -> Result<Split> {
        let mut defect = None;
        for number in 0..if self.has_fractions() { ATTEMPTS } else { 1 } {
            let record = attempt(number)?;
            let parts = methods::each_part(dataset, &record, true)?;
            defect = self.defect(&parts)?;
            if defect.is_none() {
                check_apart(&record, &parts)?;
                return Split::new(dataset, record, true, areas);
            }
        }
        bail!(Data, "{}", defect.unwrap_or_default())
    }

    fn has_fractions(&self) -> bool {
        matches!(self.by, SplitBy::Cells | SplitBy::File | SplitBy::Group)
    }

    /// Why a split will not do, if it will not.
    fn defect(&self, parts: &IndexMap<String, Dataset>) -> Result<Option<String>> {
        for (name, part) in parts {
            match &self.size {
                Some(size) if part.holds_a_window(size)? => {}
                _ if !part.has_ground()? => {
                    return Ok(Some(format!(
                        "part `{name}` has no ground of its own; use a smaller buffer or fewer \
                         parts, or check what decides it"
                    )));
                }
                Some(size) => {
                    return Ok(Some(format!(
                        "part `{name}` cannot hold a window of size {size}; use a smaller size or \
                         buffer, or fewer parts"
                    )));
                }
                None => {}
            }
        }
        Ok(None)
    }

    fn check(&self) -> Result<()> {
        let is = |by| self.by == by;
        let has_column = is(SplitBy::Polygons) || is(SplitBy::Manifest);
        let settings = [
            ("fractions", self.fractions.is_some(), self.has_fractions()),
            ("valid_area", self.valid_area, self.has_fractions()),
            ("balance", self.balance.is_some(), self.has_fractions()),
            ("cell_size", self.cell_size.is_some(), is(SplitBy::Cells)),
            ("cells_across", self.cells_across.is_some(), is(SplitBy::Cells)),
            ("buffer", self.buffer.is_some(), !is(SplitBy::Time)),
            ("part_field", self.part_field.is_some(), has_column),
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
}
