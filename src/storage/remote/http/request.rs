//! Asks a server until it answers: signing, retries and back-off.
//!
//! `object_store` supplies the keys, signatures and HTTP client. Its own reads are not used, as
//! they heed no `Retry-After`, cannot sign a URL anew, and put signed URLs into their errors.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::StreamExt;
use object_store::HeaderValue;
use object_store::client::{HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse};

use super::bucket::Bucket;
use super::client::{Client, Signature};
use super::errors::{ANSWERED, code, explain, refusal};
use crate::error::{Result, bail, error};
use crate::storage::object::{Object, Scheme};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
/// A server that has never answered is more likely misspelt than busy.
const FIRST_CONNECT_RETRIES: u32 = 2;
/// How often in a row a signature, keys or a region are replaced.
const RENEWALS: u32 = 2;
const ERROR_BODY_BYTES: usize = 8 << 10;

#[derive(Clone)]
pub(crate) enum Method {
    Range(Range<u64>),
    Whole,
    /// Posts JSON.
    Post(String),
}

/// A request for one object, over all its tries.
pub(crate) struct RetriedRequest<'a> {
    client: &'a Client,
    object: &'a Arc<Object>,
    failures: u32,
}

impl<'a> RetriedRequest<'a> {
    pub(crate) fn new(client: &'a Client, object: &'a Arc<Object>) -> Self {
        Self { client, object, failures: 0 }
    }

    /// A request that does not try again after a failure.
    pub(crate) fn once(client: &'a Client, object: &'a Arc<Object>) -> Self {
        Self { client, object, failures: object.remote.retries }
    }

    /// A response that succeeded, or says that a range lies beyond the object's end.
    pub(crate) async fn send(&mut self, method: &Method) -> Result<HttpResponse> {
        let mut refused: Option<Signature> = None;
        let mut renewals = 0;
        loop {
            let (target, signature) = self.client.signed(self.object, refused.as_ref()).await?;
            let bucket = (target.scheme != Scheme::Web).then(|| self.client.bucket(&target));
            let bucket = bucket.transpose()?;
            let request = build(&target, bucket.as_deref(), method).await;
            let request = request.map_err(|error| error.at(self.object))?;
            let response = match self.client.http.execute(request).await {
                Ok(response) => response,
                Err(cause) => {
                    if cause.kind() == HttpErrorKind::Connect
                        && !self.client.was_answered.load(Relaxed)
                        && self.failures >= FIRST_CONNECT_RETRIES
                    {
                        let object = self.object;
                        let cause = explain(&cause);
                        bail!(
                            Read,
                            "{object}: cannot connect: {cause}; check the URL and the network"
                        );
                    }
                    self.pause(&explain(&cause), None).await?;
                    continue;
                }
            };
            self.client.was_answered.store(true, Relaxed);
            let status = response.status();
            if status.is_success() || (status == 416 && matches!(method, Method::Range(_))) {
                return Ok(response);
            }

            let wait = header(&response, "retry-after").and_then(retry_after);
            let region = header(&response, "x-amz-bucket-region").map(String::from);
            let code = code(&start_of_body(response).await);
            let cause = format!("{ANSWERED} {status}{code}");
            let is_expired = code.contains("ExpiredToken");
            let elsewhere = region.filter(|region| {
                target.scheme == Scheme::S3 && bucket.as_ref().is_some_and(|b| b.region != *region)
            });
            match status.as_u16() {
                408 | 429 | 500 | 502..=599 => {
                    self.pause(&cause, wait).await?;
                    continue;
                }
                status if renewals == RENEWALS => return Err(refusal(self.object, status, &cause)),
                301 | 400 if elsewhere.is_some() => {
                    self.client.renew_bucket(&target, elsewhere.as_deref())?;
                }
                _ if is_expired && bucket.is_some() => {
                    self.client.renew_bucket(&target, bucket.as_ref().map(|b| &*b.region))?;
                }
                status if signature.is_some() && (is_expired || matches!(status, 401 | 403)) => {
                    refused = signature;
                }
                status => return Err(refusal(self.object, status, &cause)),
            }
            renewals += 1;
        }
    }

    /// Waits before another try, or gives up.
    pub(crate) async fn pause(&mut self, cause: &str, at_least: Option<Duration>) -> Result<()> {
        if self.failures >= self.object.remote.retries {
            bail!(
                Read,
                "{}: failed on try {}: {cause}; check the server, or raise `retries` or `timeout`",
                self.object,
                u64::from(self.failures) + 1,
            );
        }
        let full = FIRST_PAUSE.saturating_mul(1 << self.failures.min(16)).min(LONGEST_PAUSE);
        // Requests that failed together should not return together.
        let share = 0.5 + (RandomState::new().hash_one(0) % 512) as f64 / 1024.0;
        self.failures += 1;
        tokio::time::sleep(full.mul_f64(share) + at_least.unwrap_or_default()).await;
        Ok(())
    }

    /// Forgives earlier failures.
    pub(crate) fn made_progress(&mut self) {
        self.failures = 0;
    }
}

async fn build(target: &Object, bucket: Option<&Bucket>, method: &Method) -> Result<HttpRequest> {
    let url = bucket.map_or_else(|| target.secret_url(), |bucket| bucket.url(target));
    let invalid = || error!(Config, "is not a valid URL; check it");
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    let url = url::Url::parse(&url).map_err(|_| invalid())?;
    *request.uri_mut() = url.as_str().parse().map_err(|_| invalid())?;
    match method {
        Method::Whole => {}
        Method::Range(range) => {
            // Servers read offsets as signed numbers.
            let last = (range.end - 1).min(1 << 62);
            let range = format!("bytes={}-{last}", range.start).parse().map_err(|_| invalid())?;
            request.headers_mut().insert("range", range);
        }
        Method::Post(json) => {
            *request.method_mut() = "POST".parse().map_err(|_| invalid())?;
            *request.body_mut() = json.clone().into();
            let kind = HeaderValue::from_static("application/json");
            request.headers_mut().insert("content-type", kind);
        }
    }
    if let Some(bucket) = bucket {
        bucket.authorize(&mut request).await?;
    }
    Ok(request)
}

pub(crate) fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok().map(str::trim)
}

/// `Retry-After` holds seconds or a date.
fn retry_after(text: &str) -> Option<Duration> {
    let seconds = text.parse().ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64())
    })?;
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(LONGEST_RETRY_AFTER))
}

/// Reading a short body to its end also lets the connection be used again.
async fn start_of_body(response: HttpResponse) -> String {
    let mut parts = response.into_body().bytes_stream();
    let mut body = Vec::new();
    while body.len() < ERROR_BODY_BYTES
        && let Some(Ok(part)) = parts.next().await
    {
        body.extend_from_slice(&part);
    }
    String::from_utf8_lossy(&body).into_owned()
}
