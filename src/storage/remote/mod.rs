//! Files behind URLs. Requests run on one thread, and readers wait for the ranges that they hold.

mod cache;
mod document;
mod fetch;
mod http;
mod listing;
mod uploads;
mod vsi;

pub(crate) use document::{Document, DocumentRequest, Documents};
pub(super) use fetch::{Fetcher, File, HeldRanges};
pub(super) use listing::Lister;
pub(super) use uploads::Uploads;
pub(super) use vsi::gdal_name;
