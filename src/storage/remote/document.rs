//! Whole documents, such as the pages of a catalogue.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use futures::StreamExt;

use super::http::errors::explain;
use super::http::{Method, Network, RetriedRequest, Session};
use crate::error::{Error, Result, bail};
use crate::runtime::go_on;
use crate::storage::Address;
use crate::storage::object::Object;

const MAX_BYTES: usize = 1 << 30;
const AT_ONCE: usize = 64;

/// Reads documents, local or remote, and keeps its connections from one call to the next.
pub(crate) struct Documents {
    task: &'static str,
    session: Session,
}

impl Documents {
    /// Its progress is reported as that of `task`.
    pub(crate) fn new(task: &'static str) -> Self {
        Self { task, session: Session::default() }
    }

    /// Reads each address, or posts the JSON beside it and reads the answer.
    pub(crate) fn read(&mut self, wanted: &[(Address, Option<String>)]) -> Result<Vec<Vec<u8>>> {
        let mut requests = Vec::new();
        for (address, json) in wanted {
            if let Address::Remote(object) = address {
                requests.push((object.clone(), json.clone().map_or(Method::Whole, Method::Post)));
            }
        }
        let mut fetched = Vec::new().into_iter();
        if !requests.is_empty() {
            fetched = self.session.run(self.task, AT_ONCE, requests, download)?.into_iter();
        }
        let read = |(address, _): &(Address, _)| {
            let Some(path) = address.path() else { return Ok(fetched.next().unwrap_or_default()) };
            go_on(self.task, self.session.done.fetch_add(1, Relaxed))?;
            let failed = |cause| Error::reading(address, &cause);
            let metadata = path.metadata().map_err(failed)?;
            if !metadata.is_file() || metadata.len() > MAX_BYTES as u64 {
                bail!(Read, "{address}: is not a file of at most 1 GiB; check the path");
            }
            std::fs::read(path).map_err(failed)
        };
        wanted.iter().map(read).collect()
    }
}

async fn download(
    network: Arc<Network>,
    (object, method): (Arc<Object>, Method),
    done: Arc<AtomicU64>,
) -> Result<Vec<u8>> {
    let client = network.client(&object.remote)?;
    let _slot = client.in_flight.take(0).await;
    let mut request = RetriedRequest::new(&client, &object);
    'tries: loop {
        let mut parts = request.send(&method).await?.into_body().bytes_stream();
        let mut body = Vec::new();
        while let Some(part) = parts.next().await {
            match part {
                Ok(part) if body.len() + part.len() <= MAX_BYTES => body.extend_from_slice(&part),
                Ok(_) => bail!(Read, "{object}: is larger than 1 GiB, the limit for a document"),
                Err(cause) => {
                    let cause = format!("the body broke off: {}", explain(&cause));
                    request.pause(&cause, None).await?;
                    continue 'tries;
                }
            }
        }
        done.fetch_add(1, Relaxed);
        return Ok(body);
    }
}
