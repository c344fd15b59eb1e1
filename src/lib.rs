//! Splits large rasters and volumes into train, validation and test regions, and streams windows
//! from them to a model, in memory that you fix.
//!
//! | Step | Start from | It gives |
//! |---|---|---|
//! | Index files | [`Config`], [`Layer`] | a [`Dataset`] |
//! | Find how far apart parts must be | [`Suggest`] | a [`Suggestion`] |
//! | Split the ground | [`Splitter`] | a [`Split`], whose parts are datasets |
//! | Choose windows | [`RandomSampler`], [`GridSampler`], [`ListSampler`], your own [`WindowSource`] | a [`Sampler`] |
//! | Read them | [`LoaderOptions`], [`Budget`] | a [`Loader`] of [`Batch`]es |
//! | Score a predicted map | [`Evaluate`] | an [`Evaluation`] |
//! | Turn it into polygons | [`Polygonize`] | a vector file |
//!
//! ```
//! use quadrat::{Bytes, Config, Layer, LoaderOptions, RandomSampler, Splitter};
//!
//! let data = Config::new()
//!     .layer("image", Layer::image(["data/image"]))
//!     .layer("mask", Layer::mask(["data/mask"]))
//!     .open()?;
//! let split = Splitter::cells("70,15,15".parse()?).size(64).split(&data)?;
//! let sampler = RandomSampler::new(64).count(160).build(&split.part("train")?)?;
//! let loader = LoaderOptions::new().batch_size(16).memory(Bytes::mib(64)).build(&sampler)?;
//! for batch in loader.iter()? {
//!     assert_eq!(batch?.array::<u8>("mask")?.shape(), [16, 64, 64]);
//! }
//! # Ok::<(), quadrat::Error>(())
//! ```
//!
//! Settings implement serde's traits for the bindings. Only a [`Config`] and a [`State`] keep that
//! form from one release to the next.

mod budget;
mod chips;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod dataset;
mod error;
mod evaluate;
mod format;
mod geometry;
mod loader;
mod output;
mod parse;
mod picture;
mod polygons;
mod read;
mod runtime;
mod sampler;
mod split;
mod stac;
mod storage;
mod suggest;
mod survey;
mod vector;
mod write;

pub use budget::Budget;
pub use chips::{ChipFormat, Chips};
pub use dataset::{
    Composite, Config, Dataset, DateCount, Kind, Layer, LayerArray, LayerSummary, MaskHolds,
    Outside, Overlap, Pair, Preset, Quality, Resampling, Resolution, Summary,
};
pub use error::{Error, ErrorKind, Result, redact};
pub use evaluate::{
    ClassScores, Compare, Evaluate, Evaluation, Holds, Missing, ObjectClassScores, ObjectScores,
    Score,
};
#[cfg(all(any(fuzzing, test), feature = "hdf5", feature = "zarr"))]
pub use format::fuzzing;
pub use format::{ArraySpec, DataType, Element, MemoryArray, PixelRequest, PixelSource, Values};
pub use geometry::{Length, Size, Spacing, wkt};
pub use indexmap;
pub use loader::{
    Allocation, Batch, Batches, Cast, Intensity, Loader, LoaderOptions, Meta, Normalize,
    Orientation, Sample, SampleBoxes, State, Stopper, Tensor,
};
pub use ndarray;
pub use num_complex;
pub use output::Staging;
pub use parse::interval::Interval;
pub use polygons::{Area, MapHolds, Polygonize, Polygonized};
pub use runtime::{Bytes, Progress, cores, watch};
pub use sampler::{
    Align, Draw, Elastic, GridSampler, ListSampler, Order, Position, RandomSampler, SampleSpace,
    Sampler, Weight, WindowSource,
};
pub use serde_json;
pub use split::{
    Audit, AuditPair, AuditPart, Fractions, PartSummary, Split, SplitBy, SplitSummary, Splitter,
};
pub use stac::Stac;
pub use storage::{Remote, Service, WithSecrets};
pub use suggest::{Dependence, Lag, Suggest, Suggestion, Variogram};
pub use survey::{BandStats, LayerStats, Stats};
pub use write::{
    Blend, Codec, Convert, Converted, JobOptions, Jobs, Reduction, StitchOptions, Stitched,
    Stitcher, WriteOptions, Writer,
};
pub use write::{Detections, ObjectOptions, ObjectStitcher};

/// Compiles the Rust snippets of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/augmentation.md")]
    mod augmentation {}
    #[doc = include_str!("../docs/extending.md")]
    mod extending {}
    #[doc = include_str!("../docs/guide.md")]
    mod guide {}
    #[doc = include_str!("../docs/loading.md")]
    mod loading {}
    #[doc = include_str!("../docs/remote.md")]
    mod remote {}
    #[doc = include_str!("../docs/sampling.md")]
    mod sampling {}
    #[doc = include_str!("../docs/writing.md")]
    mod writing {}
}
