//! Signs in to Microsoft's Planetary Computer, which gives out a SAS token for each container.

use jiff::{SignedDuration, Timestamp};
use object_store::HeaderValue;
use serde::Deserialize;

use super::retry::Retries;
use super::transport::{Transport, body, get};
use crate::error::{Result, bail, error};
use crate::storage::hosts::is_among;
use crate::storage::object::{Object, Scheme};
use crate::storage::options::variable;
use crate::storage::{Remote, Secret, Service};

const TOKEN_SERVICE: &str = "https://planetarycomputer.microsoft.com/api/sas/v1/token";
const HOSTS: [&str; 1] = ["*.blob.core.windows.net"];
/// The account of thumbnails and the like, which has no tokens.
const PUBLIC_ACCOUNT: &str = "ai4edatasetspublicassets";
/// How long before it expires a token is replaced.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);
/// Even by a wrong clock a token lasts this long.
const SHORTEST_USE: SignedDuration = SignedDuration::from_secs(1);

#[derive(Deserialize)]
pub(super) struct Token {
    token: Secret,
    #[serde(rename = "msft:expiry")]
    expiry: Timestamp,
    #[serde(skip, default = "Timestamp::now")]
    received: Timestamp,
}

impl Token {
    pub(super) fn is_due(&self) -> bool {
        let life = self.expiry.duration_since(self.received);
        let age = Timestamp::now().duration_since(self.received);
        age >= (life - MARGIN).max(life / 2).max(SHORTEST_USE)
    }

    /// The object with this token in place of its own, which a saved catalogue may have.
    pub(super) fn sign(&self, object: &Object) -> Object {
        let names_version =
            |pair: &&str| ["snapshot=", "versionid="].iter().any(|it| pair.starts_with(it));
        let pairs = object.parameters().filter(names_version);
        object.with_parameters(pairs.chain([self.token.expose().trim_start_matches('?')]))
    }
}

pub(super) fn has_host(object: &Object) -> bool {
    match &object.remote.planetary_computer_hosts[..] {
        [] => is_among(object.root(), &HOSTS),
        own => is_among(object.root(), own),
    }
}

/// Where to ask for the token of an object's container, if it is to have one.
pub(super) fn token_url(object: &Object) -> Option<String> {
    let remote = &object.remote;
    if !(remote.signs_in_to(Service::PlanetaryComputer)
        && object.scheme == Scheme::Web
        && has_host(object))
    {
        return None;
    }
    let account = object.host().split(['.', ':']).next().filter(|it| *it != PUBLIC_ACCOUNT)?;
    let is_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let container = object.path().split('/').next().filter(is_name)?;
    let service = remote.planetary_computer_url.clone().or_else(|| variable(&["PC_SDK_SAS_URL"]));
    let service = service.as_deref().unwrap_or(TOKEN_SERVICE).trim_end_matches('/');
    Some(format!("{service}/{account}/{container}"))
}

/// `None` if the container is not the Planetary Computer's, but perhaps the user's own.
pub(super) async fn fetch(
    transport: &Transport,
    remote: &Remote,
    url: &str,
) -> Result<Option<Token>> {
    let mut request = get(url)?;
    if let Some(key) = variable(&["PC_SDK_SUBSCRIPTION_KEY"]) {
        let key = HeaderValue::try_from(key.trim())
            .map_err(|_| error!(Config, "PC_SDK_SUBSCRIPTION_KEY is not a key; copy it again"))?;
        request.headers_mut().insert("ocp-apim-subscription-key", key);
    }
    let mut retries = Retries::new(remote);
    loop {
        let answer = async { body(transport.send(request.clone()).await?, 1).await };
        match answer.await {
            Ok(json) => {
                // serde's own complaint could repeat the token.
                return serde_json::from_slice(&json).map(Some).map_err(|_| {
                    error!(Read, "the answer holds no token; check `planetary_computer_url`")
                });
            }
            Err(failure) => match failure.refusal() {
                Some(404) => return Ok(None),
                Some(_) => bail!(Read, "{failure}; check the URL and PC_SDK_SUBSCRIPTION_KEY"),
                None => retries.pause(&failure).await?,
            },
        }
    }
}
