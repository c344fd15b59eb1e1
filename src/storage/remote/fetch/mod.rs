//! From the byte ranges that readers want to few requests.

mod fetcher;
mod file;
mod ranges;
mod transfer;

pub(crate) use fetcher::{Fetcher, HeldRanges};
pub(crate) use file::File;
