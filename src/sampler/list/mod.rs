//! Windows at places that the user lists.

mod listed;
mod locate;
mod options;

pub use options::ListSampler;
