//! What opening found, as plain data.

mod asset;
mod dataset;
mod footprints;
mod format;
mod inputs;
mod labels;
mod layer;
mod limit;
mod manifest;
mod repeats;
mod saved;
mod scene;
mod timing;

pub(super) use asset::Listed;
pub(crate) use asset::{Asset, BandGroup, Marker, Opened, Source};
pub use dataset::Dataset;
pub(super) use dataset::DatasetIndex;
pub(super) use footprints::{Footprints, Membership};
pub(crate) use format::{Format, Translation};
pub(crate) use inputs::paths_behind;
pub(crate) use labels::{LabelFile, Labels, Numbering};
pub(crate) use layer::{Content, Native, OpenLayer};
pub(crate) use limit::{AbsentFile, FileLimit, Limit, Slab};
pub(crate) use manifest::Manifest;
pub(super) use repeats::Repeats;
pub(crate) use saved::SavedIndex;
pub(crate) use scene::{Placement, Scene};
pub(super) use timing::Timeline;
pub(crate) use timing::{Choice, StackGroup};
