//! One exchange with a server, through its redirects.
//!
//! Redirects are followed here because reqwest takes only the standard credentials off them, and
//! can add none.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::StreamExt;
use object_store::client::{HttpClient, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Method, StatusCode, redirect};
use url::Url;

use super::earthdata::{self, Earthdata};
use super::errors::{ANSWERED, Failure, code, explain};
use super::options::{AGENT, max_requests};
use super::retry::{random_below, retry_after};
use crate::error::{Result, error};
use crate::storage::{Remote, Secret};

const MAX_REDIRECTS: usize = 10;
const ERROR_BODY_BYTES: usize = 8 << 10;
/// The only headers that go on to another origin.
const PLAIN_HEADERS: [&str; 3] = ["accept-encoding", "content-type", "range"];

#[derive(Clone)]
pub(crate) struct Transport {
    http: HttpClient,
    pub earthdata: Option<Arc<Earthdata>>,
    /// Whether any server has answered yet.
    was_answered: Arc<AtomicBool>,
}

/// The URL that redirects led to, as an extension of the response.
#[derive(Clone)]
pub(crate) struct Redirected(pub Secret);

impl Transport {
    pub(super) fn new(remote: &Remote) -> Result<Self> {
        let timeout = Duration::from_secs_f64(remote.timeout);
        let http = reqwest::Client::builder()
            .user_agent(AGENT)
            .redirect(redirect::Policy::none())
            .connect_timeout(timeout)
            .read_timeout(timeout)
            .pool_max_idle_per_host(max_requests(remote))
            .dns_resolver(Arc::new(AnyAddress))
            // Many connections are faster than one that carries many streams.
            .http1_only()
            // Another crate of the program may turn these on, and ranges count the stored bytes.
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate()
            .build();
        let http = http.map(HttpClient::new).map_err(|cause| {
            let cause = explain(&cause);
            error!(Config, "cannot set up HTTP ({cause}); check the system's CA certificates")
        })?;
        let earthdata = Earthdata::new(remote)?.map(Arc::new);
        Ok(Self { http, earthdata, was_answered: Arc::default() })
    }

    /// A response that succeeded, or says that a range lies beyond the object's end.
    pub(super) async fn send(&self, mut request: HttpRequest) -> Result<HttpResponse, Failure> {
        let mut url = Url::parse(&request.uri().to_string()).map_err(|_| Failure::invalid())?;
        let mut region = None;
        for redirects in 0..=MAX_REDIRECTS {
            let mut sent = request.clone();
            if let Some(earthdata) = &self.earthdata {
                earthdata.authorize(&url, sent.headers_mut());
            }
            let has_secrets = url.query().is_some()
                || sent.headers().keys().any(|name| !PLAIN_HEADERS.contains(&name.as_str()));
            let mut response = self.execute(sent).await?;
            let status = response.status();
            if status.is_success() || (status == 416 && request.headers().contains_key("range")) {
                if redirects > 0 {
                    response.extensions_mut().insert(Redirected(Secret::new(url.as_str())));
                }
                return Ok(response);
            }

            region = region.or(header(&response, "x-amz-bucket-region").map(String::from));
            let wait = header(&response, "retry-after");
            let wait = wait.and_then(|wait| retry_after(wait, header(&response, "date")));
            let location = response.headers().get("location").filter(|_| status.is_redirection());
            let next = location.map(|to| url.join(&String::from_utf8_lossy(to.as_bytes())));
            let code = code(&start_of_body(response).await);
            let Some(next) = next else {
                let cause = format!("{ANSWERED} {status}{code}");
                return Err(Failure::Status { status: status.as_u16(), cause, wait, region });
            };
            let next = checked(next.ok(), &url, has_secrets)?;
            redirect(&mut request, status, &url, &next)?;
            url = next;
        }
        Err(Failure::Lasting(format!("the server redirects more than {MAX_REDIRECTS} times")))
    }

    async fn execute(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let response = self.http.execute(request).await.map_err(|cause| {
            match cause.kind() == HttpErrorKind::Connect && !self.was_answered.load(Relaxed) {
                true => Failure::Unreached(explain(&cause)),
                false => Failure::Broken(explain(&cause)),
            }
        })?;
        self.was_answered.store(true, Relaxed);
        Ok(response)
    }
}

/// Where a redirect from `from` leads, if it may be followed.
fn checked(to: Option<Url>, from: &Url, has_secrets: bool) -> Result<Url, Failure> {
    let Some(mut to) = to.filter(|to| ["http", "https"].contains(&to.scheme())) else {
        return Err(Failure::Lasting("the server redirects to what is not a web URL".into()));
    };
    let origin = to.origin().ascii_serialization();
    if earthdata::is_login_page(&to) {
        let cause = format!("{ANSWERED} 401 Unauthorized, by a redirect to sign in at {origin}");
        return Err(Failure::Status { status: 401, cause, wait: None, region: None });
    }
    if from.scheme() == "https" && to.scheme() == "http" && (has_secrets || to.query().is_some()) {
        let cause = format!("the server redirects a signed request to {origin}, without TLS");
        return Err(Failure::Lasting(cause));
    }
    to.set_fragment(None);
    Ok(to)
}

/// Turns a request for `from` into the one for `to`.
fn redirect(
    request: &mut HttpRequest,
    status: StatusCode,
    from: &Url,
    to: &Url,
) -> Result<(), Failure> {
    *request.uri_mut() = to.as_str().parse().map_err(|_| Failure::invalid())?;
    // After 301 and 302 too a search stays a POST, as it would be another search without its body.
    if status == StatusCode::SEE_OTHER {
        *request.method_mut() = Method::GET;
        *request.body_mut() = HttpRequestBody::empty();
        request.headers_mut().remove("content-type");
    }
    let gains_tls = to.scheme() == "https" && (from.host(), from.port()) == (to.host(), to.port());
    if from.origin() != to.origin() && !gains_tls {
        let headers = std::mem::take(request.headers_mut());
        let plain = headers.iter().filter(|(name, _)| PLAIN_HEADERS.contains(&name.as_str()));
        request.headers_mut().extend(plain.map(|(name, value)| (name.clone(), value.clone())));
    }
    Ok(())
}

/// A GET of `url`.
pub(super) fn get(url: &str) -> Result<HttpRequest> {
    let uri = Url::parse(url).ok().and_then(|url| url.as_str().parse().ok());
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.uri_mut() = uri.ok_or_else(|| error!(Config, "is not a valid URL; check it"))?;
    Ok(request)
}

pub(crate) fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok().map(str::trim)
}

/// The whole body, which may have at most `mebibytes`.
pub(crate) async fn body(response: HttpResponse, mebibytes: usize) -> Result<Vec<u8>, Failure> {
    let mut parts = response.into_body().bytes_stream();
    let mut body = Vec::new();
    while let Some(part) = parts.next().await {
        let part = part
            .map_err(|cause| Failure::Broken(format!("the body broke off: {}", explain(&cause))))?;
        if body.len() + part.len() > mebibytes << 20 {
            return Err(Failure::Lasting(format!("the answer is larger than {mebibytes} MiB")));
        }
        body.extend_from_slice(&part);
    }
    Ok(body)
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

/// Spreads connections over all the addresses of a host.
struct AnyAddress;

impl Resolve for AnyAddress {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let mut all: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            let first = random_below(all.len().max(1));
            all.rotate_left(first);
            Ok(Box::new(all.into_iter()) as Addrs)
        })
    }
}
