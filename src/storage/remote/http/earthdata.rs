//! Signs in to NASA Earthdata, with a user's token as a bearer header.

use std::num::NonZero;
use std::sync::Mutex;

use lru::LruCache;
use object_store::{HeaderMap, HeaderValue};
use url::Url;

use crate::error::{Result, bail};
use crate::runtime::lock;
use crate::storage::hosts::is_among;
use crate::storage::object::Object;
use crate::storage::options::variable;
use crate::storage::secret::HIDDEN;
use crate::storage::{Remote, Secret, Service};

const HOSTS: [&str; 6] = [
    "*.earthdata.nasa.gov",
    "*.earthdatacloud.nasa.gov",
    "*.eosdis.nasa.gov",
    "*.asf.alaska.edu",
    "asdc.larc.nasa.gov",
    "daac.ornl.gov",
];
const REMEMBERED_DOWNLOADS: NonZero<usize> = NonZero::new(1024).unwrap();

pub(crate) struct Earthdata {
    bearer: HeaderValue,
    hosts: Vec<String>,
    /// The signed URL to which each file was redirected. It saves a slow request for each range.
    downloads: Mutex<LruCache<String, Secret>>,
}

impl Earthdata {
    pub(super) fn new(remote: &Remote) -> Result<Option<Self>> {
        if !remote.signs_in_to(Service::Earthdata) {
            return Ok(None);
        }
        let own = remote.earthdata_token.clone().filter(|token| token.expose() != HIDDEN);
        let Some(token) = own.or_else(|| variable(&["EARTHDATA_TOKEN"]).map(Secret::new)) else {
            bail!(
                Config,
                "signing in to Earthdata needs a token; make one at \
                 https://urs.earthdata.nasa.gov, and set EARTHDATA_TOKEN or `earthdata_token`"
            );
        };
        let token = token.expose().trim().trim_start_matches("Bearer ");
        let is_word = !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic());
        let bearer = HeaderValue::try_from(format!("Bearer {token}"));
        let Some(mut bearer) = bearer.ok().filter(|_| is_word) else {
            bail!(Config, "the Earthdata token is empty or holds a space; copy it again");
        };
        bearer.set_sensitive(true);
        let downloads = Mutex::new(LruCache::sparse(REMEMBERED_DOWNLOADS));
        Ok(Some(Self { bearer, hosts: hosts(remote), downloads }))
    }

    /// Adds the token, if `url` is on one of Earthdata's hosts.
    pub(super) fn authorize(&self, url: &Url, headers: &mut HeaderMap) {
        if is_among(&url.origin().ascii_serialization(), &self.hosts) {
            headers.entry("authorization").or_insert_with(|| self.bearer.clone());
        }
    }

    pub(super) fn download(&self, object: &Object) -> Option<Secret> {
        lock(&self.downloads).get(object.url()).cloned()
    }

    pub(super) fn remember(&self, object: &Object, download: &Secret) {
        if is_among(object.root(), &self.hosts) {
            lock(&self.downloads).put(object.url().into(), download.clone());
        }
    }

    pub(super) fn forget(&self, object: &Object) {
        lock(&self.downloads).pop(object.url());
    }
}

pub(super) fn hosts(remote: &Remote) -> Vec<String> {
    match &remote.earthdata_hosts[..] {
        [] => HOSTS.map(String::from).into(),
        own => own.into(),
    }
}

/// Archives send whoever has no valid token to this form, which must not be read as the file.
pub(super) fn is_login_page(url: &Url) -> bool {
    url.path() == "/oauth/authorize"
}
