//! What a window sees, and where windows can lie.

mod area;
mod date_axes;
mod ground_size;
mod limits;
mod margins;
mod other_files;
mod positions;
mod repeated;
mod rescale;
mod sample_windows;
mod series;
mod showing;
mod stacks;
mod view;

pub(crate) use date_axes::DateAxis;
pub(crate) use repeated::Pixels;
pub(crate) use rescale::Rescale;
pub(crate) use sample_windows::{SampleShape, SampleWindows};
pub(crate) use stacks::Stack;
pub(crate) use view::View;
