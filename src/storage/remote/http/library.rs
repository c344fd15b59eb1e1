//! Sends the listing requests that `object_store` builds and parses through our own transport, so
//! that they are redirected and retried as reads are.

use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientOptions, HeaderMap};

use super::errors::Failure;
use super::transport::{Transport, body};

const MAX_PAGE_MEBIBYTES: usize = 256;

/// The extension that marks a listing's request.
#[derive(Clone)]
pub(super) struct Listing {
    pub transport: Transport,
    pub headers: HeaderMap,
}

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let for_keys = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(Service { for_keys }))
    }
}

#[derive(Debug)]
struct Service {
    /// The library asks for keys in its own way.
    for_keys: HttpClient,
}

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let Some(Listing { transport, headers }) = request.extensions_mut().remove() else {
            return self.for_keys.execute(request).await;
        };
        for (name, value) in &headers {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        let page = async { body(transport.send(request).await?, MAX_PAGE_MEBIBYTES).await };
        // The library does not retry errors of this kind, and hands them back.
        let page = page.await.map_err(|it: Failure| HttpError::new(HttpErrorKind::Unknown, it))?;
        Ok(HttpResponse::new(page.into()))
    }
}
