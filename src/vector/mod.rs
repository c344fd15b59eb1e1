//! Polygons, lines and points: read once, indexed, and burnt for each window.

mod annotations;
mod burn;
mod cell;
mod contents;
mod csv;
mod decoder;
mod features;
mod geoparquet;
mod label;
mod ogr;
mod open;
mod paths;
mod query;
mod raster;
mod reader;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use burn::Style;
pub(crate) use cell::Cell;
pub(crate) use contents::{Contents, is_annotation};
pub(crate) use features::{Categories, Features};
pub(crate) use label::Label;
pub(crate) use open::{SHARED_EXTENSIONS, VECTOR_EXTENSIONS};
pub(crate) use query::{FeatureQuery, Purpose};
pub(crate) use reader::Reader;
