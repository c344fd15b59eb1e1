//! `quadrat info`

use clap::Args;

use super::data::Data;
use super::{Outcome, console};
use crate::geometry::Size;

/// Describe the layers, and what a window will cost to read
#[derive(Args)]
#[command(after_help = "Examples:\n  quadrat info --image 'imagery/*.tif' --mask labels.gpkg \
                        --class-field crop\n  quadrat info --config quadrat.toml --size 512 \
                        --json")]
pub(super) struct Info {
    /// The window whose cost is told
    #[arg(long, default_value = "256")]
    size: Size,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
}

impl Info {
    pub(super) fn run(self) -> Outcome {
        console::report(&self.data.open()?.summary(self.size)?, self.json)
    }
}
