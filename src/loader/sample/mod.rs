//! Makes one sample: plans it, reads it and converts it.

mod assemble;
mod convert;
pub(super) mod fields;
mod plan;
mod visibility;

pub(super) use assemble::{Extras, Worker};
pub(super) use convert::Conversion;
pub(super) use plan::Plan;
