//! `quadrat split`

use std::path::PathBuf;

use clap::Args;

use super::data::Data;
use super::{Failure, Outcome, console, values};
use crate::dataset::Dataset;
use crate::error::bail;
use crate::output::Outputs;
use crate::split::{self, Fractions, SplitBy, Splitter};

const EXAMPLES: &str = "\
Examples:
  quadrat split --image imagery --mask labels --size 256 -o split.geojson --map split.png
  quadrat split --config quadrat.toml --fractions train=8,val=2 --cell-size 5km --buffer 500m -o \
                        split.geojson
  quadrat split --config quadrat.toml --size 256 --cell-size auto --buffer auto -o split.geojson
  quadrat split --config quadrat.toml --folds 5 --balance mask -o folds.geojson
  quadrat split --config quadrat.toml --extend split.geojson -o larger.geojson";

/// Assign the ground to parts that share none of it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Split {
    /// The split file, in GeoJSON
    #[arg(short, long, value_name = "FILE", value_parser = values::geojson)]
    output: PathBuf,
    /// Also draw a PNG map
    #[arg(long, value_name = "FILE", value_parser = values::png)]
    map: Option<PathBuf>,
    /// Replace existing outputs
    #[arg(long)]
    force: bool,
    /// Print JSON in place of the table
    #[arg(long)]
    json: bool,
    /// Assign only what this split does not cover yet, by its own settings
    #[arg(long, value_name = "FILE", conflicts_with_all = ["Splitter", "folds", "by", "periods"])]
    extend: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    data: Data,
}

#[derive(Args)]
#[command(next_help_heading = "Split")]
struct Settings {
    /// Make this many equal parts, named fold1 and so on
    #[arg(long, value_name = "K", conflicts_with = "fractions")]
    folds: Option<usize>,
    /// What decides: cells, file, group, manifest, polygons or time [default: a manifest's column `part`, else cells]
    #[arg(long)]
    by: Option<SplitBy>,
    #[command(flatten)]
    splitter: Splitter,
    /// Follow dates, such as train=2017..2019,test=2020
    #[arg(long, value_name = "PART=PERIOD", value_delimiter = ',', value_parser = values::named)]
    periods: Vec<(String, String)>,
}

/// The method where none is asked for. A manifest's own parts are replaced only on request.
fn usual_method(dataset: &Dataset, has_shares: bool) -> crate::Result<SplitBy> {
    match (split::column_of_parts(dataset), has_shares) {
        (None, _) => Ok(SplitBy::Cells),
        (Some("part"), false) => Ok(SplitBy::Manifest),
        (Some(column), _) => bail!(
            Config,
            "the manifest's column `{column}` names parts; follow it with `--part-field {column}` \
             and no shares, or make new parts with `--by cells`, `--by file` or `--group`"
        ),
    }
}

impl Settings {
    fn splitter(self, dataset: &Dataset) -> Outcome<Splitter> {
        let mut splitter = self.splitter;
        splitter.periods = self.periods.into_iter().collect();
        splitter.fractions = self.folds.map(Fractions::folds).transpose()?.or(splitter.fractions);
        let implied = [
            (splitter.group.is_some(), SplitBy::Group),
            (splitter.polygons.is_some(), SplitBy::Polygons),
            (!splitter.periods.is_empty(), SplitBy::Time),
            (splitter.cell_size.is_some() || splitter.cells_across.is_some(), SplitBy::Cells),
            (splitter.part_field.is_some(), SplitBy::Manifest),
        ];
        let has_shares =
            splitter.fractions.is_some() || splitter.valid_area || splitter.balance.is_some();
        let by = self.by.or(implied.into_iter().find_map(|(is_given, by)| is_given.then_some(by)));
        splitter.by = by.map_or_else(|| usual_method(dataset, has_shares), Ok)?;
        Ok(splitter)
    }
}

impl Split {
    pub(super) fn run(self) -> Outcome {
        let outputs = Outputs::begin([Some(&self.output), self.map.as_ref()], self.force)?;
        // A split may be extended in place, as it loses nothing by that.
        let extended = self.extend.clone().filter(|old| *old != self.output);
        let polygons = &self.settings.splitter.polygons;
        let dataset = self.data.open_for(outputs.targets(), &[&extended, polygons])?;
        let split = match &self.extend {
            Some(path) => split::Split::load(path, &dataset).map_err(Failure::InFile)?.extend()?,
            None => self.settings.splitter(&dataset)?.split(&dataset)?,
        };
        outputs.get(0).into_iter().try_for_each(|output| split.write_to(output))?;
        outputs.finish([None, self.map.as_ref().map(|_| split.to_png()).transpose()?])?;
        console::warn(&split.summary().warnings);
        console::report(split.summary(), self.json)
    }
}
