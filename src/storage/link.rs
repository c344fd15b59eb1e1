//! Addresses that one document gives for another.

use std::path::Path;
use std::sync::Arc;

use super::object::{Object, Scheme, split_scheme};
use super::url_text::{VALUE, encode};
use super::{Address, Remote, Secret};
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

    /// The scheme with the host or bucket, if it is remote.
    pub(crate) fn origin(&self) -> Option<&str> {
        match self {
            Self::Remote(object) => Some(object.root()),
            _ => None,
        }
    }

    pub(crate) fn query(&self) -> Option<Secret> {
        match self {
            Self::Remote(object) => object.query.clone(),
            _ => None,
        }
    }

    /// The same address, marked as being on a host that the user did not name.
    pub(crate) fn foreign(&self) -> Self {
        let Self::Remote(object) = self else { return self.clone() };
        let mut object = object.with_path(object.path());
        object.is_foreign = true;
        object.into()
    }

    /// Adds to its query each parameter that it lacks.
    pub(crate) fn with_parameters<'a>(
        &self,
        added: impl Iterator<Item = (&'a str, String)>,
    ) -> Self {
        let pair = |(name, value): (&str, String)| {
            format!("{}={}", encode(name, VALUE), encode(&value, VALUE))
        };
        self.with_pairs(added.map(pair).collect::<Vec<_>>().iter().map(String::as_str))
    }

    /// Adds each parameter of `other` that it lacks, if both have one origin.
    pub(crate) fn with_parameters_of(&self, other: &Self) -> Self {
        match other {
            Self::Remote(object) if other.origin() == self.origin() => {
                self.with_pairs(object.parameters())
            }
            _ => self.clone(),
        }
    }

    fn with_pairs<'a>(&'a self, added: impl Iterator<Item = &'a str>) -> Self {
        let Self::Remote(object) = self else { return self.clone() };
        let name = |pair: &'a str| pair.split('=').next();
        let added = added.filter(|pair| !object.parameters().any(|own| name(own) == name(pair)));
        object.with_parameters(object.parameters().chain(added)).into()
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

    /// Where this document lies, given that a request for it was redirected to `url`. `None` if it
    /// keeps its place, because `url` only serves its bytes and leads to nothing beside it.
    pub(super) fn moved_to(&self, url: &Secret, was_signed: bool) -> Option<Self> {
        let mut moved = Self::parse(url.expose(), &self.remote).ok()?;
        if moved.root() != self.root() {
            return (self.scheme == Scheme::Web && !moved.is_presigned()).then_some(moved);
        }
        // Each link gets a signature of its own.
        moved.query = moved.query.filter(|_| !was_signed).or_else(|| self.query.clone());
        Some(moved)
    }
}
