//! What a window sees, and where windows can lie.

mod area;
mod limits;
mod margins;
mod other_files;
mod positions;
mod repeated;
mod sample_windows;
mod stacks;
mod view;

pub(crate) use repeated::Pixels;
pub(crate) use sample_windows::{SampleShape, SampleWindows};
pub(crate) use stacks::Stack;
pub(crate) use view::View;
