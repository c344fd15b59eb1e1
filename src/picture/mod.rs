//! PNG maps, plots and preview sheets of samples, from plain data.

mod canvas;
mod map;
mod plot;
mod sheet;
#[cfg(test)]
mod tests;
mod tile;

pub(crate) use map::Map;
pub(crate) use plot::{Plot, Series};
pub(crate) use sheet::Sheet;
pub(crate) use tile::{Content, Tile};
