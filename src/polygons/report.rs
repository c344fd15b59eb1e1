//! The account of a job.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::settings::MapHolds;
use crate::parse::text::counted;
use crate::runtime::Bytes;

/// What a [`Polygonize`](crate::Polygonize) made, and what that took.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Polygonized {
    /// Where it is.
    pub path: PathBuf,
    /// The number of polygons.
    pub features: u64,
    /// The regions that `min_area` left out.
    pub too_small: u64,
    /// What the map's numbers were taken for, unless each pixel became a polygon.
    pub holds: Option<MapHolds>,
    /// The size of the file.
    pub bytes: u64,
    /// The time that it took.
    pub seconds: f64,
    /// What was surprising about the maps. Show it to the user.
    pub warnings: Vec<String>,
}

impl fmt::Display for Polygonized {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Wrote {}", counted(self.features as usize, "polygon"))?;
        self.holds.iter().try_for_each(|holds| write!(f, " from {holds}"))?;
        let (path, size) = (self.path.display(), Bytes::rounded(self.bytes));
        write!(f, " to {path} ({size}) in {:.1} s.", self.seconds)?;
        if self.too_small > 0 {
            write!(f, "\nLeft out {}.", counted(self.too_small as usize, "smaller region"))?;
        }
        Ok(())
    }
}
