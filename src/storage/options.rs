//! How remote files are reached.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::url_text::debug_redacted;
use crate::error::{Result, bail};
use crate::parse::setting::{setters, text_setters};
use crate::runtime::Bytes;

/// The start of a file that one read fetches. It holds the header of most.
pub(crate) const HEAD_BYTES: u64 = 16 << 10;
/// How long a server's word on an object is trusted.
#[cfg(any(feature = "remote", feature = "zarr"))]
pub(crate) const TRUST: std::time::Duration = std::time::Duration::from_secs(60);
const MAX_REQUESTS: usize = 4096;
const MAX_TIMEOUT: f64 = 86_400.0;

/// How files behind `https://`, `s3://`, `gs://` and `az://` URLs are reached.
///
/// Requests are unsigned unless the environment holds keys or a profile is named.
///
/// ```
/// let remote = quadrat::Remote::new()
///     .endpoint("http://localhost:9000")
///     .cache_dir("cache")
///     .cache_size("50GiB".parse()?);
/// # Ok::<(), quadrat::Error>(())
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Remote {
    pub(super) endpoint: Option<String>,
    pub(super) region: Option<String>,
    pub(super) profile: Option<String>,
    pub(super) requester_pays: bool,
    pub(super) instance_credentials: bool,
    pub(super) cache_dir: Option<PathBuf>,
    pub(super) cache_size: Bytes,
    pub(super) retries: u32,
    pub(super) timeout: f64,
    pub(super) max_requests: usize,
    #[serde(skip)]
    pub(super) sign: Option<Hook>,
}

type Sign = dyn Fn(&str) -> Result<String> + Send + Sync;

#[derive(Clone)]
pub(super) struct Hook(pub Arc<Sign>);

impl PartialEq for Hook {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Default for Remote {
    fn default() -> Self {
        Self {
            endpoint: None,
            region: None,
            profile: None,
            requester_pays: false,
            instance_credentials: false,
            cache_dir: None,
            cache_size: Bytes::mib(10 << 10),
            retries: 8,
            timeout: 30.0,
            max_requests: 128,
            sign: None,
        }
    }
}

impl Remote {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    text_setters! {
        /// The server behind `s3://`, `gs://` and `az://` URLs, in place of the provider's own.
        endpoint: String,
        /// The region of S3 buckets. Without it the bucket is asked.
        region: String,
        /// The AWS profile whose keys sign requests.
        profile: String,
        /// Keeps fetched bytes in this folder, which processes may share.
        cache_dir: PathBuf,
    }

    setters! {
        /// Agrees to pay for requests to buckets that ask it.
        requester_pays: bool,
        /// Allows asking the machine's metadata service for keys.
        instance_credentials: bool,
        /// The most that the disk cache holds. The default is 10 GiB.
        cache_size: Bytes,
        /// How often a failed request is tried again. The default is 8.
        retries: u32,
        /// The seconds for which a server may be silent. The default is 30.
        timeout: f64,
        /// The most requests in flight. The default is 128; one for over 64 KiB counts as three.
        max_requests: usize,
    }

    /// Turns a file's URL into the one to request. It is called when the file is first read, and
    /// again when the server answers 401 or 403, on threads of quadrat's own.
    #[must_use]
    pub fn sign(self, sign: impl Fn(&str) -> Result<String> + Send + Sync + 'static) -> Self {
        Self { sign: Some(Hook(Arc::new(sign))), ..self }
    }

    /// The same options, with a relative `cache_dir` counted from `base`.
    pub(crate) fn starting_from(&self, base: &Path) -> Self {
        Self { cache_dir: self.cache_dir.as_ref().map(|folder| base.join(folder)), ..self.clone() }
    }

    pub(super) fn check(&self) -> Result<()> {
        if !(self.timeout > 0.0 && self.timeout <= MAX_TIMEOUT) {
            bail!(Config, "timeout is {}; give seconds above 0, up to {MAX_TIMEOUT}", self.timeout);
        }
        if !(1..=MAX_REQUESTS).contains(&self.max_requests) {
            bail!(Config, "max_requests is {}; give 1 to {MAX_REQUESTS}", self.max_requests);
        }
        Ok(())
    }
}

/// The first of these environment variables that is set and not empty.
pub(super) fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

debug_redacted!(Remote);
