//! Merges what a detector finds in the windows of a grid into one layer of objects.
//!
//! Two detections are one object if they agree on the ground that both of their windows show. No
//! object has two detections of one window, which keeps overlapping neighbours apart.

mod agreement;
mod detection;
mod detections;
mod layer;
mod merger;
mod object;
mod options;
mod stitcher;
mod windows;

pub use detections::Detections;
pub use options::ObjectOptions;
pub use stitcher::ObjectStitcher;
