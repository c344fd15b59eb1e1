//! Ordered batches from threads that look ahead, with epochs and resuming.

mod batch;
mod job;
mod normalize;
mod once;
mod options;
mod sample;
mod schedule;
mod shard;
mod state;

pub use batch::{Batch, Meta, Orientation, Sample, SampleBoxes, Tensor};
use job::Job;
pub use normalize::Normalize;
pub use options::LoaderOptions;
pub use schedule::{Batches, Loader};
pub use state::State;
