//! Ordered batches from threads that look ahead, with epochs and resuming.

mod assemble;
mod batch;
mod convert;
mod fields;
mod job;
mod meta;
mod once;
mod options;
mod orient;
mod schedule;
mod shard;
mod state;
mod tensor;
mod view;

pub use batch::{Batch, Sample, SampleBoxes};
pub use convert::Normalize;
use job::Job;
pub use meta::Meta;
pub use options::LoaderOptions;
pub use orient::Orientation;
pub use schedule::{Batches, Loader};
pub use state::State;
pub use tensor::Tensor;
