//! NIfTI 1 and 2 scans, plain or in gzip.

mod describe;
mod encode;
mod encoding;
mod fields;
mod gzip;
mod orientation;

pub(super) use describe::{describe, version};
pub(crate) use encode::{NewFile, encode_header};
pub(super) use encoding::NiftiEncoding;
pub(crate) use encoding::orientation;
pub(crate) use orientation::Orientation;
pub(crate) use orientation::check_pair;
