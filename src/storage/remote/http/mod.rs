//! Requests: keys and signatures, retries, and the thread that runs them.

mod aws;
mod bucket;
mod client;
mod engine;
pub(super) mod errors;
mod options;
mod request;

pub(super) use client::Client;
pub(super) use engine::{Engine, Network, Session, Task};
pub(super) use request::{Method, RetriedRequest, header};
