//! The split file. Its geometry is for people and maps; what counts is exact, and stored beside it.

mod read;
mod write;

use indexmap::IndexMap;
pub(super) use read::{Contents, parse, read};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub(super) use write::write;

use super::record::{Rules, SplitBy};
use crate::dataset::ClassTables;
use crate::geometry::{Crs, Index};

const VERSION: u64 = 3;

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
    west: Option<f64>,
    layout: Option<String>,
    #[serde(default)]
    classes: ClassTables,
}

/// Those that are `None` are not written.
#[derive(Default, Serialize, Deserialize)]
struct Properties {
    part: Option<String>,
    slice: Option<i64>,
    row: Option<i64>,
    column: Option<i64>,
    source: Option<String>,
    crop: Option<Index>,
    period: Option<String>,
    /// The buffer again, for programs that keep only the features. They may turn it into text.
    buffer_m: Option<Value>,
    buffer_px: Option<Value>,
}
