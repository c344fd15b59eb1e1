//! Signed URLs, from the user's hook or from a service, each made once for all that need it.

use std::num::NonZero;
use std::sync::{Arc, Mutex};

use lru::LruCache;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::earthdata;
use super::planetary_computer::{self, Token};
use super::transport::Transport;
use crate::error::{Result, error};
use crate::runtime::lock;
use crate::storage::hosts::is_among;
use crate::storage::object::{Object, Scheme};
use crate::storage::options::Hook;
use crate::storage::{Secret, Service};

const REMEMBERED_SIGNATURES: NonZero<usize> = NonZero::new(2048).unwrap();

/// One answer of the hook or of a service, which all requests that need it share.
pub(super) type Signature = Arc<OnceCell<Signed>>;

pub(super) enum Signed {
    Url(Arc<Object>),
    Container(Option<Token>),
}

pub(super) struct Signatures(Mutex<LruCache<Secret, Signature>>);

impl Signatures {
    pub(super) fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(REMEMBERED_SIGNATURES)))
    }

    /// The object as it is to be requested. A `refused` signature is replaced, though only once
    /// however many requests it failed.
    pub(super) async fn sign(
        &self,
        transport: &Transport,
        object: &Arc<Object>,
        refused: Option<&Signature>,
    ) -> Result<(Arc<Object>, Option<Signature>)> {
        if let Some(url) = planetary_computer::token_url(object) {
            let signature = self.current(Secret::new(&*url), refused);
            let fetch = || async {
                let token = planetary_computer::fetch(transport, &object.remote, &url).await;
                token.map(Signed::Container).map_err(|it| it.at(format!("cannot sign in at {url}")))
            };
            if let Signed::Container(Some(token)) = signature.get_or_try_init(fetch).await? {
                return Ok((Arc::new(token.sign(object)), Some(signature.clone())));
            }
        }
        let Some(hook) = object.hook() else { return Ok((object.clone(), None)) };
        let signature = self.current(object.secret_url(), refused);
        let signed = signature.get_or_try_init(|| call(hook, object)).await;
        match signed.map_err(|cause| cause.at("the signing hook failed"))? {
            Signed::Url(signed) => Ok((signed.clone(), Some(signature.clone()))),
            Signed::Container(_) => Ok((object.clone(), None)),
        }
    }

    fn current(&self, key: Secret, refused: Option<&Signature>) -> Signature {
        let mut signatures = lock(&self.0);
        let known = signatures.get_or_insert_mut(key, Signature::default);
        let is_due = matches!(known.get(), Some(Signed::Container(Some(token))) if token.is_due());
        if is_due || refused.is_some_and(|refused| Arc::ptr_eq(refused, known)) {
            *known = Signature::default();
        }
        known.clone()
    }
}

async fn call(hook: &Hook, object: &Object) -> Result<Signed> {
    let (hook, url) = (hook.clone(), object.secret_url());
    let signed = spawn_blocking(move || hook.0(url.expose())).await;
    let signed = signed.unwrap_or_else(|_| Err(error!(Read, "it panicked")))?;
    // What is not a URL may be a bare token, which must not be shown.
    let signed = Object::parse(&signed, &object.remote).map(Arc::new);
    signed.map(Signed::Url).map_err(|_| error!(Config, "it must return a URL"))
}

/// What would get a request for `object` past a refusal with `status`, if anything is known to.
pub(super) fn advice(object: &Object, status: u16) -> Option<String> {
    let remote = &object.remote;
    let is_forbidden = matches!(status, 401 | 403);
    let is_earthdata = is_forbidden && is_among(object.root(), &earthdata::hosts(remote));
    Some(if is_earthdata && remote.signs_in_to(Service::Earthdata) {
        "check that the Earthdata token has not expired, and that its user has accepted the \
         data's licence"
            .into()
    } else if remote.sign.is_some() && object.hook().is_none() {
        format!(
            "check the URL; if the `sign` hook is meant for {}, add that to `sign_hosts`",
            object.root()
        )
    } else if is_earthdata {
        "set `sign_in` to earthdata".into()
    } else if planetary_computer::has_host(object)
        && object.query.is_none()
        && !remote.signs_in_to(Service::PlanetaryComputer)
    {
        // Azure tells strangers that a container is missing, or answers 409.
        "check the URL; for the Planetary Computer, set `sign_in` to planetary-computer".into()
    } else if is_forbidden && object.scheme == Scheme::Web {
        match remote.signs_in_to(Service::Earthdata) {
            true => format!(
                "check the URL; if {} is Earthdata's, add it to `earthdata_hosts`",
                object.root()
            ),
            false => "check the URL, or sign it with the `sign` hook".into(),
        }
    } else if is_forbidden {
        "check the URL and the keys. Requests are unsigned unless the environment holds keys, or \
         `profile` or `instance_credentials` is set; some buckets also need `requester_pays`"
            .into()
    } else {
        return None;
    })
}
