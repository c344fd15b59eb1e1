//! Finds files, groups them into named layers, and indexes their footprints.

mod config;
mod index;
mod open;
mod query;
mod report;

pub(crate) use config::{Colour, ColourTable};
pub use config::{Config, Kind, Layer, MaskHolds, Outside, Overlap, Preset, Quality, Resampling};
pub use index::Dataset;
pub(crate) use index::{
    AbsentFile, Asset, BandGroup, Content, FileLimit, Format, LabelFile, Limit, Marker, OpenLayer,
    Opened, Placement, SavedIndex, Scene, Slab, Source, Translation, paths_behind,
};
pub(crate) use open::{ClassTables, own_name, subject};
pub(crate) use query::{Pixels, SampleShape, SampleWindows, Stack, View};
pub use report::{LayerSummary, Pair, Summary};
