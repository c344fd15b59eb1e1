//! Makes one sample: plans it, reads it and converts it.

mod assemble;
mod convert;
mod deformed;
pub(super) mod fields;
mod imaged;
mod plan;
mod sizes;
mod spare;
mod visibility;

pub(super) use assemble::{Extras, Worker};
pub(super) use convert::Conversion;
pub(super) use plan::Plan;
pub(super) use sizes::Bookkeeping;
pub(super) use spare::Spare;
