//! Spreads the samples of an epoch over threads, and hands their batches out in order.

mod batches;
mod limits;
mod loader;
mod memory;
mod pool;
mod queue;

pub use batches::{Batches, Stopper};
pub use loader::Loader;
