//! What a loader delivers.

mod field;
mod meta;
mod orient;
mod samples;
mod tensor;

pub(super) use field::{Extent, Fact, Field, Role};
pub use meta::Meta;
pub use orient::Orientation;
pub use samples::{Batch, Sample, SampleBoxes};
pub use tensor::{Allocation, Tensor};
pub(super) use tensor::{Buffer, Spare};
