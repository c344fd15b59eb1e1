//! Makes one sample: plans it, reads it and converts it.

mod assemble;
mod boxes;
mod convert;
mod excerpt;
mod excerpts;
mod facts;
pub(super) mod fields;
mod imaged;
mod plan;
mod sizes;
mod spare;
mod step;
mod visibility;

pub(super) use assemble::{Extras, Worker};
pub(super) use convert::Conversion;
pub(super) use excerpt::Excerpt;
pub(super) use excerpts::Excerpts;
pub(super) use plan::Plan;
pub(super) use sizes::Bookkeeping;
pub(super) use spare::Spare;
