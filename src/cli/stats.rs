//! `quadrat stats`

use std::path::PathBuf;

use clap::Args;
use indexmap::IndexMap;

use super::data::{self, Data};
use super::{Outcome, console};

/// Measure each band's mean, deviation and percentiles, and count classes
#[derive(Args)]
#[command(after_help = "Examples:\n  quadrat stats --image imagery --mask labels\n  quadrat \
                        stats --config quadrat.toml --split split.geojson --json")]
pub(super) struct Stats {
    /// Measure each part of this split
    #[arg(long, value_name = "FILE")]
    split: Option<PathBuf>,
    /// Measure only this part
    #[arg(long, value_name = "NAME", requires = "split")]
    part: Option<String>,
    /// Print JSON: under `parts`, the figures of each by name, or of `all`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

impl Stats {
    pub(super) fn run(self) -> Outcome {
        let dataset = self.data.open()?;
        let stats: IndexMap<String, _> = match &self.split {
            None => [("all".into(), dataset.stats()?)].into(),
            Some(path) => {
                let split = data::load_split(path, &dataset)?;
                let names = self.part.as_deref().map_or(split.names().collect(), |name| vec![name]);
                names
                    .into_iter()
                    .map(|name| Ok((name.into(), split.part(name)?.stats()?)))
                    .collect::<crate::Result<_>>()?
            }
        };
        if self.json {
            return console::print_json(&serde_json::json!({ "parts": stats }));
        }
        let tables = stats.iter().map(|(name, stats)| format!("== {name} ==\n{stats}"));
        console::print(Vec::from_iter(tables).join("\n").trim_end())
    }
}
