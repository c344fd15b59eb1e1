//! Remote files, through the public API, against servers on loopback.
#![cfg(feature = "remote")]

mod buckets;
mod cache;
mod child;
mod data;
mod faults;
mod formats;
mod jobs;
#[allow(dead_code, reason = "the unit tests use the rest")]
mod mock;
mod processes;
mod servers;
mod stac;
