//! URLs, with their secrets kept apart from what is shown and compared.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::hosts::is_among;
use super::options::Hook;
use super::secret::HIDDEN;
use super::url_text::{PATH, TYPED, decode, encode};
use super::{Remote, Secret};
use crate::error::{Result, bail, suggestion};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Scheme {
    Web,
    S3,
    Google,
    Azure,
}

const SCHEMES: [(&str, Scheme); 5] = [
    ("https", Scheme::Web),
    ("http", Scheme::Web),
    ("s3", Scheme::S3),
    ("gs", Scheme::Google),
    ("az", Scheme::Azure),
];

/// A remote file or folder.
pub(crate) struct Object {
    pub(super) scheme: Scheme,
    /// Without the query. A web path is percent-encoded; a bucket's key is as it is.
    url: String,
    /// Where the host or bucket ends in `url`.
    root: usize,
    pub(super) query: Option<Secret>,
    /// Whether only a catalogue names its host, and not the user.
    pub(super) is_foreign: bool,
    pub(super) remote: Arc<Remote>,
}

/// Splits `s3://bucket/key` into its scheme and the rest, if it is a URL.
pub(super) fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once("://").filter(|(scheme, _)| {
        !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}

impl Object {
    pub(super) fn parse(text: &str, remote: &Arc<Remote>) -> Result<Self> {
        let Some((name, rest)) = split_scheme(text) else {
            bail!(Config, "`{text}` is not a URL; write it like https://host/file.tif");
        };
        let name = name.to_ascii_lowercase();
        let Some(&(_, scheme)) = SCHEMES.iter().find(|(known, _)| *known == name) else {
            let advice = suggestion(&name, SCHEMES.map(|(known, _)| known));
            bail!(Config, "`{name}://` is not a kind of URL that can be read; {advice}");
        };
        if cfg!(not(feature = "remote")) {
            bail!(Config, "{text}: reading a URL needs the cargo feature `remote`");
        }
        remote.check()?;
        let (rest, query) = match scheme {
            Scheme::Web => {
                let rest = rest.split('#').next().unwrap_or_default();
                rest.split_once('?').unwrap_or((rest, ""))
            }
            _ if rest.split_once('?').is_some_and(|(_, query)| query.contains('=')) => {
                bail!(
                    Config,
                    "{text}: a bucket's URL takes no query; sign its https:// URL instead"
                )
            }
            _ => (rest, ""),
        };
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        if host.contains('@') {
            bail!(
                Config,
                "{text}: a name or password in a URL is not supported; give keys in the \
                 environment, or a signed URL"
            );
        }
        let also = if scheme == Scheme::Web { "-._:[]" } else { "-._" };
        if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c)) {
            bail!(Config, "{text}: names no valid host or bucket; check the URL");
        }
        if query == HIDDEN {
            bail!(
                Config,
                "{text}: its query was left out when the settings were saved; put it back"
            );
        }
        let mut url = format!("{name}://{host}");
        let root = url.len();
        if scheme == Scheme::Web {
            url.make_ascii_lowercase();
        }
        let query = (!query.is_empty()).then(|| Secret::new(encode(query, TYPED)));
        let top = Self { scheme, url, root, query, is_foreign: false, remote: remote.clone() };
        Ok(top.with_path(&match scheme {
            Scheme::Web => encode(path, TYPED),
            _ => path.into(),
        }))
    }

    /// Another place on the same host, under the same query. `path` is spelt as [`Self::path`].
    pub(super) fn with_path(&self, path: &str) -> Self {
        let mut parts = vec![self.root()];
        for part in path.trim_end_matches('/').split('/').filter(|_| !path.is_empty()) {
            match part {
                "." => {}
                ".." => parts.truncate((parts.len() - 1).max(1)),
                _ => parts.push(part),
            }
        }
        let mut url = parts.join("/");
        // A web server may tell `items/` from `items`.
        if self.scheme == Scheme::Web && path.ends_with('/') {
            url.push('/');
        }
        Self { url, query: self.query.clone(), remote: self.remote.clone(), ..*self }
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }

    /// The URL with its query.
    pub(super) fn secret_url(&self) -> Secret {
        let whole = |query: &Secret| format!("{}?{}", self.url, query.expose());
        Secret::new(self.query.as_ref().map_or_else(|| self.url.clone(), whole))
    }

    /// Each `name=value` of its query, which must not be shown.
    pub(super) fn parameters(&self) -> impl Iterator<Item = &str> {
        self.query.iter().flat_map(|query| query.expose().split_terminator('&'))
    }

    /// The same place under another query.
    pub(super) fn with_parameters<'a>(&self, pairs: impl Iterator<Item = &'a str>) -> Self {
        let query = Some(pairs.collect::<Vec<_>>().join("&")).filter(|query| !query.is_empty());
        Self { query: query.map(Secret::new), ..self.with_path(self.path()) }
    }

    /// The user's hook, if it is meant for this host.
    pub(super) fn hook(&self) -> Option<&Hook> {
        self.remote.sign.as_ref().filter(|_| match &self.remote.sign_hosts[..] {
            [] => !self.is_foreign,
            hosts => is_among(self.root(), hosts),
        })
    }

    /// The host with its port, or the bucket.
    pub(super) fn host(&self) -> &str {
        self.root().rsplit('/').next().unwrap_or_default()
    }

    /// The scheme with the host or bucket.
    pub(super) fn root(&self) -> &str {
        &self.url[..self.root]
    }

    /// What follows the root and its slash.
    pub(super) fn path(&self) -> &str {
        self.url.get(self.root + 1..).unwrap_or_default()
    }

    fn trimmed_path(&self) -> &str {
        self.path().trim_end_matches('/')
    }

    pub(super) fn join(&self, relative: &str) -> Self {
        let relative = match self.scheme {
            Scheme::Web => encode(relative, PATH),
            _ => relative.into(),
        };
        match self.trimmed_path() {
            "" => self.with_path(&relative),
            path => self.with_path(format!("{path}/{relative}").trim_end_matches('/')),
        }
    }

    pub(super) fn parent(&self) -> Option<Self> {
        let path = Some(self.trimmed_path()).filter(|path| !path.is_empty())?;
        Some(self.with_path(path.rsplit_once('/').map_or("", |(folder, _)| folder)))
    }

    pub(super) fn name(&self) -> String {
        let name = self.trimmed_path().rsplit('/').next().unwrap_or_default();
        if self.scheme == Scheme::Web { decode(name) } else { name.into() }
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

impl Eq for Object {}

impl Ord for Object {
    fn cmp(&self, other: &Self) -> Ordering {
        self.url.cmp(&other.url)
    }
}

impl PartialOrd for Object {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Object {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.url.hash(state);
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.url)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.url)
    }
}

#[cfg(all(test, feature = "remote"))]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_the_query_follows_unseen() {
        let parse = |text| Object::parse(text, &Arc::default()).unwrap();
        let file = parse("HTTPS://Host/a b/?sig=x%2F#top").join("50% é?.tif");
        assert_eq!(file.secret_url().expose(), "https://host/a%20b/50%25%20%C3%A9%3F.tif?sig=x%2F");
        assert_eq!(file.name(), "50% é?.tif");
        assert_eq!(file.parent(), Some(parse("https://host/a%20b?other")));
        assert!(!format!("{file} {file:?}").contains("sig"));
        assert_eq!(parse("s3://b/x/").join("../50%.tif").url(), "s3://b/50%.tif");
        assert_eq!(parse("s3://b").parent(), None);
    }
}
