//! PNG maps, plots and preview sheets of samples, from plain data.

#[cfg(feature = "pictures")]
mod canvas;
#[cfg(feature = "pictures")]
mod map;
pub(crate) mod palette;
#[cfg(feature = "pictures")]
mod plot;
#[cfg(feature = "pictures")]
mod sheet;
#[cfg(all(test, feature = "pictures"))]
mod tests;
#[cfg(feature = "pictures")]
mod tile;

#[cfg(feature = "pictures")]
pub(crate) use map::Map;
#[cfg(feature = "pictures")]
pub(crate) use plot::{Plot, Series};
#[cfg(feature = "pictures")]
pub(crate) use sheet::Sheet;
#[cfg(feature = "pictures")]
pub(crate) use tile::{Content, Tile};
