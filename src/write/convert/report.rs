//! The account of a conversion.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::format::DataType;
use crate::parse::text::{counted, dimensions};
use crate::runtime::Bytes;
use crate::write::Codec;

/// What a [`Convert`](super::Convert) made, and what that took.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Converted {
    /// Where it is.
    pub output: PathBuf,
    /// The pixels along z, if there is such an axis, y and x.
    pub shape: Vec<usize>,
    /// The number of bands.
    pub bands: usize,
    /// The type of the values.
    pub data_type: DataType,
    /// The shape of a tile or chunk.
    pub block: Vec<usize>,
    /// Their compression.
    pub codec: Codec,
    /// The number of overviews.
    pub overviews: usize,
    /// The size of the output.
    pub bytes: u64,
    /// The pixel data that was read meanwhile under its budget.
    pub bytes_read: u64,
    /// The compressed blocks of the input that were decoded.
    pub blocks_decoded: u64,
    /// The threads that the budget allowed.
    pub threads: usize,
    /// The time that it took.
    pub seconds: f64,
    /// What the output could not keep. Show it to the user.
    pub warnings: Vec<String>,
}

impl fmt::Display for Converted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Wrote {} to {} in {:.1} s.",
            Bytes::rounded(self.bytes),
            self.output.display(),
            self.seconds
        )?;
        write!(
            f,
            "{} pixels, {} of {}, blocks of {}, codec {}, {}.",
            dimensions(&self.shape),
            counted(self.bands, "band"),
            self.data_type,
            dimensions(&self.block),
            self.codec,
            counted(self.overviews, "overview")
        )
    }
}
