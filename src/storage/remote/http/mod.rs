//! Requests: keys and signatures, redirects, retries, and the thread that runs them.

mod aws;
mod bucket;
mod client;
mod earthdata;
mod engine;
pub(super) mod errors;
mod library;
mod options;
mod planetary_computer;
mod request;
mod retry;
mod signing;
mod transport;

pub(super) use client::Client;
pub(super) use engine::{Engine, Network, Session, Task};
pub(super) use request::{Method, RetriedRequest};
pub(super) use retry::date;
pub(super) use transport::{Redirected, body, header};
