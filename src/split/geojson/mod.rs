//! The split file. Its geometry is for people and maps; what counts is exact, and stored beside it.

mod read;
mod write;

use indexmap::IndexMap;
pub(super) use read::{Reading, parse, read};
use serde::{Deserialize, Serialize};
pub(super) use write::write;

use super::SplitBy;
use super::record::Rules;
use crate::error::Result;
use crate::geometry::{Crs, Grid, Index};

const VERSION: u64 = 1;

/// The foreign member `quadrat`.
#[derive(Serialize, Deserialize)]
struct Member {
    version: u64,
    by: SplitBy,
    parts: IndexMap<String, Option<f64>>,
    buffer: f64,
    #[serde(flatten)]
    rules: Rules,
    crs: Option<Crs>,
    transform: [f64; 6],
    depth: [f64; 2],
    layout: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Properties {
    part: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slice: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    crop: Option<Index>,
    #[serde(skip_serializing_if = "Option::is_none")]
    period: Option<String>,
}

/// The grid of the file's geometry.
fn degrees(frame: &Grid) -> Result<Grid> {
    Ok(Grid::of_crs(frame.crs.as_ref().map(|_| Crs::lon_lat()).transpose()?))
}
