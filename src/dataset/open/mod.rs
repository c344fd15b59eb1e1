//! Finds files, reads their headers, pairs them and places them. `dataset.rs` has the order.

mod alike;
mod band_order;
mod class_tables;
mod classes;
mod dataset;
mod dates;
mod entries;
mod file_types;
mod files;
mod formats;
mod ground;
mod headers;
mod label_places;
mod labels;
mod lattice;
mod layer;
mod masks;
mod names;
mod native;
mod opening;
mod overlaps;
mod pairing;
mod placing;
mod scenes;
mod source;
mod sources;
mod timing;

pub(crate) use class_tables::ClassTables;
pub(crate) use files::{own_name, subject};
