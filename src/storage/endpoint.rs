//! The server behind `s3://` URLs, as AWS's tools and GDAL each name it.
#![cfg_attr(not(feature = "remote"), allow(dead_code))]

use super::Remote;
use super::options::variable;
use crate::error::{Result, bail};

const AWS_VARIABLES: [&str; 3] = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
const GDAL_VARIABLE: &str = "AWS_S3_ENDPOINT";

pub(super) struct Endpoint {
    url: String,
    /// Whether a bucket's name goes in front of the host, rather than in the path.
    is_virtual: bool,
}

impl Endpoint {
    /// `None` stands for Amazon's. The option settles it; the environment must agree with itself.
    pub(super) fn find(remote: &Remote, of_profile: Option<String>) -> Result<Option<Self>> {
        let with_paths = |url| Self { url, is_virtual: false };
        if let Some(url) = &remote.endpoint {
            return Ok(Some(with_paths(url.clone())));
        }
        let named = AWS_VARIABLES.iter().find_map(|&name| Some((name, variable(&[name])?)));
        let named = named.or(of_profile.map(|url| ("the AWS profile", url)));
        let Some(host) = variable(&[GDAL_VARIABLE]) else {
            return Ok(named.map(|(_, url)| with_paths(url)));
        };
        let url = match (host.contains("://"), flag("AWS_HTTPS")) {
            (true, _) => host,
            (false, Some(false)) => format!("http://{host}"),
            (false, _) => format!("https://{host}"),
        };
        if let Some((name, other)) = &named
            && !same_host(other, &url)
        {
            bail!(
                Config,
                "{GDAL_VARIABLE} names the server {url}, but {name} names {other}; unset one, or \
                 set `endpoint`"
            );
        }
        // GDAL puts buckets in front by default, which needs a domain name.
        let name = host_of(&url).split([':', '/']).next().unwrap_or_default();
        let is_domain = name.contains('.') && name.parse::<std::net::Ipv4Addr>().is_err();
        let is_virtual = flag("AWS_VIRTUAL_HOSTING").unwrap_or(named.is_none()) && is_domain;
        Ok(Some(Self { url: named.map_or(url, |(_, url)| url), is_virtual }))
    }

    pub(super) fn amazon(region: &str) -> Self {
        let is_virtual = flag("AWS_VIRTUAL_HOSTING").unwrap_or(true);
        Self { url: format!("https://s3.{region}.amazonaws.com"), is_virtual }
    }

    /// Whether it is Amazon's usual server for all regions or for one, which buckets may leave.
    pub(super) fn is_amazon(&self) -> bool {
        let host = host_of(&self.url);
        let start = host.strip_suffix(".amazonaws.com").and_then(|it| it.strip_prefix("s3"));
        start.is_some_and(|region| region.is_empty() || region.rfind('.') == Some(0))
    }

    /// The URL to which the keys of a bucket are added.
    pub(super) fn of_bucket(&self, bucket: &str) -> String {
        let url = self.url.trim_end_matches('/');
        // The certificate of a bucket's own host name does not cover names with dots.
        match self.is_virtual && !bucket.contains('.') {
            true => url.replacen("://", &format!("://{bucket}."), 1),
            false => format!("{url}/{bucket}"),
        }
    }
}

/// Sends GDAL's own requests, for the sources of a VRT, to the server that ours go to.
pub(super) fn gdal_settings(option: Option<&str>) -> Vec<(String, String)> {
    let named = || variable(&AWS_VARIABLES).filter(|_| variable(&[GDAL_VARIABLE]).is_none());
    let Some(url) = option.map(String::from).or_else(named) else { return Vec::new() };
    let https = if url.starts_with("http://") { "NO" } else { "YES" };
    [(GDAL_VARIABLE, host_of(&url)), ("AWS_HTTPS", https), ("AWS_VIRTUAL_HOSTING", "NO")]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}

/// A variable that says yes or no, as GDAL reads it.
pub(super) fn flag(name: &str) -> Option<bool> {
    variable(&[name]).map(|it| !["no", "false", "off", "0"].contains(&&*it.trim().to_lowercase()))
}

/// What follows the scheme.
fn host_of(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, host)| host).trim_end_matches('/')
}

fn same_host(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|url| host_of(url).trim_end_matches(":443").trim_end_matches(":80"));
    a.eq_ignore_ascii_case(b)
}
