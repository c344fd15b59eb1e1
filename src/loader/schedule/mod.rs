//! Spreads the samples of an epoch over threads, and hands their batches out in order.

mod batches;
mod limits;
mod loader;
mod pool;
mod queue;

pub use batches::Batches;
pub use loader::Loader;
