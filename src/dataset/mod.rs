//! Finds files, groups them into named layers, and indexes their footprints.

mod config;
mod index;
mod open;
mod query;
mod report;

pub(crate) use config::{Colour, ColourTable};
pub use config::{
    Composite, Config, DateCount, Kind, Layer, MaskHolds, Outside, Overlap, Preset, Quality,
    Resampling, Resolution,
};
pub use index::Dataset;
pub(crate) use index::{
    AbsentFile, Asset, BandGroup, Choice, Content, FileLimit, Format, LabelFile, Limit, Marker,
    OpenLayer, Opened, Placement, SavedIndex, Scene, Slab, Source, Translation, paths_behind,
};
pub(crate) use open::{ClassTables, own_name, subject};
pub(crate) use query::{DateAxis, Pixels, Rescale, SampleShape, SampleWindows, Stack, View};
pub use report::{LayerArray, LayerSummary, Pair, Summary};
