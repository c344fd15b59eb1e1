//! The settings of HTTP clients.

use std::time::Duration;

use object_store::{ClientOptions, HeaderValue};

use crate::runtime::system;
use crate::storage::Remote;

pub(super) const AGENT: &str = concat!("quadrat/", env!("CARGO_PKG_VERSION"));

/// For the requests with which `object_store` gets keys.
pub(super) fn http_options(remote: &Remote) -> ClientOptions {
    let timeout = Duration::from_secs_f64(remote.timeout);
    ClientOptions::new()
        .with_allow_http(true)
        .with_user_agent(HeaderValue::from_static(AGENT))
        .with_timeout_disabled()
        .with_connect_timeout(timeout)
        .with_read_timeout(timeout)
}

/// Each request in flight takes a file descriptor.
pub(super) fn max_requests(remote: &Remote) -> usize {
    remote.max_requests.min(system::open_file_limit() / 4).max(1)
}
