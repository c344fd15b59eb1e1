//! Which hosts a secret is meant for.

use crate::error::{Result, bail};

/// Whether `origin`, such as `https://host:8000` or `s3://bucket`, is one of `hosts`. A host
/// without a scheme means `https://`, and `*.` stands for any names in front.
pub(super) fn is_among(origin: &str, hosts: &[impl AsRef<str>]) -> bool {
    let (scheme, name) = parts(origin);
    hosts.iter().any(|host| {
        let host = host.as_ref().to_ascii_lowercase();
        let (wanted_scheme, wanted) = parts(&host);
        let fits = wanted.strip_prefix('*').map_or(name == wanted, |end| name.ends_with(end));
        fits && scheme == wanted_scheme
    })
}

/// The scheme, and the name with any port that is not the scheme's own.
fn parts(host: &str) -> (&str, &str) {
    let (scheme, name) = host.trim().split_once("://").unwrap_or(("https", host.trim()));
    let own_port = if scheme == "http" { ":80" } else { ":443" };
    let name = name.trim_end_matches('/');
    (scheme, name.strip_suffix(own_port).unwrap_or(name))
}

pub(super) fn check(setting: &str, hosts: &[String]) -> Result<()> {
    let is_host = |host: &&String| {
        let name = parts(host).1;
        let name = name.strip_prefix("*.").unwrap_or(name);
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c))
    };
    match hosts.iter().find(|host| !is_host(host)) {
        Some(host) => bail!(
            Config,
            "{setting} has `{host}`, which is not a host; write it like data.example.com, \
             *.example.com or http://localhost:8000"
        ),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::is_among;

    #[test]
    fn a_host_is_matched_whole_with_its_scheme_and_port() {
        let hosts = ["*.Example.com", "one.org:443", "http://two.org:8000/", "s3://bucket"];
        for (origin, expected) in [
            ("https://a.b.example.com", true),
            ("https://one.org", true),
            ("http://two.org:8000", true),
            ("s3://bucket", true),
            ("http://a.example.com", false),
            ("https://a.example.com:8443", false),
            ("https://badexample.com", false),
            ("https://a.example.com.other.org", false),
            ("https://a.one.org", false),
            ("http://two.org", false),
        ] {
            assert_eq!(is_among(origin, &hosts), expected, "{origin}");
        }
    }
}
