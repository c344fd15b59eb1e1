//! All that a split file holds, and what that means for a dataset.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::file_ground::FileGround;
use super::frame::{self, Frame};
use super::{SplitBy, cells, files, lengths, polygons};
use crate::dataset::{Dataset, Limit, Period};
use crate::error::{Result, bail};
use crate::geometry::{CellGrid, Grid, Index, Ring};
use crate::runtime::Digest;

/// What decides a deal, and so the dealing of ground that joins later.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rules {
    pub seed: u64,
    pub valid_area: bool,
    pub balance: Option<String>,
    pub group: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Record {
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
    pub pieces: Pieces,
}

/// Each piece comes with the number of its part.
#[derive(Clone, Debug)]
pub(super) enum Pieces {
    Cells(Vec<(Index, usize)>),
    Files(Vec<FilePiece>),
    /// The rings of each polygon, in the frame.
    Polygons(Vec<(Vec<Ring>, usize)>),
    Periods(Vec<Span>),
}

#[derive(Clone, Debug)]
pub(super) struct FilePiece {
    pub key: FileKey,
    pub part: usize,
    /// Where it lay when it was dealt, if that is known.
    pub ground: Option<FileGround>,
}

/// Names a file wherever its folder is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct FileKey {
    /// The end of its path.
    pub source: String,
    /// For a row of a manifest, the first pixel of its crop.
    pub crop: Option<Index>,
}

#[derive(Clone, Debug)]
pub(super) struct Span {
    pub part: usize,
    /// `2019`, `2018-01..2018-06`, `2020..`, or steps such as `0..9`. Both ends count.
    pub text: String,
}

impl Span {
    fn period(&self, dataset: &Dataset) -> Result<Period> {
        let has_steps = dataset.primary().assets()[0].time.is_some_and(|time| time.is_step());
        let (first, last) = self.text.split_once("..").unwrap_or((&self.text, &self.text));
        let parse = |text: &str| match (text.trim(), text.trim().parse()) {
            ("", _) => Ok(Period::ALWAYS),
            (_, Ok(step)) if has_steps => Ok(Period::step(step)),
            (text, _) if has_steps => {
                bail!(Config, "`{text}` is no step of the time axis; write periods like 0..9")
            }
            (text, _) => Period::parse(text),
        };
        let (start, end) = (parse(first)?.start, parse(last)?.end);
        if start >= end {
            bail!(Config, "the period {} ends before it starts; swap its ends", self.text);
        }
        Ok(Period::between(start, end))
    }
}

impl Record {
    pub(super) fn new(
        dataset: &Dataset,
        by: SplitBy,
        parts: IndexMap<String, Option<f64>>,
        rules: Rules,
        buffer: f64,
        frame: Frame,
        pieces: Pieces,
    ) -> Self {
        let has_layout =
            dataset.has_own_spaces() && matches!(by, SplitBy::Cells | SplitBy::Polygons);
        let layout = has_layout.then(|| frame::layout(dataset));
        Self { by, parts, rules, buffer, frame: frame.plane, west: frame.west, layout, pieces }
    }

    pub(super) fn frame(&self) -> Frame {
        Frame { plane: Grid::of_crs(self.frame.crs.clone()), west: self.west }
    }

    pub(super) fn cells(&self) -> CellGrid {
        CellGrid { grid: self.frame.clone(), west: self.west }
    }

    /// Fails if the split cannot be meant for this dataset.
    pub(super) fn check(&self, dataset: &Dataset) -> Result<()> {
        match &self.pieces {
            Pieces::Periods(spans) => return self.check_periods(dataset, spans),
            Pieces::Files(pieces) => return files::check(dataset, pieces),
            Pieces::Cells(_) | Pieces::Polygons(_) => {}
        }
        if self.frame.crs.is_some() != dataset.scenes()[0].grid.crs.is_some() {
            bail!(
                Data,
                "of the split and the data, only one is georeferenced; use the split that was \
                 made for it"
            );
        }
        if self.layout != dataset.has_own_spaces().then(|| frame::layout(dataset)) {
            bail!(
                Data,
                "the split was made for another set of files, which have no georeferencing to go \
                 by; split again, or split by file"
            );
        }
        if self.by == SplitBy::Cells && lengths::is_finer_than_pixels(dataset, &self.frame)? {
            bail!(
                Data,
                "the split's cells are smaller than the data's pixels; use the split that was \
                 made for it"
            );
        }
        Ok(())
    }

    fn check_periods(&self, dataset: &Dataset, spans: &[Span]) -> Result<()> {
        // A file without a date would be in every period.
        if let Some(undated) = dataset.primary().assets().iter().find(|asset| asset.time.is_none())
        {
            bail!(
                Data,
                "the images have no dates to split by, such as {}; take them from names with \
                 `pattern`, or set date_tags",
                undated.address()
            );
        }
        let mut periods = Vec::new();
        for span in spans {
            let name = self.parts.get_index(span.part).map_or("", |(name, _)| name);
            let named = |error: crate::Error| error.at(format_args!("part `{name}`"));
            periods.push((span.period(dataset).map_err(named)?, &span.text));
        }
        periods.sort();
        match periods.windows(2).find(|pair| pair[0].0.overlaps(&pair[1].0)) {
            Some([(_, first), (_, second)]) => {
                bail!(
                    Config,
                    "the periods {first} and {second} overlap; give each date to one part"
                )
            }
            _ => Ok(()),
        }
    }

    /// What keeps windows inside the chosen parts. Ground that another part claims too is left out
    /// if the limit `is_strict`; only an audit wants it in.
    pub(super) fn limit(
        &self,
        dataset: &Dataset,
        chosen: &[bool],
        is_strict: bool,
    ) -> Result<Limit> {
        match &self.pieces {
            Pieces::Cells(cells) => cells::limit(dataset, self, cells, chosen, is_strict),
            Pieces::Polygons(polygons) => polygons::limit(self, polygons, chosen, is_strict),
            Pieces::Files(pieces) => files::limit(dataset, self, pieces, chosen),
            Pieces::Periods(spans) => spans
                .iter()
                .filter(|span| chosen[span.part])
                .map(|span| span.period(dataset))
                .collect::<Result<_>>()
                .map(Limit::Time),
        }
    }

    /// Tells the chosen parts from any others, of this split or of another.
    pub(super) fn fingerprint(&self, chosen: &[bool]) -> String {
        let mut digest = Digest::new();
        self.frame.affine.0.iter().chain([&self.buffer]).for_each(|number| _ = digest.add(number));
        let mut add = |part: usize, piece: serde_json::Value| {
            if chosen[part] {
                digest.add(piece);
            }
        };
        match &self.pieces {
            Pieces::Cells(cells) => cells.iter().for_each(|(cell, part)| add(*part, json!(cell))),
            Pieces::Files(pieces) => {
                pieces.iter().for_each(|it| add(it.part, json!([it.key.source, it.key.crop])))
            }
            Pieces::Polygons(all) => all.iter().for_each(|(rings, part)| add(*part, json!(rings))),
            Pieces::Periods(spans) => {
                spans.iter().for_each(|span| add(span.part, json!(span.text)))
            }
        }
        digest.finish()
    }

    /// Each part by itself. See [`Self::limit`] for `is_strict`.
    pub(super) fn each_part(
        &self,
        dataset: &Dataset,
        is_strict: bool,
    ) -> Result<IndexMap<String, Dataset>> {
        let part = |(number, name): (usize, &String)| {
            let chosen = Vec::from_iter((0..self.parts.len()).map(|other| other == number));
            let limit = self.limit(dataset, &chosen, is_strict)?;
            Ok((name.clone(), dataset.limited(limit).named(name, "")))
        };
        self.parts.keys().enumerate().map(part).collect()
    }
}
