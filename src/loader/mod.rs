//! Ordered batches from threads that look ahead, with epochs and resuming.

mod batch;
mod cast;
mod intensity;
mod job;
mod normalize;
mod once;
mod options;
mod read;
mod sample;
mod schedule;
mod shard;
mod side_arrays;
mod state;

pub use batch::{Allocation, Batch, Meta, Orientation, Sample, SampleBoxes, Tensor};
pub use cast::Cast;
pub use intensity::Intensity;
use job::Job;
pub use normalize::Normalize;
pub use options::LoaderOptions;
pub use schedule::{Batches, Loader, Stopper};
pub use state::State;
