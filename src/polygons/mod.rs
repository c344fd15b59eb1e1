//! From maps to polygons.
//!
//! Threads turn stripes of a map into runs of one class. The caller's thread sweeps them from the
//! top, and holds only the outlines of regions that reach the current row. Each region that closes
//! goes to one more thread, which writes it.

mod area;
mod classes;
mod corners;
mod ground;
mod job;
mod layer;
mod maps;
mod outlines;
mod pixels;
mod regions;
mod report;
mod settings;
mod simplify;
mod stripes;
mod sweep;

pub use area::Area;
pub use report::Polygonized;
pub use settings::{MapHolds, Polygonize};
