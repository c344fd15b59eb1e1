//! Reads an array by the CF conventions, and by those of the tools that write arrays.

mod coordinate;
mod mapping;
mod place;
mod reading;
mod regular;
mod time;
mod values;

pub(crate) use mapping::names_a_crs;
pub(crate) use reading::Cf;
