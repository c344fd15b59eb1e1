//! `quadrat split`

use std::path::PathBuf;

use clap::Args;

use super::data::Data;
use super::{Failure, Outcome, console};
use crate::dataset::Dataset;
use crate::error::bail;
use crate::geometry::Size;
use crate::output::Outputs;
use crate::split::{self, Fractions, Spacing, SplitBy, Splitter};

const EXAMPLES: &str = "\
Examples:
  quadrat split --image imagery --mask labels --size 256 -o split.geojson --map split.png
  quadrat split --config quadrat.toml --fractions train=8,val=2 --cell-size 5km --buffer 500m -o \
                        split.geojson
  quadrat split --config quadrat.toml --size 256 --cell-size auto --buffer auto -o split.geojson
  quadrat split --config quadrat.toml --folds 5 --balance mask -o folds.geojson
  quadrat split --config quadrat.toml --extend split.geojson -o larger.geojson";

/// Deal the ground to parts that share none of it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Split {
    /// The split file, in GeoJSON
    #[arg(short, long, value_name = "FILE", value_parser = super::names::geojson)]
    output: PathBuf,
    /// Also draw a PNG map
    #[arg(long, value_name = "FILE", value_parser = super::names::png)]
    map: Option<PathBuf>,
    /// Replace existing outputs
    #[arg(long)]
    force: bool,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// Deal only what this split does not cover yet, by its own settings
    #[arg(long, value_name = "FILE", conflicts_with = "Settings")]
    extend: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    data: Data,
}

#[derive(Args)]
#[command(next_help_heading = "Split")]
struct Settings {
    /// The shares of train, val and test, or of named parts: train=8,val=2 [default: 70,15,15]
    #[arg(long)]
    fractions: Option<Fractions>,
    /// Make this many equal parts, named fold1 and so on
    #[arg(long, value_name = "K", conflicts_with = "fractions")]
    folds: Option<usize>,
    /// What decides: cells, file, group, manifest, polygons or time [default: a manifest's column `part`, else cells]
    #[arg(long)]
    by: Option<SplitBy>,
    /// The side of a cell, such as 500m or 1024px, or `auto` for what `suggest` proposes [default: about 100 cells]
    #[arg(long, value_name = "LENGTH")]
    cell_size: Option<Spacing>,
    /// The number of cells along the longer side of the data
    #[arg(long, value_name = "N", conflicts_with = "cell_size")]
    cells_across: Option<u32>,
    /// The least distance between windows of different parts, or `auto` [default: 0]
    #[arg(long, value_name = "LENGTH")]
    buffer: Option<Spacing>,
    /// Make sure that every part can hold a window of this size
    #[arg(long)]
    size: Option<Size>,
    /// Decides the deal [default: 0]
    #[arg(long)]
    seed: Option<u64>,
    /// Measure shares by valid pixels rather than by footprints
    #[arg(long)]
    valid_area: bool,
    /// Give each part its share of every class of this layer
    #[arg(long, value_name = "LAYER")]
    balance: Option<String>,
    /// Keep files together that agree in this manifest column, or in this regex's match
    #[arg(long, value_name = "COLUMN|REGEX")]
    group: Option<String>,
    /// Follow the polygons of this vector file
    #[arg(long, value_name = "FILE")]
    polygons: Option<PathBuf>,
    /// The column of the polygons or the manifest that names the part [default: part]
    #[arg(long, value_name = "NAME")]
    part_field: Option<String>,
    /// Follow dates, such as train=2017..2019,test=2020
    #[arg(long, value_name = "PART=PERIOD", value_delimiter = ',', value_parser = named)]
    periods: Vec<(String, String)>,
}

pub(super) fn named(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().into(), value.into()))
        .ok_or("write it like NAME=VALUE")
}

/// The method where none is asked for. Parts that a manifest publishes are never dealt anew unasked.
fn usual_method(dataset: &Dataset, deals: bool) -> crate::Result<SplitBy> {
    match (split::column_of_parts(dataset), deals) {
        (None, _) => Ok(SplitBy::Cells),
        (Some("part"), false) => Ok(SplitBy::Manifest),
        (Some(column), _) => bail!(
            Config,
            "the manifest's column `{column}` names parts; follow it with `--part-field {column}` \
             and no shares, or deal new parts with `--by cells`, `--by file` or `--group`"
        ),
    }
}

impl Settings {
    fn splitter(self, dataset: &Dataset) -> Outcome<Splitter> {
        let Self {
            fractions,
            folds,
            by,
            cell_size,
            cells_across,
            buffer,
            size,
            seed,
            valid_area,
            balance,
            group,
            polygons,
            part_field,
            periods,
        } = self;
        let implied = [
            (group.is_some(), SplitBy::Group),
            (polygons.is_some(), SplitBy::Polygons),
            (!periods.is_empty(), SplitBy::Time),
            (cell_size.is_some() || cells_across.is_some(), SplitBy::Cells),
            (part_field.is_some(), SplitBy::Manifest),
        ];
        let deals = fractions.is_some() || folds.is_some() || valid_area || balance.is_some();
        let by = by.or(implied.into_iter().find_map(|(is_given, by)| is_given.then_some(by)));
        let by = by.map_or_else(|| usual_method(dataset, deals), Ok)?;
        let fractions = folds.map(Fractions::folds).transpose()?.or(fractions);
        let seed = seed.unwrap_or(0);
        let periods = periods.into_iter().collect();
        Ok(Splitter {
            by,
            fractions,
            cell_size,
            cells_across,
            buffer,
            size,
            seed,
            valid_area,
            balance,
            group,
            polygons,
            part_field,
            periods,
        })
    }
}

impl Split {
    pub(super) fn run(self) -> Outcome {
        let outputs = Outputs::begin([Some(&self.output), self.map.as_ref()], self.force)?;
        // A split may be extended in place, as it loses nothing by that.
        let extended = self.extend.clone().filter(|old| *old != self.output);
        let dataset =
            self.data.open_for(outputs.targets(), &[&extended, &self.settings.polygons])?;
        let split = match &self.extend {
            Some(path) => split::Split::load(path, &dataset).map_err(Failure::InFile)?.extend()?,
            None => self.settings.splitter(&dataset)?.split(&dataset)?,
        };
        outputs.finish([
            Some(split.to_geojson()?.into_bytes()),
            self.map.as_ref().map(|_| split.to_png()).transpose()?,
        ])?;
        console::warn(&split.summary().warnings);
        console::report(split.summary(), self.json)
    }
}
