//! Addresses that one document gives for another.

use std::path::Path;
use std::sync::Arc;

use super::object::{Object, Scheme, split_scheme};
use super::url_text::{VALUE, encode};
use super::{Address, Remote};
use crate::error::{Result, bail};

impl Address {
    /// Where `href` leads from this document. A relative link without a query inherits this one's,
    /// which may be the token for a whole container.
    pub(crate) fn link(&self, href: &str, remote: &Arc<Remote>) -> Result<Self> {
        let target = match self {
            Self::Remote(from) if split_scheme(href).is_none() && !href.is_empty() => {
                from.follow(href)?.into()
            }
            _ => {
                let folder = self.path().and_then(Path::parent).unwrap_or(Path::new(""));
                Self::parse(href.trim_start_matches("./"), folder, remote)?
            }
        };
        if self.is_remote() && !target.is_remote() {
            bail!(
                Data,
                "a remote document links to the local file {target}; use a local copy of it"
            );
        }
        Ok(target)
    }

    /// Its query, which must not be shown.
    pub(crate) fn query(&self) -> &str {
        match self {
            Self::Remote(object) => object.query.as_deref().unwrap_or_default(),
            _ => "",
        }
    }

    /// Adds to its query each parameter that it lacks.
    pub(crate) fn with_parameters<'a>(
        &self,
        added: impl Iterator<Item = (&'a str, String)>,
    ) -> Self {
        let Self::Remote(object) = self else { return self.clone() };
        let mut pairs: Vec<String> = self.query().split_terminator('&').map(String::from).collect();
        for (name, value) in added {
            if !pairs.iter().any(|pair| pair.split('=').next() == Some(name)) {
                pairs.push(format!("{name}={}", encode(&value, VALUE)));
            }
        }
        let mut object = object.with_path(object.path());
        object.query = Some(pairs.join("&").into());
        object.into()
    }
}

impl Object {
    fn follow(&self, href: &str) -> Result<Self> {
        let folder = &self.path()[..self.path().rfind('/').map_or(0, |at| at + 1)];
        let url = match href.as_bytes() {
            [b'/', b'/', ..] if self.scheme == Scheme::Web => {
                let scheme = self.root().split(':').next().unwrap_or_default();
                return Self::parse(&format!("{scheme}:{href}"), &self.remote);
            }
            [b'/', ..] => format!("{}{href}", self.root()),
            [b'?', ..] => format!("{self}{href}"),
            _ => format!("{}/{folder}{href}", self.root()),
        };
        let mut target = Self::parse(&url, &self.remote)?;
        target.query = target.query.or_else(|| self.query.clone());
        Ok(target)
    }
}
