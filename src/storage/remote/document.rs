//! Whole documents, such as the pages of a catalogue.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use flate2::read::MultiGzDecoder;

use super::http::{Method, Network, Redirected, RetriedRequest, Session, body, header};
use crate::error::{Error, Result, bail, error};
use crate::runtime::go_on;
use crate::storage::object::Object;
use crate::storage::{Address, Secret};

const MAX_MEBIBYTES: usize = 1 << 10;
const MAX_BYTES: u64 = (MAX_MEBIBYTES as u64) << 20;
const AT_ONCE: usize = 64;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// How to ask for a document.
#[derive(Clone)]
pub(crate) struct DocumentRequest {
    pub address: Address,
    pub headers: Vec<(String, Secret)>,
    /// What to post.
    pub json: Option<String>,
}

pub(crate) struct Document {
    /// Where its relative links start, which redirects may have changed.
    pub base: Address,
    stored: Vec<u8>,
}

impl Document {
    /// Its bytes. They are inflated only now, so that one document at a time takes its full size.
    pub(crate) fn into_bytes(self) -> Result<Vec<u8>> {
        match self.stored.starts_with(&GZIP_MAGIC) {
            true => inflate(&self.stored, MAX_MEBIBYTES),
            false => Ok(self.stored),
        }
    }
}

fn inflate(gzip: &[u8], mebibytes: usize) -> Result<Vec<u8>> {
    let most = (mebibytes as u64) << 20;
    let damaged = |cause| error!(Read, "its gzip is damaged ({cause}); copy or write it again");
    let inflated = || MultiGzDecoder::new(gzip).take(most + 1);
    // Counting first refuses one that is too large without taking the memory.
    let len = std::io::copy(&mut inflated(), &mut std::io::sink()).map_err(damaged)?;
    if len > most {
        bail!(Read, "inflates to over {mebibytes} MiB, the limit for a document; split it");
    }
    let mut bytes = Vec::with_capacity(len as usize);
    inflated().read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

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

    pub(crate) fn read(&mut self, wanted: &[DocumentRequest]) -> Result<Vec<Document>> {
        let mut requests = Vec::new();
        for DocumentRequest { address, headers, json } in wanted.iter().cloned() {
            if let Address::Remote(object) = address {
                requests.push((object, Method::Whole { headers, json }));
            }
        }
        let mut fetched = Vec::new().into_iter();
        if !requests.is_empty() {
            fetched = self.session.run(self.task, AT_ONCE, requests, download)?.into_iter();
        }
        let read = |DocumentRequest { address, .. }: &DocumentRequest| {
            let Some(path) = address.path() else {
                return fetched.next().ok_or_else(|| address.no_file());
            };
            go_on(self.task, self.session.done.fetch_add(1, Relaxed))?;
            let failed = |cause| Error::reading(address, &cause);
            let metadata = path.metadata().map_err(failed)?;
            if !metadata.is_file() || metadata.len() > MAX_BYTES {
                bail!(Read, "{address}: is not a file of at most 1 GiB; check the path");
            }
            Ok(Document { base: address.clone(), stored: std::fs::read(path).map_err(failed)? })
        };
        wanted.iter().map(read).collect()
    }
}

pub(super) async fn download(
    network: Arc<Network>,
    (object, method): (Arc<Object>, Method),
    done: Arc<AtomicU64>,
) -> Result<Document> {
    let client = network.client(&object.remote)?;
    let _slot = client.in_flight.take(0).await;
    let mut request = RetriedRequest::new(&client, &object);
    loop {
        let response = request.send(&method).await?;
        let coding = header(&response, "content-encoding").unwrap_or_default().to_lowercase();
        if ["br", "compress", "deflate", "zstd"].contains(&&*coding) {
            bail!(Read, "{object}: is sent in the encoding `{coding}`; store it plain, or as gzip");
        }
        let base = match response.extensions().get() {
            Some(Redirected(url)) => object.moved_to(url, request.was_signed()),
            None => None,
        };
        match body(response, MAX_MEBIBYTES).await {
            Ok(stored) => {
                done.fetch_add(1, Relaxed);
                let base = Address::Remote(base.map_or_else(|| object.clone(), Arc::new));
                return Ok(Document { base, stored });
            }
            Err(failure) => request.pause(&failure).await?,
        }
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn all_members_of_a_gzip_count_towards_the_limit() {
        let (plain, mut member) = (vec![b' '; 1 << 19], Vec::new());
        GzEncoder::new(&plain[..], Compression::fast()).read_to_end(&mut member).unwrap();
        assert_eq!(inflate(&member.repeat(2), 1).unwrap(), plain.repeat(2));
        assert!(inflate(&member.repeat(3), 1).unwrap_err().to_string().contains("over 1 MiB"));
    }
}
