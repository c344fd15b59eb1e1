//! Asks a server until it answers, with new signatures and keys where it refuses the old.
//!
//! `object_store` supplies the keys and signatures. Its own reads are not used, as they heed no
//! `Retry-After`, cannot sign a URL anew, and put signed URLs into their errors.

use std::ops::Range;
use std::sync::Arc;

use object_store::HeaderValue;
use object_store::client::{HttpRequest, HttpResponse};
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use reqwest::header::HeaderName;

use super::bucket::Bucket;
use super::client::Client;
use super::errors::{Failure, explain};
use super::library::Listing;
use super::retry::Retries;
use super::signing::{Signature, advice};
use super::transport::{Redirected, get};
use crate::error::{Error, Result, error};
use crate::storage::Secret;
use crate::storage::object::{Object, Scheme};

/// How often in a row a signature, keys or a region are replaced.
const RENEWALS: u32 = 2;
/// Headers that describe the connection or the body's bytes, and which a document cannot set.
const OWN_HEADERS: [&str; 5] =
    ["connection", "content-length", "host", "range", "transfer-encoding"];

pub(crate) enum Method {
    Range(Range<u64>),
    /// Gets a whole document, or posts JSON for one.
    Whole {
        headers: Vec<(String, Secret)>,
        json: Option<String>,
    },
    /// Stores a whole object. Without `replace`, the server refuses it if one is there.
    Put {
        body: bytes::Bytes,
        replace: bool,
    },
}

/// A request for one object, over all its tries.
pub(crate) struct RetriedRequest<'a> {
    client: &'a Client,
    object: &'a Arc<Object>,
    retries: Retries,
    renewals: u32,
    /// The signature of the latest try.
    signature: Option<Signature>,
}

impl<'a> RetriedRequest<'a> {
    pub(crate) fn new(client: &'a Client, object: &'a Arc<Object>) -> Self {
        Self { client, object, retries: Retries::new(&object.remote), renewals: 0, signature: None }
    }

    /// A response that succeeded, or says that a range lies beyond the object's end.
    pub(crate) async fn send(&mut self, method: &Method) -> Result<HttpResponse> {
        let Self { client, object, .. } = *self;
        let named = |error: Error| error.at(object);
        let earthdata = client.transport.earthdata.as_ref();
        let earthdata = earthdata.filter(|_| matches!(method, Method::Range(_)));
        if let Some(earthdata) = earthdata
            && let Some(download) = earthdata.download(object)
        {
            match self.send_to(&download, method).await? {
                Some(response) => return Ok(response),
                None => earthdata.forget(object),
            }
        }
        let mut refused = None;
        self.renewals = 0;
        loop {
            let signed = client.signatures.sign(&client.transport, object, refused.as_ref()).await;
            let target;
            (target, self.signature) = signed.map_err(named)?;
            let bucket = (target.scheme != Scheme::Web).then(|| client.bucket(&target));
            let bucket = bucket.transpose()?;
            let url = bucket.as_ref().map_or_else(|| target.secret_url(), |it| it.url(&target));
            let request = build(&url, bucket.as_deref(), method).await.map_err(named)?;
            match client.transport.send(request).await {
                Ok(response) => {
                    if let Some((earthdata, Redirected(to))) =
                        earthdata.zip(response.extensions().get::<Redirected>())
                    {
                        earthdata.remember(object, to);
                    }
                    return Ok(response);
                }
                Err(failure) => {
                    refused = self.recover(&failure, &target, bucket.as_deref()).await?
                }
            }
        }
    }

    /// Asks at a URL that an earlier redirect gave. `None` if that is refused by now.
    async fn send_to(&mut self, url: &Secret, method: &Method) -> Result<Option<HttpResponse>> {
        loop {
            let request = build(url, None, method).await.map_err(|error| error.at(self.object))?;
            match self.client.transport.send(request).await {
                Ok(response) => return Ok(Some(response)),
                Err(failure) if failure.refusal().is_some() => return Ok(None),
                Err(failure) => self.pause(&failure).await?,
            }
        }
    }

    /// A page of the keys in the object's bucket that start with `prefix`, folder by folder.
    pub(crate) async fn list(
        &mut self,
        prefix: Option<&str>,
        page_token: Option<String>,
    ) -> Result<PaginatedListResult> {
        let Self { client, object, .. } = *self;
        let mut options =
            PaginatedListOptions { delimiter: Some("/".into()), page_token, ..Default::default() };
        loop {
            let bucket = client.bucket(object)?;
            let (transport, headers) = (client.transport.clone(), bucket.headers.clone());
            options.extensions.insert(Listing { transport, headers });
            let cause = match bucket.store.list_paginated(prefix, options.clone()).await {
                Ok(page) => return Ok(page),
                Err(cause) => cause,
            };
            let failure = Failure::behind(&cause).ok_or_else(|| {
                let cause = explain(&cause);
                error!(
                    Read,
                    "{object}: cannot be listed: {cause}; check the URL and the remote options"
                )
            })?;
            self.recover(&failure, object, Some(&bucket)).await?;
        }
    }

    /// Gets ready for another try at `target`, or gives up. It returns a signature to replace.
    async fn recover(
        &mut self,
        failure: &Failure,
        target: &Object,
        bucket: Option<&Bucket>,
    ) -> Result<Option<Signature>> {
        let (Some(status), Failure::Status { cause, region, .. }) = (failure.refusal(), failure)
        else {
            return self.pause(failure).await.map(|()| None);
        };
        let is_expired = cause.contains("ExpiredToken");
        let elsewhere = region.as_deref().filter(|region| {
            target.scheme == Scheme::S3 && bucket.is_some_and(|bucket| bucket.region != *region)
        });
        self.renewals += 1;
        match status {
            _ if self.renewals > RENEWALS => Err(refusal(self.object, status, cause)),
            301 | 307 | 400 | 403 if elsewhere.is_some() => {
                self.client.renew_bucket(target, elsewhere).map(|_| None)
            }
            _ if is_expired && bucket.is_some() => {
                self.client.renew_bucket(target, bucket.map(|it| &*it.region)).map(|_| None)
            }
            _ if self.signature.is_some() && (is_expired || matches!(status, 401 | 403)) => {
                Ok(self.signature.take())
            }
            _ => Err(refusal(self.object, status, cause)),
        }
    }

    /// Waits before another try, or gives up.
    pub(crate) async fn pause(&mut self, failure: &Failure) -> Result<()> {
        self.retries.pause(failure).await.map_err(|error| error.at(self.object))
    }

    /// Forgives earlier failures.
    pub(crate) fn made_progress(&mut self) {
        self.retries.reset();
    }

    /// Whether the latest try was signed by the hook or by a service.
    pub(crate) fn was_signed(&self) -> bool {
        self.signature.is_some()
    }
}

/// The error for a status that another try will not mend. `cause` says what the server answered.
fn refusal(object: &Object, status: u16, cause: &str) -> Error {
    let advice = advice(object, status);
    let advice = |otherwise| advice.as_deref().unwrap_or(otherwise);
    match status {
        404 | 410 => {
            error!(NotFound, "{object}: no such file: {cause}; {}", advice("check the URL"))
        }
        _ => error!(Read, "{object}: {cause}; {}", advice("check the URL and the remote options")),
    }
}

async fn build(url: &Secret, bucket: Option<&Bucket>, method: &Method) -> Result<HttpRequest> {
    let mut request = get(url.expose())?;
    let invalid = || error!(Read, "a header for it is not valid; check the link that leads to it");
    let encoding = match method {
        Method::Range(range) => {
            // Servers read offsets as signed numbers.
            let last = (range.end - 1).min(1 << 62);
            let range = format!("bytes={}-{last}", range.start).parse().map_err(|_| invalid())?;
            request.headers_mut().insert("range", range);
            "identity"
        }
        Method::Whole { headers, json } => {
            for (name, value) in headers {
                let name = HeaderName::try_from(name).map_err(|_| invalid())?;
                let value = HeaderValue::try_from(value.expose()).map_err(|_| invalid())?;
                if !OWN_HEADERS.contains(&name.as_str()) {
                    request.headers_mut().append(name, value);
                }
            }
            if let Some(json) = json {
                *request.method_mut() = reqwest::Method::POST;
                *request.body_mut() = json.clone().into();
                let kind = HeaderValue::from_static("application/json");
                request.headers_mut().entry("content-type").or_insert(kind);
            }
            "gzip"
        }
        Method::Put { body, replace } => {
            *request.method_mut() = reqwest::Method::PUT;
            *request.body_mut() = body.clone().into();
            if !replace {
                request.headers_mut().insert("if-none-match", HeaderValue::from_static("*"));
            }
            "identity"
        }
    };
    if let Some(bucket) = bucket {
        bucket.authorize(&mut request).await?;
    }
    // Proxies rewrite this header, so no signature may cover it.
    request.headers_mut().insert("accept-encoding", HeaderValue::from_static(encoding));
    Ok(request)
}
