//! How remote files are reached.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::hosts;
use super::secret::{Secret, debug_redacted, hide_queries};
use crate::error::{Result, bail};
use crate::parse::setting::{self, keywords, options};
use crate::runtime::Bytes;

/// The start of a file that one read fetches. It holds the header of most.
pub(crate) const HEAD_BYTES: u64 = 16 << 10;
/// How long a server's word on an object is trusted.
#[cfg(any(feature = "remote", feature = "zarr"))]
pub(crate) const TRUST: std::time::Duration = std::time::Duration::from_secs(60);
const MAX_REQUESTS: usize = 4096;
const MAX_TIMEOUT: f64 = 86_400.0;

keywords! {
    /// A service whose files need a token.
    Service {
        /// Microsoft's Planetary Computer, which needs no account.
        PlanetaryComputer = "planetary-computer",
        /// NASA Earthdata, with the token in `EARTHDATA_TOKEN` or in [`Remote::earthdata_token`].
        Earthdata = "earthdata",
    }
}

options! {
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
        /// The server behind `s3://`, `gs://` and `az://` URLs, in place of the provider's own.
        #[serde(serialize_with = "hide_queries")]
        endpoint: Option<String> => into(String),
        /// The region of S3 buckets. Without it the bucket is asked.
        region: Option<String> => into(String),
        /// The AWS profile whose keys sign requests.
        profile: Option<String> => into(String),
        /// Agrees to pay for requests to buckets that ask it.
        requester_pays: bool => set(bool),
        /// Allows asking the machine's metadata service for keys.
        instance_credentials: bool => set(bool),
        #[serde(deserialize_with = "services")]
        sign_in: Vec<Service>,
        earthdata_token: Option<Secret>,
        /// The hosts that get the Earthdata token, in place of NASA's usual ones.
        #[serde(deserialize_with = "setting::texts")]
        earthdata_hosts: Vec<String> => texts(),
        /// The hosts that get the Planetary Computer's tokens, in place of Azure's blob storage.
        #[serde(deserialize_with = "setting::texts")]
        planetary_computer_hosts: Vec<String> => texts(),
        /// The service that gives out those tokens, in place of Microsoft's.
        #[serde(serialize_with = "hide_queries")]
        planetary_computer_url: Option<String> => into(String),
        /// The hosts whose URLs the [hook](Self::sign) sees, such as `*.example.com`. Without any
        /// it sees those that you name, and no further ones that a catalogue names.
        #[serde(deserialize_with = "setting::texts")]
        sign_hosts: Vec<String> => texts(),
        /// Keeps fetched bytes in this folder, which processes may share.
        cache_dir: Option<PathBuf> => into(PathBuf),
        /// The most that the disk cache holds. The default is 10 GiB.
        cache_size: Bytes = Bytes::mib(10 << 10) => set(Bytes),
        /// How often a failed request is tried again. The default is 8.
        retries: u32 = 8 => set(u32),
        /// The seconds for which a server may be silent. The default is 30.
        timeout: f64 = 30.0 => set(f64),
        /// The most requests in flight. The default is 128; one for over 64 KiB counts as three.
        max_requests: usize = 128 => set(usize),
        #[serde(skip)]
        sign: Option<Hook>,
    }
}

/// Reads one service or a list of them.
fn services<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Service>, D::Error> {
    // What is not a service may be a token, so it is not repeated.
    let unknown = "sign_in takes planetary-computer or earthdata; a token goes in earthdata_token";
    let parse = |name: &String| name.parse().map_err(|_| serde::de::Error::custom(unknown));
    setting::texts(input)?.iter().map(parse).collect()
}

type Sign = dyn Fn(&str) -> Result<String> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Hook(pub Arc<Sign>);

impl PartialEq for Hook {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Remote {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Signs in to a service, beside any earlier ones. Its tokens go to its own hosts only.
    #[must_use]
    pub fn sign_in(mut self, service: Service) -> Self {
        self.sign_in.push(service);
        self
    }

    /// Signs in to Earthdata with this token, in place of the one in `EARTHDATA_TOKEN`.
    #[must_use]
    pub fn earthdata_token(self, token: impl Into<String>) -> Self {
        Self { earthdata_token: Some(Secret::new(token.into())), ..self }
    }

    #[cfg(feature = "remote")]
    pub(super) fn signs_in_to(&self, service: Service) -> bool {
        self.sign_in.contains(&service)
            || (service == Service::Earthdata && self.earthdata_token.is_some())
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
        if self.cache_dir.as_ref().is_some_and(|it| it.to_string_lossy().contains("://")) {
            bail!(Config, "cache_dir is a URL; give a folder on a local disk");
        }
        hosts::check("sign_hosts", &self.sign_hosts)?;
        hosts::check("earthdata_hosts", &self.earthdata_hosts)?;
        hosts::check("planetary_computer_hosts", &self.planetary_computer_hosts)
    }
}

/// The first of these environment variables that is set and not empty.
pub(super) fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

debug_redacted!(Remote);
